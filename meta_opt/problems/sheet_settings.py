"""What studies of a flexible sheet ask. Importing this loads no network."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from meta_opt.geometry.nurbs import Surface
from meta_opt.problems.base import Space
from meta_opt.settings import AnyCase, Count, Number, OneOrMore, Settings, ascending, within
from meta_opt.solvers.surface.directions import Phi, Theta

MAX_PREDICTED_SHAPES, MAX_SOLVED_SHAPES = 10_000_000, 2000
AIMS = ("highest", "lowest")

_Share = Annotated[Number, Field(gt=0, lt=0.5)]
_Height = Annotated[Number, within(-1000, 1000, "m")]
Tails = Annotated[tuple[_Share, ...], Field(min_length=1, max_length=5)]


def quantiles_of(tails: Sequence[float]) -> list[float]:
    """The median, and both ends of each tail's band."""
    return sorted({0.5, *tails, *(1 - each for each in tails)})


def net_space(surface: Surface, heights_m: tuple[float, float]) -> Space:
    """The control points' heights. ``h2_5`` is that of the third along x and sixth along y."""
    names = tuple("h{}_{}".format(*index) for index in np.ndindex(surface.control_points))
    return Space(names, np.full(len(names), heights_m[0]), np.full(len(names), heights_m[1]), {})


class Sector(Settings):
    """Some of a model's angles, and one number for the RCS over them."""

    theta_deg: Annotated[tuple[Theta, Theta], AfterValidator(ascending)]
    phi_deg: Annotated[tuple[Phi, ...], Field(min_length=1), OneOrMore] | None = None
    """Without it, all of the model's cuts."""
    polarisation: Annotated[Literal["v", "h", "both"], AnyCase] = "both"
    measure: Annotated[Literal["mean", "peak"], AnyCase] = "mean"
    """The mean is of square metres, not of decibels."""


class SheetModelSettings(Settings):
    model: Annotated[str, Field(min_length=1)] = "flexible-crosses"
    """A shipped model's name or a model's folder. It gives the sheet, the wave and the angles."""
    heights_m: Annotated[tuple[_Height, _Height], AfterValidator(ascending)] | None = None
    """A part of the model's range."""


class UncertaintySettings(SheetModelSettings):
    shapes: Annotated[Count, Field(ge=100, le=MAX_PREDICTED_SHAPES)] = 100_000
    solver_shapes: Annotated[Count, Field(ge=2, le=MAX_SOLVED_SHAPES)] = 100
    tails: Tails = (0.05, 0.25)
    """Each gives a band, from that quantile to 1 minus it."""

    @property
    def quantiles(self) -> list[float]:
        return quantiles_of(self.tails)


class WorstCaseSettings(SheetModelSettings):
    sector: Sector
    candidates: Annotated[Count, Field(le=100)] = 4
    """Unlike shapes that the solver verifies, for each of the highest and the lowest."""
