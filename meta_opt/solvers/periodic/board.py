"""The endless chessboard of two cells as one large cell, with the coupling between unlike cells."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from meta_opt.errors import AccuracyWarning, InputError
from meta_opt.geometry.corners import corner_contacts
from meta_opt.geometry.patterns import as_films, on_one_grid, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Corners, Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.cell import ask_about_corners, evenly_among
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.grid_refinement import MAX_GRID, doublings, level_of, refine_grids
from meta_opt.solvers.periodic.iteration.currents import is_low_loss
from meta_opt.solvers.periodic.layers import NORMAL, Wave, checked_frequencies
from meta_opt.solvers.periodic.orders import Orders, orders_of
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.polarisation import passive, polarised

MAX_BOARD_FREQUENCIES = 2001
_LEAST_PIXELS = 32  # along a cell's side
_LOOSER = 20  # on a board, the iteration overestimates its error in Γ about so many times
_LONG_SWEEP = 24  # is halved, since one model of a whole band can miss a guided wave's ripple
_LEAST_PART = 12  # frequencies that are worth a thread of their own
_PILOT_FREQUENCIES = 4
_LOW_LOSS_ALLOWANCE = 2  # copper boards reflect several times as much, so this is no more in dB


class Board(NamedTuple):
    """What an endless chessboard reflects."""

    reflection: np.ndarray
    """The board's specular reflection: ``(co or cross, n_freq)``."""
    cells: np.ndarray
    """Each cell's, in an endless array of its own kind: ``(2, co or cross, n_freq)``."""
    orders: list[Orders]
    """If asked for: each frequency's diffraction orders, as solved on its finest grid."""
    grid_change: np.ndarray
    """How far `reflection` moved on the finest grid ``(n_freq,)``, or the estimate of that."""

    @property
    def gamma(self) -> np.ndarray:
        """The co-polarised part of `reflection`: ``(n_freq,)``."""
        return self.reflection[0]

    @property
    def local(self) -> np.ndarray:
        """The co-polarised part of `cells`: ``(2, n_freq)``."""
        return self.cells[:, 0]


