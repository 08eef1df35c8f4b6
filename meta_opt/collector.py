"""Python's garbage collector, for the processes that are ours: the command and its workers."""

import atexit
import gc


def collect_seldom() -> None:
    """torch and numba load a million objects, which it would otherwise search again and again."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # and once more on the way out
