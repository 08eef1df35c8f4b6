"""Spectra as CSV."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import read_text
from meta_opt.formats.numbers import as_number
from meta_opt.solvers.periodic.settings import MAX_FREQUENCIES

MAX_SPECTRUM_BYTES = 8_000_000

_MOST_TITLE_LINES = 1000
_COMMENT = re.compile(r"\s*(?!#(N/A|DIV/0|[A-Z]+[!?]))[#%!]")  # not a spreadsheet's error value
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
_COLUMNS = {
    "re": {"re", "real"},
    "im": {"im", "imag", "imaginary"},
    "db": {"db"},
    "deg": {"deg", "degree", "degrees"},
    "rad": {"rad", "radian", "radians"},
    "phase": {"phase", "angle", "arg", "ang"},
    "mag": {"mag", "magnitude", "abs", "amplitude"},
}
"""The words that name each column. The first to match decides: "magnitude (dB)" is in dB."""


class Spectrum(NamedTuple):
    freq_hz: np.ndarray
    """Ascending."""
    gamma: np.ndarray
    has_phase: bool
    """If not, `gamma` is the magnitude alone."""


def spectrum_csv(
    freq_hz: np.ndarray, gamma: np.ndarray, more: Mapping[str, np.ndarray] | None = None
) -> str:
    """The columns ``f_ghz,re,im,db,deg``, and any `more`."""
    decibels = 20 * np.log10(np.maximum(abs(gamma), 1e-20))
    columns, more = (freq_hz / 1e9, gamma.real, gamma.imag, decibels), more or {}
    rows = zip(*columns, np.angle(gamma, deg=True), *more.values(), strict=True)
    line = "{:.10g},{:.8f},{:.8f},{:.4f},{:.3f}" + ",{:z.8f}" * len(more) + "\n"
    header = ",".join(["f_ghz,re,im,db,deg", *more]) + "\n"
    return header + "".join(line.format(*row) for row in rows)


def read_spectrum(path: Path | str) -> Spectrum:
    """A table whose header names the frequency's unit, and re and im, or a magnitude and phase."""
    path = Path(path)
    lines = read_text(path, MAX_SPECTRUM_BYTES).splitlines()
    number, separator, kinds = _header(path, lines)
    known = ["frequency" if kind in _HERTZ else kind for kind in kinds if kind]
    if twice := next((kind for kind in known if known.count(kind) > 1), None):
        raise InputError(f"{path}, line {number}: more than one '{twice}' column; keep one trace")
    return _spectrum(path, _columns(path, lines, number, separator, kinds))


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str | None]]:
    """The number of the line that names the columns, its separator, and what each column is.

    A title or a remark can also name a unit and a quantity. So the header is the last line before
    the numbers that has a name for each of them, and a plain line goes before a comment.
    """
    found: list[tuple[int, str, list[str | None]]] = []
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], start=1):
        ranked = []
        for place, separator, kinds in found[-4:] if not _is_skipped(line) else ():
            cells = _cells(line.rstrip(separator), separator)
            if sum(as_number(cell) is not None for cell in cells) >= 2:
                fit = (len(cells) == len(kinds), not _is_skipped(lines[place - 1]))
                ranked.append((fit, (place, separator, kinds)))
        if ranked:
            return max(ranked)[1]
        separator = next((mark for mark in ";\t," if mark in line), " ")
        kinds = [_kind(name) for name in _cells(line.lstrip("#%! ").rstrip(separator), separator)]
        if set(kinds) & set(_HERTZ) and set(kinds) & set(_COLUMNS):
            found.append((number, separator, kinds))
    raise InputError(
        f"{path}: found no header over rows of numbers; name the columns, with the frequency's "
        "unit, as in f_ghz,re,im or f_ghz,db,deg"
    )


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":  # a unit in brackets belongs to the name before it
        return re.split(r"\s+(?![(\[])", line.strip())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:
        return [line]


def _is_skipped(line: str) -> bool:
    return not line.strip(' \t,;"') or bool(_COMMENT.match(line))


def _kind(name: str) -> str | None:
    words = set(re.findall("[a-z]+", name.lower().replace("°", " deg")))
    if words & {"theta", "phi"} and "phase" not in words:  # a direction, which solvers also list
        return None
    if units := words & set(_HERTZ):
        return min(units)
    return next((kind for kind, names in _COLUMNS.items() if words & names), None)


def _columns(
    path: Path, lines: list[str], header: int, separator: str, kinds: list[str | None]
) -> dict[str, np.ndarray]:
    rows = []
    for number, line in enumerate(lines[header:], start=header + 1):
        if _is_skipped(line):
            continue
        cells = _cells(line, separator)
        if any(cells[len(kinds) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values under {len(kinds)} names; with "
                "decimal commas, part the columns by semicolons"
            )
        wanted = [
            cell for cell, kind in zip(cells + [""] * len(kinds), kinds, strict=False) if kind
        ]
        rows.append([as_number(cell) for cell in wanted])
        if None in rows[-1]:
            found = wanted[rows[-1].index(None)][:40]
            raise InputError(f"{path}, line {number}: expected a number, found {found!r}")
        if len(rows) > MAX_FREQUENCIES:
            raise InputError(f"{path}: more than the limit of {MAX_FREQUENCIES:,} frequencies")
    return dict(zip(filter(None, kinds), np.array(rows).T, strict=True))


def _spectrum(path: Path, columns: dict[str, np.ndarray]) -> Spectrum:
    (freq_hz,) = (columns[unit] * scale for unit, scale in _HERTZ.items() if unit in columns)
    if freq_hz.min() < 0:
        raise InputError(f"{path}: a frequency is negative")
    order = np.argsort(freq_hz, kind="stable")
    if len(repeats := freq_hz[order][1:][np.diff(freq_hz[order]) == 0]):
        raise InputError(f"{path}: {repeats[0] / 1e9:g} GHz appears twice; keep one trace")
    if "re" in columns and "im" in columns:
        return Spectrum(freq_hz[order], (columns["re"] + 1j * columns["im"])[order], True)
    if "mag" not in columns and "db" not in columns:
        raise InputError(f"{path}: needs the columns re and im, or mag, or db")
    if "phase" in columns:
        raise InputError(f"{path}: the phase has no unit; name its column deg or rad")
    size = columns["mag"] if "mag" in columns else 10 ** (columns["db"].clip(max=400) / 20)
    if size.min() < 0:
        raise InputError(f"{path}: a magnitude is negative; if it is in dB, name the column db")
    phase = np.deg2rad(columns["deg"]) if "deg" in columns else columns.get("rad")
    gamma = size * np.exp(1j * (0 if phase is None else phase))
    return Spectrum(freq_hz[order], gamma[order], phase is not None)
