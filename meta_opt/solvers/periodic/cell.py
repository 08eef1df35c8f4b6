"""The reflection of periodic cells at normal incidence, for a field along x."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from meta_opt.errors import AccuracyWarning, ConvergenceError, InputError
from meta_opt.geometry.patterns import coarsest, quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.layers import Specular, checked_frequencies
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import tables_for
from meta_opt.solvers.vacuum import ETA0_OHM

BASE_GRID = 40
"""The fewest pixels along a quarter's side on the first grid."""
MAX_GRID = 1024


class _Level(NamedTuple):
    grids: int
    """How many grids, each twice as fine as the last, are always solved."""
    grid_change: float
    """Where Γ changed by more than this on the last grid, the grid is halved again."""
    tolerance: float
    """The iteration's estimate of its error in Γ, which runs about five times high."""


LEVELS = {
    "draft": _Level(1, math.inf, 1e-3),
    "standard": _Level(2, 5e-3, 1e-3),
    "fine": _Level(3, 2e-3, 2e-4),
}
_GROSS_CHANGE = 0.1


class Solution(NamedTuple):
    gamma: np.ndarray
    """``(n_freq,)``."""
    grid_change: float
    """The largest change in Γ on the last grid, about three times the error. Zero for draft."""

    def is_resolved(self, accuracy: Accuracy) -> bool:
        return self.grid_change <= LEVELS[accuracy].grid_change


def solve_cells(
    patterns: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    accuracy: Accuracy = "standard",
    threads: int | None = None,
) -> np.ndarray:
    """Γ ``(..., n_freq)`` of whole cells ``(..., N, N)``, on all cores unless `threads` is given.

    Raises `ConvergenceError` where the iteration or the grids do not converge. A sharp resonance
    on a low-loss film can stay a little short of the target: `AccuracyWarning` says how far.
    """
    quarters = quarter_of(patterns)
    freq_hz = checked_frequencies(freq_hz, stack)
    if accuracy not in LEVELS:
        raise InputError(f"accuracy must be one of {', '.join(LEVELS)}, got {accuracy!r}")

    def solve(quarter: np.ndarray) -> Solution:
        return solve_quarter(quarter, freq_hz, stack, accuracy)

    flat = quarters.reshape(-1, *quarters.shape[-2:])
    # The first cell goes alone, and builds the tables that the rest share.
    solutions = [solve(quarter) for quarter in flat[:1]]
    if len(flat) > 1:
        with ThreadPoolExecutor(threads or cpu_count()) as pool:
            solutions += pool.map(solve, flat[1:])
    short = [each.grid_change for each in solutions if not each.is_resolved(accuracy)]
    if short:
        message = (
            f"Γ of {len(short)} of {len(flat)} cells is good to {max(short):.1g} only, the change "
            f"on the finest grid ({accuracy} aims for {LEVELS[accuracy].grid_change:g}); the cause "
            "is a sharp resonance, or pixels that touch at a corner"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    return np.array([each.gamma for each in solutions], complex).reshape(
        *quarters.shape[:-2], len(freq_hz)
    )


def solve_quarter(
    quarter: np.ndarray, freq_hz: np.ndarray, stack: Stack, accuracy: Accuracy
) -> Solution:
    """One boolean quarter, at frequencies that have been checked."""
    level = LEVELS[accuracy]
    quarter = coarsest(quarter)
    if quarter.all():  # a uniform sheet couples no modes, and is a plain shunt
        specular = Specular.of(stack, freq_hz)
        return Solution(
            specular.from_current(1 / (stack.sheet_ohms / ETA0_OHM + specular.impedance)), 0.0
        )
    pixels, factor = len(quarter), math.ceil(BASE_GRID / len(quarter))
    if pixels * factor << (level.grids - 1) > MAX_GRID:
        raise InputError(f"this pattern has too many pixels for {accuracy} accuracy; use standard")
    gamma, change = np.zeros(len(freq_hz), complex), np.zeros(len(freq_hz))
    wanted, model = np.ones(len(freq_hz), bool), None
    # Each grid's test: the change in Γ above which a frequency goes on to the next grid.
    for test in (*[-1.0] * (level.grids - 1), level.grid_change, _GROSS_CHANGE, _GROSS_CHANGE):
        if not wanted.any() or pixels * factor > MAX_GRID:
            break
        tables = tables_for(stack, freq_hz, pixels, factor)
        finer, model = sweep(
            tables, subdivide(quarter, factor), stack.sheet_ohms, level.tolerance, model, wanted
        )
        change[wanted] = abs(finer - gamma)[wanted]
        gamma[wanted] = finer[wanted]
        wanted = change > test
        factor *= 2
    if accuracy == "draft":
        return Solution(gamma, 0.0)
    if not change.max() <= _GROSS_CHANGE:
        raise ConvergenceError(
            f"Γ at {freq_hz[change.argmax()] / 1e9:g} GHz still changed by {change.max():.2g} on "
            "the finest grid: a resonance there is too sharp to resolve. Move that frequency, add "
            "loss, or use draft accuracy"
        )
    return Solution(gamma, float(change.max()))
