"""The goal of a study that arranges a given pair. Importing this loads no solver."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.panel import PanelSettings
from meta_opt.optimisers.settings import PlainSearch
from meta_opt.problems.objectives.bands import BandGhz
from meta_opt.settings import AnyCase, Count, Settings
from meta_opt.study.paths import Beside, search_beside
from meta_opt.study.settings import Study

MAX_SUPERCELLS = 1024


class CodingSettings(Settings):
    pair: Annotated[str, Field(min_length=1)]
    """A design's folder, with cell0.txt, cell1.txt and stack.yaml; or a bundled design's name."""
    band_ghz: BandGhz = (6.0, 18.0)
    min_feature_mm: FeatureMm = 0.2
    """For the rule report."""
    panel: PanelSettings = PanelSettings()
    candidates: Annotated[Count, Field(le=1000)] = 16
    """The search's best, which are then improved and measured on a finer grid."""

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if not 2 <= self.panel.rows * self.panel.columns <= MAX_SUPERCELLS:
            raise self.fault("panel", f"rows times columns must be from 2 to {MAX_SUPERCELLS:,}")
        return self


class CodingStudy(CodingSettings, Study):
    budgets = ("search.evaluations",)

    problem: Annotated[Literal["coding"], AnyCase] = "coding"
    search: PlainSearch = PlainSearch(evaluations=25_600)

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"pair": beside("pair", self.pair), **search_beside(beside, self.search)}
