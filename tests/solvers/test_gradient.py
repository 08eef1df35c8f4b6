import subprocess
import sys

import numpy as np
import pytest
import torch
from support import TWO_FILMS, random_cell

from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.gradient import GreyCells
from meta_opt.solvers.periodic.layers import Wave

FREQ_HZ = np.linspace(6e9, 18e9, 6)  # not a multiple of four


def test_binary_pixels_give_the_draft_solution():
    cell = random_cell(2)
    grey = GreyCells(DEFAULT_STACK, FREQ_HZ, np.array([25.0]), 40, tolerance=1e-7)
    gamma = grey(torch.tensor(quarter_of(cell)[None]))[0].numpy()
    draft = solve_cells(cell, FREQ_HZ, DEFAULT_STACK.with_film(25), "draft")
    assert abs(gamma - draft).max() < 2e-4


@pytest.mark.parametrize("wave", [Wave(), Wave(50, 90, True), Wave(50), Wave(30, 45)])
def test_two_grey_films_give_the_draft_solution_at_any_angle(wave):
    cell = np.array([random_cell(2), random_cell(3)])
    grey = GreyCells(TWO_FILMS, FREQ_HZ, np.array([TWO_FILMS.films_ohms]), 40, 1, 1e-6, wave)
    gamma = grey(torch.tensor(quarter_of(cell)[None]))[0].numpy()
    assert abs(gamma - solve_cells(cell, FREQ_HZ, TWO_FILMS, "draft", wave=wave)).max() < 4e-4


@pytest.mark.parametrize(
    ("seed", "stack", "wave"),
    [
        *((seed, DEFAULT_STACK, Wave()) for seed in range(2)),
        *((2, TWO_FILMS, wave) for wave in (Wave(), Wave(50, 90, True), Wave(50))),
    ],
)
def test_the_gradient_matches_finite_differences(seed, stack, wave):
    rng, ohms = np.random.default_rng(seed), np.outer([0.25, 1], stack.films_ohms)
    grey = GreyCells(stack, FREQ_HZ, ohms, 12, 1, 1e-10, wave, etch_mm=0.01 * seed)
    weights = torch.tensor(rng.standard_normal((2, 6)) + 1j * rng.standard_normal((2, 6)))
    density = torch.tensor(rng.uniform(0.3, 0.95, (*ohms.shape, 12, 12)), requires_grad=True)

    def figure(x):
        return (weights * grey(x)).real.sum()

    (gradient,) = torch.autograd.grad(figure(density), density)
    strongest = (gradient.abs() == gradient.abs().max()).double()
    for direction in (torch.tensor(rng.uniform(0, 1, density.shape)) * gradient.sign(), strongest):
        step = 0.01 * direction
        slope = (figure(density + step) - figure(density - step)).item() / 2
        assert (gradient * step).sum().item() == pytest.approx(slope, rel=5e-3)


@pytest.mark.slow
def test_rounding_does_not_depend_on_which_kernel_a_process_loaded_first():
    script = """
import sys, numpy as np, torch
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.gradient import GreyCells
freq_hz, patch = np.linspace(6e9, 18e9, 8), np.pad(np.ones((24, 24)), 8)
grey = GreyCells(DEFAULT_STACK, freq_hz, np.array([25.0]), 20)
jobs = {
    "binary": lambda: solve_cells(patch, freq_hz),
    "grey": lambda: grey(torch.tensor(0.9 * patch[None, :20, :20])),
}
print(sorted((name, jobs[name]().tolist()) for name in sys.argv[1:]))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script, *order])
        for order in (("binary", "grey"), ("grey", "binary"))
    )
    assert first == second
