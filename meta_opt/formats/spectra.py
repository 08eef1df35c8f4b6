"""Spectra: read from CST, HFSS, Touchstone and CSV files, and written as CSV."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import read_text
from meta_opt.formats.blocks import Part, table_parts
from meta_opt.formats.spectrum_settings import SpectrumFile
from meta_opt.formats.touchstone import is_touchstone, touchstone_parts
from meta_opt.formats.traces import SAME_FREQUENCY, Spectrum, Traces, assembled
from meta_opt.solvers.vacuum import C0_M_PER_S

MAX_SPECTRUM_BYTES, MAX_SPECTRUM_LINES = 40_000_000, 600_000
_LONGEST_LINE = 4_000_000
_ACTIVE = 1.001  # a reflection above this is no rounding of 1
_SUFFIX = re.compile(r"\.(csv|txt|tsv|dat|tab|ts|s\d+p)", re.IGNORECASE)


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
    return bool(_SUFFIX.fullmatch(path.suffix))


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        parting = "," if str(error).startswith("line ") else ":"
        raise InputError(f"{path}{parting} {error}") from None


def _parts(path: Path, columns: str | None) -> list[Part]:
    text = read_text(path, MAX_SPECTRUM_BYTES)
    with _naming(path):
        if text.count("\n") > MAX_SPECTRUM_LINES:
            raise InputError(f"more than the limit of {MAX_SPECTRUM_LINES:,} lines")
        lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
        if max(map(len, lines)) > _LONGEST_LINE:
            raise InputError(f"a line is longer than the limit of {_LONGEST_LINE:,} characters")
        if is_touchstone(path, lines):
            parts = touchstone_parts(path, lines)
        else:
            parts = table_parts(lines, columns)
    # A time-domain solver extrapolates to 0 Hz. Our own files, which begin so, are solved there.
    if not text.startswith("f_ghz") and any(not part.freq_hz.all() for part in parts):
        warnings.warn(f"{path}: the row at 0 Hz is left out", InputWarning, stacklevel=1)
        parts = [
            Part(label, hz[hz != 0], values[hz != 0]) for label, hz, values in parts if hz.any()
        ]
    return parts


def read_traces(
    path: Path | str, columns: str | None = None, phase_file: Path | str | None = None
) -> Traces:
    """Every trace of a file. `columns`, such as ``f_ghz,db,deg``, stands in for its header."""
    parts = _parts(Path(path), columns) + (_parts(Path(phase_file), None) if phase_file else [])
    with _naming(path):
        return Traces(assembled(parts))


def reflection_in(
    traces: Traces, path: Path | str, trace: int | str | None, gap_mm: float, is_any: bool = False
) -> Spectrum:
    """One of the `traces` of `path`, with its reference plane moved `gap_mm` toward the stack."""
    with _naming(path):
        freq_hz, gamma, has_phase = traces.chosen(trace, not is_any).spectrum
    if (largest := abs(gamma).max()) > _ACTIVE:
        message = f"{path}: the magnitude reaches {largest:.3g}, which no passive surface reflects"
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
    """A file's one reflection, or the `trace` of that number or with those words in its name."""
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
