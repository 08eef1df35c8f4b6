"""Copper cells: their accuracy, and the judging of a sharp resonance by its pole."""

import numpy as np
import pytest
from dense import dense_reflection
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.geometry.patterns import quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.edges import NO_CORRECTION
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.periodic.poles import change_after_shift
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import Tables

COPPER = DEFAULT_STACK.with_film(0.03)
Y, X = abs(np.mgrid[:20, :20] - 9.5)
OUTER, INNER = np.maximum(Y, X), np.minimum(Y, X)
CELLS = {
    "patch": (X < 8) & (Y < 6),
    "loop": (OUTER > 7) & (OUTER < 9),
    "Jerusalem cross": (OUTER < 9) & ((INNER < 1) | ((OUTER > 7) & (INNER < 4))),
}


def extrapolated(coarse, middle, fine):
    """Of three grids: Richardson's rule for the edges' first order, then the corners' 4/3."""
    first, second = 2 * middle - coarse, 2 * fine - middle
    return second + (second - first) / (2 ** (4 / 3) - 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", CELLS)
def test_standard_is_the_limit_of_far_finer_plain_grids(name):
    freq_hz, cell = np.linspace(4e9, 20e9, 321), CELLS[name]

    def plain(factor):
        tables = Tables(COPPER, freq_hz, Grid.of(20 * factor), NO_CORRECTION)
        return sweep(tables, subdivide(quarter_of(cell), factor)[None], [0.03], 1e-5, [Port(False)])

    limit = extrapolated(*(plain(factor).gamma for factor in (8, 16, 32)))
    shifted = 0.002 * freq_hz * abs(np.gradient(limit, freq_hz))
    assert (abs(solve_cells(cell, freq_hz, COPPER) - limit) < np.maximum(0.005, shifted)).all()


@pytest.mark.slow
def test_standard_is_the_limit_of_dense_solves_in_double_precision():
    loop = np.pad(np.pad(np.zeros((4, 4), bool), 1, constant_values=True), 1)
    freq_hz = np.linspace(4e9, 20e9, 65)
    gamma = solve_cells(loop, freq_hz, COPPER)
    for k in (12, 30, 52):
        grids = (subdivide(loop, factor)[None] for factor in (2, 4, 8))
        limit = extrapolated(*(dense_reflection(g, COPPER, freq_hz[k], 0, 0, 8) for g in grids))
        assert abs(gamma[k] - limit[1, 1]) < 0.005


def test_a_long_lossless_sweep_misses_no_resonance():
    quarter = quarter_of(CELLS["Jerusalem cross"] | (OUTER < 3))
    layers = [{"sheet_ohms": 0}, {"thickness_mm": 0.2, "eps_r": 3}]
    stack, freq_hz = Stack(period_mm=8, layers=layers), np.linspace(2e9, 20e9, 1200)
    tables = Tables(stack, freq_hz, Grid.of(40), NO_CORRECTION)
    job = (tables, subdivide(quarter, 2)[None], [0])
    swept = sweep(*job, 1e-3, [Port(False)]).gamma
    turns = abs(np.diff(swept))
    assert turns.max() > 0.5  # so there is a sharp one
    for four in np.r_[turns.argsort()[-8:], 0:1200:25].reshape(-1, 4):
        alone = sweep(*job, 1e-7, [Port(False)], wanted=np.isin(np.arange(1200), four)).gamma
        allowed = np.maximum(1e-3, 0.1 * turns[four])  # a tenth of a step is 0.01% in frequency
        assert (abs(swept - alone)[four] < allowed).all()


@given(st.floats(1e-5, 1e-2), st.floats(-3, 3), st.floats(0, 2 * np.pi))
def test_a_pole_may_move_so_far_and_no_further(width, detuning, direction):
    def response(shares, pole=0):
        offset = np.asarray(shares) + detuning * width - pole
        return np.stack(
            [(offset + 1j * width) / (offset - 1j * width), width / (offset - 1j * width)], -1
        )

    def left(pole):
        coarse, fine = response([0.0]), response([0.0], pole)
        change = abs(fine - coarse).max(axis=1)
        return change_after_shift(
            lambda _, __, shares: response(shares), 2e-3, 0, None, coarse, fine, change
        )[0]

    step = np.exp(1j * direction)
    assert left(1.9e-3 * step) < 1e-6
    beyond = abs(response([0.0], 6e-3 * step) - response([0.0], 2e-3 * step)).max()
    change = abs(response([0.0], 6e-3 * step) - response([0.0])).max()
    assert left(6e-3 * step) == pytest.approx(min(beyond, change), rel=1e-4)
