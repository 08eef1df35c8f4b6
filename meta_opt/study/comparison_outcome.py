"""Reading a comparison's evaluations a chunk at a time, since a run may outgrow the memory."""

from collections.abc import Iterator

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.study.storage.store import Store

SEARCHED = "searched"
"""The kind of the batches that hold them."""


def run_evaluations(store: Store, run: int) -> Iterator[Evaluations]:
    """Every evaluation of one run, in order.

    Args:
        store: The study's database, as `open_folder` gives it. It must stay open meanwhile.
        run: The run's number, which is `trial` in ``runs.csv``.

    Returns:
        Chunks, with the arrays `x` and `values`. There are none if it has not begun.
    """
    return map(Evaluations.of, store.batches(SEARCHED, run))
