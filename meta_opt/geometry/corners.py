"""Pixels of film that touch at a corner alone, and the bridges that make them conduct.

A contact of no width has no definite impedance, so a joined corner is drawn as a small square.
Patterns are whole periods ``(..., N, N)``, and contacts across their borders count.
"""

import numpy as np

from meta_opt.geometry.patterns import coarsest, subdivide

_BRIDGE_GRID = 320  # a bridge is two pixels wide, on about so many pixels a side


def corner_contacts(pattern: np.ndarray) -> np.ndarray:
    """True for each pixel whose lower right corner is the only contact between two of film."""
    right = np.roll(pattern, -1, axis=-1)
    differs = pattern != right
    return differs & np.roll(differs, -1, axis=-2) & (pattern == np.roll(right, -1, axis=-2))


def bridged(pattern: np.ndarray) -> np.ndarray:
    """`pattern` with film on all four pixels round each corner contact."""
    bridges = corner_contacts(pattern)
    for axis in (-2, -1):
        bridges = bridges | np.roll(bridges, 1, axis=axis)
    return pattern | bridges


def with_joined_corners(cell: np.ndarray) -> np.ndarray:
    """The cell with a bridge about 1/160 of its period wide on each contact, on finer pixels."""
    if not corner_contacts(cell).any():
        return cell
    cell = coarsest(cell)
    return bridged(subdivide(cell, max(1, round(_BRIDGE_GRID / cell.shape[-1]))))
