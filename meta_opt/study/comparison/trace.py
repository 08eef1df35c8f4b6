"""The best that a run had found at each stage of its budget."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from moocore import is_nondominated

from meta_opt.optimisers.base import penalised
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.problems.base import costs, spread
from meta_opt.problems.searchable import SearchProblem

_FIRST_CHECK = 10
_RETURNED, _VERIFIED = 200, 20  # the most points of a front
_MOST_REASONS = 10


class Check(NamedTuple):
    """What the run would have returned, had it stopped here: a point, or a front.

    Until a point is feasible, it is the one that breaks the constraints least.
    """

    spent: int
    seconds: float
    x: np.ndarray
    values: np.ndarray


class Trace:
    """Give it every chunk in order. How they were cut makes no difference to it.

    Where the objective is one exact number, every improvement is a check.
    """

    def __init__(self, problem: SearchProblem, loop: Loop, checks_a_decade: int) -> None:
        self._problem, self._loop = problem, loop
        self._is_exact = not problem.has("verify")
        self._marks = _check_counts(checks_a_decade, loop.charge)
        self._mark = next(self._marks)
        columns = len(problem.objectives) + len(problem.constraints)
        self._x, self._values = np.zeros((0, 0)), np.zeros((0, columns))
        self._checks: list[Check] = []
        self.count, self.seconds, self.failures = 0, 0.0, Counter[str]()

    def add(self, chunk: Evaluations) -> None:
        chunk = chunk.rows(slice(self._loop.counted(chunk, self.count)))
        for reason in chunk.failure[chunk.failure != ""].tolist():
            is_listed = reason in self.failures or len(self.failures) < _MOST_REASONS
            self.failures[reason if is_listed else "other reasons"] += 1
        ends, first = self._ends(chunk), 0
        for end in sorted({*ends, len(chunk.x)} - {0}):
            self._merge(chunk.rows(slice(first, end)))
            if end in ends:
                self._checks.append(self._check(with_points=not self._is_exact))
            first = end

    def _costs(self, values: np.ndarray) -> np.ndarray:
        objectives = self._problem.objectives
        return penalised(costs(objectives, values), values[:, len(objectives) :])

    def _ends(self, chunk: Evaluations) -> set[int]:
        """After which rows a check is due."""
        if self._is_exact and len(self._problem.objectives) == 1:
            cost = self._costs(np.r_[self._values, chunk.values])[:, 0]
            least = np.fmin.accumulate(np.r_[[np.inf] * (not len(self._values)), cost])
            return set((np.flatnonzero(least[1:] < least[:-1]) + 1).tolist())
        ends = set()
        while self._mark <= self.count + len(chunk.x):
            ends.add(int(self._mark) - self.count)
            self._mark = next(self._marks)
        return ends

    def _merge(self, some: Evaluations) -> None:
        self.count, self.seconds = self.count + len(some.x), float(some.seconds[-1])
        succeeded = some.failure == ""
        if not succeeded.any():
            return
        x = np.concatenate([self._x, some.x[succeeded]]) if len(self._x) else some.x[succeeded]
        values = np.r_[self._values, some.values[succeeded]]
        cost = self._costs(values)
        if cost.shape[1] == 1:
            kept = cost.argmin(axis=0)
        else:
            first = np.unique(cost, return_index=True, axis=0)[1]
            kept = first[is_nondominated(cost[first])]
        self._x, self._values = x[kept], values[kept]

    def _check(self, with_points: bool) -> Check:
        rows = spread(len(self._values), _RETURNED if self._is_exact else _VERIFIED)
        x = self._x[rows if with_points else rows[:0]]
        return Check(self.count * self._loop.charge, self.seconds, x, self._values[rows])

    def checks(self) -> list[Check]:
        """The last is what the run returns. It is empty if every evaluation failed."""
        last = self._check(with_points=True)
        return [*(each for each in self._checks if each.spent < last.spent), last]


def _check_counts(a_decade: int, charge: int) -> Iterator[float]:
    """Counts of points that grow by a fixed ratio, whatever the budget."""
    if not a_decade:
        return itertools.repeat(math.inf)
    counts = (round(_FIRST_CHECK * 10 ** (k / a_decade)) // charge for k in itertools.count())
    return (count for count, _ in itertools.groupby(counts) if count)
