"""Running a comparison: tune every optimiser alike, then run each on every problem and seed."""

import hashlib
import itertools
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from operator import methodcaller
from pathlib import Path

import numpy as np

from meta_opt.optimisers.comparison_settings import Entrant
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.runner import Result, Run, Runner
from meta_opt.progress import Progress
from meta_opt.report.scores import best_candidate
from meta_opt.study.settings import ComparisonStudy
from meta_opt.study.store import Setup, Store
from meta_opt.study.trials import run_trials
from meta_opt.user_code import code_hash, is_code
from meta_opt.workers.actors import Script, Troupe

SEARCHED, RETURNED, _TUNING = "searched", "returned", "tuning-"
"""The kinds of batch: a run's evaluations, and its result. Their `round` is the run's number."""


def places(study: ComparisonStudy, repeats: int) -> list[tuple[int, int, int]]:
    """Each run's repeat, problem and optimiser, by its number. More seeds only add to the end."""
    sizes = (repeats, len(study.problems), len(study.optimisers))
    return list(itertools.product(*map(range, sizes)))  # type: ignore[arg-type]


def budget_number(store: Store) -> int:
    """A run has one result for each budget that it has had."""
    return len({each.budget for each in store.history()}) - 1


def prepare(study: ComparisonStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a comparison in which any run cannot be made, and writes nothing."""
    runner, objectives = Runner(study, study.seed), {}
    for _, contest, entrant in places(study, 1):
        for candidate in study.optimisers[entrant].candidates(study.tuning.trials):
            for budget in {study.budget, study.tuning.budget or study.budget}:
                problem = runner.loop(Run(contest, candidate, 0, budget))[0]
        objectives[study.problems[contest].name] = problem.objectives
    inputs = {
        f"{number}/{key}": each
        for number, instances in enumerate(runner.instances)
        for key, each in instances.inputs().items()
    }
    code = [code_hash(each.optimiser) for each in study.optimisers if is_code(each.optimiser)]
    models = "".join(each.facts().get("model_sha256", "") for each in runner.instances)
    work = _Comparison(study, runner, progress).work
    digest = hashlib.sha256(models.encode()).hexdigest()
    return lambda: Setup(digest, {**inputs, "optimisers": np.array(code, str)}, objectives, work)


class _Comparison:
    def __init__(self, study: ComparisonStudy, runner: Runner, progress: Progress) -> None:
        self._study, self._runner, self._progress = study, runner, progress

    def work(self, store: Store) -> None:
        study = self._study
        with Troupe(self._runner) as self._troupe:
            tuned = self._tuned(store)
            runs = {
                number: Run(contest, tuned[contest, entrant], repeat, study.budget)
                for number, (repeat, contest, entrant) in enumerate(places(study, study.seeds))
            }
            self._play(store, "Comparing", "", runs, budget_number(store))

    def _tuned(self, store: Store) -> dict[tuple[int, int], Entrant]:
        """Each optimiser's best settings on each problem, by the solver's values."""
        study, effort = self._study, self._study.tuning
        budget = effort.budget or store.history()[0].budget
        candidates = [each.candidates(effort.trials) for each in study.optimisers]
        runs, numbers = dict[int, Run](), dict[tuple[int, int], list[int]]()
        for number, (turn, contest, entrant) in enumerate(
            places(study, effort.seeds * effort.trials)
        ):
            if len(candidates[entrant]) > 1:
                repeat, trial = divmod(turn, effort.trials)
                runs[number] = Run(contest, candidates[entrant][trial], repeat, budget, True)
                numbers.setdefault((contest, entrant), []).append(number)
        self._play(store, "Tuning", _TUNING, runs, 0)
        tuned = {}
        for _, contest, entrant in places(study, 1):
            keys = [(_TUNING + RETURNED, k, 0) for k in numbers.get((contest, entrant), ())]
            results = [Result.of(store.batch(key)) for key in keys]
            best = best_candidate(results, effort.trials) if results else 0
            tuned[contest, entrant] = candidates[entrant][best]
        return tuned

    def _play(
        self, store: Store, stage: str, prefix: str, runs: Mapping[int, Run], budget: int
    ) -> None:
        """Finish `runs`, sharing them with any other process that is doing the same."""
        searched, returned = prefix + SEARCHED, prefix + RETURNED
        done = {number for _, number, each in store.keys(returned) if each == budget} & set(runs)
        shares = dict.fromkeys(done, 1.0)

        def lock(number: int) -> int:
            return -1 - number if prefix else 1 + number

        def show(number: int, share: float) -> None:
            """In runs; in percent where there are too few for that to move."""
            shares[number], scale = share, 1 if len(runs) >= 20 else 100 / len(runs)
            unit = "runs" if len(runs) >= 20 else "%"
            self._progress(
                f"{stage} ({unit})",
                int(scale * sum(shares.values()) + 1e-9),
                round(scale * len(runs)),
            )

        def script(number: int) -> Script:
            run, started = runs[number], datetime.now(UTC)
            if (returned, number, budget) not in store.keys(returned, number):
                yield methodcaller("begin", run)
                keys = store.keys(searched, number)
                for key in keys:
                    yield methodcaller("replay", Evaluations.of(store.batch(key)))
                for count in itertools.count(len(keys)):
                    chunk, share = yield methodcaller("advance")
                    if chunk is None:
                        break
                    store.add((searched, number, count), chunk._asdict())
                    show(number, min(share, 0.99))
                result = yield methodcaller("finish")
                published = None if prefix else run_trials(self._study, run, number, result)
                store.add((returned, number, budget), result.packed(), published, started)
            store.locks.release(lock(number))
            held.remove(number)
            show(number, 1)

        def claim(number: int) -> bool:
            if number not in held and store.locks.claim(lock(number)):
                held.add(number)
            return number in held

        held: set[int] = set()
        if todo := [number for number in runs if number not in done]:
            show(todo[0], 0)
            self._troupe.play(todo, script, claim)
