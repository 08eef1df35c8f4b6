"""Our problems for stock Optuna and stock pymoo."""

from typing import Any

import numpy as np
import optuna
from pymoo.core.problem import Problem

from meta_opt.optimisers.base import screened
from meta_opt.optimisers.evaluations import evaluate_safely
from meta_opt.optimisers.samplers import LatentGradientSampler
from meta_opt.optimisers.trial_search import GRADIENT
from meta_opt.problems.base import costs
from meta_opt.problems.searchable import SearchProblem


class OptunaObjective:
    """A problem as a function for ``study.optimize``.

    Its constraints become the trial's, by name. A trial that fails keeps its reason as the
    attribute ``failure``.
    """

    def __init__(self, problem: SearchProblem) -> None:
        self._problem = problem
        self.search_space = problem.space.distributions()
        self.directions = [each.direction for each in problem.objectives]

    def __call__(self, trial: optuna.Trial) -> list[float]:
        problem, space = self._problem, self._problem.space
        for name, low, high in zip(space.names, space.lower, space.upper, strict=True):
            if name in space.choices:
                trial.suggest_categorical(name, space.choices[name])
            else:
                trial.suggest_float(name, low, high)
        wants_slopes = isinstance(trial.study.sampler, LatentGradientSampler)
        with_slopes = wants_slopes and problem.has("gradient")
        (values,), (slopes,), (failure,) = evaluate_safely(problem, self.x(trial), with_slopes)
        trial.set_user_attr("source", problem.source)
        objectives, excess = np.split(values, [len(problem.objectives)])
        if failure:
            trial.set_user_attr("failure", str(failure))
            return objectives.tolist()
        for name, each in zip(problem.constraints, excess.tolist(), strict=True):
            trial.set_constraint(name, each)
        if with_slopes:
            trial.set_user_attr(GRADIENT, dict(zip(space.names, slopes.tolist(), strict=True)))
        return objectives.tolist()

    def x(self, *trials: optuna.trial.BaseTrial) -> np.ndarray:
        """The trials' points, for the problem's `verify`."""
        return np.array([self._problem.space.point(trial.params) for trial in trials])


class PymooProblem(Problem):
    """A problem for pymoo's ``minimize``.

    An objective to maximise is negated in ``F``, and the constraints are ``G``. A failure is 1e30
    in both.
    """

    def __init__(self, problem: SearchProblem) -> None:
        space, self._problem = problem.space, problem
        sizes = map(len, (space.names, problem.objectives, problem.constraints))
        super().__init__(*sizes, xl=space.lower, xu=space.upper)

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        values = evaluate_safely(self._problem, x, False)[0]
        out["F"] = screened(costs(self._problem.objectives, values))
        if self.has_constraints():
            out["G"] = screened(values[:, self.n_obj :])
