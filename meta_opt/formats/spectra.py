"""Spectra: read from simulators' and analysers' exports and from workbooks, and written as CSV."""

import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import read_text
from meta_opt.formats.exports.blocks import NoTableError, Part, table_parts
from meta_opt.formats.exports.labels import PHASES, SIZES, is_reflection, ports_in, read_labels
from meta_opt.formats.exports.workbooks import WORKBOOK_SUFFIXES, is_workbook, read_sheets
from meta_opt.formats.spectrum_settings import SpectrumFile
from meta_opt.formats.touchstone import is_touchstone, touchstone_parts
from meta_opt.formats.traces import SAME_FREQUENCY, Spectrum, Traces, assembled
from meta_opt.solvers.vacuum import C0_M_PER_S

MAX_SPECTRUM_BYTES, MAX_SPECTRUM_LINES = 40_000_000, 600_000
_LONGEST_LINE = 4_000_000
_ACTIVE = 1.001  # a reflection above this is no rounding of 1
_NO_REFLECTION, _SPIKES = 2.0, 0.05  # a measurement exceeds the first at no more than this share
_MOST_NOTES = 12
_SUFFIX = re.compile(r"\.(csv|txt|tsv|dat|tab|ts|[syz]\d+p)", re.IGNORECASE)
_OUR_HEADER = re.compile(r"f_ghz,(re,im,db,deg|\w*reduction_db|level_db),")


def spectrum_csv(
    freq_hz: np.ndarray,
    gamma: np.ndarray,
    more: Mapping[str, np.ndarray] | None = None,
    has_phase: bool = True,
) -> str:
    """The columns ``f_ghz,re,im,db,deg``, and any `more`. With no phase, three stay empty."""
    decibels = 20 * np.log10(np.maximum(abs(gamma), 1e-20))
    columns, more = (freq_hz / 1e9, gamma.real, gamma.imag, decibels), more or {}
    rows = np.column_stack([*columns, np.angle(gamma, deg=True), *more.values()]).tolist()
    line = "{0:.10g},{1:.8f},{2:.8f},{3:.6f},{4:.5f}" if has_phase else "{0:.10g},,,{3:.6f},"
    line += "".join(f",{{{k + 5}:z.8f}}" for k in range(len(more))) + "\n"
    header = ",".join(["f_ghz,re,im,db,deg", *more]) + "\n"
    return header + "".join(line.format(*row) for row in rows)


def is_spectrum_name(path: Path) -> bool:
    """By its suffix. The lock files of spreadsheets, and hidden files, are none."""
    is_known = _SUFFIX.fullmatch(path.suffix) or path.suffix.lower() in WORKBOOK_SUFFIXES
    return bool(is_known) and not path.name.startswith(("~$", "."))


def spectrum_files(paths: Iterable[Path]) -> list[Path]:
    """Those named as spectra, sorted. Beside exports, a workbook is taken for a working copy."""
    files = sorted(filter(is_spectrum_name, paths))
    return [each for each in files if each.suffix.lower() not in WORKBOOK_SUFFIXES] or files


