"""The layers around the patterned film, in the designer's units."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from meta_opt.errors import InputError
from meta_opt.settings import AnyCase, Number, Settings, within

MAX_SHEET_OHMS = 1e5

SheetOhms = Annotated[Number, within(0, MAX_SHEET_OHMS, "ohm per square")]
Gigahertz = Annotated[Number, within(0, 1000, "GHz")]


class Dielectric(Settings):
    """A non-magnetic layer with permittivity eps_r (1 - j tan_delta)."""

    thickness_mm: Annotated[Number, within(0.01, 500, "mm")]
    eps_r: Annotated[Number, within(1, 200, "")]
    tan_delta: Annotated[Number, within(0, 10, "")] = 0.0


class Film(Settings):
    """The patterned sheet, of no thickness. Zero ohms is a perfect conductor."""

    sheet_ohms: SheetOhms


def _layer_kind(layer: Any) -> str:
    if isinstance(layer, Mapping):
        is_film = any(part in str(key).lower() for key in layer for part in ("sheet", "ohm"))
        return "<film>" if is_film else "<dielectric>"
    return "<film>" if isinstance(layer, Film) else "<dielectric>"


Layer = Annotated[
    Annotated[Dielectric, Tag("<dielectric>")] | Annotated[Film, Tag("<film>")],
    Discriminator(_layer_kind),
]


class Stack(Settings):
    """A square lattice and its layers, listed from the lit side down."""

    period_mm: Annotated[Number, within(0.1, 1000, "mm")]
    layers: Annotated[tuple[Layer, ...], Field(max_length=64)]
    backing: Annotated[Literal["metal", "open"], AnyCase] = "metal"

    @field_validator("layers")
    @classmethod
    def _one_film(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        films = sum(isinstance(layer, Film) for layer in layers)
        if films != 1:
            raise ValueError(f"needs exactly one layer with sheet_ohms, found {films}")
        return layers

    @model_validator(mode="after")
    def _film_clear_of_metal(self) -> Self:
        if self.backing == "metal" and not self.below:
            raise ValueError("the film lies on the metal backing; put a dielectric between them")
        return self

    @property
    def sheet_ohms(self) -> float:
        return next(layer.sheet_ohms for layer in self.layers if isinstance(layer, Film))

    @property
    def dielectrics(self) -> tuple[Dielectric, ...]:
        return tuple(layer for layer in self.layers if isinstance(layer, Dielectric))

    @property
    def above(self) -> tuple[Dielectric, ...]:
        """The dielectrics over the film, top first."""
        return self.dielectrics[: [type(layer) for layer in self.layers].index(Film)]

    @property
    def below(self) -> tuple[Dielectric, ...]:
        """The dielectrics under the film, top first."""
        return self.dielectrics[len(self.above) :]

    def with_film(self, sheet_ohms: float) -> "Stack":
        if not 0 <= sheet_ohms <= MAX_SHEET_OHMS:
            raise InputError(f"sheet_ohms must be from 0 to {MAX_SHEET_OHMS:g}, got {sheet_ohms:g}")
        layers = (*self.above, Film(sheet_ohms=float(sheet_ohms)), *self.below)
        return self.model_copy(update={"layers": layers})


_SPACER = Dielectric(thickness_mm=3.5, eps_r=3.0, tan_delta=0.001)
DEFAULT_STACK = Stack(period_mm=8.0, layers=(_SPACER, Film(sheet_ohms=100.0), _SPACER))


def read_stack(
    path: Path | None, sheet_ohms: float | None = None, default: Stack = DEFAULT_STACK
) -> Stack:
    """A stack file, or else `default`; with its film changed if `sheet_ohms` is given."""
    stack = default if path is None else Stack.load(path)
    return stack if sheet_ohms is None else stack.with_film(sheet_ohms)
