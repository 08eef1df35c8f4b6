"""How long jobs tell their caller how far they are."""

import threading
from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def quietly(stage: str, done: int, total: int) -> None:
    """The default: report nothing."""


def counter(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """Begins a stage. Returns a function that any thread may call with further steps done."""
    lock, done = threading.Lock(), 0

    def advance(steps: int) -> None:
        nonlocal done
        with lock:
            done += steps
            progress(stage, done, total)

    advance(0)
    return advance
