"""One ask and tell on arrays, which every algorithm offers and the search loop drives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meta_opt.problems.base import Space
from meta_opt.problems.searchable import SearchProblem

FAILED = 1e30
"""The cost that stands for NaN, since a comparison with NaN can make it the best."""
_INFEASIBLE = 1e15  # worse than any feasible cost, and better than a failure

Draw = Callable[[int, np.random.Generator], np.ndarray]


class OptimiserConfig(NamedTuple):
    """All that an optimiser is told before it starts."""

    space: Space
    objectives: int
    population: int
    seed: int
    sample: Draw | None = None
    """Gives points to start from. Without it, each algorithm starts in its own way."""
    starts: np.ndarray | None = None
    """The first population, in place of a sample."""
    constraints: int = 0

    @classmethod
    def of(cls, problem: SearchProblem, population: int, seed: int) -> OptimiserConfig:
        """For all of a problem's objectives and constraints, with no points to start from."""
        objectives, constraints = len(problem.objectives), len(problem.constraints)
        return cls(problem.space, objectives, population, seed, constraints=constraints)

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return (self.sample or self.space.uniform)(count, rng)

    def first(self, count: int = 0) -> np.ndarray:
        given = self.starts
        return self.draw(count or self.population, self.rng(0)) if given is None else given

    @property
    def has_starts(self) -> bool:
        return self.sample is not None or self.starts is not None


class Optimiser(ABC):
    """Call `ask` and `tell` in turn. Not safe across threads.

    What it asks must follow from its config and from what it was told, and from nothing else. That
    is its whole state: a resumed run tells a new one the stored costs again.
    """

    uses_slopes: bool = False
    takes_constraints: bool = False
    """If so, `tell` gets a further column for each constraint: its excess, at most 0 where it
    holds. If not, an infeasible point costs more than any feasible one, and more the further out.
    """

    @abstractmethod
    def ask(self) -> np.ndarray:
        """The next points to evaluate, ``(batch, dim)``."""

    @abstractmethod
    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        """Their costs ``(batch, objectives)``: lower is better, and NaN is a failure."""

    def reseed(self, seed: int) -> None:  # noqa: B027
        """Draw from another seed from now on. Only Optuna's `reseed_rng` asks for this."""


def penalised(costs: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """`costs`, with those of infeasible points replaced by one that grows with their `excess`."""
    total = excess.clip(min=0).sum(axis=-1, keepdims=True)
    # The logarithm keeps even a huge excess below the cost of a failure.
    return np.where(total > 0, _INFEASIBLE * (1 + np.log1p(total)), costs)


def screened(costs: np.ndarray) -> np.ndarray:
    """`costs`, with `FAILED` in every column of a row that is not finite."""
    return np.where(np.isfinite(costs).all(axis=1, keepdims=True), costs, FAILED)
