"""The layers around the patterned films, in the designer's units."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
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
from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.geometry.materials import EpsR, Ohms, TanDelta, as_ohms
from meta_opt.geometry.metals import Metal, metal_named
from meta_opt.settings import AnyCase, Number, Settings, lowered, validated, within

MAX_SHEET_OHMS, MAX_FILMS = 1e5, 8
MAX_ASPECT = 10
"""The longer period over the shorter."""
_OPAQUE_BELOW_OHMS = 0.1  # at 0 Hz; such a metal passes less than -65 dB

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
    """A sheet of one impedance and no thickness, as a patterned film or as a backing.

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

    def impedance(self, freq_hz: np.ndarray | complex) -> np.ndarray:
        """`sheet_ohms` as a complex array in the shape of `freq_hz`."""
        return np.full(np.shape(freq_hz), self.sheet_ohms, complex)

    def in_words(self) -> str:
        """Such as ``100 Ω/sq``."""
        return f"{self.sheet_ohms:g} Ω/sq"


def _layer_kind(layer: Any) -> str:
    keys = " ".join(lowered(layer))
    if "sheet" in keys or "ohm" in keys:
        return "<film>"
    return "<metal>" if "material" in keys and "eps" not in keys else "<dielectric>"


def _backing_kind(backing: Any) -> str:
    if not isinstance(backing, Mapping | Settings):
        return "<word>"
    return "<metal>" if _layer_kind(backing) == "<metal>" else "<film>"


def _spelt_out(backing: Any) -> Any:
    """A backing's word in lower case, or a metal's name as its keys."""
    if isinstance(backing, Mapping | Settings):
        return backing
    if metal_named(backing):
        return {"material": backing}
    if (word := str(backing).lower()) not in ("metal", "open"):
        raise ValueError(
            "must be 'metal' or 'open', or a sheet such as {sheet_ohms: 10} or {material: copper}"
        )
    return word


def _two_periods(periods_mm: Any) -> Any:
    if len(periods_mm) != 2:
        raise ValueError(f"must be one number, or two as [x, y], but has {len(periods_mm)}")
    return periods_mm


def _one_if_square(period_mm: Period) -> Period:
    lattice = Lattice.of(period_mm)
    if max(lattice) > MAX_ASPECT * min(lattice):
        raise ValueError(
            f"one period may be at most {MAX_ASPECT} times the other, got {lattice.in_words()}"
        )
    return lattice.period_mm


_Film = Annotated[Film, Tag("<film>")]
_Metal = Annotated[Metal, Tag("<metal>")]
Layer = Annotated[
    Annotated[Dielectric, Tag("<dielectric>")] | _Film | _Metal, Discriminator(_layer_kind)
]
Backing = Annotated[
    Annotated[Literal["metal", "open"], Tag("<word>")] | _Film | _Metal,
    Discriminator(_backing_kind),
    BeforeValidator(_spelt_out),
]
PeriodsMm = Annotated[
    Annotated[PeriodMm, Tag("<one>")]
    | Annotated[tuple[PeriodMm, PeriodMm], BeforeValidator(_two_periods), Tag("<two>")],
    Discriminator(lambda value: "<two>" if isinstance(value, list | tuple) else "<one>"),
    AfterValidator(_one_if_square),
]


