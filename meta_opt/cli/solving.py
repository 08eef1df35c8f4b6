"""What the commands that solve a user's own cells share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

from meta_opt.cli.console import progress_bars
from meta_opt.progress import Progress

Corners = Annotated[
    Literal["open", "joined"] | None,
    typer.Option(case_sensitive=False, help="Whether pixels that touch at a corner conduct."),
]
_PATIENCE_S = 2.0


@contextmanager
def progress_when_slow() -> Iterator[Progress]:
    """Progress bars, but none for a solve that ends within a moment."""
    due = time.monotonic() + _PATIENCE_S
    with progress_bars() as show:

        def show_if_due(stage: str, done: int, total: int) -> None:
            if time.monotonic() > due:
                show(stage, done, total)

        yield show_if_due
