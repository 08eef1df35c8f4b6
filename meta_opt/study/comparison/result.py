"""What is stored of a finished run."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_DESIGN = "design/"


class Result(NamedTuple):
    """A finished run. Its checks are in order, and the last is what it returned."""

    spent: np.ndarray
    seconds: np.ndarray
    sizes: np.ndarray
    """How many points each check has: one, or a front, or none if all had failed."""
    values: np.ndarray
    """Of all checks' points, by the solver."""
    x: np.ndarray
    predicted: np.ndarray
    """What the search's own evaluator says of the returned points."""
    true_front: np.ndarray
    designs: dict[str, np.ndarray]
    facts: dict[str, Any]

    @property
    def fronts(self) -> list[np.ndarray]:
        return np.split(self.values, np.cumsum(self.sizes)[:-1])

    def packed(self) -> dict[str, np.ndarray]:
        designs = {_DESIGN + key: each for key, each in self.designs.items()}
        arrays = {name: getattr(self, name) for name in self._fields[:-2]}
        return {**arrays, **designs, "facts": np.array(json.dumps(self.facts))}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Result":
        designs = {key.removeprefix(_DESIGN): arrays[key] for key in arrays if _DESIGN in key}
        columns = {name: arrays[name] for name in cls._fields[:-2]}
        return cls(**columns, designs=designs, facts=json.loads(arrays["facts"].item()))
