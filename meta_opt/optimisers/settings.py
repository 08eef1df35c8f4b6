"""Which optimiser a study uses, and its budget. Importing this loads no optimiser."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from meta_opt.errors import InputError
from meta_opt.optimisers import own
from meta_opt.optimisers.base import Optimiser, OptimiserConfig
from meta_opt.optimisers.catalogue import METHODS, Method, OptimiserName
from meta_opt.settings import AnyCase, Count, Number, Options, Settings, lowered
from meta_opt.user_code import load_code

MAX_EVALUATIONS = 1_000_000_000
Population = Annotated[Count, Field(le=2000)]
Evaluations = Annotated[Count, Field(le=MAX_EVALUATIONS)]


class Choice(Settings):
    """An optimiser, with every option filled in so that a stored study records them all."""

    optimiser: OptimiserName
    population: Population
    options: Options = Field(default_factory=dict, validate_default=True)

    @field_validator("options")
    @classmethod
    def _complete(cls, options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        method = METHODS.get(info.data.get("optimiser", ""))
        if method and options and not method.model_fields:
            raise ValueError(f"{info.data['optimiser']} takes none")
        return method.model_validate(options).model_dump() if method else options

    @property
    def method(self) -> type[Method]:
        return METHODS.get(self.optimiser, _Own)

    @model_validator(mode="after")
    def _populous(self) -> Self:
        if self.population < (least := self.method.least_population):
            raise self.fault("population", f"must be at least {least} for {self.optimiser}")
        return self

    def takes_fronts(self, code: Any = None) -> bool:
        """`code` is the user's class, if it has been loaded already."""
        if self.optimiser in METHODS:
            return self.method.takes_fronts
        return own.takes_fronts(code or load_code(self.optimiser))

    def make(self, config: OptimiserConfig, code: Any = None) -> Optimiser:
        if config.objectives > 1 and not self.takes_fronts(code):
            raise InputError(f"{self.optimiser} takes one objective, not {config.objectives}")
        if self.optimiser in METHODS:
            return self.method(**self.options).make(config)
        return own.own_optimiser(code or load_code(self.optimiser), config, self.options)


class _Own(Method):
    least_population = 1


class SearchSettings(Choice):
    optimiser: OptimiserName = "nsga2"
    population: Population = 128
    generations: Annotated[Count, Field(le=500_000)] = 40

    @model_validator(mode="after")
    def _takes_latents(self) -> Self:
        if self.optimiser == "binary-pso":
            raise self.fault("optimiser", "binary-pso searches pixels, as only a comparison does")
        return self


class PlainSearch(Choice):
    optimiser: OptimiserName = "ga"
    population: Population = 128
    evaluations: Evaluations = 5120
    """Of each of the study's searches."""


class ShapeSearch(PlainSearch):
    optimiser: OptimiserName = "adam"
    population: Population = 16
    evaluations: Evaluations = 4800


class GradientSettings(Settings):
    optimiser: Annotated[Literal["adam"], AnyCase] = "adam"
    starts: Annotated[Count, Field(le=1000)] = 8
    """For each target."""
    iterations: Annotated[Count, Field(le=500)] = 500
    learning_rate: Annotated[Number, Field(gt=0, le=3)] = 0.05
    threshold: Annotated[Number, Field(ge=0)] = 1e-6
    """An inverse design's start stops at this predicted MSE, with the model's uncertainty added."""

    @property
    def population(self) -> int:
        return self.starts


def _either_search(default: str) -> tuple[Any, ...]:
    """Annotations that read `search` as the settings that its optimiser takes."""

    def filled(entry: Any) -> Any:
        if not isinstance(entry, Mapping):
            return entry
        entry = entry if "optimiser" in lowered(entry) else {"optimiser": default, **entry}
        given, kinds = lowered(entry), (SearchSettings, GradientSettings)
        right, other = kinds[::-1] if kind(entry) == "<adam>" else kinds
        if stray := [key for key in given if key in {*other.model_fields} - {*right.model_fields}]:
            name = str(given["optimiser"])[:40]
            raise Settings.fault(
                stray[0],
                f"does not go with {name}, which takes {', '.join([*right.model_fields][1:])}; "
                f"replace the whole entry, as in --set 'search={{optimiser: {name}}}'",
            )
        return entry

    def kind(entry: Any) -> str:
        return "<adam>" if str(lowered(entry).get("optimiser")).lower() == "adam" else "<batches>"

    return Discriminator(kind), BeforeValidator(filled)


_Search = Annotated[GradientSettings, Tag("<adam>")] | Annotated[SearchSettings, Tag("<batches>")]
PairSearch = Annotated[_Search, *_either_search("nsga2")]
InverseSearch = Annotated[_Search, *_either_search("adam")]


class Budget(Settings):
    """Of one run."""

    evaluations: Evaluations | None = None
    seconds: Annotated[Number, Field(gt=0, le=1e7)] | None = None

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if (self.evaluations is None) == (self.seconds is None):
            raise ValueError("needs either evaluations or seconds, as in {seconds: 5}")
        return self

    def __str__(self) -> str:
        return f"{self.evaluations:,} evaluations" if self.evaluations else f"{self.seconds:g} s"
