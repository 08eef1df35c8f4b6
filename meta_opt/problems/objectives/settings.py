"""The `objectives` and `constraints` of a study file. Importing this loads no torch."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from meta_opt.geometry.symmetry import P4M, SYMMETRIES, Symmetry, SymmetryName
from meta_opt.problems.objectives.bands import Bands, BandsGhz, as_bands, cut_at_edges
from meta_opt.settings import (
    AnyCase,
    Label,
    Number,
    OneOrMore,
    Options,
    Settings,
    label_for,
    within,
)
from meta_opt.solvers.periodic.settings import MAX_THETA_DEG
from meta_opt.user_code import is_code

_HERE = "meta_opt.problems.objectives"
REDUCTION, PHASE_ERROR = "rcs_reduction_db", "phase_error_deg"
QUANTITIES = {
    REDUCTION: f"{_HERE}.quantities:rcs_reduction_db",
    PHASE_ERROR: f"{_HERE}.quantities:phase_error_deg",
    "reflection_db": f"{_HERE}.quantities:reflection_db",
    "absorption": f"{_HERE}.quantities:absorption",
    "transmission_db": f"{_HERE}.quantities:transmission_db",
    "conversion_ratio": f"{_HERE}.quantities:conversion_ratio",
    "axial_ratio_db": f"{_HERE}.quantities:axial_ratio_db",
    "target_mse": f"{_HERE}.quantities:target_mse",
}
"""Where each `Quantity` that a study file can name is defined."""
_MOST_PIECES = 12

GammaFloor = Annotated[Number, within(0, 1, "(a linear magnitude, not dB)")]


def _is_quantity(name: str) -> str:
    if is_code(name):
        return name
    if (spelt := name.strip().lower()) not in QUANTITIES:
        raise ValueError(f"must be FILE.py:NAME, or one of {', '.join(QUANTITIES)}")
    return spelt


_QuantityName = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_is_quantity)]


class TermSettings(Settings):
    """Where a quantity is taken. Its worst value over all these counts."""

    name: Label | None = None
    """For tables and Optuna. Without it, the quantity's."""
    band_ghz: BandsGhz | None = None
    """Without it, the study's."""
    theta_deg: Annotated[
        tuple[Annotated[Number, within(0, MAX_THETA_DEG, "degrees")], ...],
        OneOrMore,
        Field(min_length=1, max_length=9),
    ] = (0.0,)
    phi_deg: (
        Annotated[
            tuple[Annotated[Number, within(-180, 180, "degrees")], ...],
            OneOrMore,
            Field(min_length=1, max_length=4),
        ]
        | None
    ) = None
    """Without it, 0; off normal incidence, 90 too unless the cell is the same both ways."""
    polarisation: Annotated[Literal["both", "te", "tm"], AnyCase] = "both"
    options: Options = Field(default_factory=dict)
    """The quantity's own keyword arguments."""


class Direction(Settings):
    """An objective's quantity, under the direction that is wanted."""

    maximise: Label | None = None
    minimise: Label | None = None

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, data: Any) -> Any:
        if isinstance(data, str):
            raise ValueError("needs a direction, as in {maximise: NAME} or {minimise: NAME}")
        if not isinstance(data, Mapping):
            return data
        spellings = {"maximize": "maximise", "minimize": "minimise"}
        return {spellings.get(str(key).lower(), key): each for key, each in data.items()}

    @model_validator(mode="after")
    def _has_one_direction(self) -> Self:
        if (self.maximise is None) == (self.minimise is None):
            raise ValueError("needs either maximise or minimise, as in {maximise: NAME}")
        return self

    @property
    def quantity(self) -> str:
        return self.maximise or self.minimise or ""


class Limits(Settings):
    """A constraint: a quantity, and the least or the most that it may be."""

    quantity: Label
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs min or max")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise self.fault("min", f"must be under max, {self.max:g}")
        return self


class ObjectiveSettings(TermSettings, Direction):
    maximise: _QuantityName | None = None
    """A quantity's name, or FILE.py:NAME."""
    minimise: _QuantityName | None = None


class ConstraintSettings(TermSettings, Limits):
    quantity: _QuantityName


@lru_cache(maxsize=16)
def _usual_objectives(angles_deg: tuple[float, ...]) -> tuple[ObjectiveSettings, ...]:
    reduction = ObjectiveSettings(maximise=REDUCTION, theta_deg=(0, *angles_deg))
    return reduction, ObjectiveSettings(minimise=PHASE_ERROR)


class CriteriaSettings(Settings):
    """What is wanted of some cells. Studies and the problems of a comparison share these keys."""

    band_ghz: BandsGhz = (6.0, 18.0)
    """[low, high], or a list of such bands."""
    symmetry: SymmetryName = P4M.name
    objectives: Annotated[tuple[ObjectiveSettings, ...], OneOrMore, Field(max_length=4)] = ()
    """The first ranks the designs. Without any, the RCS reduction and a pair's phase error."""
    constraints: Annotated[tuple[ConstraintSettings, ...], OneOrMore, Field(max_length=8)] = ()
    angles_deg: Annotated[
        tuple[Annotated[Number, within(1, MAX_THETA_DEG, "degrees")], ...],
        OneOrMore,
        Field(max_length=8),
    ] = ()
    """The reduction to maximise is the worst of normal incidence and these, in TE and TM."""
    gamma_floor: GammaFloor = 0.15
    """The least |Γ| at which a phase counts."""

    @property
    def cell_count(self) -> int:
        return 2

    @property
    def cell_symmetry(self) -> Symmetry:
        return SYMMETRIES[self.symmetry]

    @property
    def listed_objectives(self) -> tuple[ObjectiveSettings, ...]:
        """`objectives`, or else those that the other keys stand for."""
        if self.objectives:
            return self.objectives
        return _usual_objectives(self.angles_deg)[: self.cell_count]

    @property
    def terms(self) -> tuple[ObjectiveSettings | ConstraintSettings, ...]:
        return (*self.listed_objectives, *self.constraints)

    def bands_of(self, term: TermSettings) -> Bands:
        return as_bands(term.band_ghz or self.band_ghz)

    @property
    def bands(self) -> Bands:
        """All that any objective or constraint covers."""
        return as_bands(*map(self.bands_of, self.terms))

    @property
    def main_bands(self) -> Bands:
        """Those of the first objective."""
        return self.bands_of(self.listed_objectives[0])

    @property
    def is_about_rcs(self) -> bool:
        """Whether the first objective is to reduce the RCS."""
        return self.listed_objectives[0].maximise == REDUCTION

    @property
    def band_pieces(self) -> Bands:
        """`bands`, cut wherever an objective's or a constraint's band ends."""
        return cut_at_edges(map(self.bands_of, self.terms))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.objectives and self.angles_deg:
            raise self.fault("angles_deg", "with objectives, give each its own theta_deg")
        if len(self.band_pieces) > _MOST_PIECES:
            raise self.fault("objectives", f"their bands make more than {_MOST_PIECES} pieces")
        return self


def term_names(settings: CriteriaSettings) -> list[str]:
    """A name for each of its `terms`. Those that would be alike are numbered from the second."""
    names = [each.name or label_for(each.quantity) for each in settings.terms]
    counts = (names[: k + 1].count(name) for k, name in enumerate(names))
    return [name + f"_{count}" * (count > 1) for name, count in zip(names, counts, strict=True)]
