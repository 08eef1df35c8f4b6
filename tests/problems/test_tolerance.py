import itertools

import numpy as np
import pytest
from support import random_cell

from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.patterns import quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.design_settings import Tolerances
from meta_opt.problems.objectives.response import Condition, Sampling
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.tolerance import analyse_pair, etched
from meta_opt.solvers.periodic.cell import solve_cells

FREQ_HZ = np.linspace(8e9, 12e9, 9)
NONE = {"sheet_percent": 0, "etch_mm": 0, "thickness_percent": 0, "eps_r_percent": 0}


def test_a_salisbury_screen_has_the_closed_forms_worst_case_and_yield():
    layers = [{"sheet_ohms": 300}, {"thickness_mm": 5, "eps_r": 2.2}]
    stack, film = Stack(period_mm=8, layers=layers), np.ones((2, 2))
    found = analyse_pair(film, film, FREQ_HZ, stack, Tolerances(thickness_percent=4, pass_db=12))

    def worst_db(signs):
        ohms, mm, eps = (np.array([300, 5, 2.2]) * (1 + signs * [0.05, 0.04, 0.02])).T[..., None]
        line = np.sqrt(eps) / (1j * np.tan(2 * np.pi * FREQ_HZ / 299.792458e9 * np.sqrt(eps) * mm))
        admittance = 376.730313 / ohms + line
        return -20 * np.log10(abs((1 - admittance) / (1 + admittance)).max(axis=1))

    corners = np.array([*itertools.product((-1, 1), repeat=3)])
    assert found["worst_case_db"] == pytest.approx(worst_db(corners).min(), abs=1e-4)
    exact = (worst_db(np.random.default_rng(1).uniform(-1, 1, (100_000, 3))) >= 12).mean()
    assert 0.2 < exact < 0.95 and found["yield"] == pytest.approx(exact, abs=0.025)


def test_etching_moves_every_edge_and_wraps_round():
    cell = np.zeros((1, 40, 40), bool)
    cell[0, :, 10:13], cell[0, 0, :] = True, True
    for etch_mm, width in ((0.025, 22), (-0.025, 26)):
        moved, exact_mm = etched(cell, 8, etch_mm)
        assert moved.shape[-1] == 320 and exact_mm == pytest.approx(etch_mm)
        assert moved[0, 100].sum() == width and moved[0, :, 0].sum() == width - 16


@pytest.mark.parametrize("period_mm", [(8, 13.856), (9, 6), (4, 8)])
def test_oblong_pixels_are_etched_alike_along_both_axes(period_mm):
    cell = np.zeros((1, 17, 10), bool)
    cell[0, 3:8, 2:5] = True
    moved, exact_mm = etched(cell, period_mm, 0.025)
    for axis, side_mm in zip((1, 2), period_mm, strict=True):
        lost_mm = side_mm * (cell.any(axis).mean() - moved.any(axis).mean())
        assert lost_mm / 2 == pytest.approx(exact_mm, rel=0.03)


def test_the_worst_etch_is_that_of_the_redrawn_cell():
    inner = np.pad(np.ones((30, 30), bool), 5)
    loop = inner & ~np.pad(np.ones((26, 26), bool), 7)
    found = analyse_pair(loop, loop, FREQ_HZ, DEFAULT_STACK, Tolerances(**NONE | {"etch_mm": 0.05}))
    redrawn = [
        np.pad(np.ones((120 + k,) * 2, bool), 20 - k // 2)
        & ~np.pad(np.ones((104 - k,) * 2, bool), 28 + k // 2)
        for k in (-2, 2)
    ]
    exact = -20 * np.log10(abs(solve_cells(redrawn, FREQ_HZ)).max())
    assert found["worst_case_db"] == pytest.approx(exact, abs=0.03)
    assert found["reduction_db"] - exact > 0.3


def test_no_tolerance_loses_nothing():
    found = analyse_pair(random_cell(1), random_cell(2), FREQ_HZ, DEFAULT_STACK, Tolerances(**NONE))
    assert (found["worst_case_db"], found["yield"]) == (found["reduction_db"], 1)


@pytest.mark.parametrize("etch_mm", [0.025, -0.025])
def test_the_polishs_model_of_etching_follows_the_redrawn_cell(etch_mm):
    cell, stack = random_cell(5, 1.5, n=20), DEFAULT_STACK.with_film(25)
    coarse = CoarseSolver(
        stack, Sampling(FREQ_HZ, (Condition(), Condition(deviation=Deviation(etch_mm=etch_mm))))
    )
    nominal, moved = coarse.solve(quarter_of(cell)[None]).reshape(2, -1)
    cells = [subdivide(cell, 8), etched(cell, 8, etch_mm)[0]]
    exact = np.diff(solve_cells(cells, FREQ_HZ, stack), axis=0)
    assert abs(moved - nominal - exact).max() < 0.25 * abs(exact).max()
