"""The levels of accuracy: a cell is solved on ever finer grids until its answer settles."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from meta_opt.errors import AccuracyWarning, ConvergenceError, InputError
from meta_opt.progress import Progress, counter, quietly
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.poles import Detuned, change_after_shift
from meta_opt.solvers.periodic.settings import Accuracy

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
    board_change: float
    """As `grid_change`, for a chessboard of resistive film."""
    pole_shift: float
    """The share of its frequency by which a sharp resonance may move on the last grid."""


_LEVELS = {
    "draft": _Level(1, math.inf, 1e-3, 5e-2, 0.0),
    "standard": _Level(2, 5e-3, 1e-3, 5e-3, 2e-3),
    "fine": _Level(3, 2e-3, 2e-4, 2e-3, 7e-4),
}


def level_of(accuracy: Accuracy) -> _Level:
    if accuracy not in _LEVELS:
        raise InputError(f"accuracy must be one of {', '.join(_LEVELS)}, got {accuracy!r}")
    return _LEVELS[accuracy]


class Solution(NamedTuple):
    gamma: np.ndarray
    """``(n_freq, ...)``."""
    grid_change: float
    """The largest change in Γ on the last grid, about three times the error.

    At least the amount by which |Γ| exceeded 1 before it was made passive; for draft, only that.
    """

    def is_resolved(self, accuracy: Accuracy) -> bool:
        return self.grid_change <= _LEVELS[accuracy].grid_change


OnGrid = Callable[[int, Any, np.ndarray, Callable[[int], None]], tuple[np.ndarray, Any]]
"""Solves with each pixel cut by a factor, from the last grid's model, at the wanted frequencies.

It tells its last argument how many more of them are done. Returns ``(n_freq, ...)`` and its model.
"""
Excuse = Callable[[Any, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes a grid's model and values, the next grid's values, and each frequency's change."""


def refine_grids(
    solve: OnGrid,
    factors: Sequence[int],
    limits: Sequence[float],
    change: np.ndarray,
    stage: Callable[[int], str],
    progress: Progress,
    excused: Excuse | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve on the first grid, and on each further one where the answer has not yet settled.

    Args:
        solve: Solves one grid.
        factors: How many times each grid cuts a pixel, coarsest first.
        limits: A frequency goes on to grid ``k + 1`` if its last change is above ``limits[k]``.
        change: What is known beforehand of the first grid's error: ``(n_freq,)``.
        stage: Names the work on a grid for `progress`, given its factor.
        progress: Is told of the frequencies done on each grid.
        excused: Gives a smaller change where it has a reason to.

    Returns:
        Each frequency's values on its finest grid, and how much they changed on that grid.
    """
    wanted, change = np.ones(len(change), bool), change.copy()
    values, model = solve(
        factors[0], None, wanted, counter(progress, stage(factors[0]), len(wanted))
    )
    for factor, limit in zip(factors[1:], limits, strict=False):
        if not (wanted := change > limit).any():
            break
        advance = counter(progress, stage(factor), int(wanted.sum()))
        coarse, (finer, model) = model, solve(factor, model, wanted, advance)
        change[wanted] = abs(finer - values).reshape(len(values), -1).max(axis=1)[wanted]
        if excused:
            change[wanted] = excused(coarse, values, finer, change * wanted)[wanted]
        values[wanted] = finer[wanted]
    return values, change


def doublings(factor: int, solved_pixels: int, max_pixels: int) -> list[int]:
    """`factor`, twice that and so on, while `solved_pixels` times it is within `max_pixels`."""
    return [factor << k for k in range((max_pixels // (solved_pixels * factor)).bit_length())]


def refine_cell(
    solve: OnGrid,
    domain: Domain,
    freq_hz: np.ndarray,
    accuracy: Accuracy,
    progress: Progress = quietly,
    detuned: Detuned | None = None,
) -> Solution:
    """`refine_grids` for one cell, on the grids of a level of accuracy.

    Given `detuned`, a change passes if the level's shift in frequency explains it.
    """
    level, side = level_of(accuracy), max(domain.period)
    factors = doublings(math.ceil(BASE_GRID / side), domain.pixels, MAX_GRID)
    if not factors:
        raise InputError(f"this pattern needs {side} square pixels a side, which is too many")
    if len(factors) < level.grids:
        fitting = [name for name, each in _LEVELS.items() if each.grids <= len(factors)][-1]
        raise InputError(f"this pattern has too many pixels for {accuracy} accuracy; use {fitting}")
    gamma, change = refine_grids(
        solve,
        factors,
        (*[-1.0] * (level.grids - 1), level.grid_change, _GROSS_CHANGE),
        np.zeros(len(freq_hz)),
        lambda factor: f"Cell on {side * factor} pixels",
        progress,
        detuned and partial(change_after_shift, detuned, level.pole_shift, level.grid_change),
    )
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
