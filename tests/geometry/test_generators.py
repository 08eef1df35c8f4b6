import numpy as np
import pytest

from meta_opt.errors import InputError
from meta_opt.geometry import rules
from meta_opt.geometry.generators import Family, PatternSettings, field_code, random_codes
from meta_opt.geometry.patterns import coarsest, quarter_of, subdivide, whole_cell

MIXED = PatternSettings(
    code_pixels=24,
    families=[Family(kind=kind, min_feature_mm=0.3) for kind in ("noise", "field", "shapes")],
)


@pytest.mark.parametrize("sigma", [0, 2, 6])
@pytest.mark.parametrize("fill", [0, 0.2, 0.7, 1])
def test_fields_have_the_asked_fill(sigma, fill):
    assert field_code(np.random.default_rng(0), 40, fill, sigma).mean() == pytest.approx(
        fill, abs=2e-3
    )


def test_longer_scales_have_fewer_edges():
    rng = np.random.default_rng(0)
    edges = [
        np.mean([np.diff(field_code(rng, 40, 0.5, s)).mean() for _ in range(20)]) for s in (0, 2, 6)
    ]
    assert edges[0] == pytest.approx(0.5, abs=0.02)
    assert edges[0] > 3 * edges[1] > 6 * edges[2]


def test_random_cells_are_seeded_p4m_and_keep_their_rule():
    first, again, other = (random_codes(MIXED, 8, 30, np.random.default_rng(s)) for s in (1, 1, 2))
    assert (first[0] == again[0]).all()
    assert (first[0] != other[0]).any()
    assert set(first[1]) == {0, 1, 2}
    cells = whole_cell(first[0])
    assert (cells == np.rot90(cells, axes=(1, 2))).all()
    assert (cells == cells[..., ::-1]).all()
    assert not rules.violations(first[0], 2).any()


def test_quarters_round_trip():
    code = field_code(np.random.default_rng(0), 7, 0.5, 0)
    assert (quarter_of(whole_cell(code)) == code).all()
    assert (coarsest(subdivide(code, 3)) == code).all()


def test_an_asymmetric_cell_is_refused_with_the_place():
    cell = np.zeros((6, 6))
    cell[1, 2] = 1
    with pytest.raises(InputError, match="row 2, column 3"):
        quarter_of(cell)
