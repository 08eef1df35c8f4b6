"""`meta-opt surrogate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from meta_opt.cli.console import (
    DEFAULT_GHZ,
    Gigahertz,
    Overrides,
    Scheduler,
    SheetOhms,
    StackFile,
    group,
    notice,
    progress_bars,
)
from meta_opt.errors import InputError

app = group("Train, score and query the networks.")

ModelName = Annotated[
    str, typer.Argument(metavar="NAME", help="A shipped model's name, or a model's folder.")
]


@app.command()
def train(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A recipe file, or a model's name or folder.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The model's folder. A run there is resumed.")
    ],
    dataset: Annotated[
        Path | None,
        typer.Option(metavar="FILE.h5", help="Train on this, instead of solving a dataset first."),
    ] = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
) -> None:
    """Build a model from its recipe: dataset, weights and card."""
    from meta_opt.networks.own_data import is_imported, recipe_for
    from meta_opt.networks.sheets.recipe import AnyRecipe

    if dataset and is_imported(dataset):
        settings: Any = recipe_for(recipe, dataset, overrides or ())
    else:
        settings = AnyRecipe.find(recipe, overrides or ())
    _train(settings, out, dataset, scheduler)


@app.command("fine-tune")
def fine_tune(
    name: ModelName,
    dataset: Annotated[Path, typer.Option(metavar="FILE.h5", help="The cells to learn.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The new model's folder. A run there is resumed.")
    ],
    overrides: Overrides = None,
) -> None:
    """Teach a copy of a model another dataset, even of another stack. Tens of cells will do."""
    from meta_opt.networks.own_data import recipe_for

    _train(recipe_for(name, dataset, overrides or (), is_tuning=True), out, dataset, None)


def _train(settings: Any, out: Path, dataset: Path | None, scheduler: str | None) -> None:
    from meta_opt.networks.recipe import CARD_FILE
    from meta_opt.networks.training import train_model
    from meta_opt.workers.cluster import on_cluster

    with on_cluster(scheduler), progress_bars() as progress:
        train_model(settings, out, dataset, progress)
    notice(f"The model is in {out}; {out / CARD_FILE} gives its range and its test error")


@app.command()
def evaluate(
    name: ModelName,
    count: Annotated[
        int | None, typer.Option(help="How many fresh ones to solve: 2000 cells, or 300 shapes.")
    ] = None,
    seed: int = 0,
    dataset: Annotated[
        Path | None, typer.Option(metavar="FILE.h5", help="Score it on these cells instead.")
    ] = None,
) -> None:
    """Print a model's error against the solver, as JSON."""
    from meta_opt.networks.kinds import load_any, model_kind

    if dataset:
        from meta_opt.networks.evaluation import evaluate_dataset
        from meta_opt.networks.model import load_model

        return print(json.dumps(evaluate_dataset(load_model(name), dataset), indent=2))
    model, options = load_any(name), {} if count is None else {"count": count}
    with progress_bars() as progress:
        scores = model_kind(model.recipe).evaluate(model, seed=seed, progress=progress, **options)
    print(json.dumps(scores, indent=2))


@app.command()
def predict(
    design: Annotated[
        Path,
        typer.Argument(metavar="PATTERN|SHAPE", help="A cell's pattern, or a sheet's heights."),
    ],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A shipped model's name, or a model's folder.")
    ] = "default",
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
) -> None:
    """Print a predicted reflection or RCS, as the CSV of `cell solve` or `target solve`."""
    from meta_opt.formats.patterns import read_cell
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.formats.targets import angles_csv, by_polarisation, read_shape
    from meta_opt.geometry.stack import read_stack
    from meta_opt.networks.kinds import load_any
    from meta_opt.networks.sheets.model import SheetModel
    from meta_opt.solvers.periodic.settings import Sweep

    surrogate = load_any(model)
    data = surrogate.recipe.dataset
    if isinstance(surrogate, SheetModel):
        if (stack, sheet_ohms, ghz) != (None, None, DEFAULT_GHZ):
            raise InputError("--stack, --sheet-ohms and --ghz are for cells, not a sheet's model")
        rcs = surrogate.predict(read_shape(design, data.sheet.surface))
        table = angles_csv(data.cut_directions_deg, by_polarisation("total_dbsm", rcs))
        case = f"{data.mhz:g} MHz"
    else:
        layers = read_stack(stack, sheet_ohms, data.stack)
        cell, freq_hz = read_cell(design, layers), Sweep.parse(ghz).freq_hz
        gamma, uncertainty = surrogate.estimate(cell, freq_hz, layers)
        table = spectrum_csv(freq_hz, gamma)
        case = f"{layers.sheet_ohms:g} ohm per square; uncertainty {uncertainty:.2g} (RMS in gamma)"
        if not surrogate.symmetry.is_isotropic:
            case += "; field along x"
    print(table, end="")
    notice(f"A prediction by the model '{model}', at {case}")
