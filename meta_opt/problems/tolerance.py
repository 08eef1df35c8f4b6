"""What manufacturing spread does to a design: its worst case, and its yield.

Each quantity is solved at both of its limits. A parabola through those and the nominal, summed over
the quantities, gives the yield and points to the worst corners, which are then solved outright.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_films, coarsest, on_one_grid, subdivide
from meta_opt.geometry.stack import Dielectric, Film, Stack
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.design_settings import Tolerances
from meta_opt.solvers.periodic.board import MAX_BOARD_FREQUENCIES, solve_board
from meta_opt.solvers.periodic.cell import solve_cell, solve_cells
from meta_opt.solvers.periodic.layers import NORMAL

SAMPLES = 4000
_MARGIN_DB = 1.0
_ETCHED_PIXELS = 320  # about the most along a cell's side
_CORNERS, _DIRECTIONS = 2, 24


class Deviation(NamedTuple):
    """From the nominal, as shares. A sequence gives each film or dielectric its own."""

    sheet: Any = 0.0
    etch_mm: float = 0.0
    """How far every edge is drawn back."""
    thickness: Any = 0.0
    eps_r: Any = 0.0

    def of(self, stack: Stack) -> Stack:
        if not any(map(np.any, self)):
            return stack
        count = len(stack.dielectrics)
        sheets = iter(np.broadcast_to(self.sheet, len(stack.films_ohms)).tolist())
        sizes = zip(*(np.broadcast_to(each, count).tolist() for each in self[2:]), strict=True)

        def changed(layer: Dielectric | Film) -> Dielectric | Film:
            if isinstance(layer, Film):
                return layer.model_copy(
                    update={"sheet_ohms": layer.sheet_ohms * (1 + next(sheets))}
                )
            thicker, denser = next(sizes)
            thickness_mm, eps_r = layer.thickness_mm * (1 + thicker), layer.eps_r * (1 + denser)
            return layer.model_copy(update={"thickness_mm": thickness_mm, "eps_r": max(1, eps_r)})

        return stack.model_copy(update={"layers": tuple(map(changed, stack.layers))})


def etched(cells: np.ndarray, period_mm: float, etch_mm: float) -> tuple[np.ndarray, float]:
    """Whole cells with every edge drawn back by about `etch_mm`, and by how much exactly."""
    cells = coarsest(cells)
    pixel_mm = period_mm / cells.shape[-1]
    factor = int(
        np.clip(round(pixel_mm / abs(etch_mm)), 1, max(2, _ETCHED_PIXELS // cells.shape[-1]))
    )
    steps = max(1, round(abs(etch_mm) * factor / pixel_mm))
    morph = ndimage.minimum_filter if etch_mm > 0 else ndimage.maximum_filter
    moved = morph(subdivide(cells, factor), 2 * steps + 1, mode="wrap", axes=(-2, -1))
    return moved, float(np.copysign(steps * pixel_mm / factor, etch_mm))


def analyse(
    cells: np.ndarray, stack: Stack, freq_hz: np.ndarray, nominal: np.ndarray, limits: Tolerances
) -> dict[str, Any]:
    """For whole cells ``(cells, films, N, N)`` whose specular Γ together is `nominal`.

    The cells' changes, by local periodicity, are added to it.
    """
    films, layers = cells.shape[1], len(stack.dielectrics)
    spans = [limits.sheet_percent / 100] * films + [limits.etch_mm]
    spans += [limits.thickness_percent / 100] * layers + [limits.eps_r_percent / 100] * layers
    names = [f"resistance of film {k + 1}" for k in range(films)] + ["etch"]
    names += [f"{of} of layer {k + 1}" for of in ("thickness", "eps_r") for k in range(layers)]

    def mean(patterns: np.ndarray, changed: Stack, accuracy: Any = "draft") -> np.ndarray:
        solved = [solve_cell(each, freq_hz, changed, accuracy, NORMAL).gamma for each in patterns]
        return np.mean(solved, axis=0)

    # Etched cells are drawn on fine pixels, so they are compared with the converged nominal.
    coarse = mean(cells, stack)
    grid_error = coarse - mean(cells, stack, "standard")

    def change(signs: np.ndarray) -> np.ndarray:
        sheet, (etch_mm,), *sizes = np.split(signs * spans, [films, films + 1, films + 1 + layers])
        changed = Deviation(sheet, 0.0, *sizes).of(stack)
        plain = mean(cells, changed) if changed != stack else coarse
        if etch_mm:
            patterns, actual_mm = etched(cells, stack.period_mm, etch_mm)
            plain = plain + (mean(patterns, changed) + grid_error - plain) * etch_mm / actual_mm
        return plain - coarse

    up, down = (np.array([change(sign * row) for row in np.eye(len(spans))]) for sign in (1, -1))
    slope, bend = (up - down) / 2, (up + down) / 2

    def modelled_db(signs: np.ndarray) -> np.ndarray:
        return in_db(nominal + signs @ slope + signs**2 @ bend)

    # The corner that pushes Γ furthest in some direction of the complex plane, at some frequency.
    turns = np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)[:, None, None]
    corners = np.unique(np.sign((turns * slope.T).real).reshape(-1, len(spans)), axis=0)
    corners = corners[modelled_db(corners).min(axis=1).argsort()[:_CORNERS]]
    solved = np.array([in_db(nominal + change(each)) for each in corners]).min(axis=1)

    sample = modelled_db(np.random.default_rng(0).uniform(-1, 1, (SAMPLES, len(spans))))
    worst, nominal_db = sample.min(axis=1), in_db(nominal).min()
    pass_db = float(nominal_db - _MARGIN_DB) if limits.pass_db is None else limits.pass_db
    alone = np.minimum(in_db(nominal + up), in_db(nominal + down)).min(axis=1)
    return {
        "worst_case_db": float(solved.min()),
        "worst_corner": dict(
            itertools.compress(zip(names, corners[solved.argmin()].tolist(), strict=True), spans)
        ),
        "pass_db": pass_db,
        "yield": float((worst >= pass_db).mean()),
        "kept_by_90_percent_db": float(np.quantile(worst, 0.1)),
        "loss_alone_db": dict(zip(names, (nominal_db - alone).tolist(), strict=True)),
        "spread_db": np.quantile(sample, (0.05, 0.95), axis=0).round(3).tolist(),
    }


def analyse_pair(
    cell0: np.ndarray,
    cell1: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    limits: Tolerances,
    supercell: int = 0,
) -> dict[str, Any]:
    """`analyse` for a chessboard. Given its `supercell`, the nominal is the full-wave one."""
    if np.size(freq_hz) > MAX_BOARD_FREQUENCIES:
        raise InputError(f"tolerances take at most {MAX_BOARD_FREQUENCIES:,} frequencies")
    cells = on_one_grid([cell0, cell1])
    if supercell:
        nominal = solve_board(cell0, cell1, freq_hz, stack, supercell).gamma
    else:
        nominal = solve_cells(cells, freq_hz, stack).mean(axis=0)
    found = analyse(as_films(cells, len(stack.films_ohms)), stack, freq_hz, nominal, limits)
    model = "full-wave chessboard" if supercell else "local periodicity"
    return {"nominal_from": model, "reduction_db": float(in_db(nominal).min()), **found}
