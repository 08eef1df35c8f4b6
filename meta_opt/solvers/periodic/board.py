"""The endless chessboard of two cells as one large cell, with the coupling between unlike cells."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_films, on_one_grid, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.cell import solve_cell
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.ladder import MAX_GRID, level_of, warn_if_short
from meta_opt.solvers.periodic.layers import NORMAL, Wave, checked_frequencies
from meta_opt.solvers.periodic.orders import Orders, solve_orders
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import near_modes

MAX_BOARD_FREQUENCIES = 2001
_LEAST_PIXELS = 32  # along a cell's side
_NEAR_VALUES = 2_000_000  # near modes times frequencies in one set of tables, which bounds memory
_LOOSER = 20  # on a board, the iteration overestimates its error in Γ about so many times
_LONG_SWEEP = 24  # is halved, since one model of a whole band can miss a guided wave's ripple
_LEAST_PART = 12  # frequencies that are worth a thread of their own


class Board(NamedTuple):
    gamma: np.ndarray
    """The specular reflection ``(n_freq,)``, with the grid's own error taken out."""
    local: np.ndarray
    """Each cell's Γ in an endless array of its own kind: ``(2, n_freq)``."""
    orders: list[Orders]
    """If asked for: each frequency's, as solved on the board's grid."""


def chessboard(cells: np.ndarray, supercell: int) -> np.ndarray:
    """One period of the board of ``(2, ..., N, N)``, with a supercell's centre at each corner."""
    both = np.tile(cells, (supercell, supercell))
    rows = [np.concatenate(each, axis=-1) for each in (both, both[::-1])]
    return np.roll(np.concatenate(rows, axis=-2), -both.shape[-1] // 2, axis=(-2, -1))


def board_stack(stack: Stack, supercell: int) -> Stack:
    return stack.model_copy(update={"period_mm": 2 * supercell * stack.period_mm})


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
) -> Board:
    """Supercells of `supercell` cells a side, solved on the cells' own pixels (halved for fine).

    That grid is coarser than a single cell's. The mean of its errors on the two cells, each in an
    array of its own kind, is taken off Γ.
    """
    cells = on_one_grid([as_films(each, len(stack.films_ohms)) for each in (cell0, cell1)])
    freq_hz, level = checked_frequencies(freq_hz, stack, wave), level_of(accuracy)
    if len(freq_hz) > MAX_BOARD_FREQUENCIES:
        raise InputError(f"a full-wave board takes at most {MAX_BOARD_FREQUENCIES:,} frequencies")
    cells = subdivide(cells, 1 + cells.shape[-1] % 2)
    factor = math.ceil(_LEAST_PIXELS / cells.shape[-1]) * (2 if accuracy == "fine" else 1)
    alone = [Domain.of(cell, wave, is_coarsened=False) for cell in cells]
    pixels = 2 * supercell * factor * max(max(each.pattern.shape[1:]) for each in alone)
    if pixels > MAX_GRID:
        raise InputError(
            f"this board needs {pixels} pixels a side, and the limit is {MAX_GRID}; use a smaller "
            "supercell, or cells with larger pixels"
        )
    whole, large = (
        Domain.of(chessboard(cells, supercell), wave, False),
        board_stack(stack, supercell),
    )

    def solve(part: np.ndarray) -> tuple[np.ndarray, list[Orders]]:
        on_grid = (*whole.refined(large, part, factor), stack.films_ohms)
        if not with_orders:
            return sweep(*on_grid, _LOOSER * level.tolerance, is_smooth=True)[0], []
        indices, power, specular = solve_orders(*on_grid, _LOOSER**2 * level.tolerance**2 / 2)[0]
        indices = indices[:, ::-1] if whole.is_transposed else indices
        each = [Orders(indices, power[[k]], specular[[k]]) for k in range(len(part))]
        return specular[:, 0, int(not wave.is_te)], each

    threads = min(threads or cpu_count(), max(1, len(freq_hz) // _LEAST_PART))
    near = near_modes(large, freq_hz) ** 2 * 2 ** whole.mirrors.count(False) * len(cells[0]) ** 2
    count = threads * math.ceil(len(freq_hz) * near / _NEAR_VALUES / threads)
    if len(freq_hz) >= _LONG_SWEEP:
        count = max(count, 2)
    parts, solved = np.array_split(freq_hz, min(count, math.ceil(len(freq_hz) / 4))), []
    with ThreadPoolExecutor(threads) as pool:
        progress("Full-wave chessboard", 0, len(parts))
        for each in pool.map(solve, parts):
            solved.append(each)
            progress("Full-wave chessboard", len(solved), len(parts))
    local = [solve_cell(cell, freq_hz, stack, accuracy, wave) for cell in cells]
    warn_if_short(local, accuracy)
    gamma = np.concatenate([each[0] for each in solved])
    for domain, exact in zip(alone, local, strict=True):
        on_grid = domain.refined(stack, freq_hz, factor)
        gamma += (exact.gamma - sweep(*on_grid, stack.films_ohms, level.tolerance / 10)[0]) / 2
    orders = [order for each in solved for order in each[1]]
    return Board(gamma, np.array([each.gamma for each in local]), orders)
