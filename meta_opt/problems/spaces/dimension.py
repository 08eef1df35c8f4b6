"""One key of some settings, and the values that a tuning may give it."""

import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from meta_opt.settings import AnyCase, Number, Settings, plain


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
