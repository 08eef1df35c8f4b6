"""Users' spectra that a report draws over the solver's. They are kept in the study's folder."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.spectra import read_entry, read_spectrum, spectrum_csv
from meta_opt.formats.spectrum_settings import MAX_OVERLAYS, Overlay
from meta_opt.formats.traces import Spectrum

OVERLAYS_FOLDER = "overlays"


def read_overlays(entries: Sequence[Overlay]) -> dict[str, Spectrum]:
    """By a label that is safe as a file's name."""
    found: dict[str, Spectrum] = {}
    for entry in entries:
        named = entry.label or f"{Path(entry.file).stem} {entry.trace or ''}"
        label = re.sub(r"[^\w =+,().-]|^\W", "_", named).strip(" .")[:60]
        if label.casefold() in map(str.casefold, found):
            raise InputError(f"overlays: two are named {label}; give each its own label")
        found[label] = read_entry(entry)
    return found


def keep_overlays(folder: Path, overlays: Mapping[str, Spectrum]) -> None:
    """One that is kept under the same label is replaced, unless it is a user's own file."""
    for label, (freq_hz, gamma, has_phase) in overlays.items():
        path = folder / OVERLAYS_FOLDER / f"{label}.csv"
        if path.exists() and not path.read_bytes().startswith(b"f_ghz,re,im,db,deg"):
            raise InputError(f"{path} exists and would be overwritten; give the overlay a label")
        path.parent.mkdir(exist_ok=True)
        write_text(path, spectrum_csv(freq_hz, gamma, has_phase=has_phase))


def kept_overlays(folder: Path) -> dict[str, Spectrum]:
    paths = sorted((folder / OVERLAYS_FOLDER).glob("*.csv"))
    if len(paths) > MAX_OVERLAYS:
        raise InputError(f"{folder / OVERLAYS_FOLDER}: a report draws at most {MAX_OVERLAYS} files")
    return {path.stem: read_spectrum(path) for path in paths}
