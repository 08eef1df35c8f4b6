"""The keys of a bent panel's studies. Importing this loads no solver."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from meta_opt.geometry.bends import Cylinder, NurbsShape, Radii, Shape
from meta_opt.geometry.nurbs import Surface
from meta_opt.geometry.panel import PanelSettings
from meta_opt.optimisers.settings import ShapeSearch
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.objectives.bands import BandGhz
from meta_opt.problems.sheet_settings import AIMS, Sector, Tails, net_space
from meta_opt.settings import AnyCase, Count, Number, Text, ascending, within
from meta_opt.solvers.periodic.settings import MAX_THETA_DEG, Accuracy
from meta_opt.solvers.surface.directions import Phi
from meta_opt.study.paths import Beside, search_beside
from meta_opt.study.settings import PREDICTED, VERIFIED, Study

RADII_FILE, SPREAD_FILE = "radii.csv", "spread.csv"
MAX_SHAPES, MAX_VALUES = 100_000, 5_000_000

_Height = Annotated[Number, within(-10, 10, "m")]


class BentStudy(Study):
    """A given panel under one wave."""

    job_source = "physical optics"
    objective: ClassVar[Objective]

    cells: Text
    """A design's folder, with stack.yaml, cell0.txt, cell1.txt and so on; or a bundled design."""
    panel: PanelSettings = PanelSettings()
    coding: Text | None = None
    """A file of codes, in place of a chessboard. It sets the panel's rows and columns."""
    band_ghz: BandGhz = (6.0, 18.0)
    frequencies: Annotated[Count, Field(ge=2, le=1000)] = 25
    """Evenly spaced over the band."""
    theta_deg: Annotated[Number, within(0, MAX_THETA_DEG, "degrees")] = 0.0
    phi_deg: Phi = 0.0
    """The angle of incidence on the flat panel, and the azimuth that the wave travels toward."""
    sector: Sector | None = None
    """Bistatic directions. Without it, the RCS is monostatic, in the worse polarisation."""
    accuracy: Annotated[Accuracy, AnyCase] = "standard"

    @model_validator(mode="after")
    def _sees_the_lit_side(self) -> Self:
        if self.sector and self.sector.theta_deg[1] > 90:
            raise self.fault("sector.theta_deg", "must end by 90 degrees: the lit side")
        return self

    @property
    def freq_hz(self) -> np.ndarray:
        return np.linspace(*self.band_ghz, self.frequencies) * 1e9

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (VERIFIED,)

    def shape_at(self, point: np.ndarray) -> Shape:
        """The shape that some stored numbers stand for."""
        raise NotImplementedError

    def _paths(self, beside: Beside) -> dict[str, Any]:
        coding = self.coding and beside("coding", self.coding)
        return {"cells": beside("cells", self.cells), "coding": coding}


class BendStudy(BentStudy):
    outputs, objective = (RADII_FILE,), Objective("reduction_db", True)

    problem: Annotated[Literal["bend"], AnyCase] = "bend"
    radii_mm: Radii
    """Of the lit face: negative if concave, or flat."""
    axis: Annotated[Literal["x", "y"], AnyCase] = "y"
    """The direction that stays straight."""

    @property
    def cylinders(self) -> list[Cylinder]:
        """From the most concave to the most convex."""
        shapes = {Cylinder.of(each, self.axis) for each in self.radii_mm}
        return sorted(shapes, key=lambda each: 1 / each.radius_mm)

    def shape_at(self, point: np.ndarray) -> Cylinder:
        return Cylinder(point.item(), self.axis)


class ShapesStudy(BentStudy):
    """The panel in any shape whose control points lie within a range of heights."""

    objective = Objective("plate_reduction_db", True)

    surface: Surface = Surface(control_points=(5, 5))
    heights_m: Annotated[tuple[_Height, _Height], AfterValidator(ascending)]

    @model_validator(mode="after")
    def _varies(self) -> Self:
        if self.heights_m[0] == self.heights_m[1]:
            raise self.fault("heights_m", "must be a range, or every shape would be the same")
        return self

    @property
    def space(self) -> Space:
        return net_space(self.surface, self.heights_m)

    @property
    def flat(self) -> np.ndarray:
        return np.full(self.surface.heights, np.mean(self.heights_m))

    def shape_at(self, point: np.ndarray) -> NurbsShape:
        return NurbsShape(self.surface, point)


class BentUncertaintyStudy(ShapesStudy):
    budgets, outputs = ("shapes",), (SPREAD_FILE,)

    problem: Annotated[Literal["bent_uncertainty"], AnyCase] = "bent_uncertainty"
    shapes: Annotated[Count, Field(ge=2, le=MAX_SHAPES)] = 1000
    tails: Tails = (0.05, 0.25)
    """Each gives a band, from that quantile to 1 minus it."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.shapes * self.frequencies > MAX_VALUES:
            raise self.fault("shapes", f"times the frequencies may be {MAX_VALUES:,} at most")
        return self


class BentWorstCaseStudy(ShapesStudy):
    budgets = ("search.evaluations",)

    problem: Annotated[Literal["bent_worst_case"], AnyCase] = "bent_worst_case"
    search: ShapeSearch = ShapeSearch(population=4, evaluations=400)

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (*(f"{PREDICTED}-{aim}" for aim in AIMS), VERIFIED)

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {**super()._paths(beside), **search_beside(beside, self.search)}
