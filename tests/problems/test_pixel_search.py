"""Gradient descent on grey pixels, and the flips that follow it, under each symmetry."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.geometry.corners import corner_contacts
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.problems.objectives.response import ALONG_Y, Channel, Condition, Sampling
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.descent import descend, rule_pixels, start_from
from meta_opt.problems.refinement.pixel_search import flip_pixels
from meta_opt.problems.refinement.solving import solve_vectors

RULE = (8, 0.5)  # the period, and the least line and gap, in mm
FREQ_HZ = np.linspace(9e9, 12e9, 4)


def random_codes(symmetry, cells):
    n = rule_pixels(*RULE, symmetry)
    noise = np.random.default_rng(0).standard_normal((cells, 1, n, n))
    codes = symmetry.averaged(ndimage.gaussian_filter(noise, 1.5, axes=(2, 3))) > 0
    return rules.repair_together(codes, 1, symmetry)


def loss_of(amplitudes):
    """The loss that lowers the mean power of some of the vectors' `amplitudes`."""
    return lambda vectors, *_: 10 * amplitudes(vectors).abs().square().mean(dim=-1).log10()


@pytest.mark.slow
@pytest.mark.parametrize("name", SYMMETRIES)
def test_a_pair_of_any_symmetry_improves_and_keeps_its_symmetry_and_the_rule(name):
    symmetry, stack = SYMMETRIES[name], DEFAULT_STACK.with_film(25)
    sampling = Sampling(FREQ_HZ, (Condition(), Condition(ALONG_Y)))
    coarse, loss = CoarseSolver(stack, sampling, symmetry, 16), loss_of(lambda v: v.mean(dim=-2))

    def solved(codes):
        return solve_vectors(codes, stack, sampling, symmetry)[0]

    start = random_codes(symmetry, 2)
    (descended,) = descend(
        start_from(start, *RULE, symmetry)[None], np.array([[25.0]]), coarse, loss, 20
    )
    flipped = flip_pixels(descended, solved(descended), coarse, loss, 1)
    losses = [loss(torch.tensor(solved(each))) for each in (start, descended, flipped)]
    assert losses[0] - 3 > losses[1] > losses[2]
    for a, b in map(symmetry.cell_of, (descended[:, 0], flipped[:, 0])):
        assert symmetry.holds_for(np.array([a, b]))
        supercells = [[a, a, b, b]] * 2 + [[b, b, a, a]] * 2
        assert not corner_contacts(np.block(supercells)).any()


def test_a_descent_finds_a_polarisation_converter():
    stack = Stack(period_mm=8, layers=[{"sheet_ohms": 5}, {"thickness_mm": 3.5, "eps_r": 3}])
    symmetry = SYMMETRIES["diagonal_mirrors"]
    sampling = Sampling(FREQ_HZ, channels=(Channel(), Channel(is_cross=True)))
    coarse = CoarseSolver(stack, sampling, symmetry, 16)
    loss = loss_of(lambda vectors: torch.div(*vectors[..., 0, :].chunk(2, dim=-1)))
    start = start_from(random_codes(symmetry, 1), *RULE, symmetry)
    (codes,) = descend(start[None], np.array([[5.0]]), coarse, loss, 120)
    co, cross = abs(solve_vectors(codes, stack, sampling, symmetry)[0].reshape(2, -1))
    assert (cross**2 / (co**2 + cross**2)).min() > 0.9
