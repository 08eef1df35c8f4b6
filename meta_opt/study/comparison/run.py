"""Running a comparison: tune every optimiser alike, then run each on every problem and seed."""

import hashlib
import itertools
import warnings
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.settings import Budget
from meta_opt.progress import Progress
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.runner import Run, Runner
from meta_opt.study.comparison.scores import best_candidate
from meta_opt.study.comparison.settings import ComparisonStudy, OptimiserSpec, auto_model_folder
from meta_opt.study.comparison.trials import (
    FinishedRun,
    ranking_kind,
    ranking_objective,
    run_trials,
)
from meta_opt.study.comparison_outcome import SEARCHED
from meta_opt.study.storage.store import Setup, Store
from meta_opt.user_code import code_hash, is_code
from meta_opt.workers.actors import Pool, Script

RETURNED, _TUNING = "returned", "tuning-"
"""The kinds of batch: a run's evaluations, and its result. Their `round` is the run's number."""
_MANY_RUNS = 20


def places(study: ComparisonStudy, repeats: int) -> list[tuple[int, int, int]]:
    """Each run's repeat, problem and optimiser, by its number. More seeds only add to the end."""
    sizes = (repeats, len(study.problems), len(study.optimisers))
    return list(itertools.product(*map(range, sizes)))  # type: ignore[arg-type]


def budgets(store: Store) -> list[Budget]:
    """Those that the study has had, in order. A run has one result for each, by its index here."""
    return list(dict.fromkeys(each.budget for each in store.history()))


