import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from meta_opt.geometry import generators, rules
from meta_opt.geometry.symmetry import LEFT_RIGHT, QUARTER_TURN, SYMMETRIES, Symmetry

UNLISTED = Symmetry("one_mirror", (LEFT_RIGHT,)), Symmetry("p4", (QUARTER_TURN,))
"""The rules must need no change for a new symmetry."""
each_symmetry = pytest.mark.parametrize(
    "symmetry", [*SYMMETRIES.values(), *UNLISTED], ids=lambda each: each.name
)
draws = st.tuples(
    st.integers(0, 10**6), st.integers(4, 11), st.floats(0.1, 0.9), st.sampled_from([0, 1, 2])
)


def drawn(draw, symmetry, count=1):
    seed, *shape = draw
    rng = np.random.default_rng(seed)
    return np.array([generators.field_code(rng, *shape, symmetry) for _ in range(count)])


def keeps_rule(board, width):
    """By brute force: like pixels nearer than `width` are joined inside the box that they span."""
    for down, across in itertools.product(range(width + 1), range(-width, width + 1)):
        if np.hypot(max(down - 1, 0), max(abs(across) - 1, 0)) < width:
            turned = board[:, ::-1] if across < 0 else board
            boxes = np.lib.stride_tricks.sliding_window_view(turned, (down + 1, abs(across) + 1))
            alike = boxes == boxes[..., :1, :1]
            alike = alike[alike[..., -1, -1]]
            within_a_box = np.zeros((3, 3, 3), bool)
            within_a_box[1] = ndimage.generate_binary_structure(2, 1)
            labels = ndimage.label(alike, within_a_box)[0]
            if (labels[:, 0, 0] != labels[:, -1, -1]).any():
                return False
    return True


def tiled(code, symmetry):
    return np.tile(symmetry.cell_of(code), (2, 2))


def chessboard(first, second, supercell):
    a, b = (np.tile(cell, (supercell, supercell)) for cell in (first, second))
    return np.block([[a, b, a], [b, a, b]])


@each_symmetry
@given(draws, st.integers(1, 3))
def test_repair_gives_a_valid_symmetric_code_and_leaves_valid_ones_alone(symmetry, draw, width):
    repaired = rules.repair(drawn(draw, symmetry)[0], width, symmetry)
    assert keeps_rule(tiled(repaired, symmetry), width)
    assert symmetry.holds_for(symmetry.cell_of(repaired))
    assert (rules.repair(repaired, width, symmetry) == repaired).all()


@each_symmetry
@given(draws, st.integers(1, 3), st.integers(0, 2))
def test_violations_agree_with_brute_force(symmetry, draw, width, repaired_to):
    code = drawn(draw, symmetry)[0]
    code = rules.repair(code, repaired_to, symmetry) if repaired_to else code
    assert rules.violations(code, width, symmetry).any() != keeps_rule(tiled(code, symmetry), width)


@each_symmetry
@given(draws)
def test_seam_contacts_are_those_of_a_chessboard_of_valid_cells(symmetry, draw):
    codes = rules.repair(drawn(draw, symmetry, 2), 1, symmetry)
    board = chessboard(*symmetry.cell_of(codes), supercell=2)
    assert (rules.seam_contacts(*codes, symmetry) == 0) == keeps_rule(board, 1)


@each_symmetry
def test_seam_contacts_of_grey_tensors_equal_those_of_arrays(symmetry):
    import torch

    grey = np.random.default_rng(0).random((2, 3, 6, 6))
    expected = rules.seam_contacts(*grey, symmetry)
    assert expected.shape == (3,)
    np.testing.assert_allclose(rules.seam_contacts(*torch.tensor(grey), symmetry), expected)


@each_symmetry
@given(draws, st.integers(1, 3), st.integers(1, 2), st.integers(1, 2))
def test_cells_repaired_together_make_a_valid_panel(symmetry, draw, width, count, supercell):
    codes = rules.repair_together(drawn(draw, symmetry, count)[:, None], width, symmetry)
    cells = symmetry.cell_of(codes[:, 0])
    assert symmetry.holds_for(cells)
    assert keeps_rule(np.pad(chessboard(cells[0], cells[-1], supercell), width), width)
    assert (rules.repair_together(codes, width, symmetry) == codes).all()


def test_a_diagonal_neck_between_wide_squares_is_a_violation():
    code = np.zeros((12, 12), bool)
    code[2:6, 2:6] = code[5:9, 5:9] = True
    assert rules.violations(code, 2).any()
    assert not rules.violations(code, 1).any()


def test_repair_changes_little_of_a_smooth_pattern():
    rng = np.random.default_rng(0)
    smooth = np.array([generators.field_code(rng, 40, 0.5, 3) for _ in range(50)])
    assert 0 < (rules.repair(smooth, 2) != smooth).mean() < 0.01


@pytest.mark.parametrize(("width_mm", "pixels"), [(0.2, 2), (0.3, 3), (0.15, 2), (0.01, 1)])
def test_widths_round_up_to_whole_pixels(width_mm, pixels):
    assert rules.width_in_pixels(width_mm, 8, 40) == pixels
    assert rules.width_in_pixels(width_mm, 8, 80, SYMMETRIES["none"]) == pixels
