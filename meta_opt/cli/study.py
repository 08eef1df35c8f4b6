"""`meta-opt study`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli.console import (
    GapMm,
    Overrides,
    Scheduler,
    TraceName,
    group,
    notice,
    progress_bars,
)

app = group("Run studies and open their results.")

File = Annotated[
    str, typer.Argument(metavar="FILE", help="A study file, or a bundled study's name.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's output folder.")]
Storage = Annotated[
    str | None, typer.Option(metavar="URL", help="A SQLAlchemy URL, in place of DIR/study.db.")
]


@app.command()
def run(
    file: File,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The output folder; runs/NAME by default.")
    ] = None,
    storage: Storage = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
) -> None:
    """Run a study, or resume it."""
    from meta_opt.study.settings import Study

    study = Study.find(file, overrides or ())
    from meta_opt.cli.summaries import show_summary
    from meta_opt.study.run import run_study
    from meta_opt.workers.cluster import on_cluster

    with on_cluster(scheduler), progress_bars() as progress:
        summary = run_study(study, out, storage, progress)
    show_summary(summary, out or study.default_folder, storage)


@app.command()
def check(file: File, overrides: Overrides = None) -> None:
    """Validate a study and all that it names, and estimate its time."""
    from meta_opt.study.settings import Study

    study = Study.find(file, overrides or ())
    from meta_opt.cli.summaries import show_estimate
    from meta_opt.study.check import check_study

    show_estimate(study.name, check_study(study))


@app.command()
def schema() -> None:
    """Print the JSON Schema of study files, for an editor."""
    from meta_opt.study.bundled import study_schema

    print(study_schema(), end="")


@app.command("list")
def list_bundled() -> None:
    """List the bundled studies."""
    from meta_opt.study.bundled import bundled_studies

    for name, summary in bundled_studies().items():
        print(f"{name}  {summary}")


@app.command()
def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A bundled study.")] = "rcs_pair.yaml",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the copy.")
    ] = None,
) -> None:
    """Write an editable copy of a bundled study."""
    from meta_opt.study.bundled import copy_bundled_study

    notice(f"Wrote {copy_bundled_study(name, out)}")


@app.command()
def report(
    folder: Folder,
    storage: Storage = None,
    overlay: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A spectrum to draw over the best design's. Repeatable."),
    ] = None,
    trace: TraceName = None,
    gap_mm: GapMm = None,
) -> None:
    """Write the report, summary and designs again from the database."""
    from meta_opt.cli.summaries import show_summary
    from meta_opt.formats.spectrum_settings import Overlay
    from meta_opt.settings import validated
    from meta_opt.study.results import report_study

    given = {"trace": trace, "gap_mm": gap_mm or 0}
    overlays = [validated(Overlay, {"file": each, **given}, "--overlay") for each in overlay or ()]
    show_summary(report_study(folder, storage, overlays), folder, storage)


@app.command()
def export(
    folder: Folder,
    trial: Annotated[list[int] | None, typer.Option(help="A trial's number. Repeatable.")] = None,
    storage: Storage = None,
) -> None:
    """Write a table of all trials or runs, and the files of any of them."""
    from meta_opt.study.results import export_study

    print(*export_study(folder, trial or (), storage), sep="\n")


@app.command()
def dashboard(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    storage: Storage = None,
) -> None:
    """Browse the trials in optuna-dashboard, on this machine only."""
    from meta_opt.study.dashboard import HOST, dashboard_server

    with dashboard_server(folder, port, storage) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"http://{HOST}:{server.server_port}/", flush=True)
        notice("Open that address in a browser. Ctrl-C stops the dashboard.")
        server.serve_forever()
