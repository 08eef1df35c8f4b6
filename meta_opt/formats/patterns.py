"""Pattern files: text, NumPy, PNG and GDSII. 1, or white, is film, and rows are y."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import check_size, read_text, write_text
from meta_opt.formats.codings import parse_coding
from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.panel import MAX_KINDS, Panel
from meta_opt.geometry.patterns import MAX_PIXELS, as_cells, as_square_cells
from meta_opt.geometry.stack import Stack

MAX_PATTERN_BYTES = 8_000_000  # the largest pattern as numpy.savetxt writes it
GDS_SUFFIXES = (".gds", ".gds2", ".gdsii")
_SEPARATORS = re.compile(r"[\s,;|\"'`\[\]]+")
_COMMENT = re.compile(r"#(?!N/A\b|[A-Z/0]+[!?])")  # a spreadsheet's #REF! must not hide a row
_NUMBERS = re.compile(r"[01](\.0*)?([eE][+-]?0+)?")
_WORDS = {"true": "1", "false": "0"}
_OBLONG = 1.4  # a pixel's longer side over its shorter; one film too many or too few gives more


class _Read(NamedTuple):
    pattern: np.ndarray
    remark: str = ""
    """For any message about its shape."""
    blocks: tuple[int, ...] = ()
    """The rows in each part of a text file, between its blank lines, comments and titles."""


def read_pattern(path: Path | str, films: int = 1, lattice: Lattice | None = None) -> np.ndarray:
    """Read a whole cell from text, ``.npy`` or ``.png``.

    Args:
        path: The file. Each film's rows follow those of the film above it.
        films: How many it holds.
        lattice: The cell's. Only on a rectangular one may the rows and columns differ in number.

    Returns:
        Booleans ``(rows, columns)``, or ``(films, rows, columns)`` for several films.

    Raises:
        InputError: If the file holds anything else. Unequal counts that give oblong pixels are
            kept, with an `InputWarning`.
    """
    path, is_square = Path(path), lattice is None or lattice.is_square
    read = _read(path, films, is_square)
    try:
        cell = _square_cell(read, films) if is_square else _rectangular_cell(read, films)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    rows, columns = cell.shape[-2:]
    if lattice and rows != columns and read.pattern.ndim == 2:
        pixel = Lattice(*lattice.pixel_mm(rows, columns))
        if max(pixel) > _OBLONG * min(pixel):
            warnings.warn(
                f"{path}: read as {films} film{'s' * (films > 1)} of {rows} rows and {columns} "
                f"columns, whose pixels are {pixel.in_words()}; check the periods' order and the "
                "number of films",
                InputWarning,
                stacklevel=2,
            )
    return cell


def _square_cell(read: _Read, films: int) -> np.ndarray:
    pattern, remark, _ = read
    if pattern.ndim == 2 and len(pattern) == films * pattern.shape[1]:
        return as_cells(_parted(pattern, films))
    if pattern.ndim == 3 and len(pattern) == films > 1:
        return as_square_cells(pattern)
    wanted = "N x N" if films == 1 else f"{films}N x N, for the stack's {films} films"
    if pattern.ndim != 2:
        raise InputError(f"expected one {wanted} pattern, got the shape {pattern.shape}")
    rows, columns = pattern.shape
    if films == 1 and columns and rows % columns == 0 and rows:
        remark += f"; if these are {rows // columns} films, give their --stack"
    remark = remark or "; unequal counts need a stack with period_mm: [x, y]"
    raise InputError(f"{rows} rows of {columns} pixels, not {wanted}{remark}")


def _rectangular_cell(read: _Read, films: int) -> np.ndarray:
    pattern, remark, blocks = read
    stack = f"the stack has {films} film{'s' * (films > 1)}"
    if pattern.ndim == 3 and len(pattern) == films > 1:
        return as_cells(pattern)
    if pattern.ndim != 2:
        raise InputError(f"{stack}, but the array has the shape {pattern.shape}")
    # Parts that are equal, or as many as the films, are meant as films.
    if len(blocks) > 1 and max(blocks) > 1 and (len(set(blocks)) == 1) != (len(blocks) == films):
        sizes = ", ".join(map(str, blocks[:9])) + ", ..." * (len(blocks) > 9)
        raise InputError(f"{stack} of equally many rows, but the file has parts of {sizes} rows")
    if len(pattern) % films:
        raise InputError(f"{stack} of equally many rows, but the file has {len(pattern)}{remark}")
    return as_cells(_parted(pattern, films))


def _parted(pattern: np.ndarray, films: int) -> np.ndarray:
    return np.stack(np.split(pattern, films)) if films > 1 else pattern


def read_cell(path: Path | str, stack: Stack) -> np.ndarray:
    """`read_pattern` for the films of `stack`, whose lattice also lets a layout be read."""
    path, films = Path(path), len(stack.films_ohms)
    if path.suffix.lower() not in GDS_SUFFIXES:
        return read_pattern(path, films, stack.lattice)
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


def read_coding(path: Path | str, kinds: int = MAX_KINDS) -> np.ndarray:
    """Read a panel's matrix of codes from text or ``.npy``, or one of 0 and 1 from ``.png``.

    Args:
        path: The file. A row of text is digits and the letters a to f, as in ``03af``; or separate
            numbers, as in ``0, 3, 10, 15``; or separate binary codes, as in ``00 01 10 11``.
        kinds: How many cells there are. Binary codes are read as such for three cells or more, if
            their bits can count the cells.

    Returns:
        Integers ``(rows, columns)``.

    Raises:
        InputError: If the file holds anything else, or a code that has no cell.
    """
    path = Path(path)
    if path.suffix.lower() in (".npy", ".png"):
        coding = _read(path).pattern
    else:
        coding = parse_coding(path, list(_lines_of_words(path)), kinds)
    try:
        panel = Panel.of(coding)
        panel.check_cells(kinds)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return panel.coding


def write_pattern(path: Path | str, pattern: np.ndarray) -> None:
    """A cell, with an empty line between its films; or a coding, with a to f for 10 to 15."""
    films = np.reshape(pattern, (-1, *np.shape(pattern)[-2:])).astype(int).tolist()
    blocks = ("".join("".join(map("{:x}".format, row)) + "\n" for row in film) for film in films)
    write_text(Path(path), "\n".join(blocks))


def _read(path: Path, films: int = 1, is_square: bool = True) -> _Read:
    check_size(path, MAX_PATTERN_BYTES)
    if path.suffix.lower() == ".npy":
        return _Read(_read_numpy(path))
    if path.suffix.lower() == ".png":
        return _Read(_read_image(path, films * MAX_PIXELS))
    return _read_rows(path, films, is_square)


def _lines_of_words(path: Path) -> Iterator[list[str]]:
    for line in read_text(path, MAX_PATTERN_BYTES).splitlines():
        line = _COMMENT.split(line, maxsplit=1)[0]
        if ";" in line or "\t" in line:  # then a comma can only be a decimal mark
            line = line.replace(",", ".")
        yield [_WORDS.get(word.lower(), word) for word in _SEPARATORS.split(line) if word]


def _read_rows(path: Path, films: int, is_square: bool) -> _Read:
    rows: list[str] = []
    title, breaks = "", {0}
    for number, cells in enumerate(_lines_of_words(path), start=1):
        row = "".join(cell[0] if _NUMBERS.fullmatch(cell) else cell for cell in cells)
        stray = re.search("[^01]", row)
        if not row:
            breaks.add(len(rows))
            continue
        begins_film = not rows or (films > 1 and (not is_square or len(rows) % len(rows[0]) == 0))
        is_data = sum(map(bool, map(_NUMBERS.fullmatch, cells))) > len(cells) / 2
        if begins_film and not is_data and sum(map(str.isalpha, row)) >= len(row) / 3:
            title = f"; line {number} was taken for a title"
            breaks.add(len(rows))
            continue
        if stray:
            raise InputError(
                f"{path}, line {number}: a pattern holds only 0 and 1, found {stray[0]!r}"
            )
        if rows and len(row) != len(rows[0]):
            raise InputError(
                f"{path}, line {number}: {len(row)} pixels, but the first row has {len(rows[0])}"
            )
        if len(row) > MAX_PIXELS or len(rows) > films * MAX_PIXELS:
            raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: no rows of 0 and 1 found")
    blocks = tuple(np.diff(sorted(breaks | {len(rows)})).tolist())
    return _Read(np.array([[pixel == "1" for pixel in row] for row in rows]), title, blocks)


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
