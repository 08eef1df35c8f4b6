"""A target as a study file gives it: spectra, or limits over bands. This loads no solver."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from meta_opt.formats.spectrum_settings import SpectrumFile
from meta_opt.geometry.symmetry import P4M, SYMMETRIES, Symmetry, SymmetryName
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.problems.objectives.bands import BandGhz
from meta_opt.problems.objectives.settings import ConstraintSettings
from meta_opt.settings import (
    AnyCase,
    Number,
    OneOrMore,
    Settings,
    Text,
    lowered,
    within,
)

MAX_TARGETS, MAX_BANDS = 1000, 8

_Decibels = Annotated[Number, within(-100, 0, "dB (a reflection is negative)")]
_Degrees = Annotated[Number, within(-360, 360, "degrees")]


class Band(Settings):
    """Limits on the reflection that hold across a band."""

    band_ghz: BandGhz
    max_db: _Decibels | None = None
    min_db: _Decibels | None = None
    phase_deg: tuple[_Degrees, _Degrees] | None = None

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if (self.max_db, self.min_db, self.phase_deg) == (None, None, None):
            raise ValueError("needs max_db, min_db or phase_deg")
        if self.min_db is not None and self.min_db >= (self.max_db or 0):
            raise self.fault("min_db", f"must be under {self.max_db or 0:g}")
        if self.phase_deg and self.phase_deg[0] >= self.phase_deg[1]:
            raise self.fault("phase_deg", "must be [low, high]; across 180°, write [170, 190]")
        return self


class TargetFile(SpectrumFile):
    match: Annotated[Literal["amplitude", "phase", "both"], AnyCase] | None = None
    """Without it, all that the file holds."""


def _kind(entry: Any) -> str:
    if not isinstance(entry, Mapping | Settings):
        return "<name>"
    is_file = any(key.startswith("fil") or key in TargetFile.model_fields for key in lowered(entry))
    return "<file>" if is_file else "<band>"


Entry = str | TargetFile | Band
_Entry = Annotated[
    Annotated[Text, Tag("<name>")]
    | Annotated[TargetFile, Tag("<file>")]
    | Annotated[Band, Tag("<band>")],
    Discriminator(_kind),
]


def bands_of(entries: Sequence[Entry]) -> list[Band]:
    return [entry for entry in entries if isinstance(entry, Band)]


def _one_kind(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    if 0 < len(bands_of(entries)) < len(entries):
        raise ValueError("lists spectrum files or bands, not both")
    if len(bands_of(entries)) > MAX_BANDS:
        raise ValueError(f"has at most {MAX_BANDS} bands")
    return entries


Targets = Annotated[
    tuple[_Entry, ...],
    OneOrMore,
    Field(min_length=1, max_length=MAX_TARGETS),
    AfterValidator(_one_kind),
]
"""Spectrum files or folders of them, each file a target; or the bands of one target."""


class TargetConstraintSettings(ModelSettings):
    """What else is asked of a cell that matches a target, in a study or in a comparison."""

    symmetry: SymmetryName = P4M.name
    """What a cell is held to. A target is Γ with the field along x."""
    constraints: Annotated[tuple[ConstraintSettings, ...], OneOrMore, Field(max_length=8)] = ()
    """Further limits that every target's cell must keep. Each needs its own band_ghz."""

    @model_validator(mode="after")
    def _constraints_have_bands(self) -> Self:
        if any(each.band_ghz is None for each in self.constraints):
            raise self.fault("constraints", "in an inverse design, give each its own band_ghz")
        return self

    @property
    def cell_symmetry(self) -> Symmetry:
        return SYMMETRIES[self.symmetry]
