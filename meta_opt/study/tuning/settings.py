"""Which keys of a recipe to vary, and how. Importing this loads no network."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from meta_opt.networks.recipe import MAX_TEST_SAMPLES
from meta_opt.problems.spaces.dimension import Dimension
from meta_opt.settings import AnyCase, Changes, Count, Settings, Whole
from meta_opt.study.paths import Beside
from meta_opt.study.settings import Study

MAX_TRIALS = 10_000


TRAINED = "trained"
BEST_RECIPE_FILE = "best_recipe.yaml"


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


class TuningStudy(TuningSettings, Study):
    job_source, budgets, outputs = "training", ("trials",), (BEST_RECIPE_FILE,)

    problem: Annotated[Literal["tune"], AnyCase] = "tune"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"recipe": beside("recipe", self.recipe)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (TRAINED,)

    def rounds_kept(self, outgrown: Any) -> int:
        return 2 if self.sampler == "grid" else -(-outgrown.trials // self.at_once)
