"""`meta-opt study`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli.console import Overrides, Scheduler, group, notice, progress_bars
from meta_opt.cli.summaries import show_summary

app = group("Run studies and open their results.")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's output folder.")]
Storage = Annotated[
    str | None, typer.Option(metavar="URL", help="A SQLAlchemy URL, in place of DIR/study.db.")
]


@app.command()
def run(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A study file, or a bundled study's name.")
    ],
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
    from meta_opt.study.run import run_study
    from meta_opt.workers.cluster import on_cluster

    with on_cluster(scheduler), progress_bars() as progress:
        summary = run_study(study, out, storage, progress)
    show_summary(summary, out or study.default_folder, storage)


@app.command("list")
def list_bundled() -> None:
    """List the bundled studies."""
    from meta_opt.study.settings import bundled_studies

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
    from meta_opt.study.settings import copy_bundled_study

    notice(f"Wrote {copy_bundled_study(name, out)}")


@app.command()
def report(folder: Folder, storage: Storage = None) -> None:
    """Write the report, summary and designs again from the database."""
    from meta_opt.study.results import report_study

    show_summary(report_study(folder, storage), folder, storage)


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
