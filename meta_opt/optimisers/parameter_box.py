"""Optuna's parameters as a box of real numbers, and back."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from meta_opt.problems.base import Space


def _in_natural_order(name: str) -> list[Any]:
    """So that x2 comes before x10."""
    parts = re.split(r"([0-9]+)", name)
    return [[int(each) if k % 2 else each for k, each in enumerate(parts)], name]


def _is_choice(kind: Any) -> bool:
    return isinstance(kind, CategoricalDistribution)


def _bounds(kind: Any) -> tuple[float, float]:
    """Every step of a discrete parameter gets an interval of its own."""
    if _is_choice(kind):
        return 0, len(kind.choices)
    low, high = kind.low - (kind.step or 0) / 2, kind.high + (kind.step or 0) / 2
    return (math.log(low), math.log(high)) if kind.log else (low, high)


def _value(kind: Any, position: float) -> Any:
    if _is_choice(kind):
        return kind.choices[min(max(int(position), 0), len(kind.choices) - 1)]
    value = math.exp(position) if kind.log else position
    if kind.step:
        value = kind.low + round((value - kind.low) / kind.step) * kind.step
    value = min(max(value, kind.low), kind.high)
    return int(value) if isinstance(kind, IntDistribution) else float(value)


class Coding:
    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self.given = dict(distributions)
        names = sorted(distributions, key=_in_natural_order)
        self._kinds: dict[str, Any] = {name: distributions[name] for name in names}
        lower, upper = np.array([_bounds(kind) for kind in self._kinds.values()], float).T
        discrete = [name for name, kind in self._kinds.items() if _is_choice(kind) or kind.step]
        self.space = Space(tuple(names), lower, upper, dict.fromkeys(discrete, ()))

    def params(self, point: np.ndarray) -> dict[str, Any]:
        return {
            name: _value(kind, position)
            for (name, kind), position in zip(self._kinds.items(), point.tolist(), strict=True)
        }

    def point(self, params: Mapping[str, Any]) -> np.ndarray:
        inner = [(kind, kind.to_internal_repr(params[name])) for name, kind in self._kinds.items()]
        return np.array(
            [x + 0.5 if _is_choice(kind) else math.log(x) if kind.log else x for kind, x in inner]
        )

    def slopes(self, slopes: Mapping[str, float], params: Mapping[str, Any]) -> np.ndarray:
        """From slopes by parameter. One that is left out is zero."""
        return np.array(
            [
                slopes.get(name, 0) * (params.get(name, 0) if getattr(kind, "log", False) else 1)
                for name, kind in self._kinds.items()
            ],
            float,
        )

    def key(self, params: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(params.get(name) for name in self._kinds)

    def holds(self, trial: FrozenTrial) -> bool:
        """Whether the trial has all the parameters, and within the box. An enqueued one may not."""
        if not self._kinds.keys() <= trial.params.keys():
            return False
        ranges = (
            (trial.params[k], kind) for k, kind in self._kinds.items() if not _is_choice(kind)
        )
        return all(kind.low <= value <= kind.high for value, kind in ranges)
