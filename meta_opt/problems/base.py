"""What the run loop needs from a problem."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

BIT = (0, 1)
ASSESS = "assess"
"""The name of a last round that only adds to what is known of stored designs."""


class Objective(NamedTuple):
    name: str
    maximise: bool

    @property
    def direction(self) -> Literal["maximize", "minimize"]:
        return "maximize" if self.maximise else "minimize"


class Space(NamedTuple):
    """A box to search. A variable with `choices` takes the one that its integer part indexes."""

    names: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    choices: Mapping[str, Sequence[Any]]

    @classmethod
    def box(cls, lower: Sequence[float], upper: Sequence[float]) -> Space:
        """Real variables named ``x0``, ``x1`` and so on."""
        names = tuple(f"x{k}" for k in range(len(lower)))
        return cls(names, np.array(lower, float), np.array(upper, float), {})

    @property
    def is_binary(self) -> bool:
        return all(tuple(self.choices.get(name, ())) == BIT for name in self.names)

    def uniform(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.is_binary:
            return rng.random((count, len(self.names))) < 0.5
        return rng.uniform(self.lower, self.upper, (count, len(self.names)))

    def distributions(self) -> dict[str, BaseDistribution]:
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        return {
            name: CategoricalDistribution(self.choices[name])
            if name in self.choices
            else FloatDistribution(low, high)
            for name, low, high in zip(self.names, self.lower, self.upper, strict=True)
        }

    def choose(self, name: str, position: Any) -> Any:
        return np.take(self.choices[name], np.asarray(position, int), mode="clip")

    def named(self, point: np.ndarray) -> dict[str, Any]:
        return {
            name: self.choose(name, value).item() if name in self.choices else value
            for name, value in zip(self.names, point.tolist(), strict=True)
        }

    def point(self, named: Mapping[str, Any]) -> np.ndarray:
        """The inverse of `named`."""
        return np.array(
            [
                self.choices[name].index(named[name]) if name in self.choices else named[name]
                for name in self.names
            ],
            float,
        )


class Search(NamedTuple):
    """The points of a search, and their predicted objectives and constraints."""

    x: np.ndarray
    values: np.ndarray


NO_SEARCH = Search(np.zeros((0, 0)), np.zeros((0, 0)))


class Problem[Design](Protocol):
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


def costs(objectives: Sequence[Objective], values: np.ndarray) -> np.ndarray:
    """The objectives' columns of `values`, each turned into one to minimise."""
    return values[..., : len(objectives)] * [-1 if each.maximise else 1 for each in objectives]


def violation(objectives: Sequence[Objective], values: np.ndarray) -> np.ndarray:
    """The total excess of the broken constraints in each row of `values`: 0 if it is feasible."""
    return values[..., len(objectives) :].clip(min=0).sum(axis=-1)


def feasible_first(objectives: Sequence[Objective], values: np.ndarray) -> np.ndarray:
    """The order of the rows of `values` ``(batch, objectives + constraints)``, best first.

    Feasible rows come first, by value or by Pareto rank. The others follow by their `violation`.
    """
    total = violation(objectives, values)
    feasible, infeasible = np.flatnonzero(total == 0), np.flatnonzero(total != 0)
    if len(feasible):
        feasible = feasible[best_first(costs(objectives, values[feasible]))]
    return np.r_[feasible, infeasible[total[infeasible].argsort(kind="stable")]]


def best_first(cost: np.ndarray) -> np.ndarray:
    """The order of the rows of `cost` ``(batch, objectives)``, by value or by Pareto rank."""
    from moocore import pareto_rank

    return np.argsort(pareto_rank(cost) if cost.shape[1] > 1 else cost[:, 0], kind="stable")


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` indices, evenly apart, with the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def as_columns(rows: Sequence[Any], names: Sequence[str]) -> dict[str, np.ndarray]:
    """One array for each attribute of `rows`."""
    return {name: np.array([getattr(row, name) for row in rows]) for name in names}


def as_rows(arrays: Mapping[str, np.ndarray], names: Sequence[str]) -> list[tuple[Any, ...]]:
    """The inverse of `as_columns`, with plain Python numbers and text."""
    columns = [arrays[name] for name in names]
    return list(zip(*(each.tolist() if each.ndim == 1 else each for each in columns), strict=True))
