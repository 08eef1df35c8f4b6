"""Whole cells and their codes. Patterns are boolean arrays: true is film, and rows are y.

A *code* is the part of a cell that its `Symmetry` leaves to be stored. Leading axes are a batch.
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
    """Check that `patterns` are square arrays of 0 and 1, and return them as booleans."""
    patterns = np.asarray(patterns)
    if patterns.ndim < 2 or patterns.shape[-1] != patterns.shape[-2] or not patterns.shape[-1]:
        raise InputError(f"a pattern must be N x N pixels, got the shape {patterns.shape}")
    if patterns.shape[-1] > MAX_PIXELS:
        raise InputError(
            f"a pattern has at most {MAX_PIXELS} pixels a side, got {patterns.shape[-1]}"
        )
    if patterns.dtype != bool and not ((patterns == 0) | (patterns == 1)).all():
        raise InputError("a pattern holds only 0 (bare) and 1 (film)")
    return patterns.astype(bool)


def as_films(patterns: np.ndarray, films: int) -> np.ndarray:
    """`as_cells`, as ``(..., films, N, N)``. For one film, `patterns` have no such axis."""
    cells = as_cells(patterns)
    if films > 1 and cells.shape[-3:-2] != (films,):
        raise InputError(
            f"the stack has {films} films, so a cell is ({films}, N, N), not {cells.shape}"
        )
    return cells if films > 1 else cells[..., None, :, :]


def quarter_of(cells: np.ndarray) -> np.ndarray:
    """The quarter of mirror-symmetric cells. Pixels are halved first if their count is odd."""
    return checked_code(cells, TWO_MIRRORS)


def checked_code(cells: np.ndarray, symmetry: Symmetry) -> np.ndarray:
    """The codes of whole cells. For a quarter, pixels are halved first if their count is odd.

    Raises `InputError`, naming a pixel, if a cell lacks the symmetry.
    """
    cells = as_cells(cells)
    if not symmetry.holds_for(cells):
        broken = next(each for each in symmetry.operations if not each.keeps(cells))
        *_, row, column = np.argwhere(cells != broken(cells))[0] + 1
        wanted = _UNCHANGED_BY.get(broken, f"of the symmetry {symmetry.name}")
        raise InputError(
            f"a pattern must be the whole cell, {wanted}, but the pixel in row {row}, "
            f"column {column} differs from its image"
        )
    is_split = symmetry.is_quarter and cells.shape[-1] % 2
    return symmetry.code_of(subdivide(cells, 2) if is_split else cells)


def subdivide(pattern: np.ndarray, factor: int) -> np.ndarray:
    """The same shape, on pixels `factor` times smaller."""
    return pattern.repeat(factor, axis=-2).repeat(factor, axis=-1)


def on_one_grid(cells: Sequence[np.ndarray]) -> np.ndarray:
    """Cells of different pixels, stacked on the largest pixels that draw them all."""
    cells = [coarsest(cell) for cell in cells]
    sides = [cell.shape[-1] for cell in cells]
    if (common := math.lcm(*sides)) > MAX_PIXELS:
        raise InputError(
            f"cells of {' and '.join(map(str, sides))} pixels a side share no grid of "
            f"{MAX_PIXELS} or fewer; draw them on the same pixels"
        )
    return np.stack([subdivide(cell, common // cell.shape[-1]) for cell in cells])


def coarsest(pattern: np.ndarray) -> np.ndarray:
    """Square patterns on the largest pixels that still draw all of them exactly."""
    flat = pattern.reshape(-1, *pattern.shape[-2:])
    rows, columns = np.diff(flat, axis=1).any(axis=(0, 2)), np.diff(flat, axis=2).any(axis=(0, 1))
    step = np.gcd.reduce(np.flatnonzero(rows | columns) + 1, initial=pattern.shape[-1])
    return pattern[..., ::step, ::step]
