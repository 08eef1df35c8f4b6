"""A search's variables: real, whole or one of a list, and their places in an optimiser's box."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from meta_opt.problems.base import Space
from meta_opt.settings import Number, Settings, plain

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_LARGEST = 1e15  # below which every whole number is exact as a float


def _are_choices(choices: Any) -> Any:
    if not isinstance(choices, list | tuple):
        return choices
    values = plain(choices)
    if any(each is None or isinstance(each, list | dict) for each in values):
        raise ValueError("each must be a number, a word, true or false")
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


_Choices = Annotated[
    tuple[bool | int | float | str, ...],
    Field(min_length=2, max_length=1000),
    BeforeValidator(_are_choices),
]


class Variable(Settings):
    """A range or some choices. A bare [low, high] is a range of real numbers."""

    range: tuple[Number, Number] | None = None
    """[low, high], both included."""
    log: bool = False
    """Whether the range is searched on a logarithmic scale."""
    integer: bool = False
    choices: _Choices | None = None

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices:
            if self.range or self.log or self.integer:
                raise self.fault("choices", "cannot go with range, log or integer")
        elif not self.range:
            raise ValueError("must be [low, high], or have a range or choices")
        elif self.range[0] >= self.range[1]:
            raise ValueError(f"must be [low, high], got {list(self.range)}")
        elif self.log and self.range[0] <= 0:
            raise self.fault("range", "must be above 0 on a log scale")
        elif self.integer and any(each % 1 or abs(each) > _LARGEST for each in self.range):
            raise self.fault("range", f"must be whole numbers, up to {_LARGEST:g}")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """Its side of the box. Each whole number or choice has a stretch of that."""
        if not self.range:
            return 0, len(self.choices or ())
        low, high = self.range[0] - self.integer / 2, self.range[1] + self.integer / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def value(self, position: float) -> Any:
        """What a position on its side of the box stands for."""
        if not self.range:
            assert self.choices
            return self.choices[min(int(position), len(self.choices) - 1)]
        number = math.exp(position) if self.log else float(position)
        number = min(max(number, self.range[0]), self.range[1])
        return round(number) if self.integer else number

    def distribution(self) -> BaseDistribution:
        """How Optuna describes it."""
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        if not self.range:
            return CategoricalDistribution(self.choices or ())
        low, high = self.range
        if self.integer:
            return IntDistribution(int(low), int(high), log=self.log)
        return FloatDistribution(low, high, log=self.log)


def space_of(variables: Mapping[str, Variable]) -> Space:
    """The box that an optimiser searches."""
    lower, upper = np.array([each.bounds for each in variables.values()], float).T
    indices = {k: tuple(range(len(each.choices))) for k, each in variables.items() if each.choices}
    return Space(tuple(variables), lower, upper, indices)


def values_at(variables: Mapping[str, Variable], point: np.ndarray) -> dict[str, Any]:
    """Each variable's value at a point of that box."""
    places = zip(variables.items(), point.tolist(), strict=True)
    return {name: variable.value(position) for (name, variable), position in places}
