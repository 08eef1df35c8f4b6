"""The costly half of a study: rounds of jobs, each job stored as it ends."""

import itertools
from datetime import UTC, datetime

from meta_opt.problems.base import Design, Problem, Search
from meta_opt.progress import Progress
from meta_opt.study.settings import TRAINED, Study
from meta_opt.study.store import Store
from meta_opt.study.trials import verdict_trials
from meta_opt.workers.jobs import MOST_TORCH_WORKERS, in_processes

_ROUNDS_A_RAISE = 100_000


def _stored_round(history: list[Study], round_number: int) -> int:
    """A raised budget keeps the rounds that it does not affect. The others are run anew, and
    stored after all that came before, so that no design is lost."""
    raises = enumerate(itertools.pairwise(history), start=1)
    anew = [k for k, (old, new) in raises if round_number >= new.rounds_kept(old)]
    return max(anew, default=0) * _ROUNDS_A_RAISE + round_number


def run_rounds(
    problem: Problem[Design],
    search: Search,
    study: Study,
    store: Store,
    progress: Progress,
    most_workers: int = MOST_TORCH_WORKERS,
) -> None:
    kind, earlier, history = study.trial_kinds[-1], list[Design](), store.history()
    trials = sum(len(problem.unpack(batch)) for batch in store.batches(kind))
    for round_number, name in enumerate(problem.rounds):
        jobs = problem.plan(round_number, search, earlier)
        place = _stored_round(history, round_number)
        done = list(store.batches(kind, place))
        earlier += [design for batch in done for design in problem.unpack(batch)]
        stage, started = f"{study.job_source.capitalize()}: {name}", datetime.now(UTC)
        if jobs:
            progress(stage, len(done), len(jobs))
        results = in_processes(jobs, most_workers, kind == TRAINED, skip=len(done))
        for number, made in enumerate(results, start=len(done)):
            arrays = problem.pack(made)
            designs = problem.unpack(arrays)  # exactly what a resumed run would read
            verdicts = list(filter(None, map(problem.verdict, designs)))
            store.add(
                (kind, place, number), arrays, verdict_trials(study, verdicts, trials), started
            )
            earlier += designs
            trials += len(designs)
            progress(stage, number + 1, len(jobs))
