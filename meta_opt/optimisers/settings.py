"""The searches' budgets. Importing this loads no optimiser."""

from typing import Annotated, Literal

from pydantic import Field

from meta_opt.settings import AnyCase, Count, Number, Settings


class SearchSettings(Settings):
    optimiser: Annotated[Literal["nsga2"], AnyCase] = "nsga2"
    population: Annotated[Count, Field(ge=4, le=2000)] = 128
    generations: Annotated[Count, Field(le=10_000)] = 40


class GradientSettings(Settings):
    optimiser: Annotated[Literal["adam"], AnyCase] = "adam"
    starts: Annotated[Count, Field(le=1000)] = 8
    """For each target."""
    iterations: Annotated[Count, Field(le=500)] = 500
    learning_rate: Annotated[Number, Field(gt=0, le=3)] = 0.05
    threshold: Annotated[Number, Field(ge=0)] = 1e-6
    """A start stops once its predicted MSE, with the model's doubt added, is this low."""
