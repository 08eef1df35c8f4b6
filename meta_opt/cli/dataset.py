"""`meta-opt dataset`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_opt.cli.console import (
    Columns,
    GapMm,
    Overrides,
    Scheduler,
    StackFile,
    TraceName,
    group,
    notice,
    progress_bars,
)

if TYPE_CHECKING:
    from meta_opt.geometry.symmetry import Symmetry

app = group("Make training data, or bring your own.")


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


@app.command("import")
def import_own(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|MANIFEST",
            help="Patterns and spectra of the same names, or a CSV that pairs them.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.h5", help="The dataset to write.")],
    stack: StackFile = None,
    ghz: Annotated[
        str | None,
        typer.Option("--ghz", metavar="START:STOP:COUNT", help="In place of the files' own."),
    ] = None,
    trace: TraceName = None,
    gap_mm: GapMm = None,
    columns: Columns = None,
    symmetry: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Such as p4m or none. By default, the highest that most cells have.",
        ),
    ] = None,
) -> None:
    """Make a dataset of your own cells. Prints each row that it cannot use, as CSV."""
    from meta_opt.datasets.importing import NothingUsableError, import_dataset
    from meta_opt.formats.tables import table_csv
    from meta_opt.geometry.stack import read_stack
    from meta_opt.solvers.periodic.settings import Sweep

    def show(skipped: list[tuple[str, str]]) -> None:
        if skipped:
            print(
                table_csv([{"row": row, "left_out_because": why} for row, why in skipped]), end=""
            )

    given = read_stack(stack) if stack else None, Sweep.parse(ghz) if ghz else None
    try:
        with progress_bars() as progress:
            recipe, count, skipped, difference = import_dataset(
                source, out, *given, trace, gap_mm, columns, progress, symmetry
            )
    except NothingUsableError as error:
        show(error.skipped)
        raise
    show(skipped)
    sweep = "{count:,} frequencies from {start_ghz:g} to {stop_ghz:g} GHz".format(
        **recipe.sweep.model_dump()
    )
    notice(f"{out} holds {count:,} cells, at {sweep}; rows left out: {len(skipped):,}")
    _mention_polarisation(recipe.symmetry)
    if difference is not None:
        notice(f"Their reflections differ from the built-in solver's by about {difference:.2g} RMS")


@app.command()
def export(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A recipe file, or a model's name or folder.")
    ],
    count: Annotated[int, typer.Option(help="How many cells to draw.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    overrides: Overrides = None,
) -> None:
    """Write random cells as GDS files with a manifest, to simulate elsewhere and import."""
    from meta_opt.datasets.exporting import export_batch
    from meta_opt.networks.recipe import Recipe

    settings = Recipe.find(recipe, overrides or ()).dataset
    with progress_bars() as progress:
        manifest = export_batch(settings, count, out, progress)
    notice(f"Wrote {manifest}. Save each spectrum beside its layout, under the same name")
    _mention_polarisation(settings.symmetry)


def _mention_polarisation(symmetry: Symmetry) -> None:
    if not symmetry.is_isotropic:
        notice(f"The cells' symmetry is {symmetry.name}; the dataset is of Γ for a field along x")
