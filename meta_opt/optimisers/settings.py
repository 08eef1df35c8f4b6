"""The search's budget. Importing this loads no optimiser."""

from typing import Annotated, Literal

from pydantic import Field

from meta_opt.settings import AnyCase, Count, Settings


class SearchSettings(Settings):
    optimiser: Annotated[Literal["nsga2"], AnyCase] = "nsga2"
    population: Annotated[Count, Field(ge=4, le=2000)] = 128
    generations: Annotated[Count, Field(le=10_000)] = 40
