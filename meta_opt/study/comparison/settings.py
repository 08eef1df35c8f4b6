"""Which optimisers to compare, on what, and with how much effort. This loads none of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from meta_opt.networks.recipe import AUTO
from meta_opt.optimisers.catalogue import METHODS, Method, spelt
from meta_opt.optimisers.settings import Budget, Choice, Population
from meta_opt.problems.spaces.dimension import Dimension
from meta_opt.problems.specs import Approach, CellSpec, ProblemSpec
from meta_opt.settings import (
    AnyCase,
    Count,
    Label,
    Number,
    OrText,
    Settings,
    Whole,
    label_for,
    lowered,
)
from meta_opt.study.cells.settings import AUTO_MODEL_FOLDER
from meta_opt.study.paths import Beside, own_beside
from meta_opt.study.settings import Study

FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER = "figures", "tables", "iohprofiler"
MAX_RUNS = 100_000
_PIXELS = (5, 8, 10, 20)


def auto_model_folder(out: Path, problem: int) -> Path:
    """Where the study in `out` keeps the `model: auto` of the problem with this index."""
    return out / AUTO_MODEL_FOLDER / f"problem-{problem + 1}"


class _Named(Settings):
    name: Label = "optimiser"
    """For tables and legends. Without it, the optimiser's own."""


class OptimiserSpec(Approach, Choice, _Named):
    population: Population = Method.population
    """Without it, the optimiser's usual one."""
    tune: Annotated[tuple[Dimension, ...], Field(max_length=20)] | None = None
    """What tuning varies: the population, the pixels or options. Without it, the usual ones."""

    @model_validator(mode="before")
    @classmethod
    def _filled(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        given = lowered(data)
        written = str(given.get("optimiser", "optimiser"))
        method = METHODS.get(spelt(written), Method)
        name = label_for(written)
        defaults = {"name": name, "population": method.population}
        return {**{key: each for key, each in defaults.items() if key not in given}, **data}

    @property
    def dimensions(self) -> list[Dimension]:
        if self.tune is not None:
            return list(self.tune)
        ranges = self.method.ranges.items()
        usual = [Dimension(key=key, low=low, high=high, log=True) for key, (low, high) in ranges]
        return usual + [Dimension(key="pixels", choices=_PIXELS)] * (self.space == "pixels")

    @property
    def chosen(self) -> dict[str, Any]:
        pixels = {"pixels": self.pixels} if self.space == "pixels" else {}
        return {"population": self.population, **pixels, **self.options}

    def candidates(self, count: int) -> list[OptimiserSpec]:
        """Itself, then a Latin hypercube over its dimensions. Itself alone if it has none."""
        if count < 2 or not self.dimensions:
            return [self]
        strata = np.tile(np.arange(count - 1) + 0.5, (len(self.dimensions), 1)) / (count - 1)
        return [self, *map(self._at, np.random.default_rng(0).permuted(strata, axis=1).T)]

    def _at(self, shares: np.ndarray) -> OptimiserSpec:
        keys = self.model_dump()
        for each, share in zip(self.dimensions, shares, strict=True):
            holder = keys if each.key in ("population", "pixels") else keys["options"]
            if each.low is None or each.high is None:
                holder[each.key] = list(each.labelled.values())[int(share * len(each.labelled))]
                continue
            ratio, span = each.high / (each.low or 1), each.high - each.low
            value = each.low * ratio**share if each.log else each.low + span * share
            is_whole = isinstance(holder.get(each.key), int)
            holder[each.key] = round(value) if is_whole else float(f"{value:.3g}")
        return OptimiserSpec.model_validate(keys)


class TuningEffort(Settings):
    """Every optimiser gets this much on every problem, with seeds that are not reported."""

    trials: Annotated[Count, Field(le=1000)] = 1
    """Settings tried, the file's own first. So 1 means no tuning."""
    seeds: Annotated[Count, Field(le=100)] = 3
    budget: Budget | None = None
    """Without it, the budget that the study began with."""


_Entry = Annotated[
    OptimiserSpec,
    BeforeValidator(lambda each: {"optimiser": each} if isinstance(each, str) else each),
    OrText,
]


class ComparisonSettings(Settings):
    problems: Annotated[tuple[ProblemSpec, ...], Field(min_length=1, max_length=100)]
    optimisers: Annotated[tuple[_Entry, ...], Field(min_length=1, max_length=40)]
    seeds: Annotated[Count, Field(le=1000)] = 15
    budget: Budget
    gradient_cost: Annotated[Count, Field(le=1000)] = 2
    """The evaluations that a value with its gradient is charged."""
    tuning: TuningEffort = TuningEffort()
    checks: Annotated[Whole, Field(ge=0, le=100)] = 10
    """How often the best design so far is verified, for each tenfold of the budget."""
    training_hours: Annotated[Number, Field(ge=0, le=1e6)] | None = None
    """The processor time that trained the model, for the break-even count."""

    @property
    def auto_problems(self) -> list[int]:
        """The indices of the problems that train their own model."""
        numbered = enumerate(self.problems)
        return [k for k, each in numbered if isinstance(each, CellSpec) and each.model == AUTO]

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        for key, entries in (("problems", self.problems), ("optimisers", self.optimisers)):
            names = [each.name.casefold() for each in entries]
            if twice := [k for k, name in enumerate(names) if name in names[:k]]:
                raise self.fault(f"{key}.{twice[0]}", "another has its name; give each its own")
        repeats = self.seeds + self.tuning.trials * self.tuning.seeds
        if repeats * len(self.problems) * len(self.optimisers) > MAX_RUNS:
            raise self.fault("seeds", f"a comparison has at most {MAX_RUNS:,} runs, with tuning")
        for number, optimiser in enumerate(self.optimisers):
            try:
                optimiser.candidates(self.tuning.trials)
            except ValidationError as error:
                first = error.errors()[0]
                cause = ": ".join([*map(str, first["loc"][-1:]), first["msg"]])
                raise self.fault(f"optimisers.{number}.tune", cause) from None
        return self


class ComparisonStudy(ComparisonSettings, Study):
    budgets = ("budget.evaluations", "budget.seconds", "seeds")
    outputs = (FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER, AUTO_MODEL_FOLDER)
    is_shareable = True

    problem: Annotated[Literal["compare"], AnyCase] = "compare"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        def located(key: str, entry: Any) -> Any:
            return entry.model_copy(update=own_beside(beside, f"{key}.", entry))

        return {
            key: tuple(located(f"{key}.{k}", each) for k, each in enumerate(getattr(self, key)))
            for key in ("problems", "optimisers")
        }

    @property
    def model(self) -> str | None:
        """``auto`` if any of its problems trains a model, so that checking it must not build it."""
        return AUTO if self.auto_problems else None

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.problems)

    @property
    def result_noun(self) -> str:
        return "run"
