"""The `meta-opt` command. Heavy libraries load inside the command that needs them."""

import io
import os
import re
import sys
import threading
import warnings
from typing import Annotated

import typer

from meta_opt import __version__
from meta_opt.cli import array, cell, dataset, spectrum, study, surrogate, target
from meta_opt.cli.console import group, notice
from meta_opt.collector import collect_seldom
from meta_opt.errors import MetaOptError, plainly

_TORCH_OUT_OF_MEMORY = "can't allocate memory|out of memory"

app = group("Design metasurfaces that reduce radar cross-section, and verify them by a solver.")
for name, commands in {
    "study": study,
    "cell": cell,
    "array": array,
    "target": target,
    "spectrum": spectrum,
    "dataset": dataset,
    "surrogate": surrogate,
}.items():
    app.add_typer(commands.app, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"meta-opt {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    from meta_opt.files import protecting_inputs

    context.with_resource(protecting_inputs())  # until the command ends
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """loky, told to stop after an error, can look for a job that it has just dropped."""
    is_loky = failure.thread is not None and failure.thread.name == "ExecutorManagerThread"
    if not (is_loky and failure.exc_type is KeyError):
        threading.__excepthook__(failure)


def _accept_any_text() -> None:
    """A letter that a stream's encoding lacks is escaped, as Python does on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _accept_any_text()
    collect_seldom()
    threading.excepthook = _thread_failed
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # idle threads would spin against ours
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would search every package
    try:
        app()
    except (MetaOptError, OSError) as error:
        notice(f"error: {plainly(error)}")
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or re.search(_TORCH_OUT_OF_MEMORY, str(error))):
            raise
        detail = f" ({str(error).splitlines()[0]})" if str(error) else ""
        notice(f"error: out of memory{detail}; make the problem smaller, or allow it more memory")
        sys.exit(1)
