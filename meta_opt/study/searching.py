"""A search whose evaluations are stored as they come, so that it resumes.

A study may have several searches, one after another. `cycle` is a search's number among them.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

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

_KEPT = 20_000  # of each plain search's best points

NewLoop = Callable[[int], Loop]
"""Makes a loop with a new optimiser, for the budget that is left after so many evaluations."""
Publish = Callable[[Evaluations, int], Published]
"""Gives the Optuna trials of a chunk that follows so many evaluations."""


def stored_chunks(store: Store, cycle: int | None = None) -> Iterable[Evaluations]:
    """The evaluations of one of a study's searches, or of all, in the order that they were made."""
    return map(Evaluations.of, store.batches(PREDICTED, cycle))


def finish_search(
    store: Store,
    cycle: int,
    budget: int,
    new_loop: NewLoop,
    published: Publish,
    stage: str,
    progress: Progress,
) -> None:
    """Spend what is left of a search's budget, and store each chunk with its trials.

    The optimiser is first told the stored evaluations again. If it asks for other points than
    those, as it may after an upgrade of its library, a new optimiser spends the rest.

    Args:
        store: The study's database.
        cycle: Which of the study's searches.
        budget: Its evaluations in all.
        new_loop: Makes its loop.
        published: Chooses its Optuna trials.
        stage: Its name, for `progress`.
        progress: Told of each chunk.
    """
    number = len(store.keys(PREDICTED, cycle))
    done = sum(len(chunk.x) for chunk in stored_chunks(store, cycle))
    if done >= budget:
        return
    progress(stage, done, budget)
    loop = new_loop(0)
    if not all(map(loop.replay, stored_chunks(store, cycle))):
        loop = new_loop(done)
    started = datetime.now(UTC)
    for chunk in iter(loop.advance, None):
        store.add((PREDICTED, cycle, number), chunk._asdict(), published(chunk, done), started)
        number, done, started = number + 1, done + len(chunk.x), datetime.now(UTC)
        progress(stage, done, budget)


def stored_points(
    store: Store, cycle: int, best_first: Callable[[Search], np.ndarray], kept: int
) -> Search:
    """The points of a search that did not fail, in the order that they were evaluated.

    To bound memory, whenever twice `kept` points have gathered, the worse half is dropped. How the
    evaluations were cut into chunks makes no difference.

    Args:
        store: The study's database.
        cycle: Which of the study's searches.
        best_first: Gives the order of some points' rows.
        kept: How many of the best points are sure to stay.

    Raises:
        MetaOptError: If every evaluation failed.
    """
    pieces, failure = list[Evaluations](), ""
    for chunk in stored_chunks(store, cycle):
        pieces.append(chunk.rows(chunk.failure == ""))
        failure = str(chunk.failure[-1])
        while sum(len(each.x) for each in pieces) >= 2 * kept:
            whole = Evaluations.joined(pieces)
            best = best_first(Search(whole.x[: 2 * kept], whole.values[: 2 * kept]))
            pieces = [whole.rows(np.r_[np.sort(best[:kept]), 2 * kept : len(whole.x)])]
    whole = Evaluations.joined(pieces)
    if not len(whole.x):
        raise MetaOptError(f"every evaluation of the search failed: {failure}")
    return Search(whole.x, whole.values)


def check_loop(new_loop: NewLoop) -> None:
    """Raises `InputError`, naming the study's key, if the optimiser cannot search its problem."""
    try:
        new_loop(0)
    except InputError as error:
        raise InputError(f"search.optimiser: {error}") from None


def _plain_loop(search: PlainSearch, problem: SearchProblem, seed: list[int], spent: int) -> Loop:
    number = int(np.random.default_rng([*seed, spent]).integers(2**32))
    optimiser = search.make(OptimiserConfig.of(problem, search.population, number))
    return Loop(problem, optimiser, Budget(evaluations=search.evaluations - spent))


def check_plain_search(search: PlainSearch, problem: SearchProblem) -> None:
    """Raises `InputError` if the optimiser cannot search this problem. It evaluates nothing."""
    check_loop(partial(_plain_loop, search, problem, [0]))


def run_plain_search(
    study: Study,
    search: PlainSearch,
    problem: SearchProblem,
    cycle: int,
    stage: str,
    store: Store,
    progress: Progress,
    published: Publish,
) -> None:
    """Run or resume one optimiser on one problem, with a seed that follows from the study's.

    `search` names the optimiser and its budget. The other arguments are `finish_search`'s.
    """
    new_loop = partial(_plain_loop, search, problem, [study.seed, cycle])
    finish_search(store, cycle, search.evaluations, new_loop, published, stage, progress)


def best_points(
    study: Study,
    search: PlainSearch,
    problem: SearchProblem,
    cycle: int,
    stage: str,
    store: Store,
    progress: Progress,
) -> Search:
    """As `run_plain_search`, with a sample of the evaluations as its Optuna trials.

    Returns:
        Up to 20,000 points, best first: the feasible ones by value or by Pareto rank, and then the
        others by their violation.

    Raises:
        MetaOptError: If every evaluation failed.
    """

    def published(chunk: Evaluations, spent: int) -> Published:
        trials = predicted_trials(problem, chunk, spent, search.evaluations, search.population)
        return trials._replace(kind=study.trial_kinds[cycle])

    def best_first(points: Search) -> np.ndarray:
        return feasible_first(problem.objectives, points.values)

    run_plain_search(study, search, problem, cycle, stage, store, progress, published)
    points = stored_points(store, cycle, best_first, _KEPT)
    best = best_first(points)[:_KEPT]
    return Search(points.x[best], points.values[best])
