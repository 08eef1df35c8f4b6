"""Pattern files: text, NumPy, PNG and GDSII. 1, or white, is film, and rows are y."""

import re
import warnings
from pathlib import Path
from tokenize import TokenError

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import check_size, read_text, write_text
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import MAX_PIXELS, as_square_cells
from meta_opt.geometry.stack import Stack

MAX_PATTERN_BYTES = 8_000_000  # the largest pattern as numpy.savetxt writes it
GDS_SUFFIXES = (".gds", ".gds2", ".gdsii")
_SEPARATORS = re.compile(r"[\s,;|\"'\[\]]+")
_NUMBERS = re.compile(r"[01](\.0*)?([eE][+-]?0+)?")
_WORDS = {"true": "1", "false": "0"}


def read_pattern(path: Path | str, films: int = 1) -> np.ndarray:
    """A whole cell as a boolean ``(N, N)`` array, or ``(films, N, N)`` for several films.

    In the file, each film's rows follow those of the film above it.
    """
    path = Path(path)
    pattern, title = _read(path, films * MAX_PIXELS)
    try:
        if pattern.ndim == 2 and len(pattern) == films * pattern.shape[1]:
            return as_square_cells(
                pattern.reshape(films, -1, pattern.shape[1]) if films > 1 else pattern
            )
        if pattern.ndim == 3 and len(pattern) == films > 1:
            return as_square_cells(pattern)
        wanted = "N x N" if films == 1 else f"{films}N x N, for the stack's {films} films"
        if pattern.ndim != 2:
            raise InputError(f"expected one {wanted} pattern, got the shape {pattern.shape}")
        rows, columns = pattern.shape
        if films == 1 and columns and rows % columns == 0 and rows:
            title += f"; if these are {rows // columns} films, give their --stack"
        raise InputError(f"{rows} rows of {columns} pixels, not {wanted}{title}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_cell(path: Path | str, stack: Stack) -> np.ndarray:
    """`read_pattern` for the films of `stack`, whose period also lets a layout be read."""
    path, films = Path(path), len(stack.films_ohms)
    if path.suffix.lower() not in GDS_SUFFIXES:
        return read_pattern(path, films)
    from meta_opt.formats.gds_cell import read_gds_cell

    check_size(path, MAX_PATTERN_BYTES)
    try:
        cell = read_gds_cell(path, stack.lattice, films)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return cell if films > 1 else cell[0]


def is_pattern_name(path: Path) -> bool:
    """Whether the name is of a pattern and of nothing else."""
    return path.suffix.lower() in (".npy", ".png", *GDS_SUFFIXES)


def looks_like_pattern(path: Path) -> bool:
    """A text file does if most of its lines have no other digits than 0 and 1."""
    if is_pattern_name(path):
        return True
    if not path.is_file() or path.suffix.lower() not in (".txt", ".csv", ".tsv", ".dat"):
        return False
    with path.open("rb") as file:
        lines = [
            each
            for each in file.read(20_000).splitlines()
            if re.search(rb"(?i)[01]|true|false", each)
        ]
    return sum(not re.search(rb"[2-9]", each) for each in lines) > len(lines) / 2


def read_coding(path: Path | str) -> np.ndarray:
    """A panel's matrix of 0 and 1, in any of a pattern's formats."""
    coding = _read(Path(path), MAX_PIXELS)[0]
    try:
        return Panel.of(coding).coding
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_pattern(path: Path | str, pattern: np.ndarray) -> None:
    """An empty line parts one film from the next."""
    films = np.reshape(pattern, (-1, *np.shape(pattern)[-2:])).astype(int).tolist()
    blocks = ("".join("".join(map(str, row)) + "\n" for row in film) for film in films)
    write_text(Path(path), "\n".join(blocks))


def _read(path: Path, most_rows: int) -> tuple[np.ndarray, str]:
    """The array, and a remark for any message about its shape."""
    check_size(path, MAX_PATTERN_BYTES)
    if path.suffix.lower() == ".npy":
        return _read_numpy(path), ""
    if path.suffix.lower() == ".png":
        return _read_image(path, most_rows), ""
    return _read_rows(path, most_rows)


def _read_rows(path: Path, most_rows: int) -> tuple[np.ndarray, str]:
    rows: list[str] = []
    title = ""
    for number, line in enumerate(read_text(path, MAX_PATTERN_BYTES).splitlines(), start=1):
        line = line.partition("#")[0]
        if ";" in line or "\t" in line:  # then a comma can only be a decimal mark
            line = line.replace(",", ".")
        cells = [_WORDS.get(cell.lower(), cell) for cell in _SEPARATORS.split(line) if cell]
        row = "".join(cell[0] if _NUMBERS.fullmatch(cell) else cell for cell in cells)
        stray = re.search("[^01]", row)
        if not row:
            continue
        begins_film = not rows or (most_rows > MAX_PIXELS and len(rows) % len(rows[0]) == 0)
        is_data = sum(map(bool, map(_NUMBERS.fullmatch, cells))) > len(cells) / 2
        if begins_film and not is_data and sum(map(str.isalpha, row)) >= len(row) / 3:
            title = f"; line {number} was taken for a title"
            continue
        if stray:
            raise InputError(
                f"{path}, line {number}: a pattern holds only 0 and 1, found {stray[0]!r}"
            )
        if rows and len(row) != len(rows[0]):
            raise InputError(
                f"{path}, line {number}: {len(row)} pixels, but the first row has {len(rows[0])}"
            )
        if len(row) > MAX_PIXELS or len(rows) > most_rows:
            raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: no rows of 0 and 1 found")
    return np.array([[pixel == "1" for pixel in row] for row in rows]), title


def _read_numpy(path: Path) -> np.ndarray:
    try:
        pattern = np.lib.format.open_memmap(path, mode="r")
    except ValueError, SyntaxError, EOFError, TokenError:
        raise InputError(f"{path}: not a NumPy .npy file of numbers") from None
    if pattern.dtype.kind not in "biuf":
        raise InputError(f"{path}: expected numbers, found the type {pattern.dtype}")
    return np.array(pattern)


def _read_image(path: Path, most_rows: int) -> np.ndarray:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            if image.width > MAX_PIXELS or image.height > most_rows:
                raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side")
            grey, alpha = np.array(image.convert("RGBA").convert("LA")).transpose(2, 0, 1)
    except Image.DecompressionBombError:
        raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side") from None
    except OSError, SyntaxError:
        raise InputError(f"{path}: not a PNG image of one cell, or a damaged one") from None
    if (alpha < 255).any() or not (grey.max() <= 1 or np.isin(grey, (0, 255)).all()):
        raise InputError(
            f"{path}: use only opaque white (film) and black (bare), with no smoothing"
        )
    return grey > 0
