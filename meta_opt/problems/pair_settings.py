"""The goal of a pair study, and the effort to spend on it. Importing this loads no solver."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from meta_opt.geometry.stack import SheetOhms
from meta_opt.problems.cell_settings import BandGhz, CellSettings
from meta_opt.settings import Count, Number, Settings, Whole, within

PhaseLimit = Annotated[Number, within(1, 180, "degrees")]
GammaFloor = Annotated[Number, within(0, 1, "(a linear magnitude, not dB)")]


class Goal(Settings):
    """A place on the front to polish toward: the most reduction within these limits."""

    phase_error_deg: PhaseLimit | None = None
    sheet_ohms: SheetOhms | None = None
    """Keep to this film, if it is searched, and report its best pair even off the front."""

    def __str__(self) -> str:
        phase = "any phase" if self.phase_error_deg is None else f"within {self.phase_error_deg:g}°"
        return phase if self.sheet_ohms is None else f"{phase} at {self.sheet_ohms:g} Ω/sq"


class PolishSettings(Settings):
    goals: Annotated[tuple[Goal, ...], Field(min_length=1, max_length=50)] = (Goal(),)
    starts: Annotated[Count, Field(le=1000)] = 9
    """Pairs polished for each goal in each round."""
    rounds: Annotated[Whole, Field(ge=0, le=100)] = 3
    steps: Annotated[Count, Field(le=100_000)] = 150


class PairSettings(CellSettings):
    band_ghz: BandGhz = (6.0, 18.0)
    gamma_floor: GammaFloor = 0.15
    """The least |Γ| at which a phase counts."""
    polish: PolishSettings = PolishSettings()

    def films_for(self, goal: Goal) -> tuple[float, ...]:
        return tuple(film for film in self.films if goal.sheet_ohms in (None, film))

    @model_validator(mode="after")
    def _has_a_goal(self) -> Self:
        if not any(map(self.films_for, self.polish.goals)):
            raise self.fault("polish.goals", f"none is for one of the films {list(self.films)}")
        return self
