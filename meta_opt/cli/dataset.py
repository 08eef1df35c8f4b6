"""`meta-opt dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli.console import Overrides, Scheduler, group, notice, progress_bars

app = group("Make training data.")


@app.command()
def generate(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A recipe file, or a model's name or folder.")
    ],
    count: Annotated[int, typer.Option(help="How many cells or shapes to solve.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE.h5", help="The dataset to write, resume or extend.")
    ],
    scheduler: Scheduler = None,
    overrides: Overrides = None,
) -> None:
    """Solve random cells, or shapes of a sheet, into an HDF5 file, on all cores."""
    from meta_opt.networks.sheets.recipe import AnyRecipe

    settings = AnyRecipe.find(recipe, overrides or ()).dataset
    from meta_opt.datasets.generate import generate_dataset
    from meta_opt.datasets.hdf5 import describe_dataset, largest_grid_change
    from meta_opt.datasets.kinds import data_kind
    from meta_opt.workers.cluster import on_cluster

    with on_cluster(scheduler), progress_bars() as progress:
        generate_dataset(settings, count, out, progress)
    unconverged = describe_dataset(out)[2]
    remark = f"; {unconverged:,} did not converge and hold NaN" if unconverged else ""
    if change := largest_grid_change(out):
        remark += f"; the largest change in reflection on the last grid was {change:.2g}"
    notice(f"{out} holds {count:,} {data_kind(settings).noun}{remark}")
