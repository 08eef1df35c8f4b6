"""Everything that makes a surrogate. Importing this loads no network."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from meta_opt.datasets.recipe import MAX_SAMPLES, DatasetRecipe
from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import bundled
from meta_opt.geometry.stack import Stack
from meta_opt.settings import AnyCase, Count, Number, Seed, Settings, dotted, lowered

AUTO = "auto"
"""As a study's model: one trained for that study's stack, films and band."""
RECIPE_FILE = "recipe.yaml"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "card.md"
CURVE_FILE = "curve.csv"
FAMILIAR_FILE = "familiar.json"
MAX_TEST_SAMPLES = 200_000

Width = Annotated[Count, Field(le=1024)]
_Positive = Annotated[Number, Field(gt=0)]
_Weight = Annotated[Number, Field(ge=0)]
_Share = Annotated[Number, Field(gt=0, le=1)]
Depth = Annotated[Count, Field(le=32)]
_MOST_TABLED_FREQUENCIES = 1001
_ONE_HZ = 1e-9  # in GHz; a band's end may have been rounded on its way through hertz
_QUICK = {
    "dataset.accuracy": "draft",  # its error is a tenth of such a model's
    "training.samples": 24_000,
    "training.epochs": 5,
    "training.batch": 64,
    "training.test_samples": 1000,
}


class GuideSettings(Settings):
    """A dense network that learns the decoder and predictor together, for fast latent gradients."""

    width: Width = 256
    layers: Depth = 4
    latents_a_sample: Annotated[Count, Field(le=100)] = 2
    """How many the predictor labels for it, for each training sample. They need no solver."""
    epochs: Count = 20


class NetworkSettings(Settings):
    latent: Width = 32
    vae_channels: tuple[Width, Width, Width] = (16, 32, 64)
    attention: bool = True
    """CBAM in the autoencoder."""
    variational: bool = True
    predictor: Annotated[Literal["circuit", "cnn", "transformer", "latent_cnn"], AnyCase] = (
        "circuit"
    )
    """The first two read the code, and the last two its latent."""
    predictor_channels: tuple[Width, Width, Width] = (24, 48, 64)
    connectivity: bool = False
    """Also show the predictor which film and which gaps cross the lattice."""
    hidden: Width = 256
    """The width of the predictor's dense layers."""
    branches: Annotated[Count, Field(le=64)] = 8
    """Series RLC branches of the predicted circuit."""
    token_width: Width = 64
    layers: Depth = 4
    heads: Depth = 2
    members: Annotated[Count, Field(le=16)] = 1
    """Predictors, trained side by side. Their mean is the answer, and their spread its error."""
    half_turn: bool = False
    """Ask each member again about the lattice moved by half a period, which reflects the same."""
    guide: GuideSettings | None = None

    @property
    def reads_latent(self) -> bool:
        return self.predictor in ("transformer", "latent_cnn")

    @property
    def gives_circuit(self) -> bool:
        return self.predictor == "circuit"

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.token_width % self.heads:
            raise self.fault("heads", f"must divide token_width, {self.token_width}")
        return self


class LoopSettings(Settings):
    seed: Seed = 0
    samples: Annotated[Count, Field(ge=16, le=MAX_SAMPLES)] = 20_000
    validation_share: Annotated[Number, Field(gt=0, le=0.5)] = 0.02
    epochs: Count = 10
    batch: Count = 128
    learning_rate: _Positive = 3e-3
    weight_decay: _Weight = 0.05


class TrainingSettings(LoopSettings):
    bce_weight: _Weight = 1.0
    kl_weight: _Weight = 1.0
    kl_ramp: _Share = 0.25
    """The share of the training over which the KL term rises from zero."""
    spectrum_weight: _Weight = 1.0
    spectrum_loss: Annotated[Literal["rms", "mse"], AnyCase] = "rms"
    """Each sample's RMS error in Γ, or the MSE of the published outputs."""
    vae_share: _Share = 0.25
    """How much of each batch is reconstructed; that is learnt sooner than the spectrum."""
    frequency_stride: Annotated[Count, Field(le=100)] = 1
    """A Transformer trains on every n-th frequency, from a random first, until the last tenth."""
    test_samples: Annotated[Count, Field(le=MAX_SAMPLES)] = 2000
    """Fresh samples for the card; of imported data, rows that are held out for it."""
    start_from: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None
    """A model to fine-tune. Its autoencoder stays as it is."""


def is_of_sheets(data: Mapping[str, Any]) -> bool:
    return not {"sheet", "mhz", "incidence_deg"}.isdisjoint(lowered(lowered(data).get("dataset")))


