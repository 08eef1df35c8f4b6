"""A search whose evaluations are stored as they come, so that it resumes."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.progress import Progress
from meta_opt.study.optuna_tables import Published
from meta_opt.study.settings import PREDICTED
from meta_opt.study.store import Store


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
