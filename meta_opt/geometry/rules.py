"""The fabrication rule: a least width for lines and gaps, and no contacts at a corner alone.

Widths are Euclidean, as in a board house's design-rule check: every run of pixels along x or y is
long enough, and so is every diagonal neck between two facing corners. Functions take quarters
``(..., n, n)``, which continue as mirror images on every side.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np


def width_in_pixels(width_mm: float, period_mm: float, n: int) -> int:
    """The fewest pixels of an n x n quarter that span `width_mm`; at least one."""
    return max(1, math.ceil(width_mm / (period_mm / (2 * n)) - 1e-9))


def _shifter(pattern: np.ndarray, reach: int) -> Callable[..., np.ndarray]:
    """Gives the pattern's neighbours at (y, x), perhaps with a rim of so many more."""
    n = pattern.shape[-1]
    place = np.arange(-reach, n + reach) % (2 * n)
    place = np.minimum(place, 2 * n - 1 - place)
    padded = pattern.take(place, axis=-2).take(place, axis=-1)

    def at(y: int, x: int, rim: int = 0) -> np.ndarray:
        top, left = reach + y - rim, reach + x - rim
        return padded[..., top : top + n + 2 * rim, left : left + n + 2 * rim]

    return at


def _short_runs(material: np.ndarray, width: int) -> np.ndarray:
    at = _shifter(material, width)
    short = np.zeros_like(material)
    for y, x in ((0, 1), (1, 0)):
        covered = np.zeros_like(material)
        for start in range(1 - width, 1):
            covered |= np.all([at(k * y, k * x) for k in range(start, start + width)], axis=0)
        short |= material & ~covered
    return short


def _facing_corners(material: np.ndarray, width: int) -> np.ndarray:
    """Pixels of `material` whose corner is nearer than `width` to a corner that faces it."""
    at = _shifter(material, 1)
    corners = {
        (y, x): material & ~at(y, 0) & ~at(0, x) for y, x in itertools.product((1, -1), repeat=2)
    }
    # A mirror image turns its corners round, so the other corner is found from the pixels.
    at, n = _shifter(material, width + 1), material.shape[-1]
    close = np.zeros_like(material)
    for (y, x), corner in corners.items():
        facing = at(y, x, width - 1) & ~at(0, x, width - 1) & ~at(y, 0, width - 1)
        for down, across in itertools.product(range(width), repeat=2):
            if math.hypot(down, across) < width:
                row, column = width - 1 + down * y, width - 1 + across * x
                close |= corner & facing[..., row : row + n, column : column + n]
    return close


def too_narrow(material: np.ndarray, width: int) -> np.ndarray:
    """The pixels of `material` in a line or a neck of under `width` pixels."""
    return _short_runs(material, width) | _facing_corners(material, width)


def violations(quarter: np.ndarray, width: int) -> np.ndarray:
    """The pixels that break the rule for lines and gaps `width` pixels wide."""
    return too_narrow(quarter, width) | too_narrow(~quarter, width)


def repair(quarter: np.ndarray, width: int) -> np.ndarray:
    """A nearby pattern that keeps the rule, with the same symmetry. Valid ones are unchanged.

    Thin film is dropped and near corners are cut back. What is still wrong is then mended by
    adding film only, so the repair always ends.
    """
    quarter = quarter & ~_facing_corners(quarter, width) if width > 1 else quarter
    flat = quarter.reshape(-1, *quarter.shape[-2:]).copy()
    for _ in range(2 * (width > 1)):
        flat &= ~_short_runs(flat, width)
    return _thicken(flat, width).reshape(quarter.shape)


def _thicken(quarters: np.ndarray, width: int) -> np.ndarray:
    flat = quarters.reshape(-1, *quarters.shape[-2:]).copy()
    todo = np.arange(len(flat))
    while len(todo):
        film = flat[todo]
        added, thin = too_narrow(~film, width), too_narrow(film, width)
        # Filling a gap often cures the thin film beside it, so widening comes last.
        at = _shifter(thin & ~added.any(axis=(1, 2), keepdims=True), 1)
        added |= (at(0, 1) | at(0, -1) | at(1, 0) | at(-1, 0)) & ~film
        flat[todo] = film | added
        todo = todo[added.any(axis=(1, 2))]
    return flat.reshape(quarters.shape)


def seam_contacts(first: Any, second: Any) -> Any:
    """How many pixels touch at a corner alone where two p4m cells meet in a chessboard.

    Maps quarters ``(..., n, n)`` in [0, 1], NumPy or torch, to ``(...)``.
    """
    a, b = first[..., 0, :] * 1.0, second[..., 0, :] * 1.0
    only_a, only_b = a * (1 - b), b * (1 - a)
    crossed = only_a[..., 1:] * only_b[..., :-1] + only_b[..., 1:] * only_a[..., :-1]
    return (crossed**2).sum(-1) + (only_a[..., 0] + only_b[..., 0]) ** 2


def repair_together(quarters: np.ndarray, width: int = 1) -> np.ndarray:
    """`repair` for a design's one or two p4m cells ``(cells, ..., n, n)``, as a whole panel.

    They must also keep the rule where they meet, and at the panel's rim.
    """
    n, mended = quarters.shape[-1], repair(quarters, width)
    outside = [(0, 0)] * (quarters.ndim - 2) + [(2 * width, 0)] * 2
    while True:
        quarters, a, b = mended, mended[0], mended[-1]
        met = np.block([[a[..., ::-1, ::-1], b[..., ::-1, :]], [b[..., ::-1], a]])
        met = _thicken(met, width)
        mended = np.stack([met[..., n:, n:], met[..., n:, n - 1 :: -1]])[: len(quarters)]
        if width > 1:  # the rim cuts a line on the cell's edge in half
            mended = _thicken(np.pad(mended, outside), width)[..., -n:, -n:]
        mended = _thicken(mended, width)
        if np.array_equal(mended, quarters):
            return mended
