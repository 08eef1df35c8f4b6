"""The run loop: search the surrogate, then the solver's rounds. Each batch is stored as it ends."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.files import sole_writer
from meta_opt.networks.model import load_model, model_hash
from meta_opt.optimisers.base import Optimiser
from meta_opt.optimisers.nsga2 import Nsga2
from meta_opt.problems.base import Design, Problem, costs
from meta_opt.problems.pair import PairProblem
from meta_opt.progress import Progress, quietly
from meta_opt.study.folder import check_folder, mark_folder
from meta_opt.study.results import write_results
from meta_opt.study.settings import Study
from meta_opt.study.store import PREDICTED, VERIFIED, Store, open_store, storage_url
from meta_opt.study.trials import predicted_trials, verified_trials
from meta_opt.workers import in_processes

_STATE = "state/"
_MOST_WORKERS = 12  # each holds its own copy of torch


def run_study(
    study: Study,
    out: Path | str | None = None,
    storage: str | None = None,
    progress: Progress = quietly,
) -> dict[str, Any]:
    """Run or resume `study`, write its results into `out`, and return its summary.

    `storage` is a SQLAlchemy URL; the default is ``out/study.db``.
    """
    out = Path(out or study.default_folder)
    check_folder(out, study)
    problem = PairProblem(study, load_model(study.model), study.seed)
    with sole_writer(out), open_store(storage_url(out, storage), study.name) as store:
        store.begin(study, model_hash(study.model), problem.objectives)
        mark_folder(out, study)
        first = problem.sample(study.search.population, np.random.default_rng(study.seed))
        optimiser = Nsga2(problem.space, first, study.seed)
        x, values = _search(problem, optimiser, study.search.generations, store, progress)
        _verify(problem, x, values, store, progress)
        return write_results(store, out, progress)


def _search(
    problem: Problem[Design],
    optimiser: Optimiser,
    generations: int,
    store: Store,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    points, values = [], []
    for batch in store.batches(PREDICTED):
        points.append(batch["x"])
        values.append(batch["values"])
        optimiser.state = {
            key.removeprefix(_STATE): batch[key] for key in batch if key.startswith(_STATE)
        }
    stage = "Searching the surrogate"
    progress(stage, len(points), generations)
    for generation in range(len(points), generations):
        started = datetime.now(UTC)
        x = optimiser.ask()
        found = problem.evaluate(x)
        cost = costs(problem.objectives, found)
        optimiser.tell(x, cost)
        arrays = {
            "x": x,
            "values": found,
            **{_STATE + key: each for key, each in optimiser.state.items()},
        }
        published = predicted_trials(problem.space, x, found, cost, generation, generations)
        store.add((PREDICTED, 0, generation), arrays, *published, started)
        points.append(x)
        values.append(found)
        progress(stage, generation + 1, generations)
    return np.concatenate(points), np.concatenate(values)


def _verify(
    problem: Problem[Design], x: np.ndarray, values: np.ndarray, store: Store, progress: Progress
) -> None:
    verified: list[Design] = []
    for round_number, name in enumerate(problem.rounds):
        jobs = problem.plan(round_number, x, values, verified)
        done = list(store.batches(VERIFIED, round_number))
        verified += [design for batch in done for design in problem.unpack(batch)]
        stage, started = f"Solver: {name}", datetime.now(UTC)
        progress(stage, len(done), len(jobs))
        for number, made in enumerate(
            in_processes(jobs[len(done) :], _MOST_WORKERS), start=len(done)
        ):
            arrays = problem.pack(made)
            designs = problem.unpack(arrays)  # exactly what a resumed run would read
            published = verified_trials(
                store.name, list(map(problem.verdict, designs)), len(verified)
            )
            store.add((VERIFIED, round_number, number), arrays, *published, started)
            verified += designs
            progress(stage, number + 1, len(jobs))
