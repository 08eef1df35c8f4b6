"""Tuning and ablation: each trial trains a variant of one recipe.

All trials are scored on the same validation samples, drawn as the base recipe draws its own. The
test samples come from another stream, and are solved only after the last trial.
"""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from meta_opt.datasets.samples import TEST, VALIDATION
from meta_opt.errors import InputError
from meta_opt.networks.cache import cache_entry, cached_dataset, held_out_samples
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.sheets.recipe import AnyRecipe, SheetRecipe, recipe_from_json
from meta_opt.problems.base import Objective, Search, as_columns, as_rows
from meta_opt.problems.spaces.dimension import Dimension
from meta_opt.progress import Progress, quietly
from meta_opt.study.tuning import jobs as tuning_jobs
from meta_opt.study.tuning.jobs import Trained, TrainingContext, study_of
from meta_opt.study.tuning.settings import TuningSettings

_RANDOM_TRIALS = 6  # before TPE has anything to model

Job = Callable[[], list[Trained]]


def unpack_trained(arrays: Mapping[str, np.ndarray]) -> list[Trained]:
    return [Trained(*row) for row in as_rows(arrays, Trained._fields)]


def distribution_of(dimension: Dimension, example: Any) -> BaseDistribution:
    """A range is of integers if `example`, one of the dimension's values, is an integer."""
    low, high = dimension.low, dimension.high
    if low is None or high is None:
        return CategoricalDistribution(list(dimension.labelled))
    if isinstance(example, int):
        return IntDistribution(int(low), int(high), dimension.log)
    return FloatDistribution(low, high, dimension.log)


class TuningProblem:
    unpack = staticmethod(unpack_trained)

    def __init__(
        self, settings: TuningSettings, seed: int = 0, progress: Progress = quietly
    ) -> None:
        self.settings, self._seed, self._progress = settings, seed, progress
        self.base = AnyRecipe.changed(settings.recipe, settings.changes, "changes")
        if settings.objective != "mse" and isinstance(self.base, SheetRecipe):
            raise InputError(f"objective: {settings.objective} is for cells; a sheet's is mse")
        self.objectives: tuple[Objective, ...] = (
            Objective(f"validation_{settings.objective}", False),
        )
        self._distributions = {each.key: self._distribution(each) for each in settings.space}
        count = settings.trial_count
        size = count if settings.sampler == "grid" else settings.at_once
        self._numbers = [range(first, min(first + size, count)) for first in range(0, count, size)]
        self.rounds: tuple[str, ...] = (
            *(f"trials {each[0]} to {each[-1]} of {count}" for each in self._numbers),
            "test",
        )
        self._solved = cache(partial(held_out_samples, progress=progress))

    def _recipe(self, values: Mapping[str, Any]) -> AnyRecipe:
        recipe = AnyRecipe.changed(
            self.settings.recipe, {**self.settings.changes, **values}, "space"
        )
        if recipe.question() != self.base.question():
            raise InputError(
                f"space: {', '.join(values)} changes the stack, films, frequencies, pixels or "
                "sheet, so trials could not share a validation set; run a study for each value"
            )
        return recipe

    def _distribution(self, dimension: Dimension) -> BaseDistribution:
        """Also tries the dimension's ends or choices, so that a mistake shows before any work."""
        key, low, high = dimension.key, dimension.low, dimension.high
        for value in dimension.labelled.values() or (low, high):
            node = self._recipe({key: value}).model_dump(mode="json")
        for step in key.split(".") if not dimension.choices else ():
            node = node[int(step) if isinstance(node, list) else step]
        return distribution_of(dimension, node)

    def _context(self, recipe: Any) -> TrainingContext:
        validation = self._solved(self.base.dataset, VALIDATION, self.settings.validation_samples)
        return TrainingContext(self.settings, cached_dataset(recipe, self._progress), validation)

    def plan(self, round_number: int, search: Search, earlier: Sequence[Trained]) -> list[Job]:
        if round_number == len(self._numbers):
            return self._tests([each for each in earlier if each.state == "complete"])
        settings, numbers = self.settings, self._numbers[round_number]
        history = [self._frozen(each) for each in earlier]
        # The curve that a cached model holds depends on what it was scored on.
        tag = json.dumps(
            [self.base.dataset.model_dump_json(), settings.validation_samples, settings.objective]
        )
        jobs: list[Job] = []
        for number, params in zip(numbers, self._draw(numbers, history), strict=True):
            values = {
                each.key: each.labelled[params[each.key]] if each.choices else params[each.key]
                for each in settings.space
            }
            try:
                recipe = self._recipe(values)
            except InputError as error:  # values that are each allowed, but not together
                jobs.append(
                    partial(list, [Trained(number, json.dumps(params), "", "", failure=str(error))])
                )
                continue
            folder = str(cache_entry("models", recipe, tag))
            trial = Trained(number, json.dumps(params), recipe.model_dump_json(), folder)
            rivals = history if settings.pruner == "median" else []
            jobs.append(partial(tuning_jobs.train, self._context(recipe), trial, rivals))
        return jobs

    def _draw(self, numbers: range, history: list[FrozenTrial]) -> list[dict[str, Any]]:
        if self.settings.sampler == "grid":
            grid = itertools.product(*(each.labelled for each in self.settings.space))
            return [dict(zip(self._distributions, values, strict=True)) for values in grid]
        seed = int(np.random.default_rng([self._seed, numbers[0]]).integers(2**32))
        sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
        if self.settings.sampler == "tpe":
            sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        study = study_of(history, sampler=sampler)
        return [study.ask(self._distributions).params for _ in numbers]

    def _frozen(self, trial: Trained) -> FrozenTrial:
        states = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
        return optuna.trial.create_trial(
            state=states.get(trial.state, TrialState.FAIL),
            value=float(trial.curve[-1]) if trial.state in states else None,
            params=json.loads(trial.params),
            distributions=self._distributions,
            intermediate_values=dict(enumerate(trial.curve.tolist(), start=1)),
        )

    def _tests(self, complete: list[Trained]) -> list[Job]:
        """The best trial, or all of a grid, on the base recipe's test samples. Cells are also
        tested on their own generator's."""
        if self.settings.sampler != "grid":
            complete = sorted(complete, key=lambda each: each.curve[-1])[:1]
        count, jobs = self.base.training.test_samples, list[Job]()
        for trial in complete:
            recipe, drawn = recipe_from_json(trial.recipe), {"test": self.base.dataset}
            if isinstance(recipe, Recipe):
                patterns = {"patterns": recipe.dataset.patterns}
                drawn["own_test"] = self.base.dataset.model_copy(update=patterns)
            sets = {name: self._solved(data, TEST, count) for name, data in drawn.items()}
            jobs.append(partial(tuning_jobs.test, self._context(recipe), trial, sets))
        return jobs

    def pack(self, designs: Sequence[Trained]) -> dict[str, np.ndarray]:
        return as_columns(designs, Trained._fields)
