"""What the run loop needs from a problem."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

Design = TypeVar("Design")


class Objective(NamedTuple):
    name: str
    maximise: bool


class Space(NamedTuple):
    """A box to search. A variable with `choices` takes the one that its integer part indexes."""

    names: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    choices: Mapping[str, Sequence[Any]]

    def choose(self, name: str, position: Any) -> Any:
        return np.take(self.choices[name], np.asarray(position, int), mode="clip")

    def named(self, point: np.ndarray) -> dict[str, Any]:
        return {
            name: self.choose(name, value).item() if name in self.choices else value
            for name, value in zip(self.names, point.tolist(), strict=True)
        }


class Verdict(NamedTuple):
    """What the solver found for one design, as a person browses it."""

    values: Sequence[float]
    labels: Mapping[str, tuple[Any, Sequence[Any]]]
    """Each categorical parameter's value, and its choices."""
    figures: Mapping[str, Any]
    failure: str


class Problem(Protocol[Design]):
    """A cheap search over `space`, then rounds of solver work on what it found."""

    space: Space
    objectives: tuple[Objective, ...]
    rounds: tuple[str, ...]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points ``(count, dim)`` to start from."""

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The predicted objectives ``(batch, objectives)`` of points ``(batch, dim)``."""

    def plan(
        self, round_number: int, x: np.ndarray, values: np.ndarray, verified: Sequence[Design]
    ) -> list[Callable[[], list[Design]]]:
        """One round's jobs, given the search and all earlier rounds. Each returns verified designs.

        The same arguments must give the same jobs, since a resumed run plans again. Jobs run in
        other processes.
        """

    def pack(self, designs: Sequence[Design]) -> dict[str, np.ndarray]:
        """One job's designs as arrays to store."""

    def unpack(self, arrays: Mapping[str, np.ndarray]) -> list[Design]:
        """The inverse of `pack`."""

    def verdict(self, design: Design) -> Verdict:
        """The design as a trial."""


def costs(objectives: Sequence[Objective], values: np.ndarray) -> np.ndarray:
    """`values` with every objective turned into one to minimise."""
    return values * [-1 if objective.maximise else 1 for objective in objectives]
