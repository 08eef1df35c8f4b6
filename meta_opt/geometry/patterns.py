"""Whole cells and their codes. Patterns are boolean arrays: true is film, and rows are y.

A *code* is the part of a cell that its `Symmetry` leaves to be stored. Leading axes are a batch.
A pattern always spans its whole cell, so pixels need not be square, nor rows as many as columns.
"""

import math
from collections.abc import Sequence

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.symmetry import (
    HALF_TURN,
    LEFT_RIGHT,
    TOP_BOTTOM,
    TRANSPOSE,
    TWO_MIRRORS,
    Symmetry,
)

MAX_PIXELS = 512
"""The most pixels along a side of a whole cell."""

_UNCHANGED_BY = {
    LEFT_RIGHT: "mirror-symmetric left to right",
    TOP_BOTTOM: "mirror-symmetric top to bottom",
    HALF_TURN: "the same after a half turn",
    TRANSPOSE: "equal to its transpose",
}


def whole_cell(quarter: np.ndarray) -> np.ndarray:
    """A quarter ``(..., n, n)``, mirrored twice: ``(..., 2n, 2n)``."""
    return TWO_MIRRORS.cell_of(quarter)


def as_cells(patterns: np.ndarray) -> np.ndarray:
    """Check that `patterns` are ``(..., rows, columns)`` of 0 and 1; return them as booleans."""
    patterns = np.asarray(patterns)
    if patterns.ndim < 2 or not all(patterns.shape[-2:]):
        raise InputError(f"a pattern must be N x N or M x N pixels, got the shape {patterns.shape}")
    if (side := max(patterns.shape[-2:])) > MAX_PIXELS:
        raise InputError(f"a pattern has at most {MAX_PIXELS} pixels a side, got {side}")
    if patterns.dtype != bool and not ((patterns == 0) | (patterns == 1)).all():
        raise InputError("a pattern holds only 0 (bare) and 1 (film)")
    return patterns.astype(bool)


def as_square_cells(patterns: np.ndarray) -> np.ndarray:
    """`as_cells`, for what needs as many rows as columns."""
    shape = np.shape(patterns)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise InputError(f"a pattern must be N x N pixels, got the shape {shape}")
    return as_cells(patterns)


def as_films(patterns: np.ndarray, films: int) -> np.ndarray:
    """`as_cells`, as ``(..., films, rows, columns)``. One film's `patterns` have no such axis."""
    cells = as_cells(patterns)
    if films > 1 and cells.shape[-3:-2] != (films,):
        raise InputError(
            f"the stack has {films} films, so a cell is ({films}, rows, columns), not {cells.shape}"
        )
    return cells if films > 1 else cells[..., None, :, :]


def quarter_of(cells: np.ndarray) -> np.ndarray:
    """The quarter of mirror-symmetric cells. Pixels are halved first if their count is odd."""
    cells = as_cells(cells)
    _check_symmetry(cells, TWO_MIRRORS)
    cells = _on_even_pixels(cells)
    return cells[..., : cells.shape[-2] // 2, : cells.shape[-1] // 2]


def is_centred(cells: np.ndarray) -> bool:
    """Whether all cells are the same after a shift by half of both periods.

    A hexagonal lattice is drawn so, with one element at the corner and one at the centre.
    """
    cells = _on_even_pixels(cells)
    half = (cells.shape[-2] // 2, cells.shape[-1] // 2)
    return np.array_equal(cells, np.roll(cells, half, axis=(-2, -1)))


def _on_even_pixels(cells: np.ndarray) -> np.ndarray:
    return subdivide(cells, (1 + cells.shape[-2] % 2, 1 + cells.shape[-1] % 2))


def checked_code(cells: np.ndarray, symmetry: Symmetry) -> np.ndarray:
    """The codes of whole cells. For a quarter, pixels are halved first if their count is odd.

    Raises `InputError`, naming a pixel, if a cell lacks the symmetry.
    """
    cells = as_square_cells(cells)
    _check_symmetry(cells, symmetry)
    return symmetry.code_of(_on_even_pixels(cells) if symmetry.is_quarter else cells)


def _check_symmetry(cells: np.ndarray, symmetry: Symmetry) -> None:
    if not symmetry.holds_for(cells):
        broken = next(each for each in symmetry.operations if not each.keeps(cells))
        *_, row, column = np.argwhere(cells != broken(cells))[0] + 1
        wanted = _UNCHANGED_BY.get(broken, f"of the symmetry {symmetry.name}")
        raise InputError(
            f"a pattern must be the whole cell, {wanted}, but the pixel in row {row}, "
            f"column {column} differs from its image"
        )


def subdivide(pattern: np.ndarray, factor: int | tuple[int, int]) -> np.ndarray:
    """The same shape, on pixels `factor` times smaller. A pair is (along y, along x)."""
    along_y, along_x = factor if isinstance(factor, tuple) else (factor, factor)
    return pattern.repeat(along_y, axis=-2).repeat(along_x, axis=-1)


def on_one_grid(cells: Sequence[np.ndarray]) -> np.ndarray:
    """Cells of different pixels, stacked on the largest pixels that draw them all."""
    cells = [coarsest(cell) for cell in cells]
    counts = [[cell.shape[axis] for cell in cells] for axis in (-2, -1)]
    for sides in counts:
        if math.lcm(*sides) > MAX_PIXELS:
            raise InputError(
                f"cells of {' and '.join(map(str, sides))} pixels a side share no grid of "
                f"{MAX_PIXELS} or fewer; draw them on the same pixels"
            )
    rows, columns = (math.lcm(*sides) for sides in counts)
    return np.stack(
        [subdivide(cell, (rows // cell.shape[-2], columns // cell.shape[-1])) for cell in cells]
    )


def coarsest(pattern: np.ndarray, each_axis: bool = False) -> np.ndarray:
    """Patterns on the largest pixels that still draw all of them exactly.

    The pixels keep their proportions, unless `each_axis` is to be coarsened by its own factor.
    """
    flat = pattern.reshape(-1, *pattern.shape[-2:])
    rows, columns = np.diff(flat, axis=1).any(axis=(0, 2)), np.diff(flat, axis=2).any(axis=(0, 1))
    along_y, along_x = (
        np.gcd.reduce(np.flatnonzero(edges) + 1, initial=len(edges) + 1)
        for edges in (rows, columns)
    )
    if not each_axis:
        along_y = along_x = math.gcd(along_y, along_x)
    return pattern[..., ::along_y, ::along_x]