@contextlib.contextmanager
def _naming(place: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        parting = "," if str(error).startswith(("line ", "sheet ")) else ":"
        raise type(error)(f"{place}{parting} {error}") from None


def _text_parts(path: Path, text: str, columns: str | None, notes: list[str]) -> list[Part]:
    if text.count("\n") > MAX_SPECTRUM_LINES:
        raise InputError(f"more than the limit of {MAX_SPECTRUM_LINES:,} lines")
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    if max(map(len, lines)) > _LONGEST_LINE:
        raise InputError(f"a line is longer than the limit of {_LONGEST_LINE:,} characters")
    if is_touchstone(path, lines):
        parts = touchstone_parts(path, lines, notes)
    else:  # our own tables have further columns, which were never meant as spectra
        parts = table_parts(lines, columns, [] if _OUR_HEADER.match(text) else notes)
    # A time-domain solver extrapolates to 0 Hz. Our own files, which begin so, are solved there.
    if not text.startswith("f_ghz") and any(not part.freq_hz.all() for part in parts):
        notes.append("the row at 0 Hz is left out")
        parts = [
            part._replace(freq_hz=part.freq_hz[is_kept], values=part.values[is_kept])
            for part in parts
            if (is_kept := part.freq_hz != 0).any()
        ]
    if not parts:
        raise InputError("found no frequency above 0 Hz")
    return parts


def _workbook_parts(
    path: Path, sheets: Mapping[str, str], columns: str | None, notes: list[str]
) -> list[Part]:
    """Where several sheets hold traces, a sheet's name is one more parameter of them."""
    parts, refusals = list[Part](), dict[str, NoTableError]()
    for sheet, text in sheets.items():
        try:
            with _naming(f"sheet {sheet!r}"):
                found = _text_parts(path, text, columns, notes)
        except NoTableError as error:
            refusals[sheet] = error
            continue
        is_half = all(part.label.kind in (*PHASES, "im") for part in found)
        for part in found:
            name = part.label.name or sheet * bool(ports_in(sheet))
            parameters = {**part.parameters, **({} if is_half else {"sheet": sheet})}
            parts.append(part._replace(label=part.label._replace(name=name), parameters=parameters))
    if not parts:
        raise next(iter(refusals.values()), InputError("the workbook is empty"))
    notes += (
        f"left out: the sheet {sheet!r}, which has no header of a spectrum" for sheet in refusals
    )
    return parts


def _parts(path: Path, columns: str | None, notes: list[str]) -> list[Part]:
    if is_workbook(path):
        sheets = read_sheets(path, MAX_SPECTRUM_BYTES)
        with _naming(path):
            return _workbook_parts(path, sheets, columns, notes)
    text = read_text(path, MAX_SPECTRUM_BYTES)
    with _naming(path):
        return _text_parts(path, text, columns, notes)


def _parts_of_pair(
    path: Path, phase_file: Path, columns: str | None, notes: list[str]
) -> list[Part]:
    """`columns` is the first file's. The phase's has the same layout, if it has no header.

    A phase among the `columns` is the second file's, and stands where the first has its magnitude.
    """
    names = re.split(r"\s*[,;]\s*|\s+", columns.strip()) if columns else []
    kinds = dict(zip(names, (label.kind for label in read_labels(names)), strict=True))
    stated = next((name for name in names if kinds[name] in PHASES), None)
    own = [name for name in names if name != stated]
    like = ",".join(stated or "phase" if kinds[name] in SIZES else name for name in own)
    sizes, phases = _parts(path, ",".join(own) if stated else columns, notes), list[Part]()
    if not stated:
        with contextlib.suppress(*[NoTableError] * bool(columns)):
            phases = _parts(phase_file, None, notes)
    if columns and not any(part.label.kind in (*PHASES, "im") for part in phases):
        phases = _parts(phase_file, like, notes)
    if not (phases := [part for part in phases if part.label.kind in (*PHASES, "im")]):
        raise InputError(
            f"{phase_file}: no column is named as a phase; give --columns, as in f_ghz,db,deg"
        )
    return sizes + phases


def read_traces(
    path: Path | str, columns: str | None = None, phase_file: Path | str | None = None
) -> Traces:
    """Every trace of a table, a workbook or a Touchstone file.

    An `InputWarning` names whatever is left out or assumed.

    Args:
        path: The file, as it was saved.
        columns: Names, such as ``f_ghz,db,deg``, in place of its header.
        phase_file: A second export, which holds the phase.

    Raises:
        InputError: If no trace can be read, with the file, the cause and the fix.
    """
    notes = list[str]()
    try:
        if phase_file:
            parts = _parts_of_pair(Path(path), Path(phase_file), columns, notes)
        else:
            parts = _parts(Path(path), columns, notes)
        with _naming(path):
            traces = Traces(assembled(parts, notes))
    finally:
        for note in list(dict.fromkeys(notes))[:_MOST_NOTES]:
            warnings.warn(f"{path}: {note}", InputWarning, stacklevel=1)
    if phase_file and not any(each.spectrum.has_phase for each in traces):
        raise InputError(
            f"{phase_file}: its phases are of other quantities or parameters than those of {path}"
        )
    return traces


def reflection_in(
    traces: Traces, path: Path | str, trace: int | str | None, gap_mm: float, is_any: bool = False
) -> Spectrum:
    """One of a file's traces, with its reference plane moved toward the stack.

    Args:
        traces: From `read_traces`.
        path: The file, for messages.
        trace: Its number or words of its name, where there are several.
        gap_mm: The air between the file's reference plane and the stack.
        is_any: Take a transmission or an RCS too, if there is nothing else.

    Raises:
        InputError: If no one trace is meant, or its values are far too large for a reflection.
    """
    with _naming(path):
        found = traces.chosen(trace, not is_any)
    freq_hz, gamma, has_phase = found.spectrum
    is_bounded = not is_any or (is_reflection(found.quantity) and not found.is_level)
    if is_bounded and (largest := abs(gamma).max()) > _ACTIVE:
        message = f"{path}: the magnitude reaches {largest:.3g}, which no passive surface reflects"
        if (abs(gamma) > _NO_REFLECTION).mean() > _SPIKES:
            raise InputError(
                f"{message}; the values may be ohms, decibels read as linear, or a positive return "
                "loss in dB, which --columns names as in f_ghz,loss_db"
            )
        warnings.warn(message, InputWarning, stacklevel=1)
    return Spectrum(freq_hz, gamma * across_gap(freq_hz, gap_mm * has_phase), has_phase)


def across_gap(freq_hz: np.ndarray, gap_mm: float | np.ndarray) -> np.ndarray:
    """exp(+2j k0 d): what undoes the way through the air and back, at normal incidence."""
    return np.exp(4j * np.pi * freq_hz / C0_M_PER_S * gap_mm * 1e-3)


def read_spectrum(
    path: Path | str,
    trace: int | str | None = None,
    gap_mm: float = 0.0,
    columns: str | None = None,
    phase_file: Path | str | None = None,
) -> Spectrum:
    """A file's one reflection, or the `trace` of that number or with those words in its name.

    The arguments, warnings and errors are those of `read_traces` and `reflection_in`.
    """
    return reflection_in(read_traces(path, columns, phase_file), path, trace, gap_mm)


def read_entry(entry: SpectrumFile) -> Spectrum:
    return read_spectrum(entry.file, entry.trace, entry.gap_mm, entry.columns, entry.phase_file)


def covered(known_hz: np.ndarray, freq_hz: np.ndarray) -> np.ndarray:
    """Which of `freq_hz` lie within the ascending `known_hz`, give or take their rounding."""
    slack = SAME_FREQUENCY * known_hz[-1]
    return (freq_hz >= known_hz[0] - slack) & (freq_hz <= known_hz[-1] + slack)


def resampled(spectrum: Spectrum, freq_hz: np.ndarray) -> np.ndarray:
    """Γ at frequencies within its own: those values themselves, or a cubic spline through them."""
    known_hz, gamma, _ = spectrum
    if not covered(known_hz, freq_hz).all():
        raise InputError(
            f"the spectrum covers {known_hz[0] / 1e9:g} to {known_hz[-1] / 1e9:g} GHz, not "
            f"{freq_hz.min() / 1e9:g} to {freq_hz.max() / 1e9:g}"
        )
    nearest = np.interp(freq_hz, known_hz, np.arange(len(known_hz))).round().astype(int)
    if np.allclose(known_hz[nearest], freq_hz, SAME_FREQUENCY, 0) or len(known_hz) == 1:
        return gamma[nearest]
    from scipy.interpolate import CubicSpline

    return CubicSpline(known_hz, gamma)(freq_hz)
