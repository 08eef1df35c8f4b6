import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.geometry.generators import field_code
from meta_opt.geometry.symmetry import QUARTER_TURN, SYMMETRIES, Operation, Symmetry

EIGHT = [Operation(*flags) for flags in itertools.product((False, True), repeat=3)]
any_symmetry = st.lists(st.sampled_from(EIGHT), max_size=3).map(
    lambda generators: Symmetry("drawn", tuple(generators))
)
greys = st.builds(
    lambda seed, n: np.random.default_rng(seed).random((2, n, n)),
    st.integers(0, 10**6),
    st.integers(1, 7),
)


def test_operations_compose_as_they_act():
    numbers = np.arange(9).reshape(3, 3)
    for first, second in itertools.product(EIGHT, repeat=2):
        assert (first.then(second)(numbers) == second(first(numbers))).all()
    assert (QUARTER_TURN(numbers) == np.rot90(numbers)).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("p4m", (True, True, True, True, True)),
        ("two_mirrors", (True, True, False, True, False)),
        ("diagonal_mirrors", (False, False, True, True, False)),
        ("half_turn", (False, False, False, True, False)),
        ("none", (False, False, False, False, False)),
    ],
)
def test_random_cells_have_their_symmetry_and_no_more(name, expected):
    symmetry = SYMMETRIES[name]
    cell = symmetry.cell_of(field_code(np.random.default_rng(0), 12, 0.5, 1, symmetry))
    images = cell[::-1], cell[:, ::-1], cell.T, cell[::-1, ::-1], np.rot90(cell)
    assert tuple((image == cell).all() for image in images) == expected
    assert symmetry.is_isotropic == expected[-1]


@given(any_symmetry, greys)
def test_averaging_is_the_exactly_symmetric_mean_of_the_images(symmetry, grey):
    averaged = symmetry.averaged(grey)
    np.testing.assert_allclose(averaged, np.mean(symmetry.images(grey), axis=0))
    cell = symmetry.cell_of(averaged)
    assert all((each(cell) == cell).all() for each in symmetry.operations)
    assert (symmetry.code_of(cell) == averaged).all()
    assert cell.shape[-1] == symmetry.cell_pixels(grey.shape[-1])


@given(any_symmetry, greys)
def test_the_free_pixels_fix_a_code_and_none_is_spare(symmetry, grey):
    code, side = symmetry.completed(grey > 0.8), grey.shape[-1]
    free = symmetry.free_pixels(side)
    assert symmetry.holds_for(symmetry.cell_of(code))
    assert (symmetry.completed(code & free) == code).all()
    alone = np.eye(side * side, dtype=bool)[free.ravel()].reshape(-1, side, side)
    assert (symmetry.completed(alone).sum(axis=0) == 1).all()


@pytest.mark.parametrize("symmetry", SYMMETRIES.values(), ids=SYMMETRIES)
def test_tensors_are_averaged_like_arrays_and_pass_gradients(symmetry):
    import torch

    grey, weights = np.random.default_rng(0).random((2, 3, 5, 5))
    tensor = torch.tensor(grey, requires_grad=True)
    averaged = symmetry.averaged(tensor)
    (averaged * torch.tensor(weights)).sum().backward()
    np.testing.assert_allclose(averaged.detach(), symmetry.averaged(grey))
    np.testing.assert_allclose(tensor.grad, symmetry.averaged(weights))
