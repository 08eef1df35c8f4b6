import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from meta_opt.geometry import generators, rules
from meta_opt.geometry.patterns import whole_cell

codes = st.builds(
    lambda seed, n, fill, sigma: generators.field_code(np.random.default_rng(seed), n, fill, sigma),
    st.integers(0, 10**6),
    st.integers(4, 11),
    st.floats(0.1, 0.9),
    st.sampled_from([0, 1, 2]),
)


def keeps_rule(code, width):
    """By brute force: like pixels nearer than `width` are joined inside the box that they span."""
    size = 2 * len(code)
    tiled = np.tile(whole_cell(code), (3, 3))
    for y, x in itertools.product(range(size, 2 * size), repeat=2):
        for down, across in itertools.product(range(width + 1), range(-width, width + 1)):
            near = np.hypot(max(down - 1, 0), max(abs(across) - 1, 0)) < width
            if near and tiled[y, x] == tiled[y + down, x + across]:
                box = tiled[y : y + down + 1, min(x, x + across) : max(x, x + across) + 1]
                labels = ndimage.label(box == tiled[y, x])[0][:, :: -1 if across < 0 else 1]
                if labels[0, 0] != labels[-1, -1]:
                    return False
    return True


@given(codes, st.integers(1, 3))
def test_repair_gives_a_valid_p4m_code_and_leaves_valid_ones_alone(code, width):
    repaired = rules.repair(code, width)
    assert keeps_rule(repaired, width)
    assert (repaired == repaired.T).all()
    assert (rules.repair(repaired, width) == repaired).all()


@given(codes, st.integers(1, 3))
def test_violations_agree_with_brute_force(code, width):
    assert rules.violations(code, width).any() != keeps_rule(code, width)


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
