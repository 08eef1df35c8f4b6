"""Everything that makes a flexible sheet's surrogate. Importing this loads no network."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.networks.recipe import BaseRecipe, Depth, LoopSettings, Recipe, Width, is_of_sheets
from meta_opt.settings import AnyCase, Count, Number, Settings

MAX_SHAPES = 20_000
"""That a model trains or is tested on."""


def _odd(kernel: int) -> int:
    if kernel % 2 == 0:
        raise ValueError("must be odd")
    return kernel


class SheetNetwork(Settings):
    predictor: Annotated[Literal["field", "published"], AnyCase] = "field"
    """The complex far field, or the CNN-LSTM-Transformer's decibels."""
    hidden: Width = 128
    """The width of the dense layers."""
    layers: Depth = 2
    """How many of them."""

    modes: Width = 128
    """The far field's principal components, which the field network predicts."""
    terms: tuple[Annotated[Literal["phase", "products"], AnyCase], ...] = ("phase", "products")
    """Beside the heights: the physical-optics phase, and products of neighbouring heights."""

    kernel: Annotated[Count, Field(le=31), AfterValidator(_odd)] = 3
    """Of the first convolution along theta. The second's is two more."""
    channels: Width = 64
    encoder_layers: Depth = 2
    heads: Depth = 4
    dropout: Annotated[Number, Field(ge=0, lt=1)] = 0.05
    features: tuple[Annotated[Literal["periodic", "first", "second"], AnyCase], ...] = (
        "periodic",
        "first",
        "second",
    )
    """Of theta: sines and cosines, and the training set's first and second differences."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.channels % self.heads or self.channels % 2:
            raise self.fault("channels", f"must be even, and a multiple of heads, {self.heads}")
        return self


class SheetTraining(LoopSettings):
    samples: Annotated[Count, Field(ge=16, le=MAX_SHAPES)] = 700
    validation_share: Annotated[Number, Field(gt=0, le=0.5)] = 0.1
    epochs: Count = 100
    batch: Count = 64
    mirrors: bool = True
    """Also learn the mirror images that the sheet and the wave allow."""
    test_samples: Annotated[Count, Field(ge=2, le=MAX_SHAPES)] = 300
    """Fresh shapes for the card."""


class SheetRecipe(BaseRecipe):
    subject: ClassVar[str] = "flexible sheets"

    dataset: SheetData
    network: SheetNetwork = SheetNetwork()
    training: SheetTraining = SheetTraining()

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        return cls.of_kind(data, is_of_sheets(data), Recipe.subject)

    def question(self) -> Any:
        return self.dataset


class AnyRecipe(BaseRecipe):
    """Reading one gives a `Recipe`, or a `SheetRecipe` if its dataset has a sheet."""

    dataset: Any
    network: Any
    training: Any

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Any:
        return (SheetRecipe if is_of_sheets(data) else Recipe).of(data)


def recipe_from_json(text: str) -> Recipe | SheetRecipe:
    return AnyRecipe.of(json.loads(text))
