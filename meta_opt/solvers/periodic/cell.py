"""The specular reflection of periodic cells, in the incident wave's own polarisation."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count

from meta_opt.errors import InputError
from meta_opt.geometry.corners import corner_contacts, with_joined_corners
from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import DEFAULT_STACK, Corners, Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.band import Band, Port
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.grid_refinement import Solution, level_of, refine_cell, warn_if_short
from meta_opt.solvers.periodic.iteration.currents import is_low_loss
from meta_opt.solvers.periodic.layers import (
    ALONG_Y,
    NORMAL,
    Ports,
    Wave,
    checked_frequencies,
    mode_impedances,
    wavenumber,
)
from meta_opt.solvers.periodic.orders import has_lobes
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Swept, sweep
from meta_opt.solvers.polarisation import passive, polarised
from meta_opt.solvers.vacuum import per_eta0

_CORNER_CHANGE = 0.01  # in Γ; a smaller one is of the order of a draft grid's error
_CORNER_FREQUENCIES = 12


def solve_cells(
    patterns: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    accuracy: Accuracy = "standard",
    threads: int | None = None,
    wave: Wave = NORMAL,
    progress: Progress = quietly,
) -> np.ndarray:
    """The co-polarised reflection of cells, each in an endless array of its own kind.

    Args:
        patterns: Whole cells ``(..., rows, columns)``; with several films,
            ``(..., films, rows, columns)``.
        freq_hz: The frequencies.
        stack: The period and the layers.
        accuracy: ``draft``, ``standard`` or ``fine``.
        threads: How many cells are solved at once; by default, one on each core.
        wave: The incident wave.
        progress: Is told of the frequencies done, if there is just one cell.

    Returns:
        Γ ``(..., n_freq)``.

    Raises:
        InputError: An argument is out of range, or Γ depends on contacts at a corner and the stack
            does not say whether its `corners` are open or joined.
        ConvergenceError: The iteration or the grids do not converge. A sharp resonance that stays
            a little short of the target gives an `AccuracyWarning` instead, which says how far.
    """
    cells = as_films(patterns, len(stack.films_ohms))
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    level_of(accuracy)
    flat = cells.reshape(-1, *cells.shape[-3:])

    def solve(cell: np.ndarray) -> Solution:
        check_corners(cell, freq_hz, stack, wave)
        return solve_cell(
            cell, freq_hz, stack, accuracy, wave, progress if len(flat) == 1 else quietly
        )

    # The first cell goes alone, and builds the tables that the rest share.
    solutions = [solve(cell) for cell in flat[:1]]
    if len(flat) > 1:
        with ThreadPoolExecutor(threads or cpu_count()) as pool:
            solutions += pool.map(solve, flat[1:])
    warn_if_short(solutions, accuracy)
    return np.array([each.gamma for each in solutions], complex).reshape(
        *cells.shape[:-3], len(freq_hz)
    )


def solve_cell(
    cell: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    accuracy: Accuracy,
    wave: Wave,
    progress: Progress = quietly,
) -> Solution:
    """One boolean cell ``(films, rows, columns)``, at frequencies that have been checked."""
    if cell.all():
        return Solution(passive(polarised(_uniform(freq_hz, stack, wave)))[0], 0.0)
    if is_sum_of_mirrored(cell, stack, wave):
        both = [solve_cell(cell, freq_hz, stack, accuracy, w, progress) for w in (NORMAL, ALONG_Y)]
        gammas, changes = zip(*both, strict=True)
        return Solution(wave.field**2 @ gammas, max(changes))
    domain, ports = domain_of(cell, stack, wave), [Port(wave.is_te)]
    values, change = solve_domain(domain, freq_hz, accuracy, ports, Swept.amplitudes, progress)
    gamma = values[:, 0, 0]
    return Solution(passive(polarised(gamma))[0], max(change, float(abs(gamma).max()) - 1))


def solve_domain(
    domain: Domain,
    freq_hz: np.ndarray,
    accuracy: Accuracy,
    ports: Sequence[Port],
    measure: Callable[[Swept, Band | None], np.ndarray],
    progress: Progress,
    with_orders: bool = False,
) -> Solution:
    """Solve for `ports` on ever finer grids, until what `measure` gives has settled.

    That is ``(n_freq, ...)``, over the sweep or at a band close to it. `with_orders` says that it
    needs the diffraction orders, and so more exact currents.
    """
    if (count := min(len(freq_hz), math.ceil(domain.parts_for(freq_hz)))) > 1:
        given = (accuracy, ports, measure, progress, with_orders)
        parts = [solve_domain(domain, each, *given) for each in np.array_split(freq_hz, count)]
        values, changes = zip(*parts, strict=True)
        return Solution(np.concatenate(values), max(changes))
    tolerance = level_of(accuracy).tolerance

    def solve(
        factor: int, coarse: Swept | None, wanted: np.ndarray, advance: Callable[[int], None]
    ) -> tuple[np.ndarray, Swept]:
        tables, pattern, ohms = domain.refined(freq_hz, factor)
        allowed = tolerance**2 if with_orders and has_lobes(tables) else tolerance
        swept = sweep(tables, pattern, ohms, allowed, ports, coarse, wanted, advance=advance)
        return measure(swept, None), swept

    def detuned(swept: Swept, places: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return measure(swept, Band(swept.tables, places, swept.tables.k0[places] * (1 + shares)))

    # An open corner contact moves a resonance on every grid, so no shift shows that it has settled.
    is_sharp = is_low_loss(domain.stack.films_ohms) and not corner_contacts(domain.whole).any()
    return refine_cell(solve, domain, freq_hz, accuracy, progress, detuned if is_sharp else None)


def is_sum_of_mirrored(cell: np.ndarray, stack: Stack, wave: Wave) -> bool:
    """Whether the wave is best solved as its parts along x and y, which each keep a mirror."""
    is_turned = not wave.theta_deg and wave.field.all()
    return bool(is_turned and all(domain_of(cell, stack, w).is_mirrored for w in (NORMAL, ALONG_Y)))


def domain_of(cell: np.ndarray, stack: Stack, wave: Wave) -> Domain:
    """What is solved of a cell ``(films, N, N)``. Corners are open unless the stack joins them."""
    return Domain.of(with_joined_corners(cell) if stack.corners == "joined" else cell, stack, wave)


def check_corners(cell: np.ndarray, freq_hz: np.ndarray, stack: Stack, wave: Wave) -> None:
    """Raises `InputError` if Γ depends on corner contacts, and the stack is silent on them."""
    if stack.corners is None and (contacts := corner_contacts(cell)).any():
        *_, row, column = np.argwhere(contacts)[0] + 1
        ask_about_corners(
            lambda corners, some_hz: (
                solve_cell(cell, some_hz, stack.with_corners(corners), "draft", wave).gamma
            ),
            freq_hz,
            f"at the lower right of row {row}, column {column} ({contacts.sum():,} in all)",
        )


def ask_about_corners(
    solve: Callable[[Corners, np.ndarray], np.ndarray], freq_hz: np.ndarray, place: str
) -> None:
    """Solves a few of the frequencies both ways, and raises `InputError` if the answers differ."""
    some_hz = evenly_among(freq_hz, _CORNER_FREQUENCIES)
    change = abs(solve("joined", some_hz) - solve("open", some_hz)).max()
    if change > _CORNER_CHANGE:
        raise InputError(
            f"pixels touch at a corner alone {place}, and Γ moves by {change:.2g} if such contacts "
            "conduct; say which is meant, with --corners open or --corners joined, or with the "
            "stack's key corners"
        )


def evenly_among(freq_hz: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the frequencies, from the lowest to the highest."""
    places = np.linspace(0, len(freq_hz) - 1, count).round().astype(int)
    return np.unique(np.sort(freq_hz)[places])


def _uniform(freq_hz: np.ndarray, stack: Stack, wave: Wave) -> np.ndarray:
    """Uniform sheets couple no modes, and are plain shunts."""
    k0, kind = wavenumber(stack, freq_hz), int(not wave.is_te)
    k = k0 * np.hypot(*wave.slant)
    bare, coupling = (each[kind, 0] for each in Ports.of(stack, k, k0))
    films = per_eta0(stack.sheet_impedances(freq_hz)).T[..., None] * np.eye(len(stack.films))
    system = mode_impedances(stack, k, k0)[kind].T + films
    return bare - (coupling.T * np.linalg.solve(system, coupling.T[..., None])[..., 0]).sum(axis=1)
