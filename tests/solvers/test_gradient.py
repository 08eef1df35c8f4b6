import numpy as np
import pytest
import torch
from support import random_cell

from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.gradient import GreyCells

FREQ_HZ = np.linspace(6e9, 18e9, 6)  # not a multiple of four


def test_binary_pixels_give_the_draft_solution():
    cell = random_cell(2)
    grey = GreyCells(DEFAULT_STACK, FREQ_HZ, np.array([25.0]), 40, tolerance=1e-7)
    gamma = grey(torch.tensor(quarter_of(cell)[None]))[0].numpy()
    draft = solve_cells(cell, FREQ_HZ, DEFAULT_STACK.with_film(25), "draft")
    assert abs(gamma - draft).max() < 2e-4


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    grey = GreyCells(DEFAULT_STACK, FREQ_HZ, np.array([25.0, 100.0]), 12, tolerance=1e-10)
    weights = torch.tensor(rng.standard_normal((2, 6)) + 1j * rng.standard_normal((2, 6)))
    density = torch.tensor(rng.uniform(0.3, 0.95, (2, 12, 12)), requires_grad=True)

    def figure(x):
        return (weights * grey(x)).real.sum()

    (gradient,) = torch.autograd.grad(figure(density), density)
    strongest = (gradient.abs() == gradient.abs().max()).double()
    for direction in (torch.tensor(rng.uniform(0, 1, density.shape)) * gradient.sign(), strongest):
        step = 0.01 * direction
        slope = (figure(density + step) - figure(density - step)).item() / 2
        assert (gradient * step).sum().item() == pytest.approx(slope, rel=5e-3)
