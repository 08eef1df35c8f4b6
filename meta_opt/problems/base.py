"""What the run loop needs from a problem."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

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


class Search(NamedTuple):
    """Every point that a search evaluated, and its predicted objectives."""

    x: np.ndarray
    values: np.ndarray


class Verdict(NamedTuple):
    """One job's result as a person browses it."""

    values: Sequence[float]
    params: Mapping[str, tuple[Any, "BaseDistribution"]]
    figures: Mapping[str, Any]
    failure: str
    curve: Sequence[float] = ()
    """The objective after each step, if it came in steps."""
    is_pruned: bool = False
    is_drawn: bool = True
    """Whether it has a picture and a spectrum."""


class Problem(Protocol[Design]):
    """Rounds of costly jobs: the solver's, or trainings. A cheap search may come before them."""

    objectives: tuple[Objective, ...]
    rounds: tuple[str, ...]

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[Design]
    ) -> list[Callable[[], list[Design]]]:
        """One round's jobs, given the search and all earlier rounds' results.

        The same arguments must give the same jobs, since a resumed run plans again. Jobs run in
        other processes.
        """

    def pack(self, designs: Sequence[Design]) -> dict[str, np.ndarray]:
        """One job's designs as arrays to store."""

    def unpack(self, arrays: Mapping[str, np.ndarray]) -> list[Design]:
        """The inverse of `pack`."""

    def verdict(self, design: Design) -> Verdict | None:
        """The design as a trial, if it is one."""


def costs(objectives: Sequence[Objective], values: np.ndarray) -> np.ndarray:
    """`values` with every objective turned into one to minimise."""
    return values * [-1 if objective.maximise else 1 for objective in objectives]


def best_first(cost: np.ndarray) -> np.ndarray:
    """The order of the rows of `cost` ``(batch, objectives)``, by value or by Pareto rank."""
    from moocore import pareto_rank

    return np.argsort(pareto_rank(cost) if cost.shape[1] > 1 else cost[:, 0], kind="stable")


def as_columns(rows: Sequence[Any], names: Sequence[str]) -> dict[str, np.ndarray]:
    """One array for each attribute of `rows`."""
    return {name: np.array([getattr(row, name) for row in rows]) for name in names}


def as_rows(arrays: Mapping[str, np.ndarray], names: Sequence[str]) -> list[tuple[Any, ...]]:
    """The inverse of `as_columns`, with plain Python numbers and text."""
    columns = [arrays[name] for name in names]
    return list(zip(*(each.tolist() if each.ndim == 1 else each for each in columns), strict=True))