class BaseRecipe(Settings):
    """Its subclasses have a `dataset`, a `network` and a `training`."""

    subject: ClassVar[str]

    @classmethod
    def of_kind(cls, data: Mapping[str, Any], is_ours: bool, other: str) -> Self:
        if not is_ours:
            raise InputError(f"this needs a recipe of {cls.subject}, and was given one of {other}")
        return cls.model_validate(data)

    @classmethod
    def find(cls, name: Path | str, overrides: Sequence[str] = ()) -> Self:
        """From a recipe file, a model's folder or a shipped model's name."""
        return cls.load(
            name if Path(name).is_file() else model_folder(name) / RECIPE_FILE, overrides
        )

    @classmethod
    def changed(cls, name: Path | str, changes: Mapping[str, Any], source: str) -> Self:
        """`find`, with new values for some keys. An error names `source`, which gave them."""
        overrides = [f"{key}={json.dumps(value)}" for key, value in dotted(dict(changes)).items()]
        try:
            recipe = cls.find(name, overrides)
        except InputError as error:
            raise InputError(re.sub("^--set ", f"{source}: ", str(error))) from None
        recipe.check_trainable()
        return recipe

    def check_trainable(self) -> None:
        """Refuse what a dataset could be made from, but no model."""

    def question(self) -> Any:
        """What must agree for two recipes to be scored on the same samples."""
        raise NotImplementedError


class Recipe(BaseRecipe):
    subject: ClassVar[str] = "cells"

    dataset: DatasetRecipe = DatasetRecipe()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        return cls.of_kind(data, not is_of_sheets(data), "flexible sheets")

    def question(self) -> Any:
        data = self.dataset
        return data.stack, data.sheet_range_ohms, data.sweep, data.cell_pixels, data.symmetry

    def check_trainable(self) -> None:
        if self.dataset.patterns.code_pixels % 8:
            raise InputError("the networks need dataset.patterns.code_pixels to be a multiple of 8")
        if self.training.test_samples > MAX_TEST_SAMPLES:
            raise InputError(f"training.test_samples must be at most {MAX_TEST_SAMPLES:,}")
        if not self.network.gives_circuit and self.dataset.sweep.count > _MOST_TABLED_FREQUENCIES:
            raise InputError(
                f"the predictor '{self.network.predictor}' takes up to "
                f"{_MOST_TABLED_FREQUENCIES:,} frequencies; lower dataset.sweep.count"
            )

    @classmethod
    def quick(
        cls,
        stack: Stack,
        films_ohms: Sequence[float],
        band_ghz: tuple[float, float],
        min_feature_mm: float,
        needs_guide: bool,
        changes: Mapping[str, Any],
    ) -> Self:
        """The default recipe for another case, cut down to what a study needs: good starts."""
        case: dict[str, Any] = {
            "dataset.stack": stack.with_film(max(films_ohms)).model_dump(mode="json"),
            "dataset.sheet_ohms": [min(films_ohms), max(films_ohms)],
            "dataset.sweep": _sweep(band_ghz),
            **{f"dataset.patterns.families.{k}.min_feature_mm": min_feature_mm for k in (0, 1)},
            **_QUICK,
        }
        if not needs_guide:
            case["network.guide"] = None
        return cls.changed("default", {**dotted(case), **changes}, f"the recipe of 'model: {AUTO}'")

    def check_covers(
        self, name: str, stack: Stack, films_ohms: Sequence[float], band_ghz: tuple[float, float]
    ) -> None:
        """Refuse a use outside the training data, with the command that trains a model for it."""
        data, (low, high) = self.dataset, self.dataset.sheet_range_ohms
        faults = []
        if len({each.with_film(0).with_corners("open") for each in (stack, data.stack)}) > 1:
            faults.append("was trained on another stack")
        if min(films_ohms) < low or max(films_ohms) > high:
            faults.append(f"covers films of {low:g} to {high:g} ohm per square")
        if max(data.sweep.start_ghz - band_ghz[0], band_ghz[1] - data.sweep.stop_ghz) > _ONE_HZ:
            faults.append(f"covers {data.sweep.start_ghz:g} to {data.sweep.stop_ghz:g} GHz")
        if faults:
            changes = [
                f"dataset.stack={stack.to_yaml(one_line=True)}",
                f"dataset.sheet_ohms=[{min(films_ohms)}, {max(films_ohms)}]",
                f"dataset.sweep={json.dumps(_sweep(band_ghz))}",
                *(f"{key}={value}" for key, value in _QUICK.items()),
            ]
            options = " ".join(f"--set {shlex.quote(change)}" for change in changes)
            raise InputError(
                f"the model '{name}' {' and '.join(faults)}. A study trains its own with --set "
                f"model={AUTO}. Or, to train a small model for this case, run\n\n"
                f"  meta-opt surrogate train default --out my-model {options}\n\n"
                "then name it with --set model=my-model (study run) or --model my-model "
                "(surrogate predict)"
            )


def _sweep(band_ghz: tuple[float, float]) -> dict[str, float]:
    start, stop = map(float, band_ghz)
    return {"start_ghz": start, "stop_ghz": stop, "count": 41 if start < stop else 1}


def model_folder(name: Path | str) -> Path:
    """A folder that holds a model, or else the shipped model of that name."""
    shipped = bundled("surrogates")
    for folder in (Path(name), shipped / name):
        if (folder / RECIPE_FILE).is_file():
            return folder
    names = sorted(path.parent.name for path in shipped.glob(f"*/{RECIPE_FILE}"))
    raise InputError(f"{name}: no such recipe file or model; {did_you_mean(str(name), names)}")
