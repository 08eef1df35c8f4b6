"""What a set of solved cells is drawn from."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from meta_opt.geometry.generators import PatternSettings
from meta_opt.geometry.stack import DEFAULT_STACK, OneFilmStack, SheetOhms
from meta_opt.geometry.symmetry import SYMMETRIES, Symmetry
from meta_opt.settings import AnyCase, Seed, Settings, ascending
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.solvers.periodic.settings import Accuracy, Sweep

MAX_SAMPLES = 20_000_000


class DatasetRecipe(Settings):
    seed: Seed = 0
    stack: OneFilmStack = DEFAULT_STACK
    sheet_ohms: Annotated[tuple[SheetOhms, SheetOhms], AfterValidator(ascending)] | None = None
    """Each sample's film, drawn log-uniformly. Without it, the stack's own film."""
    sweep: Sweep = Sweep()
    accuracy: Annotated[Accuracy, AnyCase] = "standard"
    patterns: PatternSettings = PatternSettings()
    imported: Annotated[str | None, Field(exclude_if=lambda digest: digest is None)] = None
    """The SHA-256 of a user's own samples. Set by `dataset import`; nothing can generate those."""

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        low, high = self.sheet_range_ohms
        if low == 0 < high and not self.imported:
            raise self.fault("sheet_ohms", "is drawn log-uniformly, so it cannot start at 0")
        checked_frequencies(self.sweep.freq_hz, self.stack)
        return self

    @property
    def symmetry(self) -> Symmetry:
        return SYMMETRIES[self.patterns.symmetry]

    @property
    def cell_pixels(self) -> int:
        """The pixels along a whole cell's side."""
        return self.symmetry.cell_pixels(self.patterns.code_pixels)

    @property
    def sheet_range_ohms(self) -> tuple[float, float]:
        return self.sheet_ohms or (self.stack.sheet_ohms, self.stack.sheet_ohms)
