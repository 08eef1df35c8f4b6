"""The results of a comparison. A trial here is a run."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.formats.iohprofiler import LoggedRun, iohprofiler_files
from meta_opt.formats.tables import Table, plain_rows, table_csv
from meta_opt.problems.specs import ProblemSpec
from meta_opt.report.page import report_page
from meta_opt.report.plots import rendered
from meta_opt.study.comparison.plots import problem_figures, ranking_figure
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.run import RETURNED, budgets, places
from meta_opt.study.comparison.run_files import solved_points, write_evaluations, write_run
from meta_opt.study.comparison.settings import (
    FIGURES_FOLDER,
    IOH_FOLDER,
    TABLES_FOLDER,
    ComparisonStudy,
)
from meta_opt.study.comparison.standings import Standings
from meta_opt.study.comparison.tables import comparison_tables
from meta_opt.study.comparison.trials import (
    FinishedRun,
    beside_ranking,
    picture_path,
    ranking_kind,
    ranking_trials,
    run_trials,
)
from meta_opt.study.comparison.words import outcome_sentences
from meta_opt.study.comparison_outcome import run_evaluations
from meta_opt.study.outcome import Outcome, Row, Solved, StoredSearch
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store


def _file_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def _logged(standings: Standings, seed: int, optimiser: int) -> LoggedRun:
    """A run that has no check at its first evaluation gets the worst score there."""
    spent, _, score = standings.curves[seed][optimiser]
    if spent[0] != 1:
        spent, score = np.r_[1, spent[spent > 1]], np.r_[np.nan, score[spent > 1]]
    x = standings.results[seed][optimiser].x[:1].ravel().astype(float)
    return LoggedRun(spent, standings.scoring.filled(score), x.tolist())


class ComparisonOutcome(Outcome):
    """Of the seeds for which every run has finished, so that an unfinished study is still fair."""

    def __init__(self, study: ComparisonStudy, store: Store) -> None:
        self._study, self._budgets = study, budgets(store)
        self._latest = {key[1]: key for key in store.keys(RETURNED)}
        keys = {run: key for run, key in self._latest.items() if key[2] == len(self._budgets) - 1}
        block = len(study.problems) * len(study.optimisers)
        self._repeats = [
            repeat
            for repeat in range(study.seeds)
            if all(repeat * block + k in keys for k in range(block))
        ]
        self._places = dict(enumerate(places(study, study.seeds)))
        self._results = {
            run: Result.of(store.batch(keys[run])) for run in keys if run // block in self._repeats
        }

    @cached_property
    def _standings(self) -> list[Standings]:
        if not self._repeats:
            raise MetaOptError("no seed has finished all its runs; run the study to its end")
        study = self._study
        by_place = {self._places[run]: result for run, result in self._results.items()}
        names, all_standings = [each.name for each in study.optimisers], []
        for number, spec in enumerate(study.problems):
            results = [[by_place[r, number, k] for k in range(len(names))] for r in self._repeats]
            if not any(np.isfinite(each.returned).any() for row in results for each in row):
                reasons = [reason for each in results[0] for reason in each.facts["failures"]]
                cause = [*reasons, "no design was found and verified within the budget"][0]
                raise MetaOptError(f"every run on {spec.name} failed: {cause}")
            all_standings.append(Standings(spec.name, names, results, spec.success))
        return all_standings

    @cached_property
    def _tables(self) -> dict[str, Table]:
        return comparison_tables(self._standings, self._study)

    @cached_property
    def _runs(self) -> list[Row]:
        """By problem, and then best first."""
        rows = []
        for run, result in self._results.items():
            repeat, problem, optimiser = self._places[run]
            standings = self._standings[problem]
            cell, scoring = (self._repeats.index(repeat), optimiser), standings.scoring
            row = {
                "trial": run,
                "problem": standings.name,
                "optimiser": standings.optimisers[optimiser],
                "repeat": repeat,
                "seed": result.facts["seed"],
                "objective": scoring.name,
                "value": standings.returned[cell],
                "predicted": standings.predicted[cell],
                "evaluations": int(result.spent[-1]),
                "failed_evaluations": sum(result.facts["failures"].values()),
            }
            if any(each.scoring.is_constrained for each in self._standings):
                row["violation"] = result.violation
            rows.append((problem, scoring.sign * standings.scores[cell], run, row))
        return plain_rows([row for *_, row in sorted(rows)])

    @cached_property
    def rows(self) -> dict[int, Row]:
        return {row["trial"]: row for row in self._runs if row["value"] is not None}

    def reported(self) -> list[int]:
        """Each optimiser's best run on each problem."""
        best: dict[tuple[int, ...], int] = {}
        for run in self.rows:
            best.setdefault(self._places[run][1:], run)
        return list(best.values())

    def has_all_results(self, store: Store) -> bool:
        return len(self._repeats) == self._study.seeds

    def published(self, store: Store) -> list[Published]:
        """For each problem, its ranking and its runs; with a single optimiser, only its runs."""
        study, published = self._study, []
        by_place = {place: run for run, place in self._places.items()}
        for number, standings in enumerate(self._standings):
            winner = standings.order[0]
            best = by_place[self._repeats[standings.median_seed(winner)], number, winner]
            runs = run_trials(study, standings.name, self._finished_runs(store, number), best)
            if len(study.optimisers) == 1:
                published.append(runs)
                continue
            kind = ranking_kind(study, standings.name)
            ranking = ranking_trials(kind, standings, picture_path(number))
            published += [ranking, beside_ranking(runs, ranking)]
        return published

    def _finished_runs(self, store: Store, problem: int) -> Iterator[FinishedRun]:
        """Each at the last budget that it finished, whether or not its seed is complete."""
        for run, (repeat, number, optimiser) in self._places.items():
            if number == problem and (key := self._latest.get(run)):
                result = self._results.get(run) or Result.of(store.batch(key))
                name = self._study.optimisers[optimiser].name
                yield FinishedRun(run, repeat, name, self._budgets[key[2]], result)

    def artifact(self, path: str) -> bytes:
        by_path = {picture_path(number): each for number, each in enumerate(self._standings)}
        return rendered(ranking_figure(by_path[path]), "png")

    def summary(self, store: Store) -> Row:
        study, effort = self._study, self._study.tuning
        facts = [each.facts for each in self._results.values()]
        tuning = {**effort.model_dump(), "budget": str(effort.budget or self._budgets[0])}
        return {
            "outcome": outcome_sentences(self._standings, study.seeds),
            "seeds": len(self._repeats),
            "budget": study.budget.model_dump(exclude_none=True),
            "gradient_cost": study.gradient_cost,
            "tuning": tuning if effort.trials > 1 else None,
            "evaluations": {
                "runs": len(facts),
                "spent": sum(row["evaluations"] for row in self._runs),
                "failed": sum(row["failed_evaluations"] for row in self._runs),
            },
            "tables": {name: plain_rows(table.rows) for name, table in self._tables.items()},
            "record": {
                "machines": list(
                    {str(each["machine"]): each["machine"] for each in facts}.values()
                ),
                "sha256": {
                    f"{key.removesuffix('_sha256')} of {standings.name}": value
                    for standings in self._standings
                    for key, value in standings.results[0][0].facts.items()
                    if key.endswith("_sha256")
                },
            },
        }

    @cached_property
    def _figures(self) -> dict[str, dict[str, tuple[str, dict[str, bytes]]]]:
        """By problem and kind: the path with no suffix, and the file in each format."""
        return {
            standings.name: {
                kind: (
                    f"{FIGURES_FOLDER}/{number}-{_file_name(standings.name)}-{kind}",
                    {form: rendered(figure, form) for form in ("svg", "pdf")},
                )
                for kind, figure in problem_figures(standings).items()
            }
            for number, standings in enumerate(self._standings, start=1)
        }

    def page(self, summary: Row) -> str:
        values = {"tables": self._tables, "figures": self._figures}
        return report_page(
            __package__, "page.html", settings=self._study, summary=summary, **values
        )

    def extra_files(self) -> dict[str, str | bytes]:
        files: dict[str, str | bytes] = {
            f"{stem}.{form}": data
            for figures in self._figures.values()
            for stem, forms in figures.values()
            for form, data in forms.items()
        }
        for name, table in self._tables.items():
            files[f"{TABLES_FOLDER}/{name}.csv"] = table_csv(plain_rows(table.rows))
            files[f"{TABLES_FOLDER}/{name}.tex"] = table.latex(name)
        runs = [{**row, "seconds": self._results[row["trial"]].seconds[-1]} for row in self._runs]
        curves = [
            {"problem": each.name, "optimiser": each.optimisers[k], "against": unit, **point}
            for each in self._standings
            for (k, effort), band in each.bands.items()
            for unit in ["evaluations" if effort == "spent" else effort]
            for point in (
                dict(zip(band._fields, row, strict=True)) for row in zip(*band, strict=True)
            )
        ]
        for name, rows in (("runs", runs), ("convergence", curves)):
            files[f"{TABLES_FOLDER}/{name}.csv"] = table_csv(plain_rows(rows))
        return files | dict(self._iohprofiler())

    def _iohprofiler(self) -> Iterator[tuple[str, str]]:
        for number, standings in enumerate(self._standings, start=1):
            function, maximise = (number, _file_name(standings.name)), standings.scoring.maximise
            # IOHanalyzer sets side by side only the runs of one dimension.
            dimension = standings.results[0][0].facts["variables"]
            for k, name in enumerate(standings.optimisers):
                runs = [_logged(standings, seed, k) for seed in range(len(standings.results))]
                files = iohprofiler_files(name, function, maximise, dimension, runs)
                for path, text in files.items():
                    yield f"{IOH_FOLDER}/{k + 1}-{_file_name(name)}/{path}", text

    def design_name(self, trial: int) -> str:
        """With the budget, since a run returns another design when that is raised."""
        return f"run-{trial:04d}-{_file_name(str(self._study.budget).replace(',', ''))}"

    def write_design(self, path: Path, trial: int) -> None:
        write_run(path, self._results[trial], self._spec_of(trial))

    def solved(self, trial: int) -> Solved:
        """The cells that a run returned; of a front, its first feasible point's."""
        points = solved_points(self._results[trial], self._spec_of(trial))
        return points[min(points)] if points else super().solved(trial)

    def picture(self, trial: int) -> Figure:
        """The ranking on the run's problem."""
        return ranking_figure(self._standings[self._places[trial][1]])

    def _spec_of(self, run: int) -> ProblemSpec:
        return self._study.problems[self._places[run][1]]

    def searches(self, store: Store) -> Iterator[StoredSearch]:
        for run, result in sorted(self._results.items()):
            repeat, _, optimiser = self._places[run]
            labels = {
                "run": run,
                "problem": self._spec_of(run).name,
                "optimiser": self._study.optimisers[optimiser].name,
                "repeat": repeat,
            }
            choices, chunks = result.facts.get("choices", {}), run_evaluations(store, run)
            yield StoredSearch(labels, result.variables, choices, result.columns, chunks)

    def export(self, store: Store, path: Path, trial: int) -> None:
        write_evaluations(path, self._results[trial], run_evaluations(store, trial))


outcome = ComparisonOutcome
