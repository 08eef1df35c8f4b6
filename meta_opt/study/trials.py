"""The Optuna trials of a study's searches: a sample of their stored evaluations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.problems.base import Objective, Space, feasible_first
from meta_opt.problems.searchable import SearchProblem
from meta_opt.study.kinds import part_of
from meta_opt.study.settings import PREDICTED, Study
from meta_opt.study.storage.publishing import Published, Trial
from meta_opt.study.storage.store import Store

PUBLISHED_PREDICTIONS = 250
"""The dashboard slows down past so many trials of 65 parameters. Our tables keep all."""


class Searched(NamedTuple):
    """What the trials need of a search problem. Unlike the problem, it needs no model."""

    space: Space
    objectives: Sequence[Objective]
    source: str
    constraints: Sequence[str] = ()


def of_kind(kind: str, objectives: Sequence[Objective]) -> list[Objective]:
    """Named so that no plot can pass a prediction off as the solver's figure."""
    return [each._replace(name=f"{kind}_{each.name}") for each in objectives]


def predicted_trials(
    problem: SearchProblem | Searched, chunk: Evaluations, before: int, total: int, population: int
) -> Published:
    """Each batch's share of the published trials: a failure, if it has one, and then its best.

    The chunk follows `before` evaluations, of `total`.
    """
    trials, space, count = list[Trial](), problem.space, len(problem.objectives)
    for rows in np.split(np.arange(len(chunk.x)), np.flatnonzero(np.diff(chunk.batch)) + 1):
        first, last = (
            PUBLISHED_PREDICTIONS * (before + k) // total for k in (rows[0], rows[-1] + 1)
        )
        if first == last:
            continue
        failed, succeeded = rows[chunk.failure[rows] != ""], rows[chunk.failure[rows] == ""]
        best = succeeded[feasible_first(problem.objectives, chunk.values[succeeded])]
        for k in np.r_[failed[:1], best][: last - first]:
            attributes = {
                "source": f"{problem.source} prediction",
                "generation": int(before + k) // population,
            }
            trial = Trial(None, space.named(chunk.x[k]), attributes, key=f"evaluation {before + k}")
            if failure := str(chunk.failure[k]):
                trials.append(trial._replace(attributes={**attributes, "failure": failure}))
                continue
            values = chunk.values[k].tolist()
            excess = dict(zip(problem.constraints, values[count:], strict=True))
            trials.append(trial._replace(values=values[:count], constraints=excess))
    objectives = of_kind(PREDICTED, problem.objectives)
    return Published(
        PREDICTED, space.distributions(), trials, objectives, constraints=problem.constraints
    )


def published_searches(study: Study, store: Store) -> Iterator[Published]:
    """The Optuna study of each search that has begun."""
    kinds, inputs = study.trial_kinds[:-1], store.inputs()
    for number, kind in enumerate(kinds):
        # A single search has a round for each round of learning. Several have one each.
        keys = store.keys(PREDICTED, number if len(kinds) > 1 else None)
        if not keys:
            continue
        shapes = [store.batch(key)["x"].shape for key in keys]
        total, before, trials = sum(rows for rows, _ in shapes), 0, list[Trial]()
        problem, population = part_of(study.problem, "trials").searched(
            study, number, inputs, shapes[0][1]
        )
        for chunk in map(Evaluations.of, map(store.batch, keys)):
            some = predicted_trials(problem, chunk, before, total, population)
            trials += some.trials
            before += len(chunk.x)
        yield some._replace(kind=kind, trials=trials)
