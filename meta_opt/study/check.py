"""Checking a study without running it, and a rough estimate of its time."""

import math
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from meta_opt.geometry.generators import PatternSettings, random_codes
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.networks.recipe import AUTO, Recipe
from meta_opt.networks.sheets.recipe import AnyRecipe
from meta_opt.optimisers.settings import Budget
from meta_opt.progress import quietly
from meta_opt.study.overlays import read_overlays
from meta_opt.study.run import prepare_study
from meta_opt.study.settings import Study
from meta_opt.workers.jobs import MOST_TORCH_WORKERS

_PROBED_CELLS, _PROBED_EVALUATIONS = 6, 3
# What each piece of work costs, in `standard` solves of a cell on the default stack.
_START, _PREDICTION, _CIRCUIT, _ARRANGEMENT = 500, 0.06, 0.15, 0.02
_STEP, _FINISH, _BOARD, _ASSESSMENT, _EXPORT = 0.08, 35, 200, 50, 60
_TARGET, _SAMPLE_EPOCH, _DRAFT = 400, 0.16, 0.3
_SHEET_START, _SHAPE, _SHAPE_EPOCH = 2200, 100, 0.1


class Stage(NamedTuple):
    name: str
    seconds: float
    is_limit: bool = False
    """The time is the most that a user's simulator may take, and no estimate."""


def check_study(study: Study) -> list[Stage]:
    """Refuses whatever `run_study` would before its first long step. It writes no results.

    It loads the study's own code, and simulates nothing with it.
    """
    read_overlays(getattr(study, "overlays", ()))
    build = prepare_study(study, study.default_folder, quietly)
    if getattr(study, "model", None) != AUTO:
        build()
    stages = {"pair": _pair, "stack": _stack, "inverse": _inverse, "compare": _comparison}
    stages |= {"tune": _tuning, "coding": _coding, "uncertainty": _sheet, "worst_case": _sheet}
    return [Stage("Starting", _START * _solve_s()), *stages[study.problem](study)]


