"""The goal of a pair study, and the effort to spend on it. Importing this loads no solver."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.stack import DEFAULT_STACK, Gigahertz, SheetOhms, Stack
from meta_opt.settings import Count, Number, Settings, Whole, within


def _is_band(band_ghz: tuple[float, float]) -> tuple[float, float]:
    if not 0 < band_ghz[0] < band_ghz[1]:
        raise ValueError(f"must be [low, high] with 0 < low < high, got {list(band_ghz)}")
    return band_ghz


def _distinct(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(values)) < len(values):
        raise ValueError(f"lists a value twice: {list(values)}")
    return values


class Goal(Settings):
    """A place on the front to polish toward: the most reduction within these limits."""

    phase_error_deg: Annotated[Number, within(1, 180, "degrees")] | None = None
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


class PairSettings(Settings):
    model: Annotated[str, Field(min_length=1)] = "default"
    stack: Stack = DEFAULT_STACK
    band_ghz: Annotated[tuple[Gigahertz, Gigahertz], AfterValidator(_is_band)] = (6.0, 18.0)
    films_ohms: (
        Annotated[
            tuple[SheetOhms, ...], Field(min_length=1, max_length=20), AfterValidator(_distinct)
        ]
        | None
    ) = None
    """The films to choose from, one for both cells. Without it, the stack's own film."""
    gamma_floor: Annotated[Number, within(0, 1, "(a linear magnitude, not dB)")] = 0.15
    """The least |Γ| at which a phase counts."""
    min_feature_mm: FeatureMm = 0.2
    polish: PolishSettings = PolishSettings()

    @property
    def films(self) -> tuple[float, ...]:
        return self.films_ohms or (self.stack.sheet_ohms,)

    def films_for(self, goal: Goal) -> tuple[float, ...]:
        return tuple(film for film in self.films if goal.sheet_ohms in (None, film))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_feature_mm > self.stack.period_mm / 8:
            raise self.fault(
                "min_feature_mm",
                f"must be at most an eighth of the {self.stack.period_mm:g} mm period",
            )
        if not any(map(self.films_for, self.polish.goals)):
            raise self.fault("polish.goals", f"none is for one of the films {list(self.films)}")
        return self
