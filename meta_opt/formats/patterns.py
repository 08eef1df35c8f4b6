"""Pattern files: text, NumPy and PNG. 1, or white, is film, and rows are y."""

import re
import warnings
from pathlib import Path
from tokenize import TokenError

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import check_size, read_text
from meta_opt.geometry.patterns import MAX_PIXELS, as_cells

MAX_PATTERN_BYTES = 8_000_000  # the largest pattern as numpy.savetxt writes it
_SEPARATORS = re.compile(r"[\s,;|\"'\[\]]+")
_NUMBERS = re.compile(r"[01](\.0*)?([eE][+-]?0+)?")
_WORDS = {"true": "1", "false": "0"}


def read_pattern(path: Path | str) -> np.ndarray:
    """A whole cell as a boolean ``(N, N)`` array."""
    path = Path(path)
    check_size(path, MAX_PATTERN_BYTES)
    reader = {".npy": _read_numpy, ".png": _read_image}.get(path.suffix.lower(), _read_rows)
    pattern = reader(path)
    try:
        if pattern.ndim != 2:
            raise InputError(f"expected one N x N pattern, got the shape {pattern.shape}")
        return as_cells(pattern)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_pattern(path: Path | str, pattern: np.ndarray) -> None:
    np.savetxt(path, pattern, fmt="%d", delimiter="")


def _read_rows(path: Path) -> np.ndarray:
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
        if not rows and sum(map(str.isalpha, row)) >= len(row) / 3:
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
        if max(len(row), len(rows)) > MAX_PIXELS:
            raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: no rows of 0 and 1 found")
    if len(rows) != len(rows[0]):
        raise InputError(f"{path}: {len(rows)} rows of {len(rows[0])} pixels, not N x N{title}")
    return np.array([[pixel == "1" for pixel in row] for row in rows])


def _read_numpy(path: Path) -> np.ndarray:
    try:
        pattern = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, EOFError, TokenError):
        raise InputError(f"{path}: not a NumPy .npy file of numbers") from None
    if pattern.dtype.kind not in "biuf":
        raise InputError(f"{path}: expected numbers, found the type {pattern.dtype}")
    return np.array(pattern)


def _read_image(path: Path) -> np.ndarray:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            if max(image.size) > MAX_PIXELS:
                raise InputError(f"{path}: a pattern has at most {MAX_PIXELS} pixels a side")
            grey, alpha = np.array(image.convert("RGBA").convert("LA")).transpose(2, 0, 1)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{path}: not a PNG image of one cell, or a damaged one") from None
    if (alpha < 255).any() or not (grey.max() <= 1 or np.isin(grey, (0, 255)).all()):
        raise InputError(
            f"{path}: use only opaque white (film) and black (bare), with no smoothing"
        )
    return grey > 0