@cache
def _solve_s(stack: Stack = DEFAULT_STACK) -> float:
    """On this machine, as it is now."""
    from meta_opt.datasets.recipe import DatasetRecipe
    from meta_opt.datasets.samples import solve_samples

    top_ghz = (
        144
        / stack.period_mm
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


def _shared(name: str, jobs: int, solves: float, stack: Stack = DEFAULT_STACK) -> Stage:
    """`jobs` of so many solves each, on all cores."""
    return Stage(
        name, math.ceil(jobs / min(cpu_count(), MOST_TORCH_WORKERS)) * solves * _solve_s(stack)
    )


def _calls(outside: Any, count: int) -> Stage:
    seconds = math.ceil(count / outside.workers) * outside.timeout_s
    return Stage(
        f"Up to {count:,} calls of {outside.label}, {outside.workers} at once", seconds, True
    )


def _training(recipe: Any, trials: int = 1) -> Iterator[Stage]:
    samples, epochs = recipe.training.samples, recipe.training.epochs
    if isinstance(recipe, Recipe):
        each, step = (_DRAFT if recipe.dataset.accuracy == "draft" else 1), _SAMPLE_EPOCH
    else:
        each, step = _SHAPE, _SHAPE_EPOCH
    yield _shared(
        "Solving a dataset, unless it is cached", samples + recipe.training.test_samples, each
    )
    yield _shared("Training, unless it is cached", trials * samples * epochs, step)


def _search(study: Any, cells: int, targets: int = 1) -> Iterator[Stage]:
    search, stack = study.search, study.stack.with_film(min(study.films))
    if study.model == AUTO:
        band_ghz = getattr(study, "band_ghz", (1, 2))
        yield from _training(
            Recipe.quick(study.stack, study.films, band_ghz, 0.2, False, study.changes)
        )
    count = cells * targets * search.population * getattr(search, "generations", 1)
    if study.is_simulated:
        yield _calls(study.evaluator, count)
    else:
        yield Stage("Searching", count * (1 + study.learning.rounds / 4) * _PREDICTION * _solve_s())
    if learnt := study.learning.rounds * study.learning.cells:
        yield _shared("Active learning", learnt, 1 + study.learning.epochs * _SAMPLE_EPOCH, stack)


def _refinement(study: Any, stack: Stack, films: float) -> Iterator[Stage]:
    from meta_opt.problems.bench import conditions_of
    from meta_opt.problems.polish import rule_pixels

    polish, goals, cells = study.polish, len(study.polish.goals), study.cell_count
    area = max(1, rule_pixels(stack.period_mm, study.min_feature_mm) / 20) ** 2
    size = area * films**2 * (4 * len(conditions_of(study)) - 3)
    drawn = 1 if study.is_one_pattern else cells
    steps = goals * polish.rounds * polish.starts * polish.steps * drawn
    yield _shared("Polishing", steps, _STEP * size, stack)
    yield _shared("Finishing", 3 * goals * bool(polish.rounds), _FINISH * cells * size, stack)
    if boards := goals * study.full_wave.rounds * study.full_wave.designs * (cells > 1):
        yield _shared(
            "Chessboards", boards, _BOARD * area * films * (study.panel.supercell / 6) ** 2
        )
    reported = goals + goals // 2 * study.reports_front
    yield _shared("Assessing and reporting", reported, _ASSESSMENT * cells * films**2 + 2 * _EXPORT)
    yield from _verifier(study, reported, cells)


def _verifier(study: Any, designs: int, cells: int) -> Iterator[Stage]:
    if verifier := study.verifier or (getattr(study, "is_simulated", False) and study.evaluator):
        yield _calls(verifier, cells * min(designs, getattr(verifier, "designs", None) or designs))


def _pair(study: Any) -> Iterator[Stage]:
    yield from _search(study, 2)
    yield from _refinement(study, study.stack.with_film(float(np.median(study.films))), 1)


def _stack(study: Any) -> Iterator[Stage]:
    yield Stage("Searching", len(study.films) * study.search.evaluations * _CIRCUIT * _solve_s())
    stack = DEFAULT_STACK.model_copy(update={"period_mm": study.period_mm})
    yield from _refinement(study, stack, float(np.mean(study.films)))


def _inverse(study: Any) -> Iterator[Stage]:
    from meta_opt.problems.targets import read_targets

    count = len(read_targets(study.target, study.stack))
    yield from _search(study, 1, count)
    yield _shared("Polishing", count, _TARGET * (0.05 + study.polish.flips / 2000), study.stack)
    yield from _verifier(study, count, 1)


def _coding(study: Any) -> Iterator[Stage]:
    size = study.panel.rows * study.panel.columns / 64
    yield Stage(
        "Arranging",
        (study.search.evaluations * _ARRANGEMENT + 30 * study.candidates) * size * _solve_s(),
    )


def _tuning(study: Any) -> Iterator[Stage]:
    is_pruned = study.pruner == "median" and study.sampler != "grid"
    recipe = AnyRecipe.changed(study.recipe, study.changes, "changes")
    yield from _training(recipe, math.ceil(study.trial_count * (0.6 if is_pruned else 1)))


def _sheet(study: Any) -> Iterator[Stage]:
    count = getattr(study, "solver_shapes", 0) or 2 * study.candidates + 1
    yield Stage("Factorising the flat sheet", _SHEET_START * _solve_s())
    yield _shared("Solving shapes", count, _SHAPE)


def _comparison(study: Any) -> Iterator[Stage]:
    """Each optimiser runs a few batches on each problem."""
    from meta_opt.optimisers.runner import Run, Runner

    runner, effort = Runner(study, study.seed), study.tuning
    budgets = [(study.seeds, study.budget)]
    budgets += [(effort.trials * effort.seeds, effort.budget or study.budget)] * (effort.trials > 1)
    for number, contest in enumerate(study.problems):
        outside, seconds, calls = getattr(contest, "evaluator", None), 0.0, 0
        for entrant in study.optimisers:
            is_outside = outside and not getattr(outside, "module", None) and not entrant.evaluator
            each_s, count = 0.0, 2 * _PROBED_EVALUATIONS * entrant.population * study.gradient_cost
            if not is_outside and any(budget.evaluations for _, budget in budgets):
                problem, loop, _ = runner.loop(Run(number, entrant, 0, Budget(evaluations=count)))
                problem.evaluate(
                    problem.sample(1, np.random.default_rng(0))
                ) if problem.source != "function" else None
                loop.advance()
                each_s = loop.seconds / (loop.count * loop.charge)
            for runs, budget in budgets:
                seconds += runs * (budget.seconds or each_s * budget.evaluations)
                seconds += runs * 20 * _solve_s() * hasattr(contest, "stack")
                calls += (
                    runs
                    * (budget.evaluations or 0)
                    * getattr(contest, "cells", 1 + (contest.problem == "pair"))
                    * bool(is_outside)
                )
        yield Stage(f"Comparing on {contest.name}", seconds / min(cpu_count(), MOST_TORCH_WORKERS))
        yield from [_calls(outside, calls)] if calls else ()
