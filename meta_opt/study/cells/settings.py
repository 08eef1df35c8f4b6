"""The keys that studies of cells share. Importing this loads no solver."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from meta_opt.formats.spectrum_settings import Overlay, Overlays
from meta_opt.problems.external.settings import Verifier
from meta_opt.settings import OneOrMore
from meta_opt.study.paths import Beside, own_beside, search_beside
from meta_opt.study.settings import Study

AUTO_MODEL_FOLDER, LEARNT_MODEL_FOLDER = "auto-model", "learnt-model"


class CellStudy(Study):
    """A study whose designs are cells. These two keys are not stored, so they may change."""

    outputs = (AUTO_MODEL_FOLDER, LEARNT_MODEL_FOLDER)

    verifier: Annotated[Verifier | None, Field(exclude=True)] = None
    """Your own simulator, which checks each reported design again."""
    overlays: Annotated[Overlays, OneOrMore, Field(exclude=True)] = ()
    """Spectra that the report draws over the best design's."""

    def add_overlays(self, folder: Path, overlays: Sequence[Overlay]) -> None:
        from meta_opt.study.cells.overlays import keep_overlays, read_overlays

        keep_overlays(folder, read_overlays(overlays))

    def _paths(self: Any, beside: Beside) -> dict[str, Any]:
        return search_beside(beside, self.search) | own_beside(beside, "", self)


class LatentStudy(CellStudy):
    """A study that searches the latent vectors of a surrogate before it asks the solver."""

    budgets: ClassVar[tuple[str, ...]] = (
        "search.generations",
        "search.iterations",
        "learning.rounds",
    )
    needs_a_guide: ClassVar[bool] = False
    """Whether `model: auto` also trains the quick map from latents that a gradient follows."""

    @model_validator(mode="after")
    def _has_slopes(self: Any) -> Any:
        if self.is_simulated and self.search.optimiser == "adam":
            raise self.fault(
                "search",
                "a simulator gives adam no gradient; choose another, as in "
                "{optimiser: ga, population: 20, generations: 10}",
            )
        return self

    def rounds_kept(self: Any, outgrown: Any) -> int:
        return int((self.search, self.learning) == (outgrown.search, outgrown.learning))
