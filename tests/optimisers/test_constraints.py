"""Constraints reach every optimiser, and stock Optuna and pymoo, as constraints."""

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from meta_opt.optimisers.base import FAILED, Optimiser, OptimiserConfig, penalised
from meta_opt.optimisers.evaluations import Evaluations, evaluate_safely
from meta_opt.optimisers.from_pymoo import FromPymoo
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.plugins import OptunaObjective, PymooProblem
from meta_opt.optimisers.settings import Budget, Choice
from meta_opt.problems.base import Objective, Space, feasible_first, violation
from meta_opt.problems.functions import FunctionInstances
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.specs import Approach
from meta_opt.study.trials import predicted_trials


class Disc(SearchProblem):
    """The most of 100 (x + y) on the unit disc is 100 √2. The box's corner would give 600."""

    space = Space.box([-3, -3], [3, 3])
    objectives = (Objective("height", True),)
    constraints = ("radius",)

    def evaluate(self, x):
        return np.c_[100 * x.sum(axis=1), np.hypot(*x.T) - 1]


class SlopedDisc(Disc):
    def gradient(self, x):
        values = self.evaluate(x)
        return values, np.where(values[:, 1:] > 0, -x, 100.0)


def searched(problem, optimiser, evaluations):
    loop = Loop(problem, optimiser, Budget(evaluations=evaluations))
    return Evaluations.joined(iter(loop.advance, None))


def pymoos(name):
    return FunctionInstances(name, {}).problem(Approach(), 0, False)


@pytest.mark.parametrize(
    ("name", "problem", "population", "evaluations"),
    [
        ("adam", Disc(), 2, 900),
        ("adam", SlopedDisc(), 2, 300),
        *((name, Disc(), 16, 480) for name in ("pso", "ga", "de", "cmaes", "nsga2", "nsga3")),
        *((name, Disc(), 8, 240) for name in ("tpe", "optuna-cmaes", "optuna-nsga2")),
        ("gp", Disc(), 1, 20),
    ],
)
def test_an_optimiser_stays_by_the_constrained_optimum(name, problem, population, evaluations):
    optimiser = Choice(optimiser=name, population=population).make(
        OptimiserConfig.of(problem, population, 0)
    )
    values = searched(problem, optimiser, evaluations).values
    height, excess = values[feasible_first(problem.objectives, values)[0]]
    assert excess <= 0
    assert height == pytest.approx(100 * 2**0.5, rel=0.15)
    assert np.median(values[-evaluations // 4 :, 1]) < 1  # at the corner it is 3.2


def test_an_optimiser_that_knows_no_constraints_is_told_feasible_points_first():
    class Fixed(Optimiser):
        def ask(self):
            return np.array([[2.0, 2], [-0.5, 0], [1, 1], [0.5, 0]])

        def tell(self, costs, slopes=None):
            self.told = costs

    searched(Disc(), optimiser := Fixed(), 5)
    assert optimiser.told.shape == (4, 1)
    assert optimiser.told[:, 0].argsort().tolist() == [3, 1, 2, 0]
    assert optimiser.told[[3, 1], 0].tolist() == [-50, 50]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(float, (6, 3), elements=st.sampled_from([-1e9, -1, 0, 1e-9, 2, 1e9, 1e200])))
def test_penalised_costs_and_the_ranking_agree(values):
    objectives, values = (
        [Objective("cost", False)],
        np.c_[values[:, 0].clip(max=1e9), values[:, 1:]],
    )
    cost = penalised(values[:, :1], values[:, 1:])[feasible_first(objectives, values), 0]
    assert (np.diff(cost) >= 0).all()
    assert (cost < FAILED).all()


def test_an_infeasible_point_dominates_no_feasible_one():
    objectives = [Objective("a", False), Objective("b", True)]
    values = np.array([[0, 9, 2], [3, 1, 0], [0, 9, 1], [1, 2, -1], [2, 3, -1]], float)
    assert feasible_first(objectives, values).tolist() == [3, 4, 1, 2, 0]


def test_a_constraint_with_no_value_fails_the_point():
    class Broken(Disc):
        def evaluate(self, x):
            return np.c_[x[:, 0], np.where(x[:, 1] > 0, np.nan, -1)]

    failure = evaluate_safely(Broken(), np.eye(2), False)[2]
    assert failure.tolist() == ["", "a constraint is not finite"]


@pytest.mark.parametrize("kind", [GA, DE])
def test_pymoo_asks_what_it_would_of_its_own_constrained_problem(kind):
    asked, problem = [], pymoos("g1")
    theirs = get_problem("g1")
    theirs.callback = lambda x, out: asked.append(x.copy())
    minimize(theirs, kind(pop_size=10), ("n_gen", 6), seed=0)
    ours = searched(problem, FromPymoo(OptimiserConfig.of(problem, 10, 0), kind(pop_size=10)), 60)
    np.testing.assert_array_equal(ours.x, np.concatenate(asked))


def test_a_pymoo_algorithm_that_refuses_constraints_still_searches():
    problem, directions = pymoos("tnk"), np.c_[np.linspace(0, 1, 8), np.linspace(1, 0, 8)]
    values = searched(
        problem, FromPymoo(OptimiserConfig.of(problem, 8, 0), MOEAD(directions, 4)), 200
    ).values
    assert (violation(problem.objectives, values) == 0).any()


def test_an_equality_holds_within_pymoos_tolerance():
    problem = pymoos("g3")  # on the unit sphere
    values = problem.evaluate(np.outer([1.00002, 0.9, 1.1], np.full(10, 0.1**0.5)))
    assert problem.constraints == ("h1",)
    assert (violation(problem.objectives, values) == 0).tolist() == [True, False, False]


def test_stock_optuna_knows_the_constraints_by_name():
    objective = OptunaObjective(Disc())
    study = optuna.create_study(directions=objective.directions)
    for x in (2.0, 0.5, 0.1):
        study.enqueue_trial({"x0": x, "x1": 0.0})
    study.optimize(objective, n_trials=3)
    assert study.best_trial.values == [50]
    assert study.trials[0].constraints == {"radius": 1}


def test_a_search_publishes_its_feasible_points_first_with_their_excess():
    x = np.array([[2.0, 0], [0.1, 0], [0.5, 0]])
    chunk = Evaluations.of({"x": x, "values": Disc().evaluate(x)})
    published = predicted_trials(Disc(), chunk, 0, 3, 3)
    assert [each.values for each in published.trials] == [[50], [10], [200]]
    assert [each.constraints["radius"] for each in published.trials] == [-0.5, -0.9, 1]


def test_stock_pymoo_gets_the_constraints_as_g():
    result = minimize(PymooProblem(Disc()), DE(pop_size=20), ("n_gen", 30), seed=0)
    assert result.G[0] <= 0
    assert result.F[0] == pytest.approx(-100 * 2**0.5, rel=0.02)
