"""A comparison's problem of named variables, which a user's command or function evaluates."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.errors import EvaluationError, InputError
from meta_opt.formats.numbers import as_number
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.external.calls import Caller, succeeded
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.specs import Approach, ParametricSpec
from meta_opt.workers.external import Calls, last_line


class ParametricProblem(SearchProblem):
    """It is also its own instance for every seed."""

    def __init__(self, contest: ParametricSpec) -> None:
        self._caller = Caller(contest.evaluator, f"{contest.name}: evaluator", contest.variables)
        lower, upper = np.array([*contest.variables.values()]).T
        self.space = Space(tuple(contest.variables), lower, upper, {})
        self.objectives = tuple(
            Objective(name, aim.startswith("max")) for name, aim in contest.objectives.items()
        )

    def inputs(self) -> dict[str, np.ndarray]:
        return {"evaluator": np.array(self._caller.digest)}

    def facts(self) -> dict[str, Any]:
        return {}

    def problem(self, approach: Approach, number: int, is_tuning: bool) -> SearchProblem:
        if not approach.is_plain:
            raise InputError("space and evaluator are for a problem of cells")
        return self

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        points = [self.space.named(each) for each in x]
        keys = [repr((each, len(self.objectives))).encode() for each in points]
        jobs = dict(zip(keys, points, strict=True))
        known = dict(zip(jobs, succeeded(self._caller.results(jobs, self._values)), strict=True))
        return np.array([known[key] for key in keys])

    def _values(self, point: dict[str, float], calls: Calls, folder: Path) -> np.ndarray:
        if self._caller.settings.function:
            values, found = self._caller.call_function(calls, **point).ravel(), "the function gave"
        else:
            line = last_line(self._caller.run_command(calls, folder, point))
            numbers = [as_number(each) for each in re.findall(r"[^\s;,]+", line)]
            values, found = np.array(numbers, complex), f"its last line, {line[:40]!r}, holds"
        if (
            len(values) != len(self.objectives)
            or not np.isfinite(values).all()
            or values.imag.any()
        ):
            raise EvaluationError(
                f"{found} something other than {len(self.objectives)} real numbers"
            )
        return values.real
