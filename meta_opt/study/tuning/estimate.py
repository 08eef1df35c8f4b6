"""The time of a tuning study."""

import math
from collections.abc import Iterator
from typing import Any

from meta_opt.networks.sheets.recipe import AnyRecipe
from meta_opt.study.estimates import Stage, training_stages


def stages(study: Any) -> Iterator[Stage]:
    is_pruned = study.pruner == "median" and study.sampler != "grid"
    recipe = AnyRecipe.changed(study.recipe, study.changes, "changes")
    yield from training_stages(recipe, math.ceil(study.trial_count * (0.6 if is_pruned else 1)))
