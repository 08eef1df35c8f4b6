"""Everything that makes a surrogate. Importing this loads no network."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from meta_opt.datasets.recipe import MAX_SAMPLES, DatasetRecipe
from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.geometry.stack import Stack
from meta_opt.settings import Count, Number, Seed, Settings

RECIPE_FILE = "recipe.yaml"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "card.md"

_Width = Annotated[Count, Field(le=1024)]
_Positive = Annotated[Number, Field(gt=0)]


class NetworkSettings(Settings):
    latent: _Width = 32
    vae_channels: tuple[_Width, _Width, _Width] = (16, 32, 64)
    predictor_channels: tuple[_Width, _Width, _Width] = (24, 48, 64)
    hidden: _Width = 256
    branches: Annotated[Count, Field(le=64)] = 8
    """Series RLC branches of the predicted circuit."""


class TrainingSettings(Settings):
    seed: Seed = 0
    samples: Annotated[Count, Field(ge=16, le=MAX_SAMPLES)] = 20_000
    validation_share: Annotated[Number, Field(gt=0, le=0.5)] = 0.02
    epochs: Count = 10
    batch: Count = 128
    learning_rate: _Positive = 3e-3
    weight_decay: Annotated[Number, Field(ge=0)] = 0.05
    kl_weight: Annotated[Number, Field(ge=0)] = 1.0
    vae_share: Annotated[Number, Field(gt=0, le=1)] = 0.25
    """How much of each batch the VAE sees; it learns sooner than the predictor."""
    test_samples: Annotated[Count, Field(le=MAX_SAMPLES)] = 2000
    """Fresh samples for the card."""


class Recipe(Settings):
    dataset: DatasetRecipe = DatasetRecipe()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()

    def check_trainable(self) -> None:
        if self.dataset.patterns.code_pixels % 8:
            raise InputError("the networks need dataset.patterns.code_pixels to be a multiple of 8")

    @classmethod
    def find(cls, name: Path | str, overrides: Sequence[str] = ()) -> Self:
        """From a recipe file, a model's folder or a shipped model's name."""
        return cls.load(
            name if Path(name).is_file() else model_folder(name) / RECIPE_FILE, overrides
        )

    def check_covers(
        self, name: str, stack: Stack, films_ohms: Sequence[float], band_ghz: tuple[float, float]
    ) -> None:
        """Refuse a use outside the training data, with the command that trains a model for it."""
        data, (low, high) = self.dataset, self.dataset.sheet_range_ohms
        faults = []
        if stack.with_film(0) != data.stack.with_film(0):
            faults.append("was trained on another stack")
        if min(films_ohms) < low or max(films_ohms) > high:
            faults.append(f"covers films of {low:g} to {high:g} ohm per square")
        if band_ghz[0] < data.sweep.start_ghz or band_ghz[1] > data.sweep.stop_ghz:
            faults.append(f"covers {data.sweep.start_ghz:g} to {data.sweep.stop_ghz:g} GHz")
        if faults:
            start, stop = band_ghz
            sweep = f"start_ghz: {start}, stop_ghz: {stop}, count: {81 if start < stop else 1}"
            changes = [
                f"dataset.stack={stack.to_yaml(one_line=True)}",
                f"dataset.sheet_ohms=[{min(films_ohms)}, {max(films_ohms)}]",
                f"dataset.sweep={{{sweep}}}",
                *("training.samples=10000", "training.epochs=6", "training.batch=64"),
            ]
            options = " ".join(f"--set {shlex.quote(change)}" for change in changes)
            raise InputError(
                f"the model '{name}' {' and '.join(faults)}. To solve a dataset and train a small "
                f"model for this case, run\n\n  meta-opt surrogate train {shlex.quote(name)} "
                f"--out my-model {options}\n\nthen name it with --set model=my-model "
                "(study run) or --model my-model (surrogate predict)"
            )


def model_folder(name: Path | str) -> Path:
    """A folder that holds a model, or else the shipped model of that name."""
    shipped = bundled("surrogates")
    for folder in (Path(name), shipped / name):
        if (folder / RECIPE_FILE).is_file():
            return folder
    names = ", ".join(sorted(path.parent.name for path in shipped.glob(f"*/{RECIPE_FILE}")))
    raise InputError(
        f"{name}: no such recipe file or model folder; the shipped models are: {names}"
    )
