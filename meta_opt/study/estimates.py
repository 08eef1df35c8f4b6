"""The pieces from which each kind of study estimates its time.

Work is counted in `standard` solves of a cell on the default stack, and a few of those are timed.
"""

import math
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from meta_opt.geometry.generators import PatternSettings, random_codes
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.networks.recipe import Recipe
from meta_opt.workers.jobs import MOST_TORCH_WORKERS

_PROBED_CELLS = 6
SAMPLE_EPOCH_SOLVES, _DRAFT, SHAPE_SOLVES, _SHAPE_EPOCH = 0.16, 0.3, 65, 0.1


class Stage(NamedTuple):
    name: str
    seconds: float
    is_limit: bool = False
    """The time is the most that a user's simulator may take, and no estimate."""


def solve_seconds(stack: Stack = DEFAULT_STACK) -> float:
    """The time of one solve on this machine, as it is now."""
    return _timed_solve(stack)


@cache
def _timed_solve(stack: Stack) -> float:
    from meta_opt.datasets.recipe import DatasetRecipe
    from meta_opt.datasets.samples import solve_samples

    top_ghz = (
        144
        / stack.side_mm
        / math.sqrt(max(each.eps_r for each in stack.dielectrics or DEFAULT_STACK.dielectrics) / 3)
    )
    recipe = DatasetRecipe.of(
        {"stack": stack, "sweep": {"start_ghz": top_ghz / 3, "stop_ghz": top_ghz}}
    )
    codes = random_codes(
        PatternSettings(), stack.period_mm, _PROBED_CELLS, np.random.default_rng(0)
    )[0]
    seconds = []
    for code in codes:
        start = time.perf_counter()
        solve_samples(recipe, code[None], np.array([stack.sheet_ohms]))
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))  # the first builds the tables


def on_all_cores(name: str, jobs: int, solves: float, stack: Stack = DEFAULT_STACK) -> Stage:
    """`jobs` of so many solves each, on all cores."""
    return Stage(
        name, math.ceil(jobs / min(cpu_count(), MOST_TORCH_WORKERS)) * solves * solve_seconds(stack)
    )


def external_calls(outside: Any, count: int) -> Stage:
    seconds = math.ceil(count / outside.workers) * outside.timeout_s
    return Stage(
        f"Up to {count:,} calls of {outside.label}, {outside.workers} at once", seconds, True
    )


def training_stages(recipe: Any, trials: int = 1) -> Iterator[Stage]:
    samples, epochs = recipe.training.samples, recipe.training.epochs
    if isinstance(recipe, Recipe):
        each, step = (_DRAFT if recipe.dataset.accuracy == "draft" else 1), SAMPLE_EPOCH_SOLVES
    else:
        each, step = SHAPE_SOLVES, _SHAPE_EPOCH
    yield on_all_cores(
        "Solving a dataset, unless it is cached", samples + recipe.training.test_samples, each
    )
    yield on_all_cores("Training, unless it is cached", trials * samples * epochs, step)
