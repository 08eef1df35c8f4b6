import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError
from meta_opt.geometry.catalogue import CATALOGUE, name_of
from meta_opt.geometry.stack import DEFAULT_STACK, Film
from meta_opt.problems.spaces.stack_settings import StackSettings
from meta_opt.problems.spaces.stacks import StackSpace, neighbour
from meta_opt.study.design.circuit import best_scores_db
from meta_opt.study.settings import Study


@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(0.4, 30))
def test_every_stack_can_be_bought_and_keeps_the_limit(seed, films, limit_mm):
    settings, rng = (
        StackSettings(max_thickness_mm=limit_mm, films=films),
        np.random.default_rng(seed),
    )
    stacks = StackSpace(settings, films)
    first = stacks.stack(stacks.space.uniform(1, rng)[0])
    for stack in (first, neighbour(first, settings, rng)):
        assert stack.thickness_mm <= limit_mm + 1e-9 and len(stack.films_ohms) == films
        assert all(map(name_of, stack.dielectrics))
        for layer, under in zip(stack.layers, stack.layers[1:], strict=False):
            assert not isinstance(layer, Film) or CATALOGUE[name_of(under)].kind == "laminate"


def test_the_circuit_foresees_what_patterns_reach_whatever_its_batch():
    """Polished cells on this stack reach 15.5 dB, and Rozanov's bound is 36."""
    settings = StackSettings(cells=1, max_thickness_mm=5)
    stacks = [DEFAULT_STACK, DEFAULT_STACK.with_film(2000)]
    both = best_scores_db(stacks, settings)
    assert 14 < both[0] < 18.5 and both[1] < 5
    assert best_scores_db(stacks[:1], settings) == pytest.approx(both[:1], abs=0.01)


def test_materials_are_named_in_any_case_or_given_outright():
    given = "materials={ro4003c: null, Mine: {eps_r: 4, thicknesses_mm: 1.6}}"
    study = Study.find("absorber", [given])
    assert list(study.materials) == ["RO4003C", "Mine"]
    assert Study.of(study.model_dump(mode="json")) == study


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("materials=[RO4003]", "did you mean RO4003C"),
        ("materials=[Rohacell 31]", "needs a laminate"),
        ("materials=7", "materials"),
        ("max_thickness_mm=0.1", "thinnest laminates come to 0.127"),
        ("polish.goals=[{phase_error_deg: 30}]", "needs two cells"),
        ("polish.goals=[{films: 2}]", r"films must be in \[1\]"),
        ("angles_deg=[90]", "from 1 to 85 degrees"),
        ("band_ghz=[6, 180]", "wavelengths"),
    ],
)
def test_a_study_that_cannot_be_built_is_named(change, message, tmp_path):
    from meta_opt.study.run import run_study

    with pytest.raises(InputError, match=message):
        run_study(Study.find("absorber", [change]), tmp_path / "out")
    assert not (tmp_path / "out" / "study.db").exists()
