"""The levels of accuracy: a cell is solved on ever finer grids until its answer settles."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.errors import AccuracyWarning, ConvergenceError, InputError
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Model

BASE_GRID = 80
"""The fewest pixels along a cell's side on the first grid."""
MAX_GRID = 1024
"""The most pixels that are solved along an axis."""
_GROSS_CHANGE = 0.1


class _Level(NamedTuple):
    grids: int
    """How many grids, each twice as fine as the last, are always solved."""
    grid_change: float
    """Where Γ changed by more than this on the last grid, the grid is halved again."""
    tolerance: float
    """The iteration's estimate of its error in Γ, which runs about five times high."""


_LEVELS = {
    "draft": _Level(1, math.inf, 1e-3),
    "standard": _Level(2, 5e-3, 1e-3),
    "fine": _Level(3, 2e-3, 2e-4),
}


def level_of(accuracy: Accuracy) -> _Level:
    if accuracy not in _LEVELS:
        raise InputError(f"accuracy must be one of {', '.join(_LEVELS)}, got {accuracy!r}")
    return _LEVELS[accuracy]


class Solution(NamedTuple):
    gamma: np.ndarray
    """``(n_freq, ...)``."""
    grid_change: float
    """The largest change in Γ on the last grid, about three times the error. Zero for draft."""

    def is_resolved(self, accuracy: Accuracy) -> bool:
        return self.grid_change <= _LEVELS[accuracy].grid_change


OnGrid = Callable[[int, Model | None, np.ndarray], tuple[np.ndarray, Model]]
"""Solves with each pixel cut by a factor, from the last grid's model, at the wanted frequencies."""


def climb(
    solve: OnGrid, period: int, solved_pixels: int, freq_hz: np.ndarray, accuracy: Accuracy
) -> Solution:
    """For a pattern of `period` pixels a side, of which at most `solved_pixels` are solved."""
    level, factor = level_of(accuracy), math.ceil(BASE_GRID / period)
    if solved_pixels * factor << (level.grids - 1) > MAX_GRID:
        raise InputError(f"this pattern has too many pixels for {accuracy} accuracy; use standard")
    wanted, change = np.ones(len(freq_hz), bool), np.zeros(len(freq_hz))
    gamma, model = solve(factor, None, wanted)
    if accuracy == "draft":
        return Solution(gamma, 0.0)
    # Each grid's test: the change in Γ above which a frequency goes on to the next grid.
    for test in (*[-1.0] * (level.grids - 2), level.grid_change, _GROSS_CHANGE, _GROSS_CHANGE):
        factor *= 2
        if not wanted.any() or solved_pixels * factor > MAX_GRID:
            break
        finer, model = solve(factor, model, wanted)
        change[wanted] = abs(finer - gamma).reshape(len(gamma), -1).max(axis=1)[wanted]
        gamma[wanted] = finer[wanted]
        wanted = change > test
    if not change.max() <= _GROSS_CHANGE:
        raise ConvergenceError(
            f"Γ at {freq_hz[change.argmax()] / 1e9:g} GHz still changed by {change.max():.2g} on "
            "the finest grid: a resonance there is too sharp to resolve. Move that frequency, add "
            "loss, or use draft accuracy"
        )
    return Solution(gamma, float(change.max()))


def warn_if_short(solutions: Sequence[Solution], accuracy: Accuracy) -> None:
    if short := [each.grid_change for each in solutions if not each.is_resolved(accuracy)]:
        message = (
            f"Γ of {len(short)} of {len(solutions)} cells is good to {max(short):.1g} only, the "
            f"change on the finest grid ({accuracy} aims for {_LEVELS[accuracy].grid_change:g}); "
            "the cause is a sharp resonance, or pixels that touch at a corner"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=3)
