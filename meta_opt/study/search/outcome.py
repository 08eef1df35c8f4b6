"""The results of a plain search. A trial here is an evaluation."""

import json
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from moocore import is_nondominated

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.problems.base import costs, feasible_first, spread, violation
from meta_opt.report.page import report_page
from meta_opt.study.outcome import Outcome, Row
from meta_opt.study.search.plots import search_figure, variables_figure
from meta_opt.study.search.settings import SearchStudy
from meta_opt.study.search.trials import evaluated_trials, quantities_of, sampled
from meta_opt.study.search.variables import values_at
from meta_opt.study.searching import stored_chunks
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store

_MOST_REPORTED = 10  # points of a front


class SearchOutcome(Outcome):
    def __init__(self, study: SearchStudy, store: Store) -> None:
        if not (chunks := list(stored_chunks(store))):
            raise MetaOptError("no point has been evaluated; run the study to its end")
        self._study, self._evaluated = study, Evaluations.joined(chunks)
        self._is_feasible = violation(study.directions, self._evaluated.values) == 0

    def _row(self, trial: int) -> Row:
        study, evaluated = self._study, self._evaluated
        row = values_at(study.variables, evaluated.x[trial])
        row |= quantities_of(study, evaluated.values[trial].tolist())
        return {**row, "feasible": bool(self._is_feasible[trial])} if study.constraints else row

    @cached_property
    def rows(self) -> dict[int, Row]:
        """Feasible points come first, by Pareto rank and then by the first objective."""
        directions, values = self._study.directions, self._evaluated.values
        trials = np.flatnonzero(self._evaluated.failure == "")
        if not len(trials):
            raise MetaOptError(f"every evaluation failed: {self._evaluated.failure[-1]}")
        trials = trials[costs(directions, values[trials])[:, 0].argsort(kind="stable")]
        ranked = trials[feasible_first(directions, values[trials])].tolist()
        return {trial: {"trial": trial, **self._row(trial)} for trial in ranked}

    @cached_property
    def _front(self) -> list[int]:
        """The feasible points that no other beats in every objective. Of equal ones, the first."""
        feasible = np.array([k for k in self.rows if self._is_feasible[k]], int)
        cost = costs(self._study.directions, self._evaluated.values[feasible])
        if cost.shape[1] == 1 or not len(feasible):
            return feasible[:1].tolist()
        return feasible[is_nondominated(cost)].tolist()

    def reported(self) -> list[int]:
        """The best point, or some along the front. If none is feasible, the nearest to it."""
        some = [self._front[k] for k in spread(len(self._front), _MOST_REPORTED)]
        return some or [next(iter(self.rows))]

    def evaluations(self, store: Store, run: int | None) -> list[Any]:
        failures = enumerate(self._evaluated.failure.tolist())
        return [] if run else [[{**self._row(k), "failure": each} for k, each in failures]]

    def published(self, store: Store) -> list[Published]:
        best = list(dict.fromkeys([*self.reported(), *self.rows]))
        numbers = sampled(len(self._evaluated.x), best)
        return [evaluated_trials(self._study, self._evaluated.rows(numbers), numbers)]

    def summary(self, store: Store) -> Row:
        study, failure = self._study, self._evaluated.failure
        failures = Counter(failure[failure != ""].tolist())
        return {
            "figures_from": study.evaluator.label,
            "variables": list(study.variables),
            "quantities": study.quantities,
            "objectives": {each.name: each.direction for each in study.directions},
            "evaluations": {
                "spent": len(failure),
                "failed": failures.total(),
                "feasible": int(self._is_feasible.sum()),
            },
            "failed_predictions": dict(failures.most_common(10)),
            "front": self._front,
        }

    def page(self, summary: Row) -> str:
        return report_page(
            __package__,
            "page.html",
            settings=self._study,
            summary=summary,
            progress=self.picture(self.reported()[0]),
            variables=variables_figure(self._study, self.rows, self.reported()[0]),
        )

    def picture(self, trial: int) -> Figure:
        return search_figure(self._study, self.rows, self._front, trial)

    def write_design(self, path: Path, trial: int) -> None:
        write_text(path / "point.json", json.dumps(self.rows[trial], indent=2) + "\n")


outcome = SearchOutcome
