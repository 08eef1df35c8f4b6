"""A comparison in Optuna. Each problem has a study of its runs, and a study of its ranking.

Optuna's best trial is the complete one with the best value, which among single runs is a lucky one.
So only the winner's median run is complete, and the other runs are marked as pruned.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from meta_opt.formats.tables import Table, plain_rows
from meta_opt.optimisers.settings import Budget
from meta_opt.problems.base import Objective, spread
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.scores import scored_by
from meta_opt.study.comparison.settings import ComparisonSettings
from meta_opt.study.comparison.standings import Standings
from meta_opt.study.comparison.tables import ranking_rows
from meta_opt.study.comparison.words import sentence_on
from meta_opt.study.storage.publishing import Published, Trial, plain

PUBLISHED_RETURNS = 2000
"""The dashboard slows down past so many trials. Our tables keep all."""
_CURVE_POINTS, _MOST_SHOWN_PARAMS = 30, 100
_PRUNED = (
    "Every run here ran to its end. All but the winner's median run are marked as pruned, so that "
    "a lucky run does not pass for the best."
)
_RANKING_ATTRIBUTES = {
    "rank": "rank",
    "low": "95% from",
    "high": "95% to",
    "behind_first": "significantly behind the first",
    "predicted": "predicted",
    "igd_plus": "IGD+",
    "failed_runs": "failed runs",
    "infeasible_runs": "infeasible runs",
}


class FinishedRun(NamedTuple):
    number: int
    repeat: int
    optimiser: str
    budget: Budget
    result: Result


def ranking_kind(study: ComparisonSettings, problem: str) -> str:
    """Names the Optuna study of a problem's ranking, unlike that of any problem's runs."""
    kind = f"{problem}-ranking"
    return ranking_kind(study, kind) if any(each.name == kind for each in study.problems) else kind


def ranking_objective(objectives: Sequence[Objective]) -> Objective:
    """That of the ranking on a problem that has these objectives."""
    name, maximise = scored_by(objectives)
    return Objective(f"interquartile_mean_{name}", maximise)


def picture_path(problem_number: int) -> str:
    """The artifact that shows a problem's curves by name."""
    return f"{problem_number}/ranking.png"


def run_trials(
    study: ComparisonSettings, problem: str, runs: Iterable[FinishedRun], best: int | None = None
) -> Published:
    """What some runs on one problem returned: a trial each, or one for each point of a front.

    Args:
        study: The comparison.
        problem: The problem's name.
        runs: At least one finished run.
        best: The number of the winner's median run, if that is known yet.

    Returns:
        The trials. With a single optimiser there is nothing to rank, and all are complete.
    """
    names, trials = [each.name for each in study.optimisers], list[Trial]()
    most_points = max(1, PUBLISHED_RETURNS // (len(names) * study.seeds))
    for run in runs:
        if run.number == best or run.repeat * len(names) < PUBLISHED_RETURNS:
            trials += _trials_of(run, most_points, len(names) == 1 or run.number == best)
    distributions: dict[str, BaseDistribution] = {
        "optimiser": CategoricalDistribution(names),
        "repeat": IntDistribution(0, study.seeds - 1),
    }
    objectives, constraints = run.result.objectives, run.result.constraints
    return Published(problem, distributions, trials, objectives, constraints=constraints)


def _trials_of(run: FinishedRun, most_points: int, may_be_best: bool) -> list[Trial]:
    facts, front, count = run.result.facts, run.result.returned, len(run.result.objectives)
    params = {"optimiser": run.optimiser, "repeat": run.repeat}
    attributes = {"run": run.number, "budget": str(run.budget), "settings": facts["settings"]}
    attributes |= {"failures": facts["failures"]} if facts["failures"] else {}
    has_points = facts["params"] and facts["variables"] <= _MOST_SHOWN_PARAMS
    trials = []
    for place, k in enumerate(spread(len(front), most_points)):
        values = front[k, :count].tolist() if np.isfinite(front[k]).all() else None
        excess = dict(zip(run.result.constraints, front[k, count:].tolist(), strict=True))
        trial = Trial(
            values,
            params,
            {**attributes, "point": facts["params"][k]} if has_points else attributes,
            curve=_curve(run.result) if may_be_best else (),
            is_pruned=values is not None and not may_be_best,
            key=f"run {run.number}, point {place}",
            constraints=excess if values else {},
        )
        trials.append(trial)
    return trials or [Trial(None, params, attributes, key=f"run {run.number}, point 0")]


def _curve(result: Result) -> list[tuple[int, float]]:
    """Optuna has no curves for several objectives."""
    spent, values = result.spent.repeat(result.sizes), result.counted(result.values)
    rows = np.flatnonzero(np.isfinite(values[:, 0]) & (values.shape[1] == 1))
    return [(int(spent[k]), float(values[k, 0])) for k in rows[spread(len(rows), _CURVE_POINTS)]]


def beside_ranking(runs: Published, ranking: Published) -> Published:
    """The study of a problem's `runs`, with the outcome and the picture of its `ranking`."""
    pointer = f"The study that ends in '{ranking.kind}' has a trial for each optimiser."
    attributes = {"outcome": ranking.attributes["outcome"], "pruned": _PRUNED, "ranking": pointer}
    note = "\n\n".join(map(plain, attributes.values()))
    return runs._replace(note=note, artifacts=ranking.artifacts, attributes=attributes)


def ranking_trials(kind: str, standings: Standings, picture: str) -> Published:
    """A trial for each optimiser, best first, valued by the figure that ranks the report.

    Args:
        kind: Names the Optuna study.
        standings: Of the problem.
        picture: The path of the artifact that shows the curves by name.

    Returns:
        The Optuna study. The dashboard labels curves by trial number, so the study's attributes,
        which it shows on the same page, say which optimiser each number is.
    """
    trials, key_to_curves = list[Trial](), []
    rows = plain_rows(list(ranking_rows(standings)))
    for k, row in zip(standings.order, rows, strict=True):
        band, name = standings.bands[k, "spent"], row["optimiser"]
        points = zip(band.effort.astype(int).tolist(), band.median.tolist(), strict=True)
        median = {spent: value for spent, value in points if np.isfinite(value)}
        shown = {
            v: row[key] for key, v in _RANKING_ATTRIBUTES.items() if row[key] not in (None, "")
        }
        caption = f"Rank {row['rank']}: {name}, at {Table.text(row['value']) or 'no value'}"
        key_to_curves.append(f"trial #{len(trials)} is {name} (rank {row['rank']})")
        trial = Trial(
            None if row["value"] is None else [row["value"]],
            {"optimiser": name},
            {**shown, "seeds": len(standings.scores)},
            artifacts=[picture],
            curve=list(median.items()),
            key=f"optimiser {k}",
            note=plain(caption),
        )
        trials.append(trial)
    about = {
        "outcome": sentence_on(standings),
        "optimisers": "; ".join(key_to_curves),
        "curves": "A curve is an optimiser's median over the seeds, against evaluations. A trial's "
        "value, which ranks it, is the interquartile mean. The note has the curves by name.",
    }
    return Published(
        kind,
        {"optimiser": CategoricalDistribution(standings.optimisers)},
        trials,
        [ranking_objective(standings.scoring.objectives)],
        note=plain(about["outcome"]),
        artifacts=[picture],
        attributes=about,
    )
