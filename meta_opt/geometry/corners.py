"""Pixels of film that touch at a corner alone, and the bridges that make them conduct.

A contact of no width has no definite impedance, so a joined corner is drawn as a small square.
Patterns are whole periods ``(..., rows, columns)``, and contacts across their borders count.
"""

from typing import Any

import numpy as np

from meta_opt.geometry.patterns import coarsest, subdivide

_BRIDGE_GRID = 320  # a bridge is two pixels wide, on about so many pixels a side


def diagonal_contacts(film: Any, bare: Any) -> Any:
    """Whether each 2 x 2 block has film on its main diagonal alone: ``(..., N - 1, N - 1)``.

    `film` and its complement `bare` are NumPy arrays or torch tensors, boolean or grey. Swapping
    the two gives the other diagonal.
    """
    return film[..., 1:, 1:] * film[..., :-1, :-1] * bare[..., 1:, :-1] * bare[..., :-1, 1:]


def wrapped(pattern: Any) -> Any:
    """`pattern` with the first row and column of the next period added, NumPy or torch."""
    rows, columns = (np.arange(side + 1) % side for side in pattern.shape[-2:])
    return pattern[..., rows, :][..., columns]


def corner_contacts(pattern: np.ndarray) -> np.ndarray:
    """True for each pixel whose lower right corner is the only contact between two of film."""
    film = wrapped(pattern).astype(bool)
    return diagonal_contacts(film, ~film) | diagonal_contacts(~film, film)


def bridged(pattern: np.ndarray) -> np.ndarray:
    """`pattern` with film on all four pixels round each corner contact."""
    bridges = corner_contacts(pattern)
    for axis in (-2, -1):
        bridges = bridges | np.roll(bridges, 1, axis=axis)
    return pattern | bridges


def with_joined_corners(cell: np.ndarray) -> np.ndarray:
    """The cell with a bridge about 1/160 of each period wide on each contact, on finer pixels."""
    if not corner_contacts(cell).any():
        return cell
    cell = coarsest(cell)
    along_y, along_x = (max(1, round(_BRIDGE_GRID / side)) for side in cell.shape[-2:])
    return bridged(subdivide(cell, (along_y, along_x)))
