"""The time of a comparison, from a short run of each optimiser."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import cpu_count

from meta_opt.optimisers.settings import Budget
from meta_opt.study.comparison.runner import Run, Runner
from meta_opt.study.estimates import Stage, external_calls, solve_seconds
from meta_opt.workers.jobs import MOST_TORCH_WORKERS

_PROBED_EVALUATIONS = 3


def stages(study: Any) -> Iterator[Stage]:
    """Each optimiser runs a few batches on each problem."""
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
                seconds += runs * 20 * solve_seconds() * hasattr(contest, "stack")
                calls += (
                    runs
                    * (budget.evaluations or 0)
                    * getattr(contest, "cells", 1 + (contest.problem == "pair"))
                    * bool(is_outside)
                )
        yield Stage(f"Comparing on {contest.name}", seconds / min(cpu_count(), MOST_TORCH_WORKERS))
        yield from [external_calls(outside, calls)] if calls else ()
