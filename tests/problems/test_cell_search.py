import numpy as np
import optuna
import pytest
from support import published_mse

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.formats.spectra import read_spectrum
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.optimisers.plugins import OptunaObjective, PymooProblem
from meta_opt.problems.cell_contests import CellInstances, cell_problem
from meta_opt.problems.specs import Approach, InverseSpec
from meta_opt.solvers.periodic.cell import solve_cells

APPROACHES = [
    {"space": space, "evaluator": evaluator}
    for space in ("latent", "pixels")
    for evaluator in ("surrogate", "solver")
]


@pytest.mark.parametrize("approach", APPROACHES, ids=str)
def test_every_evaluator_estimates_what_the_solver_says_of_the_same_pair(approach):
    problem = cell_problem("pair", films_ohms=[25, 50, 100], caution=0, **approach)
    x = problem.sample(8, np.random.default_rng(0))
    verified = problem.verify(x)
    codes, films = verified.designs["codes"], verified.designs["sheet_ohms"]
    assert len(set(films)) > 1
    assert (codes == codes.swapaxes(2, 3)).all()
    assert not rules.violations(codes, rules.width_in_pixels(0.2, 8, codes.shape[-1])).any()
    a, b = solve_cells(
        whole_cell(codes[0]), np.linspace(6e9, 18e9, 241), DEFAULT_STACK.with_film(films[0])
    )
    assert verified.values[0, 0] == pytest.approx(-20 * np.log10(abs(a + b).max() / 2))
    assert np.median(abs(problem.evaluate(x) - verified.values)) < 0.15


def test_a_limit_on_the_phase_is_paid_for_in_decibels():
    front, limited = cell_problem("pair", front=True), cell_problem("pair", phase_error_deg=40)
    x = front.sample(4, np.random.default_rng(0))
    reduction, error = front.evaluate(x).T
    assert limited.evaluate(x)[:, 0] == pytest.approx(reduction - 0.3 * (error - 40), abs=1e-4)


def test_each_seed_has_its_own_target_and_tuning_has_others():
    instances = CellInstances(InverseSpec())
    cases = [(0, False), (1, False), (0, True), (0, False)]
    problems = [instances.problem(Approach(), *case) for case in cases]
    x = problems[0].sample(1, np.random.default_rng(0))
    errors = [each.verify(x).values.item() for each in problems]
    assert len(set(errors)) == 3
    assert errors[0] == errors[3]


def test_an_inverse_designs_value_is_the_published_mse():
    problem = cell_problem("inverse", target="example_spectrum.csv")
    wanted = read_spectrum(bundled("studies") / "example_spectrum.csv").gamma
    verified = problem.verify(problem.sample(1, np.random.default_rng(0)))
    assert verified.values.item() == pytest.approx(
        published_mse(verified.designs["gamma"][0, 0], wanted)
    )


@pytest.mark.parametrize(("evaluator", "length"), [("guide", 0.003), ("surrogate", 0.15)])
def test_the_gradient_has_the_value_of_evaluate_and_points_uphill(evaluator, length):
    problem = cell_problem("pair", evaluator=evaluator)
    x = 0.7 * problem.sample(24, np.random.default_rng(0))
    values, slopes = problem.gradient(x)
    assert values == pytest.approx(problem.evaluate(x), abs=1e-3)
    size = np.linalg.norm(slopes, axis=1, keepdims=True)
    step = length * slopes / size
    ratio = (problem.evaluate(x + step) - problem.evaluate(x - step)) / (2 * length * size)
    if evaluator == "guide":
        assert np.median(ratio) == pytest.approx(1, abs=0.02)
    assert (ratio > 0).mean() >= 0.85  # chance would give a half


def test_stock_optuna_and_pymoo_see_the_same_values():
    problem = cell_problem("pair", front=True, films_ohms=[25, 100])
    objective = OptunaObjective(problem)
    study = optuna.create_study(directions=objective.directions)
    study.optimize(objective, 3)
    values = np.array([trial.values for trial in study.trials])
    assert PymooProblem(problem).evaluate(objective.x(*study.trials)) == pytest.approx(
        values * [-1, 1], abs=1e-2
    )


def test_what_the_model_does_not_cover_is_left_to_the_solver():
    with pytest.raises(InputError, match="400"):
        cell_problem("pair", films_ohms=[400])
    problem = cell_problem("pair", films_ohms=[400], space="pixels")
    assert np.isfinite(problem.evaluate(problem.sample(1, np.random.default_rng(0)))).all()
