import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage
from support import random_cell

from meta_opt.geometry.corners import bridged, corner_contacts
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.problems.objectives.response import ALONG_Y, Channel, Condition, Sampling
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.scattering import scatter_wave

FREQ_HZ = np.array([7e9, 11e9, 16e9])
SPACER = {"thickness_mm": 2, "eps_r": 3}
STACKS = {
    "backed": Stack(period_mm=8, layers=[{"sheet_ohms": 30}, SPACER]),
    "open": Stack(period_mm=8, layers=[SPACER, {"sheet_ohms": 30}, SPACER], backing="open"),
    "two films": Stack(
        period_mm=8, layers=[{"sheet_ohms": 60}, SPACER, {"sheet_ohms": 20}], backing="open"
    ),
    "rectangular": Stack(
        period_mm=(8, 6), layers=[{"material": "copper"}, SPACER], backing={"sheet_ohms": 40}
    ),
}
STRAIGHT = (NORMAL, ALONG_Y)
OBLIQUE = (Wave(40, 0, True), Wave(40, 0), Wave(40, 90), Wave(35, 30, True), Wave(35, 30))
CASES = [
    ("p4m", "open", (NORMAL, Wave(40, 90, True))),
    ("two_mirrors", "backed", STRAIGHT),
    ("two_mirrors", "open", OBLIQUE),
    ("two_mirrors", "two films", (ALONG_Y, *OBLIQUE[::3])),
    ("diagonal_mirrors", "backed", STRAIGHT),
    ("half_turn", "open", OBLIQUE[::3]),
    ("half_turn", "two films", OBLIQUE[3:]),
    ("none", "open", (ALONG_Y,)),
    ("none", "two films", STRAIGHT),
    ("none", "backed", OBLIQUE[3:]),
    ("none", "two films", OBLIQUE[::3]),
    ("diagonal_mirrors", "open", (OBLIQUE[3], Wave(30, 45, True), Wave(30, 45))),
    ("two_mirrors", "rectangular", (*STRAIGHT, *OBLIQUE[:3])),
    ("none", "rectangular", OBLIQUE[3:]),
]


def solver_for(symmetry, stack, waves):
    stack = STACKS[stack]
    sides = [False, True][: 1 + stack.transmits]
    channels = tuple(itertools.starmap(Channel, itertools.product(sides, [False, True])))
    sampling = Sampling(FREQ_HZ, tuple(map(Condition, waves)), channels)
    return CoarseSolver(stack, sampling, SYMMETRIES[symmetry])


def random_code(coarse, seed=1):
    symmetry, films = coarse.symmetry, len(coarse.stack.films_ohms)
    n = symmetry.code_pixels(20)
    noise = np.random.default_rng(seed).standard_normal((films, n, n))
    cell = symmetry.cell_of(symmetry.averaged(ndimage.gaussian_filter(noise, (0, 1.5, 1.5))) > 0)
    while corner_contacts(cell).any():
        cell = bridged(cell)
    return symmetry.code_of(cell)


@pytest.mark.parametrize("case", [*CASES, ("none", "two films", OBLIQUE[3:4])], ids=str)
def test_vectors_hold_the_scattering_of_the_whole_cell(case):
    coarse = solver_for(*case)._replace(least_pixels=40)
    code = random_code(coarse)
    cell = coarse.symmetry.cell_of(code if len(code) > 1 else code[0])
    exact = {wave: scatter_wave(cell, FREQ_HZ, coarse.stack, wave, "draft") for wave in case[2]}
    expected = [
        exact[wave][is_transmitted][:, int(wave.is_te == is_cross)]
        for (is_transmitted, is_cross), (wave, _) in coarse.sampling.rows
    ]
    found = coarse.solve(code[None])[0].reshape(-1, len(FREQ_HZ))
    assert abs(found - expected).max() < 4e-3
    if not coarse.symmetry.is_quarter:  # so that a wrong sign would show
        assert abs(found[len(case[2])]).max() > 0.02


