"""The time of a comparison, from a short run of each optimiser."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import cpu_count

from meta_opt.optimisers.settings import Budget
from meta_opt.study.comparison.runner import Run, Runner
from meta_opt.study.comparison.settings import ComparisonStudy, OptimiserSpec
from meta_opt.study.estimates import Stage, external_calls, solve_seconds, training_stages
from meta_opt.workers.jobs import MOST_TORCH_WORKERS

_PROBED_BATCHES = 6
_VERIFYING_SOLVES = 20  # of a run on a problem of cells


def stages(study: ComparisonStudy) -> Iterator[Stage]:
    """The training of any `model: auto`, and then the runs on each problem."""
    runner, effort = Runner(study, study.seed), study.tuning
    recipes = {each.recipe.to_yaml(): each.recipe for each in runner.auto_models.values()}
    for recipe in recipes.values():
        yield from training_stages(recipe)
    budgets = [study.budget] * study.seeds
    if effort.trials > 1:
        budgets += [effort.budget or study.budget] * (effort.trials * effort.seeds)
    for number in range(len(study.problems)):
        yield from _problem_stages(study, runner, number, budgets)


def _problem_stages(
    study: ComparisonStudy, runner: Runner, number: int, budgets: list[Budget]
) -> Iterator[Stage]:
    """`budgets` has one for each run of an optimiser. A user's simulator is not called."""
    spec: Any = study.problems[number]
    external = getattr(spec, "evaluator", None)
    evaluations = sum(each.evaluations or 0 for each in budgets)
    fixed_s = sum(each.seconds or 0 for each in budgets)
    if hasattr(spec, "stack"):
        fixed_s += len(budgets) * _VERIFYING_SOLVES * solve_seconds()
    seconds, calls = fixed_s * len(study.optimisers), 0
    for optimiser in study.optimisers:
        if external and not getattr(external, "module", None) and not optimiser.evaluator:
            calls += evaluations * getattr(spec, "cells", 1)
        elif evaluations:
            seconds += evaluations * _evaluation_seconds(study, runner, number, optimiser)
    yield Stage(f"Comparing on {spec.name}", seconds / min(cpu_count(), MOST_TORCH_WORKERS))
    if calls:
        yield external_calls(external, calls)


def _evaluation_seconds(
    study: ComparisonStudy, runner: Runner, number: int, optimiser: OptimiserSpec
) -> float:
    budget = Budget(evaluations=_PROBED_BATCHES * optimiser.population * study.gradient_cost)
    problem, loop, _ = runner.loop(Run(number, optimiser, 0, budget))
    if problem.source != "function":  # a model's first answer is slow
        problem.evaluate(problem.sample(1, np.random.default_rng(0)))
    loop.advance()
    return loop.seconds / (loop.count * loop.charge)
