"""What is stored of a finished run."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from meta_opt.problems.base import Objective, violation

_DESIGN = "design/"


class Result(NamedTuple):
    """A finished run. Its checks are in order, and the last is what it returned."""

    spent: np.ndarray
    seconds: np.ndarray
    sizes: np.ndarray
    """How many points each check has: one, or a front, or none if all had failed."""
    values: np.ndarray
    """Of all checks' points, by the solver: the objectives, and then each constraint's excess."""
    x: np.ndarray
    predicted: np.ndarray
    """What the search's own evaluator says of the returned points."""
    true_front: np.ndarray
    designs: dict[str, np.ndarray]
    facts: dict[str, Any]

    @property
    def objectives(self) -> list[Objective]:
        return [Objective(*each) for each in self.facts["objectives"]]

    @property
    def constraints(self) -> list[str]:
        return list(self.facts.get("constraints", ()))

    @property
    def variables(self) -> list[str]:
        """Their names. Up to release 0.6, only the returned points of a function had any."""
        names = self.facts.get("names") or next(iter(self.facts["params"]), None)
        return list(names or (f"x{k}" for k in range(self.facts["variables"])))

    @property
    def columns(self) -> list[str]:
        """A name for each column of `values`."""
        return [
            *(each.name for each in self.objectives),
            *(f"{k}_excess" for k in self.constraints),
        ]

    @property
    def returned(self) -> np.ndarray:
        """The `values` of the last check."""
        return self.values[len(self.values) - self.sizes[-1] :]

    @property
    def violation(self) -> float:
        """The least total excess among the returned points. NaN if none has a value."""
        return float(np.fmin.reduce(violation(self.objectives, self.returned), initial=np.nan))

    def counted(self, values: np.ndarray) -> np.ndarray:
        """The objectives' columns of `values`, with NaN in the rows that are infeasible."""
        objectives = self.objectives
        is_feasible = violation(objectives, values) == 0
        return np.where(is_feasible[:, None], values[:, : len(objectives)], np.nan)

    @property
    def fronts(self) -> list[np.ndarray]:
        """The `counted` values of each check."""
        return np.split(self.counted(self.values), np.cumsum(self.sizes)[:-1])

    def packed(self) -> dict[str, np.ndarray]:
        designs = {_DESIGN + key: each for key, each in self.designs.items()}
        arrays = {name: getattr(self, name) for name in self._fields[:-2]}
        return {**arrays, **designs, "facts": np.array(json.dumps(self.facts))}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Result:
        designs = {key.removeprefix(_DESIGN): arrays[key] for key in arrays if _DESIGN in key}
        columns = {name: arrays[name] for name in cls._fields[:-2]}
        return cls(**columns, designs=designs, facts=json.loads(arrays["facts"].item()))
