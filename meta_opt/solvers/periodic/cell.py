"""The specular reflection of periodic cells, in the incident wave's own polarisation."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count

from meta_opt.geometry.patterns import as_films, whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.ladder import Solution, climb, level_of, warn_if_short
from meta_opt.solvers.periodic.layers import (
    NORMAL,
    Ports,
    Wave,
    checked_frequencies,
    mode_impedances,
    wavenumber,
)
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Model, sweep
from meta_opt.solvers.vacuum import per_eta0


def solve_cells(
    patterns: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    accuracy: Accuracy = "standard",
    threads: int | None = None,
    wave: Wave = NORMAL,
) -> np.ndarray:
    """Γ ``(..., n_freq)`` of whole cells ``(..., N, N)``, on all cores unless `threads` is given.

    With several films, a cell is ``(films, N, N)``. Raises `ConvergenceError` where the iteration
    or the grids do not converge. A sharp resonance on a low-loss film can stay a little short of
    the target: `AccuracyWarning` says how far.
    """
    cells = as_films(patterns, len(stack.films_ohms))
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    level_of(accuracy)

    def solve(cell: np.ndarray) -> Solution:
        return solve_cell(cell, freq_hz, stack, accuracy, wave)

    flat = cells.reshape(-1, *cells.shape[-3:])
    # The first cell goes alone, and builds the tables that the rest share.
    solutions = [solve(cell) for cell in flat[:1]]
    if len(flat) > 1:
        with ThreadPoolExecutor(threads or cpu_count()) as pool:
            solutions += pool.map(solve, flat[1:])
    warn_if_short(solutions, accuracy)
    return np.array([each.gamma for each in solutions], complex).reshape(
        *cells.shape[:-3], len(freq_hz)
    )


def solve_quarter(
    quarter: np.ndarray, freq_hz: np.ndarray, stack: Stack, accuracy: Accuracy, wave: Wave = NORMAL
) -> Solution:
    """`solve_cell` for a boolean quarter, ``(n, n)`` or ``(films, n, n)``."""
    cell = whole_cell(quarter.reshape(-1, *quarter.shape[-2:]))
    return solve_cell(cell, freq_hz, stack, accuracy, wave)


def solve_cell(
    cell: np.ndarray, freq_hz: np.ndarray, stack: Stack, accuracy: Accuracy, wave: Wave
) -> Solution:
    """One boolean cell ``(films, N, N)``, at frequencies that have been checked."""
    if cell.all():
        return Solution(_uniform(freq_hz, stack, wave), 0.0)
    domain, tolerance = Domain.of(cell, wave), level_of(accuracy).tolerance

    def solve(factor: int, coarse: Model | None, wanted: np.ndarray) -> tuple[np.ndarray, Model]:
        tables, pattern = domain.refined(stack, freq_hz, factor)
        return sweep(tables, pattern, stack.films_ohms, tolerance, coarse, wanted)

    return climb(solve, domain.period, max(domain.pattern.shape[1:]), freq_hz, accuracy)


def _uniform(freq_hz: np.ndarray, stack: Stack, wave: Wave) -> np.ndarray:
    """Uniform sheets couple no modes, and are plain shunts."""
    k0, kind = wavenumber(stack, freq_hz), int(not wave.is_te)
    k = k0 * np.hypot(*wave.slant)
    bare, coupling = (each[kind, 0] for each in Ports.of(stack, k, k0))
    system = mode_impedances(stack, k, k0)[kind].T + per_eta0(np.diag(stack.films_ohms))
    return bare - (coupling.T * np.linalg.solve(system, coupling.T[..., None])[..., 0]).sum(axis=1)
