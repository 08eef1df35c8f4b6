"""The goal of a study whose stack is searched too. Importing this loads no solver."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from meta_opt.errors import did_you_mean
from meta_opt.geometry.catalogue import CATALOGUE, FOILS_OHMS, Stock, name_of
from meta_opt.geometry.stack import MAX_FILMS, Dielectric, SideMm, Stack, ThicknessMm
from meta_opt.problems.design_settings import DesignSettings, FullWaveSettings
from meta_opt.settings import Count, Label, Number, OneOrMore, OrList, within


def _from_catalogue(given: Any) -> Any:
    """A list of the catalogue's names, or names with their own figures or with none."""
    given = {given: None} if isinstance(given, str) else given
    known, found = {name.lower(): name for name in CATALOGUE}, dict[str, Any]()
    for key in given if isinstance(given, dict | list | tuple) else ():
        own = given[key] if isinstance(given, dict) else None
        if own is None and (name := str(key).strip().lower()) not in known:
            hint = did_you_mean(name, CATALOGUE)
            raise ValueError(f"{str(key)[:60]} is not in the catalogue; {hint}")
        found |= {known[name]: CATALOGUE[known[name]]} if own is None else {str(key): own}
    return found


class _CautiousFullWave(FullWaveSettings):
    """A free stack allows cells so unlike that their coupling would undo the gain."""

    caution: Annotated[Number, within(0, 10, "")] = 0.15


class StackSettings(DesignSettings):
    cells: Annotated[Count, Field(le=2)] = 2
    """One is an absorber, and two a chessboard."""
    alike: bool = False
    """Grow both cells from one absorber, so that they barely couple."""
    period_mm: SideMm = 8.0
    max_thickness_mm: ThicknessMm
    films: Annotated[
        tuple[Annotated[Count, Field(le=MAX_FILMS)], ...], OneOrMore, Field(min_length=1)
    ] = (1, 2)
    """How many films a stack may have."""
    films_ohms: Annotated[
        tuple[Annotated[Number, within(5, 10_000, "ohm per square")], ...],
        OneOrMore,
        Field(min_length=1, max_length=20),
    ] = FOILS_OHMS
    materials: Annotated[
        dict[Label, Stock],
        BeforeValidator(_from_catalogue),
        Field(min_length=1, max_length=50),
        OrList,
    ] = CATALOGUE
    full_wave: _CautiousFullWave = _CautiousFullWave()

    @property
    def cell_count(self) -> int:
        return self.cells

    @property
    def is_one_pattern(self) -> bool:
        return self.alike or self.cells == 1

    @property
    def reports_front(self) -> bool:
        return False

    def in_words(self, stack: Stack) -> str:
        return " / ".join(
            f"{each.thickness_mm:g} mm {name_of(each, self.materials)}"
            if isinstance(each, Dielectric)
            else f"{each.sheet_ohms:g} ohm"
            for each in stack.layers
        )

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        carriers = [each for each in self.materials.values() if each.kind == "laminate"]
        if not carriers:
            raise self.fault("materials", "needs a laminate, to carry the film")
        least = max(self.films) * min(min(each.thicknesses_mm) for each in carriers)
        if least > self.max_thickness_mm:
            raise self.fault("max_thickness_mm", f"the thinnest laminates come to {least:g} mm")
        if self.min_feature_mm > self.period_mm / 8:
            raise self.fault(
                "min_feature_mm", f"must be at most an eighth of the {self.period_mm:g} mm period"
            )
        for number, goal in enumerate(self.polish.goals):
            if goal.sheet_ohms is not None:
                raise self.fault(f"polish.goals.{number}", "choose the foils with films_ohms")
            if goal.films not in (None, *self.films):
                raise self.fault(f"polish.goals.{number}", f"films must be in {list(self.films)}")
        return self
