"""The layers around the patterned films, in the designer's units."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from meta_opt.errors import InputError
from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.materials import EpsR, Ohms, TanDelta, as_ohms
from meta_opt.settings import AnyCase, Number, Settings, validated, within

MAX_SHEET_OHMS, MAX_FILMS = 1e5, 4

SheetOhms = Annotated[Number, within(0, MAX_SHEET_OHMS, "ohm per square")]
PeriodMm = Annotated[Number, within(0.1, 1000, "mm")]
ThicknessMm = Annotated[Number, within(0.01, 500, "mm")]
Gigahertz = Annotated[Number, within(0, 1000, "GHz")]
Corners = Literal["open", "joined"]


class Dielectric(Settings):
    """A non-magnetic layer with permittivity eps_r (1 - j tan_delta).

    Args:
        thickness_mm: From 0.01 to 500.
        eps_r: The relative permittivity.
        tan_delta: The loss tangent.

    Raises:
        InputError: For a value that is missing or out of range.
    """

    thickness_mm: ThicknessMm
    eps_r: EpsR
    tan_delta: TanDelta = 0.0


def _film_ohms(value: Any) -> complex:
    return as_ohms(value, MAX_SHEET_OHMS)


class Film(Settings):
    """A patterned sheet, of no thickness.

    Args:
        sheet_ohms: Its impedance in ohms per square, real or complex. Zero is a perfect conductor.

    Raises:
        InputError: For a value that is missing or out of range.
    """

    sheet_ohms: Annotated[
        Ohms,
        BeforeValidator(_film_ohms),
        AfterValidator(lambda ohms: ohms if ohms.imag else ohms.real),
    ]
    """A resistance stays a float."""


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
    """A square lattice and its layers. `load` reads one from a file, and `replace` changes a copy.

    Args:
        period_mm: The side of a cell.
        layers: Each `Dielectric` and `Film`, or a dict of its keys, from the lit side down.
        backing: ``metal``, or ``open`` for free space under the last layer.
        corners: Whether pixels that touch at a corner alone are ``joined`` or ``open``.

    Raises:
        InputError: For a value out of range, two films that touch, or a film on the metal.
    """

    period_mm: PeriodMm
    layers: Annotated[tuple[Layer, ...], Field(max_length=64)]
    backing: Annotated[Literal["metal", "open"], AnyCase] = "metal"
    corners: Annotated[Corners, AnyCase] | None = Field(
        default=None, exclude_if=lambda each: not each
    )
    """Whether pixels that touch at a corner alone conduct. Asked for only where it matters."""

    @field_validator("layers")
    @classmethod
    def _films_apart(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        is_film = [isinstance(layer, Film) for layer in layers]
        if not 1 <= sum(is_film) <= MAX_FILMS:
            raise ValueError(f"needs 1 to {MAX_FILMS} layers with sheet_ohms, found {sum(is_film)}")
        if any(map(all, itertools.pairwise(is_film))):
            raise ValueError("two films touch; put a dielectric between them")
        return layers

    @model_validator(mode="after")
    def _film_clear_of_metal(self) -> Self:
        if self.backing == "metal" and isinstance(self.layers[-1], Film):
            raise ValueError("the film lies on the metal backing; put a dielectric between them")
        return self

    @property
    def lattice(self) -> Lattice:
        return Lattice.of(self.period_mm)

    @property
    def films_ohms(self) -> tuple[complex, ...]:
        """Each film's sheet impedance, top first."""
        return tuple(layer.sheet_ohms for layer in self.layers if isinstance(layer, Film))

    @property
    def sheet_ohms(self) -> float:
        """The resistance of the only film. A surrogate can take no other stack."""
        first, *others = self.films_ohms
        if others or first.imag:
            raise InputError("a surrogate needs a stack of one film, with a real sheet_ohms")
        return first.real

    @property
    def dielectrics(self) -> tuple[Dielectric, ...]:
        return tuple(layer for layer in self.layers if isinstance(layer, Dielectric))

    @property
    def thickness_mm(self) -> float:
        return sum(layer.thickness_mm for layer in self.dielectrics)

    @property
    def spacers(self) -> list[list[Dielectric]]:
        """The dielectrics over the first film, under it, under the second and so on; top first."""
        groups: list[list[Dielectric]] = [[]]
        for layer in self.layers:
            if isinstance(layer, Film):
                groups.append([])
            else:
                groups[-1].append(layer)
        return groups

    def with_films(self, films_ohms: Sequence[complex | str]) -> Stack:
        if len(films_ohms) != len(self.films_ohms):
            raise InputError(
                f"the stack has {len(self.films_ohms)} films; give each its sheet_ohms there"
            )
        films = (validated(Film, {"sheet_ohms": ohms}) for ohms in films_ohms)
        layers = (next(films) if isinstance(each, Film) else each for each in self.layers)
        return self.model_copy(update={"layers": tuple(layers)})

    def with_film(self, sheet_ohms: complex | str) -> Stack:
        return self.with_films([sheet_ohms])

    def repeated(self, cells: int) -> Stack:
        """The same layers, with a block of so many cells a side as the period."""
        return self.model_copy(update={"period_mm": cells * self.period_mm})

    def with_corners(self, corners: Corners) -> Stack:
        return self.model_copy(update={"corners": corners})


def _for_a_surrogate(stack: Stack) -> Stack:
    try:
        stack.with_film(stack.sheet_ohms)
    except InputError as error:
        raise ValueError(str(error)) from None
    return stack


OneFilmStack = Annotated[Stack, AfterValidator(_for_a_surrogate)]

_SPACER = Dielectric(thickness_mm=3.5, eps_r=3.0, tan_delta=0.001)
DEFAULT_STACK = Stack(period_mm=8.0, layers=(_SPACER, Film(sheet_ohms=100.0), _SPACER))


def read_stack(
    path: Path | None,
    sheet_ohms: complex | str | None = None,
    default: Stack = DEFAULT_STACK,
    corners: Corners | None = None,
) -> Stack:
    """A stack file, or else `default`; with its film and its corners changed if they are given."""
    stack = default if path is None else Stack.load(path)
    stack = stack if sheet_ohms is None else stack.with_film(sheet_ohms)
    return stack if corners is None else stack.with_corners(corners)
