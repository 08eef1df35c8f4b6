"""The keys of an inverse design. Importing this loads no solver."""

from typing import Annotated, Literal

from pydantic import Field

from meta_opt.optimisers.settings import GradientSettings, InverseSearch
from meta_opt.problems.cell_settings import CellSettings
from meta_opt.problems.objectives.target_settings import (
    Band,
    TargetConstraintSettings,
    Targets,
    bands_of,
)
from meta_opt.settings import AnyCase, Count, Number, Settings, Whole, within
from meta_opt.study.cells.settings import LatentStudy


class InversePolishSettings(Settings):
    candidates: Annotated[Count, Field(le=100)] = 4
    """Decoded patterns that are solved, for each target."""
    flips: Annotated[Whole, Field(ge=0, le=1_000_000)] = 2000
    """Trial flips of edge pixels, each one solve, that a pattern may use."""
    steps: Annotated[Whole, Field(ge=0, le=100_000)] = 120
    """Gradient steps that redraw the candidates where flips fall short."""


class InverseSettings(TargetConstraintSettings, CellSettings):
    target: Targets
    tolerance_mse: Annotated[Number, within(1e-9, 1, "")] = 1e-5
    """A spectrum counts as reached below this."""
    polish: InversePolishSettings = InversePolishSettings()

    @property
    def bands(self) -> list[Band]:
        return bands_of(self.target)


class InverseStudy(InverseSettings, LatentStudy):
    budgets = (*LatentStudy.budgets, "polish.flips", "polish.steps")
    needs_a_guide = True

    problem: Annotated[Literal["inverse"], AnyCase] = "inverse"
    search: InverseSearch = GradientSettings()
