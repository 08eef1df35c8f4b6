"""Which pattern goes with which spectrum: by a manifest, or by their files' names."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import read_text
from meta_opt.formats.exports.workbooks import WORKBOOK_SUFFIXES, is_workbook, read_sheets
from meta_opt.formats.patterns import is_pattern_name, looks_like_pattern
from meta_opt.formats.spectra import is_spectrum_name, spectrum_files

MANIFEST_FILE = "manifest.csv"
MAX_ROWS, MAX_MANIFEST_BYTES = 200_000, 40_000_000

_COLUMNS = ("pattern", "spectrum", "phase_file", "trace", "sheet_ohms", "gap_mm")
_MOST_TITLE_LINES = 100


class Row(NamedTuple):
    """Its last three are as they were typed, or empty."""

    place: str
    """How a message names it."""
    pattern: Path | None = None
    spectrum: Path | None = None
    phase_file: Path | None = None
    trace: str = ""
    sheet_ohms: str = ""
    gap_mm: str = ""
    fault: str = ""


def rows_of(source: Path) -> tuple[list[Row], Path]:
    """The rows of a manifest or of a folder, and the folder that their files lie in.

    Raises `InputError` for a manifest that cannot be read, or a folder that has two.
    """
    if not source.is_dir():
        return _listed(source), source.parent
    names = ((source / MANIFEST_FILE).with_suffix(x) for x in (".csv", *WORKBOOK_SUFFIXES))
    manifests = [each for each in names if each.exists()]
    if len(manifests) > 1:
        raise InputError(
            f"{source}: holds both {manifests[0].name} and {manifests[1].name}; name the one to use"
        )
    return _listed(manifests[0]) if manifests else _paired(source), source


def _header(text: str) -> tuple[int, str, list[str]] | None:
    """How many lines come before it, its separator and its names."""
    lines = text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    for (skipped, line), separator in itertools.product(enumerate(lines), ";\t,"):
        names = [re.sub(r"\W+", "_", each.lower()).strip("_") for each in line.split(separator)]
        if {"pattern", "spectrum"} <= set(names):
            return skipped, separator, names
    return None


def _listed(path: Path) -> list[Row]:
    """In a workbook, every sheet that has the header adds its rows."""
    if is_workbook(path):
        texts = read_sheets(path, MAX_MANIFEST_BYTES)
    else:
        texts = {"": read_text(path, MAX_MANIFEST_BYTES)}
    headers = {sheet: header for sheet, text in texts.items() if (header := _header(text))}
    if not headers:
        raise InputError(f"{path}: found no header that names the columns pattern and spectrum")
    rows = list[Row]()
    for sheet, header in headers.items():
        line = f"sheet {sheet!r}, line" if len(headers) > 1 else "line"
        rows += _typed_rows(path, texts[sheet] + "\n", line, *header)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    has_commas = any("," in row.sheet_ohms + row.gap_mm for row in rows)
    files = _Finder(path.parent)
    return [files.located(_with_plain_numbers(row, has_commas)) for row in rows]


def _with_plain_numbers(row: Row, has_commas: bool) -> Row:
    """1,250 may be a thousand or one; so may 1.250, where other numbers have commas."""
    for typed in (row.sheet_ohms, row.gap_mm):
        if has_commas and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", typed):
            return row._replace(fault=f"{typed} is ambiguous; write it with no thousands separator")
    return row


def _plain_stem(path: Path) -> str:
    """Systems differ in the case of a name, and in how they store its accents."""
    return unicodedata.normalize("NFC", path.stem).casefold()


def _typed_rows(
    path: Path, text: str, line: str, skipped: int, separator: str, names: list[str]
) -> list[Row]:
    """The rows under a header, and no more than one too many. `line` begins each one's place."""
    for name in filter(None, names):
        if name in _COLUMNS and names.count(name) > 1:
            raise InputError(f"{path}, {line} {skipped + 1}: the column {name} is given twice")
        if name not in _COLUMNS and re.search("ohm|gap|sheet|trace|phase", name):
            hint = did_you_mean(name, _COLUMNS)
            raise InputError(f"{path}, {line} {skipped + 1}: unknown column {name}; {hint}")
    reader = csv.reader(
        io.StringIO(text.split("\n", skipped + 1)[-1]),
        delimiter=separator,
        skipinitialspace=True,
    )
    rows = list[Row]()
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not cells[0].startswith("#"):
                given = dict(zip(names, map(str.strip, cells), strict=False))
                typed = [given.get(key, "") for key in _COLUMNS]
                fault = "more values than the header has names" * any(cells[len(names) :])
                rows.append(Row(f"{line} {skipped + 1 + reader.line_num}", *typed, fault))  # type: ignore[arg-type, call-arg]
            if len(rows) > MAX_ROWS:
                break
    except csv.Error as error:
        raise InputError(f"{path}, {line} {skipped + 1 + reader.line_num}: {error}") from None
    return rows


class _Finder:
    """Finds a manifest's files, as typed on any system, and a spectrum under any suffix."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._listings = folder, dict[Path, dict[str, list[Path]]]()

    def located(self, row: Row) -> Row:
        pattern, spectrum, phase = (
            self._as_stored(str(each)) if each else None for each in row[1:4]
        )
        if spectrum and spectrum not in (same := self._namesakes(spectrum)):
            others = spectrum_files(each for each in same if each not in (pattern, phase))
            spectrum = others[0] if len(others) == 1 else spectrum
        return row._replace(pattern=pattern, spectrum=spectrum, phase_file=phase)

    def _as_stored(self, typed: str) -> Path:
        path = self._folder / typed.replace("\\", "/").replace("\0", "")
        same = [x for x in self._namesakes(path) if x.suffix.lower() == path.suffix.lower()]
        return same[0] if len(same) == 1 else path

    def _namesakes(self, path: Path) -> list[Path]:
        if path.parent not in self._listings:
            listing = self._listings[path.parent] = defaultdict(list)
            with contextlib.suppress(OSError):
                for each in path.parent.iterdir():
                    listing[_plain_stem(each)].append(each)
        return self._listings[path.parent].get(_plain_stem(path), [])


def _paired(folder: Path) -> list[Row]:
    """Files of one name make a row, in whichever folders under this one they lie."""
    named: dict[str, list[Path]] = defaultdict(list)
    for count, path in enumerate(folder.rglob("*")):
        if count > 4 * MAX_ROWS:
            raise InputError(f"{folder}: more than the limit of {4 * MAX_ROWS:,} files")
        is_hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
        if not is_hidden and (is_pattern_name(path) or is_spectrum_name(path)):
            named[_plain_stem(path)].append(path)
    rows = []
    for name in sorted(named):
        files = sorted(named[name])
        patterns = list(filter(looks_like_pattern, files))
        spectra = spectrum_files(each for each in files if each not in patterns)
        faults = [
            f"{len(found)} files of this name hold a {kind}" if found else f"it has no {kind}"
            for kind, found in (("pattern", patterns), ("spectrum", spectra))
            if len(found) != 1
        ]
        row = Row(files[0].stem, *(next(iter(each), None) for each in (patterns, spectra)))  # type: ignore[arg-type]
        rows.append(row._replace(fault=" and ".join(faults)))
    return rows