@pytest.mark.parametrize("case", CASES, ids=str)
def test_binary_pixels_give_the_same_vectors_as_grey_ones(case):
    coarse = solver_for(*case)
    codes = np.array([random_code(coarse, seed) for seed in (1, 2)])
    grey = coarse.grey(np.array([coarse.stack.films_ohms] * 2), codes.shape[-1])
    assert abs(grey(torch.tensor(codes)).numpy() - coarse.solve(codes)).max() < 5e-3


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_gradient_of_every_channel_matches_finite_differences(case, monkeypatch):
    monkeypatch.setattr("meta_opt.problems.refinement.coarse_solver._GREY_TOLERANCE", 1e-9)
    coarse, rng = solver_for(*case)._replace(least_pixels=6), np.random.default_rng(0)
    films, n = np.array([coarse.stack.films_ohms]), coarse.symmetry.code_pixels(12)
    grey = coarse.grey(films, n)
    start = coarse.symmetry.averaged(rng.uniform(0.4, 0.95, (*films.shape, n, n)))
    density = torch.tensor(start, requires_grad=True)
    weights = torch.tensor(rng.standard_normal((len(coarse.sampling.rows) * 3, 2)) @ [1, 1j])

    def figures(x):
        return (weights * grey(x)).real.reshape(len(coarse.sampling.channels), -1).sum(dim=1)

    for k, figure in enumerate(figures(density)):
        (gradient,) = torch.autograd.grad(figure, density, retain_graph=True)
        step = 0.004 * coarse.symmetry.averaged(gradient).sign()
        rise = (figures(density + step) - figures(density - step))[k].item()
        assert (gradient * step).sum().item() == pytest.approx(rise / 2, rel=1e-2, abs=1e-7)


def test_whole_cells_are_solved_down_to_zero_frequency_as_their_quarters_are():
    cells = np.array([random_cell(seed) for seed in range(4)])
    sampling = Sampling(np.linspace(0, 20e9, 41))
    quarters, whole = (
        CoarseSolver(DEFAULT_STACK, sampling, each).solve(each.code_of(cells))
        for each in (SYMMETRIES["p4m"], SYMMETRIES["none"])
    )
    assert abs(quarters - whole).max() < 3e-3


@pytest.mark.parametrize("case", [CASES[1], CASES[9], CASES[12]], ids=str)
def test_flips_that_start_from_each_other_give_what_each_gives_alone(case):
    coarse, rng = solver_for(*case)._replace(least_pixels=10), np.random.default_rng(0)
    codes = np.repeat(random_code(coarse)[None], 4, axis=0)
    edges = np.argwhere(ndimage.morphological_gradient(codes[0, 0].astype(int), 3))
    for code, (y, x) in zip(codes[1:], rng.permutation(edges), strict=False):
        code[0, y, x] ^= True
    alone = np.array([coarse.solve(code[None])[0] for code in codes])
    assert abs(alone[1:] - alone[0]).max() > 0.003
    assert abs(coarse.solve(codes) - alone).max() < 1e-3


def test_a_flip_may_make_or_break_a_diagonal_mirror():
    waves = (Condition(Wave()), Condition(Wave(is_te=True)))
    sampling = Sampling(np.array([8e9, 12e9]), waves, (Channel(), Channel(is_cross=True)))
    coarse = CoarseSolver(DEFAULT_STACK, sampling, SYMMETRIES["none"], 10)
    codes = np.zeros((2, 1, 20, 20), bool)
    codes[..., 2:16, 2:7] = codes[..., 2:7, 2:16] = codes[1, 0, 7, 12] = True
    alone = np.array([coarse.solve(code[None])[0] for code in codes])
    for step in (1, -1):
        assert abs(coarse.solve(codes[::step]) - alone[::step]).max() < 1e-3
