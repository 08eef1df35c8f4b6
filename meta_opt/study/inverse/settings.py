"""The keys of an inverse design. Importing this loads no solver."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from meta_opt.geometry.symmetry import P4M, SYMMETRIES, Symmetry, SymmetryName
from meta_opt.optimisers.settings import GradientSettings, InverseSearch
from meta_opt.problems.cell_settings import CellSettings
from meta_opt.problems.objectives.settings import ConstraintSettings
from meta_opt.problems.objectives.target_settings import Band, Targets, bands_of
from meta_opt.settings import AnyCase, Count, Number, OneOrMore, Settings, Whole, within
from meta_opt.study.cells.settings import LatentStudy


class InversePolishSettings(Settings):
    candidates: Annotated[Count, Field(le=100)] = 4
    """Decoded patterns that are solved, for each target."""
    flips: Annotated[Whole, Field(ge=0, le=1_000_000)] = 2000
    """Trial flips of edge pixels, each one solve, that a pattern may use."""
    steps: Annotated[Whole, Field(ge=0, le=100_000)] = 120
    """Gradient steps that redraw the candidates where flips fall short."""


class InverseSettings(CellSettings):
    target: Targets
    tolerance_mse: Annotated[Number, within(1e-9, 1, "")] = 1e-5
    """A spectrum counts as reached below this."""
    symmetry: SymmetryName = P4M.name
    """What the polish holds a cell to. A target is Γ with the field along x."""
    constraints: Annotated[tuple[ConstraintSettings, ...], OneOrMore, Field(max_length=8)] = ()
    """Further limits that every target's cell must keep. Each needs its own band_ghz."""
    polish: InversePolishSettings = InversePolishSettings()

    @model_validator(mode="after")
    def _constraints_have_bands(self) -> Self:
        if any(each.band_ghz is None for each in self.constraints):
            raise self.fault("constraints", "in an inverse design, give each its own band_ghz")
        return self

    @property
    def cell_symmetry(self) -> Symmetry:
        return SYMMETRIES[self.symmetry]

    @property
    def bands(self) -> list[Band]:
        return bands_of(self.target)


class InverseStudy(InverseSettings, LatentStudy):
    budgets = (*LatentStudy.budgets, "polish.flips", "polish.steps")
    needs_a_guide = True

    problem: Annotated[Literal["inverse"], AnyCase] = "inverse"
    search: InverseSearch = GradientSettings()
