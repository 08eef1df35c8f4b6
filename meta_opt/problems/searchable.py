"""What an optimiser needs from a problem: a box, objectives, constraints, and their values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from meta_opt.problems.base import Objective, Space


class Verification(NamedTuple):
    """What an accurate model, such as the solver, says of some points."""

    values: np.ndarray
    """``(batch, objectives + constraints)``; NaN where the solver failed."""
    designs: Mapping[str, np.ndarray] = MappingProxyType({})
    """Whatever describes them, one row a point."""


class SearchProblem(ABC):
    """Subclass this, set `space` and `objectives`, and write `evaluate`."""

    space: Space
    objectives: tuple[Objective, ...]
    constraints: tuple[str, ...] = ()
    """Their names. A constraint's value is its excess, which is at most 0 where it holds."""
    source: str = "function"
    """What answers `evaluate`: ``surrogate``, ``solver`` or ``function``."""
    cells: int = 1
    """The calls of that source in one evaluation."""

    @abstractmethod
    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The values ``(batch, objectives + constraints)`` of points ``(batch, dim)``."""

    def gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `evaluate`, with the slopes ``(batch, dim)`` of the only objective. Optional.

        Where a constraint is broken, the slope is instead a direction that lowers the excess when
        it is followed as the objective's is: downhill to minimise, and uphill to maximise.
        """
        raise NotImplementedError

    def verify(self, x: np.ndarray) -> Verification:
        """The accurate values of points, where `evaluate` is only an estimate. Optional."""
        raise NotImplementedError

    def predicted(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The `values` that `evaluate` gave `x`, without any allowance for its own error."""
        return values

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points to start from."""
        return self.space.uniform(count, rng)

    def warm_up(self) -> None:  # noqa: B027
        """Do whatever is slow only the first time, before a run's clock starts. Optional."""

    def has(self, method: str) -> bool:
        """Whether it offers its own ``gradient``, ``verify`` or ``sample``."""
        return getattr(type(self), method) is not getattr(SearchProblem, method)
