"""Which keys of a recipe to vary, and how. Importing this loads no network."""

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from meta_opt.networks.recipe import MAX_TEST_SAMPLES
from meta_opt.settings import AnyCase, Changes, Count, Number, Settings, Whole, plain

MAX_TRIALS = 10_000


def _has_choices(choices: Any) -> Any:
    if choices is not None and not (isinstance(choices, list | dict) and 0 < len(choices) <= 100):
        raise ValueError("must be a list of 1 to 100 values, or 'label: value' pairs")
    return choices


class Dimension(Settings):
    """One key of the recipe, with a range or with choices."""

    key: Annotated[str, AnyCase, Field(pattern=r"^\w+(\.\w+)*$", max_length=200)]
    low: Number | None = None
    high: Number | None = None
    log: bool = False
    choices: Annotated[Any, BeforeValidator(plain), AfterValidator(_has_choices)] = None
    """A list of values, or values by label."""

    @property
    def labelled(self) -> dict[Any, Any]:
        """The choices, by what Optuna shows for each."""
        if isinstance(self.choices, dict):
            return self.choices
        return {
            json.dumps(value) if isinstance(value, list | dict) else value: value
            for value in self.choices or ()
        }

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices:
            if (self.low, self.high, self.log) != (None, None, False):
                raise self.fault("choices", "cannot go with low, high or log")
            if len(self.labelled) < len(self.choices):
                raise self.fault("choices", "lists a value twice")
        elif self.low is None or self.high is None:
            raise ValueError("needs low and high, or choices")
        elif self.low >= self.high:
            raise self.fault("low", f"must be under high, {self.high:g}")
        elif self.log and self.low <= 0:
            raise self.fault("low", "must be above 0 on a log scale")
        return self


class TuningSettings(Settings):
    recipe: Annotated[str, Field(min_length=1)] = "default"
    """A recipe file, a model's folder or a shipped model's name."""
    changes: Changes = Field(default_factory=dict)
    """To that recipe, for every trial."""
    space: Annotated[tuple[Dimension, ...], Field(min_length=1, max_length=50)]
    objective: Annotated[Literal["mse", "pixel_error"], AnyCase] = "mse"
    sampler: Annotated[Literal["tpe", "random", "grid"], AnyCase] = "tpe"
    """A grid trains every combination to its end, and tests them all."""
    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 20
    at_once: Annotated[Count, Field(le=256)] = 2
    """Trials that are drawn together, and train side by side."""
    pruner: Annotated[Literal["median", "none"], AnyCase] = "median"
    prune_from_epoch: Annotated[Whole, Field(ge=1)] = 2
    validation_samples: Annotated[Count, Field(le=MAX_TEST_SAMPLES)] = 1000

    @property
    def trial_count(self) -> int:
        is_grid = self.sampler == "grid"
        return math.prod(len(each.labelled) for each in self.space) if is_grid else self.trials

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        keys = [each.key for each in self.space]
        for number, each in enumerate(self.space):
            if each.key in keys[:number]:
                raise self.fault(f"space.{number}.key", f"{each.key} is listed twice")
            if self.sampler == "grid" and not each.choices:
                raise self.fault(f"space.{number}", "a grid needs choices, not a range")
        if self.trial_count > MAX_TRIALS:
            raise self.fault("space", f"the grid has more than {MAX_TRIALS:,} combinations")
        return self
