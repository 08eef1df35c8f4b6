"""The goal of a study that arranges given cells. Importing this loads no solver."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from meta_opt.geometry.bends import Cylinder, Radii
from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.panel import PanelSettings
from meta_opt.optimisers.settings import PlainSearch
from meta_opt.problems.objectives.bands import BandGhz
from meta_opt.settings import AnyCase, Count, Settings, Text, Whole
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.study.paths import Beside, search_beside
from meta_opt.study.settings import Study

MAX_SUPERCELLS, MAX_BENDS = 1024, 8
_BENT_POINTS, _FULL_WAVE_POINTS = 25, 49


class FullWave(Settings):
    finalists: Annotated[Whole, Field(ge=0, le=100)] = 2
    """The best arrangements, which are solved beside the chessboard. With 0, none is."""
    accuracy: Annotated[Accuracy, AnyCase] = "draft"


class CodingSettings(Settings):
    pair: Text | None = None
    """A design's folder, with cell0.txt, cell1.txt and stack.yaml; or a bundled design's name."""
    cells: Text | None = None
    """In place of pair: such a folder with up to 16 cells, from cell0.txt to cell15.txt."""
    radii_mm: Radii | None = None
    """Cylinders about y, negative if concave, or flat. The worst of them counts."""
    band_ghz: BandGhz = (6.0, 18.0)
    min_feature_mm: FeatureMm = 0.2
    """For the rule report."""
    panel: PanelSettings = PanelSettings()
    candidates: Annotated[Count, Field(le=1000)] = 16
    """The search's best, which are then improved and measured on a finer grid."""
    full_wave: FullWave = FullWave()
    """Solves the best as whole finite panels, and ranks them by that. It is for flat studies."""

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if not 2 <= self.panel.rows * self.panel.columns <= MAX_SUPERCELLS:
            raise self.fault("panel", f"rows times columns must be from 2 to {MAX_SUPERCELLS:,}")
        if (self.pair is None) == (self.cells is None):
            raise self.fault("pair", "give either pair or cells, to name a design's folder")
        if len(self.cylinders) > MAX_BENDS:
            raise self.fault("radii_mm", f"may list up to {MAX_BENDS} bends")
        return self

    @property
    def cylinders(self) -> list[Cylinder]:
        return [Cylinder.of(each) for each in dict.fromkeys(self.radii_mm or ())]

    @property
    def has_finalists(self) -> bool:
        return self.full_wave.finalists > 0 and not self.radii_mm

    @property
    def full_wave_hz(self) -> np.ndarray:
        return np.linspace(*self.band_ghz, _FULL_WAVE_POINTS) * 1e9

    @property
    def bent_hz(self) -> np.ndarray:
        """The frequencies at which the bends are judged."""
        return np.linspace(*self.band_ghz, _BENT_POINTS) * 1e9


class CodingStudy(CodingSettings, Study):
    budgets = ("search.evaluations",)

    problem: Annotated[Literal["coding"], AnyCase] = "coding"
    search: PlainSearch = PlainSearch(evaluations=25_600)

    def _paths(self, beside: Beside) -> dict[str, Any]:
        key = "pair" if self.pair else "cells"
        return {key: beside(key, getattr(self, key)), **search_beside(beside, self.search)}
