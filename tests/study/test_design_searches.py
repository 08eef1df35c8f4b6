"""The cheap searches of design studies, and the starts that they hand to the solver."""

import numpy as np
import pytest

from meta_opt.geometry import rules
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.geometry.symmetry import P4M, SYMMETRIES
from meta_opt.networks.model import load_model
from meta_opt.problems.base import Search
from meta_opt.problems.spaces.stack_settings import StackSettings
from meta_opt.study.design.circuit import best_scores_db
from meta_opt.study.design.pair import PairProblem, searched_latents
from meta_opt.study.design.settings import PairSettings
from meta_opt.study.design.starts import random_start


@pytest.fixture(scope="module")
def model():
    return load_model()


def searched(model, **keys):
    """A problem, and a search of it that has tried a few random points."""
    problem = PairProblem(PairSettings(polish={"starts": 3}, **keys), model)
    x = problem.sample(12, np.random.default_rng(0))
    return problem, Search(x, problem.evaluate(x))


def test_the_gap_between_two_bands_does_not_count(model):
    problem, search = searched(model, band_ghz=[[6, 7], [17, 18]], caution=0)
    freq_hz = 1e9 * np.r_[np.linspace(6, 7, 21), np.linspace(17, 18, 21)]
    codes = problem.variables.decode(search.x)[0].reshape(24, model.pixels, model.pixels)
    gamma = model.predict_codes(codes, np.full(24, DEFAULT_STACK.sheet_ohms), freq_hz)
    worst = abs(gamma.reshape(12, 2, -1).mean(axis=1)).max(axis=1)
    assert search.values[:, 0] == pytest.approx(-20 * np.log10(worst), abs=0.01)


def test_one_cell_is_searched_with_its_constraints_priced_in(model):
    problem, search = searched(
        model,
        cells=1,
        objectives={"minimise": "reflection_db", "band_ghz": [8, 10]},
        constraints={"quantity": "reflection_db", "name": "high", "band_ghz": [16, 18], "min": -3},
    )
    reflection, excess = search.values.T
    assert (excess > 0).any() and (excess < 0).any()
    assert problem.cost(search.values) == pytest.approx(reflection + excess.clip(min=0), abs=1e-5)
    assert np.median(abs(problem.guided(search.x)[0] - problem.cost(search.values))) < 1
    without_a_model = searched_latents(problem.settings, search.x.shape[1])
    assert without_a_model.space.names == problem.space.names
    assert list(without_a_model.constraints) == list(problem.constraints) == ["high"]


@pytest.mark.parametrize("name", ["two_mirrors", "half_turn"])
def test_starts_are_the_models_cells_as_codes_of_the_studys_symmetry(model, name):
    plain, search = searched(model)
    problem, symmetry = searched(model, symmetry=name)[0], SYMMETRIES[name]
    ([*wanted],), ([*found],) = (each.solver_rounds.candidates(search) for each in (plain, problem))
    for (quarters, _), (codes, _) in zip(wanted, found, strict=True):
        assert (symmetry.cell_of(codes) != whole_cell(quarters)).mean() < 0.01
        assert not rules.violations(codes, 1, symmetry).any()


def test_a_converter_starts_from_unlike_cells_that_can_convert(model):
    problem, search = searched(
        model, cells=1, symmetry="diagonal_mirrors", objectives={"maximise": "conversion_ratio"}
    )
    (starts,) = problem.solver_rounds.candidates(search)
    assert len({codes.tobytes() for codes, _ in starts}) == 3
    for codes, _ in starts:
        assert SYMMETRIES["diagonal_mirrors"].holds_for(codes) and not P4M.holds_for(codes)


@pytest.mark.parametrize("name", SYMMETRIES)
def test_random_starts_have_the_symmetry_and_keep_the_rule(name):
    settings, symmetry = StackSettings(max_thickness_mm=5, symmetry=name), SYMMETRIES[name]
    codes = random_start(settings, 8, 2, np.random.default_rng(0))
    assert symmetry.cell_of(codes).shape == (2, 2, 40, 40) and 0 < codes.mean() < 1
    assert symmetry.holds_for(symmetry.cell_of(codes))
    assert not rules.violations(codes, 1, symmetry).any()


def test_the_circuit_follows_the_studys_objectives_and_constraints():
    def score(**keys):
        settings = StackSettings(cells=1, max_thickness_mm=5, **keys)
        return best_scores_db([DEFAULT_STACK], settings).item()

    reduction = score()
    assert score(objectives={"minimise": "reflection_db"}) == pytest.approx(reduction, abs=0.3)
    assert score(band_ghz=[[8, 9], [14, 15]]) > reduction + 1
    assert score(constraints={"quantity": "reflection_db", "max": -40}) < reduction - 15
