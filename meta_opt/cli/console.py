"""What the commands share: options, and progress on standard error."""

import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from meta_opt.errors import InputError
from meta_opt.progress import Progress

Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key of the file, such as seed=2. Repeatable."
    ),
]
PatternFile = Annotated[
    Path,
    typer.Argument(
        metavar="PATTERN", help="The whole cell as .txt, .npy, .png or .gds; 1 or white is film."
    ),
]
StackFile = Annotated[
    Path | None,
    typer.Option("--stack", metavar="FILE", help="A stack file, in place of the default."),
]
SheetOhms = Annotated[
    str | None,
    typer.Option(metavar="OHMS", help="Such as 25 per square, or copper, for the stack's film."),
]
Accuracy = Annotated[Literal["draft", "standard", "fine"], typer.Option(case_sensitive=False)]
Theta = Annotated[float, typer.Option(help="The angle of incidence, in degrees.")]
Phi = Annotated[float, typer.Option(help="The azimuth that the wave travels toward, from x.")]
Polarisation = Annotated[
    Literal["te", "tm"] | None,
    typer.Option(case_sensitive=False, help="At normal incidence and phi 0, TM is along x."),
]
Gigahertz = Annotated[
    str, typer.Option("--ghz", metavar="START:STOP:COUNT", help="Or one frequency.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers take the solver's work."),
]
TraceName = Annotated[
    str | None,
    typer.Option(
        "--trace", metavar="N|WORDS", help="Of several: its number, or words of its name."
    ),
]
GapMm = Annotated[
    float | None,
    typer.Option(
        min=-1e5,
        max=1e5,
        help="The air between the reference plane and the stack's top.",
    ),
]
Columns = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Such as f_ghz,db,deg, in place of the header.")
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it too: .png, .svg or .pdf.")]
DEFAULT_GHZ = "6:18:49"


def group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def plot_kind(plot: Path | None, option: str = "--plot") -> str:
    """Refuses a plot that could not be saved."""
    from meta_opt.files import check_writable

    kind = plot.suffix.lower()[1:] if plot else ""
    if plot:
        if kind not in ("png", "svg", "pdf"):
            raise InputError(f"{option} {plot}: the name must end in .png, .svg or .pdf")
        check_writable(plot)
    return kind


def notice(text: str) -> None:
    """A URL that was typed in the wrong place must not leave its password in a log."""
    print(re.sub(r"(:/+[^:/\s]*:)\S*@", r"\1***@", text), file=sys.stderr, flush=True)


@contextmanager
def _remembering_ctrl_c() -> Iterator[threading.Event]:
    """An interrupt is lost if it lands in a finaliser or in some C code. The event is not."""
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def unraisable(lost: Any) -> None:
        if not issubclass(lost.exc_type, KeyboardInterrupt):
            hook(lost)

    handler, hook = signal.signal(signal.SIGINT, interrupt), sys.unraisablehook
    sys.unraisablehook = unraisable
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage on a terminal; in a log, a line for each quarter of a stage."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *(progress.BarColumn(), progress.MofNCompleteColumn()),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not console.is_terminal,
    )
    tasks: dict[str, progress.TaskID] = {}
    logged: dict[str, int] = {}

    def show(stage: str, done: int, total: int) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        name = stage.partition(" (")[0]  # a remark in brackets changes within one stage
        if name not in tasks:
            tasks[name] = bars.add_task(stage, total=total)
        bars.update(tasks[name], description=stage, completed=done, total=total)
        quarter = 4 * done // max(total, 1)
        if bars.disable and logged.get(stage) != quarter:
            logged[stage] = quarter
            notice(f"{stage}: {done:,}/{total:,}")

    if not bars.disable:
        bars.start()
    try:
        with _remembering_ctrl_c() as pressed:
            yield show
    finally:
        bars.live.stop()
