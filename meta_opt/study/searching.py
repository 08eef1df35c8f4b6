"""A search whose evaluations are stored as they come, so that it resumes."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import numpy as np

from meta_opt.errors import InputError, MetaOptError
from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget, PlainSearch
from meta_opt.problems.base import Search, feasible_first
from meta_opt.problems.searchable import SearchProblem
from meta_opt.progress import Progress
from meta_opt.study.settings import PREDICTED, Study
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store
from meta_opt.study.trials import predicted_trials

_KEPT = 20_000  # of each search's best points


def stored_chunks(store: Store, cycle: int | None = None) -> Iterable[Evaluations]:
    """Of one of a study's searches, or of all."""
    return map(Evaluations.of, store.batches(PREDICTED, cycle))


def finish_search(
    store: Store,
    cycle: int,
    budget: int,
    resumed: Callable[[int], Loop],
    published: Callable[[Evaluations, int], Published],
    stage: str,
    progress: Progress,
) -> None:
    """Spend what is left of `budget`. Both functions are told how much of it has been spent."""
    number = len(store.keys(PREDICTED, cycle))
    done = sum(len(chunk.x) for chunk in stored_chunks(store, cycle))
    if done >= budget:
        return
    progress(stage, done, budget)
    loop, started = resumed(done), datetime.now(UTC)
    for chunk in iter(loop.advance, None):
        store.add((PREDICTED, cycle, number), chunk._asdict(), published(chunk, done), started)
        number, done, started = number + 1, done + len(chunk.x), datetime.now(UTC)
        progress(stage, done, budget)


def _loop(search: PlainSearch, problem: SearchProblem, seed: list[int], spent: int) -> Loop:
    number = int(np.random.default_rng([*seed, spent]).integers(2**32))
    config = OptimiserConfig(problem.space, len(problem.objectives), search.population, number)
    optimiser = search.make(config._replace(constraints=len(problem.constraints)))
    return Loop(problem, optimiser, Budget(evaluations=search.evaluations - spent))


def check_plain_search(search: PlainSearch, problem: SearchProblem) -> None:
    """Refuse an optimiser that cannot search this problem, before anything is stored."""
    try:
        _loop(search, problem, [0], 0)
    except InputError as error:
        raise InputError(f"search.optimiser: {error}") from None


def best_points(
    study: Study,
    search: PlainSearch,
    problem: SearchProblem,
    cycle: int,
    stage: str,
    store: Store,
    progress: Progress,
) -> Search:
    """Run or resume the study's search number `cycle`. Its best come first."""
    budget, seed = search.evaluations, [study.seed, cycle]

    def resumed(spent: int) -> Loop:
        """If other libraries began it, a new optimiser spends the rest."""
        loop = _loop(search, problem, seed, 0)
        is_same = all(map(loop.replay, stored_chunks(store, cycle)))
        return loop if is_same else _loop(search, problem, seed, spent)

    def published(chunk: Evaluations, spent: int) -> Published:
        trials = predicted_trials(problem, chunk, spent, budget, search.population)
        return trials._replace(kind=study.trial_kinds[cycle])

    finish_search(store, cycle, budget, resumed, published, stage, progress)
    kept: list[Evaluations] = []
    for chunk in stored_chunks(store, cycle):
        whole = Evaluations.joined([*kept, chunk.rows(chunk.failure == "")])
        order = feasible_first(problem.objectives, whole.values)
        kept = [whole.rows(order[:_KEPT])]
    if not len(kept[0].x):
        raise MetaOptError(f"every evaluation of the search failed: {chunk.failure[-1]}")
    return Search(kept[0].x, kept[0].values)
