"""The costly half of a study: rounds of jobs, each job stored as it ends."""

import itertools
from datetime import UTC, datetime

from meta_opt.problems.base import ASSESS, Problem, Search
from meta_opt.progress import Progress
from meta_opt.study.job_trials import job_trials
from meta_opt.study.settings import Study
from meta_opt.study.storage.store import Store
from meta_opt.workers.jobs import MOST_TORCH_WORKERS, in_processes

ROUNDS_A_RAISE = 100_000


def _stored_round(history: list[Study], round_number: int) -> int:
    """A raised budget keeps the rounds that it does not affect. The others are run anew, and
    stored after all that came before, so that no design is lost."""
    raises = enumerate(itertools.pairwise(history), start=1)
    anew = [k for k, (old, new) in raises if round_number >= new.rounds_kept(old)]
    return max(anew, default=0) * ROUNDS_A_RAISE + round_number


def run_rounds[Design](
    problem: Problem[Design],
    search: Search,
    study: Study,
    store: Store,
    progress: Progress,
    most_workers: int = MOST_TORCH_WORKERS,
    is_training: bool = False,
) -> None:
    """Run the jobs of `problem` that `store` lacks, and publish their trials as they end."""
    kind, earlier, history = study.trial_kinds[-1], list[Design](), store.history()
    trials = job_trials(study, store.inputs())
    if store.keys(kind):
        store.publish(trials.whole(store.batches(kind)).with_status(False))
    for round_number, name in enumerate(problem.rounds):
        place = _stored_round(history, round_number)
        if name == ASSESS:  # it sees every stored design, and plans only what those still lack
            stored = [design for batch in store.batches(kind) for design in problem.unpack(batch)]
            jobs, done = problem.plan(round_number, search, stored), []
        else:
            jobs = problem.plan(round_number, search, earlier)
            done = list(store.batches(kind, place))
        earlier += [design for batch in done for design in problem.unpack(batch)]
        stage, started = f"{study.job_source.capitalize()}: {name}", datetime.now(UTC)
        if jobs:
            progress(stage, len(done), len(jobs))
        numbers = itertools.count(len(store.keys(kind, place)))
        results = in_processes(jobs, most_workers, is_training, skip=len(done))
        for count, made in enumerate(results, start=len(done) + 1):
            arrays = problem.pack(made)
            published = trials.published(trials.add(arrays))
            store.add((kind, place, next(numbers)), arrays, published, started)
            earlier += problem.unpack(arrays)  # exactly what a resumed run would read
            progress(stage, count, len(jobs))
