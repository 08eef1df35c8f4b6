"""Points of named variables, which a user's command or function evaluates."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from meta_opt.errors import EvaluationError, InputError
from meta_opt.formats.numbers import as_number
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.external.calls import Caller, succeeded
from meta_opt.problems.external.settings import External
from meta_opt.problems.searchable import SearchProblem
from meta_opt.workers.external import Calls, last_line

if TYPE_CHECKING:
    from meta_opt.problems.specs import Approach, ParametricSpec


class PointEvaluator:
    """A user's function or command, which gives `count` real numbers for a point.

    Raises `InputError`, naming the study file's `key`, if it cannot be found.
    """

    def __init__(self, settings: External, key: str, names: Collection[str], count: int) -> None:
        self._caller, self._count = Caller(settings, key, names), count
        self.digest = self._caller.digest

    def values(self, points: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """The numbers ``(points, count)``. Raises `EvaluationError` if any point fails."""
        keys = [repr((each, self._count)).encode() for each in points]
        jobs = dict(zip(keys, points, strict=True))
        known = dict(zip(jobs, succeeded(self._caller.results(jobs, self._call)), strict=True))
        return np.array([known[key] for key in keys])

    def _call(self, point: Mapping[str, Any], calls: Calls, folder: Path) -> np.ndarray:
        if self._caller.settings.function:
            values, found = self._caller.call_function(calls, **point).ravel(), "the function gave"
        else:
            line = last_line(self._caller.run_command(calls, folder, point))
            numbers = [as_number(each) for each in re.findall(r"[^\s;,]+", line)]
            values, found = np.array(numbers, complex), f"its last line, {line[:40]!r}, holds"
        if len(values) != self._count or not np.isfinite(values).all() or values.imag.any():
            raise EvaluationError(f"{found} something other than {self._count} real numbers")
        return values.real


class ParametricProblem(SearchProblem):
    """A comparison's problem of named variables. It is the same for every seed."""

    def __init__(self, spec: ParametricSpec) -> None:
        key, count = f"{spec.name}: evaluator", len(spec.objectives)
        self._evaluator = PointEvaluator(spec.evaluator, key, spec.variables, count)
        lower, upper = np.array([*spec.variables.values()]).T
        self.space = Space(tuple(spec.variables), lower, upper, {})
        self.objectives = tuple(
            Objective(name, direction.startswith("max"))
            for name, direction in spec.objectives.items()
        )

    def inputs(self) -> dict[str, np.ndarray]:
        return {"evaluator": np.array(self._evaluator.digest)}

    def facts(self) -> dict[str, Any]:
        return {}

    def problem(self, approach: Approach, number: int, is_tuning: bool) -> SearchProblem:
        if not approach.is_plain:
            raise InputError("space and evaluator are for a problem of cells")
        return self

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return self._evaluator.values([self.space.named(each) for each in x])
