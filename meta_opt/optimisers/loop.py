"""The one search loop: ask, evaluate and tell, to an exact budget, and again after a stop."""

import math
import time
from collections.abc import Callable

import numpy as np

from meta_opt.errors import InputError, MetaOptError
from meta_opt.optimisers.base import Optimiser, penalised
from meta_opt.optimisers.evaluations import Evaluations, evaluate_safely
from meta_opt.optimisers.settings import Budget
from meta_opt.problems.base import Space, costs
from meta_opt.problems.searchable import SearchProblem

CHUNK_S = 1.0
"""About the most work that a kill can undo, beside the batch in hand."""
_CHUNK_NUMBERS = 500_000  # which bounds a chunk's memory


def _check_points(x: np.ndarray, space: Space) -> None:
    """A user's optimiser must not win by leaving the box."""
    dim, slack = len(space.names), 1e-9 * (space.upper - space.lower)
    if x.shape[1:] != (dim,) or not len(x):
        raise MetaOptError(f"an optimiser must ask for (batch, {dim}) points, got {x.shape}")
    if not ((x >= space.lower - slack) & (x <= space.upper + slack)).all():
        raise MetaOptError("an optimiser asked for a point outside the problem's bounds")


class Loop:
    """`replay` the stored chunks, then store each chunk from `advance` until it gives None.

    A batch that would pass the budget is evaluated in part. A raised budget finishes it, so the
    optimiser cannot tell that it was stopped.

    Args:
        problem: What evaluates the points.
        optimiser: What asks for them.
        budget: When to stop.
        gradient_cost: The evaluations that a value with its slope is charged.
        to_costs: Turns the problem's values, constraints included, into the optimiser's costs.
            Without it, each objective is a cost.
    """

    def __init__(
        self,
        problem: SearchProblem,
        optimiser: Optimiser,
        budget: Budget,
        gradient_cost: int = 1,
        to_costs: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self._problem, self._optimiser = problem, optimiser
        self._to_costs = to_costs or (lambda values: costs(problem.objectives, values))
        self.with_slopes = optimiser.uses_slopes and problem.has("gradient")
        self.charge = gradient_cost if self.with_slopes else 1
        """How much of the budget one point takes."""
        if (budget.evaluations or 0) % self.charge:
            raise InputError(
                f"{budget} cannot be spent exactly at a gradient_cost of {self.charge}; "
                "give a multiple of it"
            )
        self._most = budget.evaluations // self.charge if budget.evaluations else math.inf
        self._limit_s = budget.seconds or math.inf
        self.count, self.seconds = 0, 0.0
        self._batch, self._waiting, self._answered = -1, np.zeros((0, 0)), list[Evaluations]()

    @property
    def share_spent(self) -> float:
        return max(self.count / self._most, self.seconds / self._limit_s)

    def counted(self, chunk: Evaluations, before: int) -> int:
        """How many rows of a chunk, after `before` others, ended within the budget."""
        in_time = int(np.searchsorted(chunk.seconds, self._limit_s, "right"))
        return int(min(in_time, self._most - before))

    def _next_points(self) -> np.ndarray:
        if not len(self._waiting):
            if self._answered:
                self._tell(Evaluations.joined(self._answered))
            self._waiting, self._answered = np.asarray(self._optimiser.ask()), []
            self._batch += 1
            _check_points(self._waiting, self._problem.space)
        return self._waiting

    def _tell(self, batch: Evaluations) -> None:
        objectives, optimiser = self._problem.objectives, self._optimiser
        told, excess = self._to_costs(batch.values), batch.values[:, len(objectives) :]
        if excess.size:
            told = np.c_[told, excess] if optimiser.takes_constraints else penalised(told, excess)
        sign = -1 if objectives[0].maximise else 1
        optimiser.tell(told, sign * batch.slopes if self.with_slopes else None)

    def _accept(self, some: Evaluations) -> None:
        self._answered.append(some)
        self._waiting = self._waiting[len(some.x) :]
        self.count, self.seconds = self.count + len(some.x), float(some.seconds[-1])

    def replay(self, chunk: Evaluations) -> bool:
        """Bring the optimiser up to date. It repeats its own work, but evaluates nothing.

        False if it asks for other points, as after an upgrade of its library. The loop is then
        of no further use.
        """
        while len(chunk.x):
            asked = self._next_points()[: len(chunk.x)]
            if not np.allclose(asked, chunk.x[: len(asked)], rtol=1e-6, atol=1e-9):
                return False
            self._accept(chunk.rows(slice(len(asked))))
            chunk = chunk.rows(slice(len(asked), None))
        return True

    def advance(self) -> Evaluations | None:
        pieces, numbers = list[Evaluations](), 0
        before, start = self.seconds, time.perf_counter()
        while self.share_spent < 1 and self.seconds < before + CHUNK_S and numbers < _CHUNK_NUMBERS:
            x = self._next_points()
            x = x[: int(min(len(x), self._most - self.count))].copy()
            answers = evaluate_safely(self._problem, x, self.with_slopes)
            seconds = np.full(len(x), before + time.perf_counter() - start)
            pieces.append(Evaluations(x, *answers, np.full(len(x), self._batch), seconds))
            self._accept(pieces[-1])
            numbers += x.size
        return Evaluations.joined(pieces) if pieces else None