def chessboard(cells: np.ndarray, supercell: int) -> np.ndarray:
    """One period of the board of ``(2, ..., N, N)``, with a supercell's centre at each corner."""
    both = np.tile(cells, (supercell, supercell))
    rows = [np.concatenate(each, axis=-1) for each in (both, both[::-1])]
    return np.roll(
        np.concatenate(rows, axis=-2), (-both.shape[-2] // 2, -both.shape[-1] // 2), axis=(-2, -1)
    )


def board_stack(stack: Stack, supercell: int) -> Stack:
    return stack.repeated(2 * supercell)


def solve_board(
    cell0: np.ndarray,
    cell1: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    supercell: int = 6,
    accuracy: Accuracy = "standard",
    wave: Wave = NORMAL,
    with_orders: bool = False,
    threads: int | None = None,
    progress: Progress = quietly,
    max_pixels: int = MAX_GRID,
) -> Board:
    """Solve the endless chessboard of two cells, on ever finer grids until its answer settles.

    Args:
        cell0, cell1: Whole cells, ``(N, N)`` or ``(films, N, N)``. Their pixels may differ.
        freq_hz: The frequencies.
        stack: The cells' period and the layers.
        supercell: The cells along a supercell's side.
        accuracy: ``draft``, ``standard`` or ``fine``.
        wave: The incident wave.
        with_orders: Whether to find the power in each diffraction order too.
        threads: How many parts of the sweep are solved at once; by default, one on each core.
        progress: Is told of the frequencies done on each grid.
        max_pixels: The first grid is refined up to so many solved pixels along a side.

    Returns:
        The board. Where it has not settled on the finest grid, an `AccuracyWarning` says how far.

    Raises:
        InputError: The board is too large, or depends on corner contacts that the stack leaves
            unsaid.
        ConvergenceError: As for `solve_cells`.
    """
    cells = on_one_grid([as_films(each, len(stack.films_ohms)) for each in (cell0, cell1)])
    freq_hz, level = checked_frequencies(freq_hz, stack, wave), level_of(accuracy)
    if len(freq_hz) > MAX_BOARD_FREQUENCIES:
        raise InputError(f"a full-wave board takes at most {MAX_BOARD_FREQUENCIES:,} frequencies")
    is_uniform = np.array_equal(*cells)
    cells = subdivide(cells, 1 + any(side % 2 for side in cells.shape[-2:]))
    factor = math.ceil(_LEAST_PIXELS / max(cells.shape[-2:])) * (2 if accuracy == "fine" else 1)
    pixels = 2 * supercell * max(Domain.of(cell, stack, wave, False).pixels for cell in cells)
    if pixels * factor > MAX_GRID:
        raise InputError(
            f"this board needs {pixels * factor} pixels a side, and the limit is {MAX_GRID}; use a "
            "smaller supercell, or cells with larger pixels"
        )
    local = reflect_cells((cell0, cell1), freq_hz, stack, accuracy, wave)
    if is_uniform and not with_orders:
        return Board(local[0], local, [], np.zeros(len(freq_hz)))

    board = _Chessboard(cells, supercell, stack, wave, level.tolerance, threads or cpu_count())
    if stack.corners is None and corner_contacts(chessboard(cells, 1)).any():

        def on_first_grid(corners: Corners, some_hz: np.ndarray) -> np.ndarray:
            return replace(board, stack=stack.with_corners(corners)).solve(some_hz, factor)[0]

        ask_about_corners(on_first_grid, freq_hz, "in the chessboard")
    orders: dict[int, Orders] = {}
    cell_errors = cache(lambda factor: board.cells_on_grid(freq_hz, factor) - local)

    def solve(
        factor: int, _: None, wanted: np.ndarray, advance: Callable[[int], None]
    ) -> tuple[np.ndarray, None]:
        solved, some_orders = board.solve(freq_hz[wanted], factor, with_orders, advance)
        orders.update(zip(np.flatnonzero(wanted).tolist(), some_orders, strict=False))
        values = np.zeros((len(freq_hz), 2), complex)
        values[wanted] = (solved - cell_errors(factor).mean(axis=0)[:, wanted]).T
        return values, None

    is_sharp = is_low_loss(stack.films_ohms) and not is_uniform
    limit = level.board_change * (_LOW_LOSS_ALLOWANCE if is_sharp else 1)
    factors = doublings(factor, pixels, max(max_pixels, pixels * factor))
    # A grid can shift a sharp resonance of the board that neither a cell nor the pilot has.
    limits = [-1.0 if is_sharp and level.grids > 1 else limit] + [limit] * len(factors)
    values, change = refine_grids(
        solve,
        factors,
        limits,
        board.estimated_change(freq_hz, factor, cell_errors(factor)),
        lambda factor: f"Full-wave chessboard, {cells.shape[-1] * factor} pixels a cell",
        progress,
    )
    change = np.maximum(change, np.linalg.norm(values, axis=1) - 1)
    if (is_short := change > limit).any():
        message = (
            f"the chessboard's Γ is good to {change.max():.1g} only at "
            f"{freq_hz[change.argmax()] / 1e9:g} GHz, the change on its finest grid, and misses "
            f"{limit:g} at {is_short.sum()} of {len(change)} frequencies; a smaller supercell "
            "allows finer grids"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    return Board(passive(values.T), local, [orders[k] for k in sorted(orders)], change)


@dataclass(frozen=True, eq=False)
class _Chessboard:
    """A board and its two cells, to be solved on any grid. Results are polarised reflections."""

    cells: np.ndarray
    """``(2, films, N, N)``. A grid cuts each of these pixels by a factor."""
    supercell: int
    stack: Stack
    wave: Wave
    tolerance: float
    threads: int

    @cached_property
    def _whole(self) -> Domain:
        large = board_stack(self.stack, self.supercell)
        return Domain.of(chessboard(self.cells, self.supercell), large, self.wave, False)

    def solve(
        self,
        freq_hz: np.ndarray,
        factor: int,
        with_orders: bool = False,
        advance: Callable[[int], None] = lambda _: None,
    ) -> tuple[np.ndarray, list[Orders]]:
        """The board on one grid: ``(2, n_freq)``, and each frequency's orders if asked for."""
        whole, threads = self._whole, min(self.threads, max(1, len(freq_hz) // _LEAST_PART))
        count = threads * math.ceil(whole.parts_for(freq_hz) / threads)
        if len(freq_hz) >= _LONG_SWEEP:
            count = max(count, 2)

        def solve_part(part: np.ndarray) -> tuple[np.ndarray, list[Orders]]:
            tolerance = _LOOSER * self.tolerance
            return reflection_on_grid(whole, part, factor, tolerance, with_orders, advance)

        with ThreadPoolExecutor(threads) as pool:
            parts = np.array_split(freq_hz, min(count, math.ceil(len(freq_hz) / 4)))
            reflections, orders = zip(*pool.map(solve_part, parts), strict=True)
        return np.hstack(reflections), [each for some in orders for each in some]

    def cells_on_grid(self, freq_hz: np.ndarray, factor: int) -> np.ndarray:
        """Each cell in an array of its own kind, on the board's grid: ``(2, 2, n_freq)``."""
        domains = (Domain.of(cell, self.stack, self.wave, False) for cell in self.cells)
        tolerance = self.tolerance / 10
        return np.array([reflection_on_grid(d, freq_hz, factor, tolerance)[0] for d in domains])

    def estimated_change(
        self, freq_hz: np.ndarray, factor: int, cell_errors: np.ndarray
    ) -> np.ndarray:
        """How far a grid twice as fine would move the board's corrected Γ, at little cost.

        The correction takes out the mean of the cells' own errors, and leaves those of the seams.
        A pilot board with supercells of one cell is all seams, and is solved on both grids. A
        cell's own error is a second bound. Larger supercells have fewer seams in proportion, but
        on copper the error of a seam reaches far.
        """
        pilot, some_hz = replace(self, supercell=1), evenly_among(freq_hz, _PILOT_FREQUENCIES)
        coarse, fine = (
            pilot.solve(some_hz, each)[0] - self.cells_on_grid(some_hz, each).mean(axis=0)
            for each in (factor, 2 * factor)
        )
        seams = abs(fine - coarse).max() * min(1, 2 / self.supercell)
        reach = 1 if is_low_loss(self.stack.films_ohms) else 1 / self.supercell
        return np.maximum(seams, reach * abs(cell_errors).max(axis=(0, 1)))


def reflection_on_grid(
    domain: Domain,
    freq_hz: np.ndarray,
    factor: int,
    tolerance: float,
    with_orders: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[np.ndarray, list[Orders]]:
    """A board or a cell on one grid: ``(2, n_freq)``, and each frequency's orders if asked for."""
    tables, pattern, ohms = domain.refined(freq_hz, factor)
    if domain.stack.corners == "joined":
        pattern = domain.bridged(factor)
    is_stationary = domain.is_mirrored and not with_orders
    allowed = tolerance if is_stationary else max(tolerance**2 / 2, 1e-6)
    ports = [Port(domain.wave.is_te)]
    swept = sweep(tables, pattern, ohms, allowed, ports, advance=advance)
    if is_stationary:
        return polarised(swept.gamma), []
    orders = orders_of(swept)
    indices = orders.indices[:, ::-1] if domain.is_transposed else orders.indices
    each = [Orders(indices, orders.power[[k]], orders.specular[[k]]) for k in range(len(freq_hz))]
    return orders.reflection(domain.wave).T, each if with_orders else []
