"""`meta-opt surrogate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli.console import (
    DEFAULT_GHZ,
    Gigahertz,
    Overrides,
    PatternFile,
    Scheduler,
    SheetOhms,
    StackFile,
    group,
    notice,
    progress_bars,
)

app = group("Train, score and query the networks.")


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
    from meta_opt.networks.recipe import CARD_FILE, Recipe

    settings = Recipe.find(recipe, overrides or ())
    from meta_opt.networks.training import train_model
    from meta_opt.workers.cluster import on_cluster

    with on_cluster(scheduler), progress_bars() as progress:
        train_model(settings, out, dataset, progress)
    notice(f"The model is in {out}; {out / CARD_FILE} gives its range and its test error")


@app.command()
def evaluate(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A shipped model's name, or a model's folder.")
    ],
    count: Annotated[int, typer.Option(help="How many fresh cells to solve.")] = 2000,
    seed: int = 0,
) -> None:
    """Print a model's error against the solver, as JSON."""
    from meta_opt.networks.evaluation import evaluate_model
    from meta_opt.networks.model import load_model

    with progress_bars() as progress:
        scores = evaluate_model(load_model(name), count, seed, progress)
    print(json.dumps(scores, indent=2))


@app.command()
def predict(
    pattern: PatternFile,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A shipped model's name, or a model's folder.")
    ] = "default",
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
) -> None:
    """Print a cell's predicted reflection, as the CSV of `cell solve`."""
    from meta_opt.formats.patterns import read_pattern
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.geometry.stack import read_stack
    from meta_opt.solvers.periodic.settings import Sweep

    cell, freq_hz = read_pattern(pattern), Sweep.parse(ghz).freq_hz
    from meta_opt.networks.model import load_model

    surrogate = load_model(model)
    layers = read_stack(stack, sheet_ohms, surrogate.recipe.dataset.stack)
    print(spectrum_csv(freq_hz, surrogate.predict(cell, freq_hz, layers)), end="")
    notice(f"A prediction by the model '{model}', at {layers.sheet_ohms:g} ohm per square")
