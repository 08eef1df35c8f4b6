"""Evaluations as the Optuna trials that a person browses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from meta_opt.optimisers.comparison_settings import ComparisonSettings
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.result import Result
from meta_opt.problems.base import Objective, Verdict, best_first, costs, spread
from meta_opt.problems.searchable import SearchProblem
from meta_opt.study.optuna_tables import Artifact, Published, Trial
from meta_opt.study.settings import PREDICTED, Study

if TYPE_CHECKING:
    from meta_opt.optimisers.runner import Run

PUBLISHED_PREDICTIONS, PUBLISHED_RETURNS = 250, 2000
"""The dashboard slows down past so many trials, of 65 parameters and of 3. Our tables keep all."""
_CURVE_POINTS, _MOST_SHOWN_PARAMS = 30, 100

_ARTIFACTS = (("design.png", "image/png"), ("spectrum.csv", "text/csv"), ("rcs.csv", "text/csv"))


def of_kind(kind: str, objectives: Sequence[Objective]) -> list[Objective]:
    """Named so that no plot can pass a prediction off as the solver's figure."""
    return [each._replace(name=f"{kind}_{each.name}") for each in objectives]


def predicted_trials(
    problem: SearchProblem, chunk: Evaluations, before: int, total: int, population: int
) -> Published:
    """Each batch's share of the published trials: a failure, if it has one, and then its best.

    The chunk follows `before` evaluations, of `total`.
    """
    trials, space = list[Trial](), problem.space
    for rows in np.split(np.arange(len(chunk.x)), np.flatnonzero(np.diff(chunk.batch)) + 1):
        first, last = (
            PUBLISHED_PREDICTIONS * (before + k) // total for k in (rows[0], rows[-1] + 1)
        )
        if first == last:
            continue
        failed, sound = rows[chunk.failure[rows] != ""], rows[chunk.failure[rows] == ""]
        if len(sound):
            sound = sound[best_first(costs(problem.objectives, chunk.values[sound]))]
        for k in np.r_[failed[:1], sound][: last - first]:
            attributes = {
                "source": f"{problem.source} prediction",
                "generation": int(before + k) // population,
            }
            if failure := str(chunk.failure[k]):
                attributes["failure"] = failure
            values = None if failure else chunk.values[k].tolist()
            trials.append(Trial(values, space.named(chunk.x[k]), attributes))
    return Published(PREDICTED, space.distributions(), trials)


def run_trials(study: ComparisonSettings, run: "Run", number: int, result: Result) -> Published:
    """What a run returned: a trial with its curve, or a trial for each point of a front."""
    names, facts, front = [each.name for each in study.optimisers], result.facts, result.fronts[-1]
    distributions: dict[str, BaseDistribution] = {
        "optimiser": CategoricalDistribution(names),
        "repeat": IntDistribution(0, study.seeds - 1),
    }
    params = {"optimiser": run.entrant.name, "repeat": run.repeat}
    attributes = {"run": number, "budget": str(run.budget), "settings": facts["settings"]}
    attributes |= {"failures": facts["failures"]} if facts["failures"] else {}
    trials = [] if len(front) else [Trial(None, params, attributes)]
    for k in spread(len(front), max(1, PUBLISHED_RETURNS // (len(names) * study.seeds))):
        is_shown = facts["params"] and facts["variables"] <= _MOST_SHOWN_PARAMS
        point = {"point": facts["params"][k]} if is_shown else {}
        values = front[k].tolist() if np.isfinite(front[k]).all() else None
        trials.append(Trial(values, params, {**attributes, **point}, curve=_curve(result)))
    is_published = run.repeat * len(names) < PUBLISHED_RETURNS
    return Published(study.problems[run.contest].name, distributions, trials * is_published)


def _curve(result: Result) -> list[tuple[int, float]]:
    """Optuna has no curves for several objectives."""
    spent, values = result.spent.repeat(result.sizes), result.values
    rows = np.flatnonzero(np.isfinite(values[:, 0]) & (values.shape[1] == 1))
    return [(int(spent[k]), float(values[k, 0])) for k in rows[spread(len(rows), _CURVE_POINTS)]]


def verdict_trials(study: Study, verdicts: Sequence[Verdict], first_number: int) -> Published:
    distributions = {name: kind for each in verdicts for name, (_, kind) in each.params.items()}
    trials, source = [], {"source": study.job_source}
    for number, verdict in enumerate(verdicts, start=first_number):
        params = {name: value for name, (value, _) in verdict.params.items()}
        if verdict.failure:
            trials.append(Trial(None, params, {**source, "failure": verdict.failure}))
            continue
        # The dashboard draws these on request, so an id need only say what to draw.
        artifacts = [
            Artifact(f"{study.name.encode().hex()}-{number}-{k}", *file)
            for k, file in enumerate(_ARTIFACTS)
            if file[0] in verdict.files
        ]
        figures = {**source, **verdict.figures}
        curve = list(enumerate(verdict.curve, start=1))
        trials.append(Trial(verdict.values, params, figures, artifacts, curve, verdict.is_pruned))
    return Published(study.trial_kinds[-1], distributions, trials)


def parse_artifact_id(artifact_id: str) -> tuple[str, int, str]:
    """The study's name, the trial's number and the file's name."""
    name, number, kind = artifact_id.split("-")
    return bytes.fromhex(name).decode(), int(number), _ARTIFACTS[int(kind)][0]
