"""The goal of a study that arranges a given pair. Importing this loads no solver."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.panel import PanelSettings
from meta_opt.problems.cell_settings import BandGhz
from meta_opt.settings import Count, Settings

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
