"""The fast path against a plain moment method: whole cell, direct Floquet sums, dense solve."""

import numpy as np
import pytest
from support import random_cell

from meta_opt.geometry.patterns import quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.edges import NO_CORRECTION
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.vacuum import ETA0_OHM


def dense_gamma(cell, stack, freq_hz):
    size = len(cell)
    modes = np.arange(-40 * size, 40 * size + 1)
    kx, ky = np.meshgrid(2 * np.pi * modes + 1e-9, 2 * np.pi * modes)
    k, k0 = np.hypot(kx, ky), layers.wavenumber(stack, np.array(freq_hz))
    te, tm = layers.mode_impedances(stack, k, k0)
    sheet = stack.sheet_ohms / ETA0_OHM
    sx, sy = np.sinc(kx / (2 * np.pi * size)), np.sinc(ky / (2 * np.pi * size))
    # Rooftop spectra, centred on each pixel's left and top edge.
    shape = [sx * sx * sy * np.exp(0.5j * kx / size), sx * sy * sy * np.exp(0.5j * ky / size)]
    unit = [kx / k, ky / k]
    places = [np.argwhere(cell & np.roll(cell, 1, axis)) for axis in (1, 0)]
    waves = np.exp(2j * np.pi * np.outer(np.arange(size), modes) / size)

    def block(a, b):
        impedance = (tm - te) * unit[a] * unit[b] + te * (a == b)
        kernel = waves @ (shape[a].conj() * impedance * shape[b]) @ waves.T / size**2
        if a == b:  # the rooftops' exact overlaps
            overlap = kernel if a == 0 else kernel.T
            overlap[0, [-1, 0, 1]] += sheet * np.array([1, 4, 1]) / 6
        apart = (places[a][:, None] - places[b]) % size
        return kernel[apart[..., 0], apart[..., 1]]

    matrix = np.block([[block(a, b) for b in (0, 1)] for a in (0, 1)])
    drive = np.r_[np.ones(len(places[0])), np.zeros(len(places[1]))]
    mean_current = drive @ np.linalg.solve(matrix, drive) / size**2
    return layers.Specular.of(stack, np.array([freq_hz])).from_current(mean_current)[0]


@pytest.mark.parametrize(("n", "ohms"), [(7, 0.03), (8, 25), (9, 1000)])
def test_an_uncorrected_grid_equals_the_dense_solve(n, ohms):
    cell, stack = random_cell(n, sigma_pixels=0, n=n), DEFAULT_STACK.with_film(ohms)
    freq_hz = np.linspace(1e9, 20e9, 39)
    gamma = sweep(Tables(stack, freq_hz, n, NO_CORRECTION), quarter_of(cell), ohms, 1e-5)[0]
    for k in (15, 35):  # for a lossy film, these come from the reduced model
        assert abs(gamma[k] - dense_gamma(cell, stack, freq_hz[k])) < 2e-4


@pytest.mark.parametrize(("sigma", "ohms"), [(0, 100), (1, 25), (2, 25), (4, 1000)])
def test_standard_is_the_limit_of_uncorrected_grids(sigma, ohms):
    """The fitted edge constants must not move the answer that the grids converge to."""
    cell, stack = random_cell(11, sigma), DEFAULT_STACK.with_film(ohms)
    freq_hz = np.array([6e9, 10e9, 14e9, 18e9])
    two, four, eight = (
        sweep(
            Tables(stack, freq_hz, 40 * k, NO_CORRECTION),
            subdivide(quarter_of(cell), k),
            ohms,
            1e-4,
        )[0]
        for k in (2, 4, 8)
    )
    # Richardson's rule for the edges' first-order error, then for the corners' order of 4/3.
    first, second = 2 * four - two, 2 * eight - four
    limit = second + (second - first) / (2 ** (4 / 3) - 1)
    assert abs(solve_cells(cell, freq_hz, stack) - limit).max() < 2e-3
