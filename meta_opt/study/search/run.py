"""Setting up a plain search."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.problems.external.parametric import PointEvaluator
from meta_opt.problems.searchable import SearchProblem
from meta_opt.progress import Progress
from meta_opt.study.search.settings import EVALUATED, SearchStudy
from meta_opt.study.search.trials import evaluated_trials, sampled
from meta_opt.study.search.variables import space_of, values_at
from meta_opt.study.searching import check_plain_search, run_plain_search
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Setup, Store


class VariablesProblem(SearchProblem):
    """A study's variables and evaluator, as an optimiser sees them."""

    def __init__(self, study: SearchStudy) -> None:
        self._study, count = study, len(study.quantities)
        self.evaluator = PointEvaluator(study.evaluator, "evaluator", study.variables, count)
        self.space, self.objectives = space_of(study.variables), study.directions
        self.constraints = tuple(each.name for each in study.limits)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        study = self._study
        given = self.evaluator.values([values_at(study.variables, each) for each in x])
        by_name = dict(zip(study.quantities, given.T, strict=True))
        excess = (each.sign * (by_name[each.quantity] - each.bound) for each in study.limits)
        return np.column_stack([given[:, : len(self.objectives)], *excess])


def prepare(study: SearchStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuse a search that cannot run. It writes nothing, and evaluates nothing."""
    problem = VariablesProblem(study)
    check_plain_search(study.search, problem)
    shown = sampled(study.search.evaluations)

    def published(chunk: Evaluations, before: int) -> Published:
        numbers = shown[(before <= shown) & (shown < before + len(chunk.x))]
        return evaluated_trials(study, chunk.rows(numbers - before), numbers)

    def work(store: Store) -> None:
        run_plain_search(study, study.search, problem, 0, "Searching", store, progress, published)

    inputs = {"evaluator": np.array(problem.evaluator.digest)}
    return lambda: Setup("", inputs, {EVALUATED: problem.objectives}, work)