class Stack(Settings):
    """A lattice and its layers. `load` reads one from a file, and `replace` changes a copy.

    Args:
        period_mm: The side of a square cell, or the sides ``[x, y]`` of a rectangular one.
        layers: Each `Dielectric`, `Film` and `Metal`, or a dict of its keys, from the lit side
            down. Films and metals are patterned, and both count as films.
        backing: ``metal`` for a perfect conductor, ``open`` for free space under the last layer,
            or an unpatterned `Film` or `Metal` with free space under it.
        corners: Whether pixels that touch at a corner alone are ``joined`` or ``open``.

    Raises:
        InputError: For a value out of range, two films that touch, or a film on the backing.
    """

    period_mm: PeriodsMm
    layers: Annotated[tuple[Layer, ...], Field(max_length=64)]
    backing: Backing = "metal"
    corners: Annotated[Corners, AnyCase] | None = Field(
        default=None, exclude_if=lambda each: not each
    )
    """Whether pixels that touch at a corner alone conduct. Asked for only where it matters."""

    @field_validator("layers")
    @classmethod
    def _films_apart(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        is_film = [not isinstance(layer, Dielectric) for layer in layers]
        if not 1 <= sum(is_film) <= MAX_FILMS:
            raise ValueError(
                f"needs 1 to {MAX_FILMS} layers with sheet_ohms or a metal, found {sum(is_film)}"
            )
        if any(map(all, itertools.pairwise(is_film))):
            raise ValueError("two films touch; put a dielectric between them")
        return layers

    @model_validator(mode="after")
    def _film_clear_of_backing(self) -> Self:
        if self.backing != "open" and not isinstance(self.layers[-1], Dielectric):
            kind = "sheet" if isinstance(self.backing, Film) else "metal"
            raise ValueError(f"the film lies on the {kind} backing; put a dielectric between them")
        return self

    @property
    def lattice(self) -> Lattice:
        return Lattice.of(self.period_mm)

    @property
    def side_mm(self) -> float:
        """The period, for what takes a square lattice alone. Raises `InputError` for another."""
        if not self.lattice.is_square:
            raise InputError(
                "studies, datasets and surrogates need a square lattice, and this one is "
                f"{self.lattice.in_words()}; the cell and array commands take it"
            )
        return self.lattice.x_mm

    @property
    def films(self) -> tuple[Film | Metal, ...]:
        """The patterned layers, top first."""
        return tuple(layer for layer in self.layers if not isinstance(layer, Dielectric))

    @property
    def films_ohms(self) -> tuple[complex, ...]:
        """Each film's sheet impedance, top first. A metal's is its resistance at 10 GHz."""
        return tuple(film.sheet_ohms for film in self.films)

    @property
    def has_metal_film(self) -> bool:
        """Whether a film is a named metal, whose impedance changes with frequency."""
        return any(isinstance(layer, Metal) for layer in self.layers)

    def sheet_impedances(self, freq_hz: np.ndarray) -> np.ndarray:
        """Each film's impedance at each frequency.

        Args:
            freq_hz: ``(n_freq,)``, real or complex.

        Returns:
            Complex ohms per square, top film first: ``(films, n_freq)``.
        """
        return np.stack([film.impedance(freq_hz) for film in self.films])

    @property
    def transmits(self) -> bool:
        """Whether a wave passes the backing. A metal under 0.1 ohm per square counts as opaque."""
        if isinstance(self.backing, Metal):
            return self.backing.dc_ohms >= _OPAQUE_BELOW_OHMS
        if isinstance(self.backing, Film):
            return self.backing.sheet_ohms != 0
        return self.backing == "open"

    @property
    def sheet_ohms(self) -> float:
        """The resistance of the only film. A surrogate can take no other stack."""
        if self.has_metal_film:
            raise InputError(
                "a surrogate needs a film of one resistance, not a named metal; give it as "
                "sheet_ohms, which is about 0.03 for copper"
            )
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
            if isinstance(layer, Dielectric):
                groups[-1].append(layer)
            else:
                groups.append([])
        return groups

    def with_films(self, films_ohms: Sequence[complex | str]) -> Stack:
        """A copy with other films.

        Args:
            films_ohms: For each film, a sheet impedance or a metal's name. A film that is given its
                own entry of `films_ohms` stays as it is, so a metal stays a metal.

        Returns:
            The new stack.

        Raises:
            InputError: For a value out of range, or the wrong number of them.
        """
        if len(films_ohms) != len(self.films_ohms):
            raise InputError(
                f"the stack has {len(self.films_ohms)} films; give each its sheet_ohms there"
            )
        films = map(_changed_film, self.films, films_ohms, strict=True)
        layers = (each if isinstance(each, Dielectric) else next(films) for each in self.layers)
        return self.model_copy(update={"layers": tuple(layers)})

    def with_film(self, sheet_ohms: complex | str) -> Stack:
        return self.with_films([sheet_ohms])

    def repeated(self, cells: int) -> Stack:
        """The same layers, with a block of so many cells a side as the period."""
        return self.model_copy(update={"period_mm": self.lattice.repeated(cells, cells).period_mm})

    def with_backing_as_film(self) -> Stack:
        """The open stack whose last film, if unpatterned, is this one's backing of a sheet."""
        if isinstance(self.backing, str):
            return self
        return self.model_copy(update={"layers": (*self.layers, self.backing), "backing": "open"})

    def with_corners(self, corners: Corners) -> Stack:
        return self.model_copy(update={"corners": corners})


def _changed_film(film: Film | Metal, wanted: complex | str) -> Film | Metal:
    if isinstance(wanted, str) and metal_named(wanted):
        return film.replace(material=wanted) if isinstance(film, Metal) else Metal(material=wanted)
    return film if wanted == film.sheet_ohms else validated(Film, {"sheet_ohms": wanted})


def for_a_surrogate(stack: Stack) -> Stack:
    """`stack`, if it is square and has one resistive film. Raises `InputError` if not."""
    _ = stack.side_mm, stack.sheet_ohms
    return stack


def _one_period(period_mm: Any) -> Any:
    if isinstance(period_mm, list | tuple):
        raise ValueError("must be one number: a study needs a square lattice")
    return period_mm


OneFilmStack = Annotated[Stack, AfterValidator(for_a_surrogate)]
SideMm = Annotated[PeriodMm, BeforeValidator(_one_period)]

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
