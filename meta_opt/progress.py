"""How long jobs tell their caller how far they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def quietly(stage: str, done: int, total: int) -> None:
    """The default: report nothing."""
