"""The fast path against a plain moment method: whole cell, direct Floquet sums, dense solve."""

import numpy as np
import pytest
from dense import dense_reflection
from support import TWO_FILMS, random_cell

from meta_opt.geometry.patterns import quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.edges import NO_CORRECTION
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.periodic.orders import orders_of
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import Tables


def plain_gamma(quarter, stack, freq_hz, tolerance):
    tables = Tables(stack, freq_hz, Grid.of(2 * len(quarter)), NO_CORRECTION)
    return sweep(tables, quarter[None], stack.films_ohms, tolerance, [Port(False)]).gamma


@pytest.mark.slow
@pytest.mark.parametrize(("n", "ohms"), [(7, 0.03), (8, 25), (9, 1000)])
def test_an_uncorrected_grid_equals_the_dense_solve(n, ohms):
    cell, stack = random_cell(n, sigma_pixels=0, n=n), DEFAULT_STACK.with_film(ohms)
    freq_hz = np.linspace(1e9, 20e9, 39)
    gamma = plain_gamma(quarter_of(cell), stack, freq_hz, 1e-5)
    for k in (15, 35):  # for a lossy film, these come from the reduced model
        assert abs(gamma[k] - dense_reflection(cell[None], stack, freq_hz[k])[1, 1]) < 2e-4


@pytest.mark.parametrize(("size", "theta_deg", "top_ghz"), [(14, 0, 15), (15, 50, 26)])
def test_two_films_of_no_symmetry_equal_the_dense_solve(size, theta_deg, top_ghz):
    cell, freq_hz = (
        np.random.default_rng(size).random((2, size, size)) < 0.7,
        np.array([7, top_ghz]) * 1e9,
    )
    dense = dense_reflection(cell, TWO_FILMS, freq_hz[1], theta_deg, 20, aliases=16)
    assert abs(dense[0, 1]) > 0.005
    for column, is_te in enumerate((True, False)):
        wave, grid = layers.Wave(theta_deg, 20, is_te), Grid.of(size, (False, False))
        tables = Tables(TWO_FILMS, freq_hz, grid, NO_CORRECTION, wave)
        orders = orders_of(sweep(tables, cell, TWO_FILMS.films_ohms, 1e-7, [Port(is_te)]))
        assert abs(orders.specular[1, 0] - dense[:, column]).max() < 5e-4


@pytest.mark.parametrize(("sigma", "ohms"), [(0, 100), (1, 25), (2, 25), (4, 1000)])
def test_standard_is_the_limit_of_uncorrected_grids(sigma, ohms):
    """The fitted edge constants must not move the answer that the grids converge to."""
    cell, stack = random_cell(11, sigma), DEFAULT_STACK.with_film(ohms)
    freq_hz = np.array([6e9, 10e9, 14e9, 18e9])
    two, four, eight = (
        plain_gamma(subdivide(quarter_of(cell), k), stack, freq_hz, 1e-4) for k in (2, 4, 8)
    )
    # Richardson's rule for the edges' first-order error, then for the corners' order of 4/3.
    first, second = 2 * four - two, 2 * eight - four
    limit = second + (second - first) / (2 ** (4 / 3) - 1)
    assert abs(solve_cells(cell, freq_hz, stack) - limit).max() < 2e-3