def prepare(study: ComparisonStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a comparison in which any run cannot be made. Only the result trains a model."""
    runner, objectives = Runner(study, study.seed), {}
    for _, problem, optimiser in places(study, 1):
        for candidate in study.optimisers[optimiser].candidates(study.tuning.trials):
            for budget in {study.budget, study.tuning.budget or study.budget}:
                searched = runner.loop(Run(problem, candidate, 0, budget))[0]
        objectives[study.problems[problem].name] = searched.objectives
    if len(study.optimisers) > 1:  # these come last, since the dashboard lists the newest first
        objectives |= {
            ranking_kind(study, name): (ranking_objective(each),)
            for name, each in objectives.items()
        }

    def build() -> Setup:
        trained = Runner(study, study.seed, out, progress) if study.auto_problems else runner
        inputs = {
            f"{number}/{key}": each
            for number, instances in enumerate(trained.instances)
            for key, each in instances.inputs().items()
        }
        code = [code_hash(each.optimiser) for each in study.optimisers if is_code(each.optimiser)]
        models = "".join(each.facts().get("model_sha256", "") for each in trained.instances)
        work = partial(_work, study, trained, out, progress)
        digest = hashlib.sha256(models.encode()).hexdigest()
        return Setup(digest, {**inputs, "optimisers": np.array(code, str)}, objectives, work)

    return build


def _work(
    study: ComparisonStudy, runner: Runner, out: Path, progress: Progress, store: Store
) -> None:
    for number, model in runner.auto_models.items():
        from meta_opt.problems.auto_model import keep_model  # which loads torch

        keep_model(model, auto_model_folder(out, number))
    with Pool(runner) as pool:
        tuned = _tuned(study, store, pool, progress)
        runs = {
            number: Run(problem, tuned[problem, optimiser], repeat, study.budget)
            for number, (repeat, problem, optimiser) in enumerate(places(study, study.seeds))
        }
        _Stage(study, store, runs, progress).finish(pool)


def _tuned(
    study: ComparisonStudy, store: Store, pool: Pool, progress: Progress
) -> dict[tuple[int, int], OptimiserSpec]:
    """Each optimiser's best settings on each problem, by the solver's values."""
    effort = study.tuning
    budget = effort.budget or store.history()[0].budget
    candidates = [each.candidates(effort.trials) for each in study.optimisers]
    runs, numbers = dict[int, Run](), dict[tuple[int, int], list[int]]()
    for number, (turn, problem, optimiser) in enumerate(
        places(study, effort.seeds * effort.trials)
    ):
        if len(candidates[optimiser]) > 1:
            repeat, trial = divmod(turn, effort.trials)
            runs[number] = Run(problem, candidates[optimiser][trial], repeat, budget, True)
            numbers.setdefault((problem, optimiser), []).append(number)
    _Stage(study, store, runs, progress, is_tuning=True).finish(pool)
    tuned = {}
    for _, problem, optimiser in places(study, 1):
        keys = [(_TUNING + RETURNED, k, 0) for k in numbers.get((problem, optimiser), ())]
        results = [Result.of(store.batch(key)) for key in keys]
        best = best_candidate(results, effort.trials) if results else 0
        tuned[problem, optimiser] = candidates[optimiser][best]
    return tuned


class _Stage:
    """Some runs by their numbers, shared with any other process that has the same database."""

    def __init__(
        self,
        study: ComparisonStudy,
        store: Store,
        runs: Mapping[int, Run],
        progress: Progress,
        is_tuning: bool = False,
    ) -> None:
        self._study, self._store, self._runs, self._progress = study, store, runs, progress
        self._is_tuning, self._budget = is_tuning, 0 if is_tuning else len(budgets(store)) - 1
        self._searched, self._returned = (_TUNING * is_tuning + k for k in (SEARCHED, RETURNED))
        self._held: dict[int, float] = {}  # each claimed run's share of its budget

    def finish(self, pool: Pool) -> None:
        keys = self._store.keys(self._returned)
        done = {number for _, number, budget in keys if budget == self._budget}
        todo = [number for number in self._runs if number not in done]
        self._done = len(self._runs) - len(todo)
        if todo:
            self._show()
            pool.play(todo, self._script, self._claim)

    def _lock(self, number: int) -> int:
        return -1 - number if self._is_tuning else 1 + number

    def _claim(self, number: int) -> bool:
        if number not in self._held and self._store.locks.claim(self._lock(number)):
            self._held[number] = 0.0
        return number in self._held

    def _show(self) -> None:
        """In runs; in percent where there are too few for that to move."""
        count, done = len(self._runs), self._done + sum(self._held.values())
        total, unit = (count, "runs") if count >= _MANY_RUNS else (100, "%")
        stage = "Tuning" if self._is_tuning else "Comparing"
        self._progress(f"{stage} ({unit})", int(total * done / count), total)

    def _script(self, number: int) -> Script:
        store, run, started = self._store, self._runs[number], datetime.now(UTC)
        if (key := (self._returned, number, self._budget)) not in store.keys(*key[:2]):
            yield from self._resume(number)
            for count in itertools.count(len(store.keys(self._searched, number))):
                chunk, share = yield methodcaller("advance")
                if chunk is None:
                    break
                store.add((self._searched, number, count), chunk._asdict())
                self._held[number] = min(share, 0.99)
                self._show()
            result = yield methodcaller("finish")
            finished = FinishedRun(number, run.repeat, run.optimiser.name, run.budget, result)
            problem = self._study.problems[run.problem].name
            published = None if self._is_tuning else run_trials(self._study, problem, [finished])
            store.add(key, result.packed(), published, started)
        store.locks.release(self._lock(number))
        del self._held[number]
        self._done += 1
        self._show()

    def _resume(self, number: int) -> Script:
        run = self._runs[number]
        yield methodcaller("begin", run)
        for batch in self._store.batches(self._searched, number):
            if not (yield methodcaller("replay", Evaluations.of(batch))):
                message = (
                    f"{run.optimiser.name} does not repeat its stored points, so its unfinished "
                    "runs begin again: its library has changed, or it does not keep to its seed"
                )
                warnings.warn(message, stacklevel=1)
                self._store.set_aside(self._searched, number)
                yield methodcaller("begin", run)
                return
