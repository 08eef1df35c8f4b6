"""The run loop: search the surrogate, then the rounds of jobs. Each batch is stored as it ends."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.files import sole_writer
from meta_opt.networks.recipe import AUTO
from meta_opt.problems.base import Design, Problem, Search
from meta_opt.problems.latent import LatentProblem
from meta_opt.progress import Progress, quietly
from meta_opt.study.folder import check_folder, mark_folder
from meta_opt.study.results import write_results
from meta_opt.study.search import search_and_learn
from meta_opt.study.settings import InverseStudy, PairStudy, Study
from meta_opt.study.setup import keep_auto_model, prepare
from meta_opt.study.store import Store, open_store, storage_url
from meta_opt.study.trials import verdict_trials
from meta_opt.workers import in_processes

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
    build = prepare(study, out, progress)
    with sole_writer(out), open_store(storage_url(out, storage), study.name) as store:
        store.check(study)
        problem, model_sha256, inputs = build()
        store.begin(study, model_sha256, inputs, problem.objectives)
        mark_folder(out, study)
        search = Search(np.zeros((0, 0)), np.zeros((0, 0)))
        if isinstance(study, PairStudy | InverseStudy) and isinstance(problem, LatentProblem):
            if study.model == AUTO:
                keep_auto_model(problem.model, out)
            search = search_and_learn(study, problem, store, out, progress)
        _rounds(problem, search, study, store, progress)
        return write_results(store, out, progress)


def _rounds(
    problem: Problem[Design], search: Search, study: Study, store: Store, progress: Progress
) -> None:
    kind, earlier = study.trial_kinds[-1], list[Design]()
    for round_number, name in enumerate(problem.rounds):
        jobs = problem.plan(round_number, search, earlier)
        done = list(store.batches(kind, round_number))
        earlier += [design for batch in done for design in problem.unpack(batch)]
        stage, started = f"{study.job_source.capitalize()}: {name}", datetime.now(UTC)
        if jobs:
            progress(stage, len(done), len(jobs))
        todo = jobs[len(done) :]
        # A lone job is done before a worker could have started.
        results = in_processes(todo, _MOST_WORKERS) if len(jobs) > 1 else (job() for job in todo)
        for number, made in enumerate(results, start=len(done)):
            arrays = problem.pack(made)
            designs = problem.unpack(arrays)  # exactly what a resumed run would read
            verdicts = list(filter(None, map(problem.verdict, designs)))
            published = verdict_trials(study, verdicts, len(earlier))
            store.add((kind, round_number, number), arrays, *published, started)
            earlier += designs
            progress(stage, number + 1, len(jobs))
