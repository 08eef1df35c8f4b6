"""The keys of a pair study and of a stack study. Importing this loads no solver."""

import itertools
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from meta_opt.errors import InputWarning
from meta_opt.geometry.catalogue import CATALOGUE, EARLIER_CATALOGUE
from meta_opt.optimisers.settings import PairSearch, PlainSearch, SearchSettings
from meta_opt.problems.cell_settings import CellSettings
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.spaces.stack_settings import StackSettings
from meta_opt.settings import AnyCase, Count
from meta_opt.solvers.periodic.layers import passed_share
from meta_opt.study.cells.settings import CellStudy, LatentStudy
from meta_opt.study.settings import PREDICTED, VERIFIED, Study


class PairSettings(DesignSettings, CellSettings):
    cells: Annotated[Count, Field(le=2)] = 2
    """Two make a chessboard. One is an absorber, a converter or a filter on its own."""

    @property
    def cell_count(self) -> int:
        return self.cells

    @property
    def passed_share(self) -> float:
        return passed_share(self.stack)

    def films_for(self, goal: Goal) -> tuple[float, ...]:
        return tuple(film for film in self.films if goal.admits(self.stack.with_film(film)))

    @model_validator(mode="after")
    def _has_a_goal(self) -> Self:
        if not any(map(self.films_for, self.polish.goals)):
            raise self.fault("polish.goals", f"none is for one of the films {list(self.films)}")
        return self


def _design_rounds_kept(study: Any, outgrown: Any) -> int:
    """Those that both studies begin with, but never the assessment."""
    both = zip(study.round_names, outgrown.round_names[:-1], strict=False)
    return len(list(itertools.takewhile(lambda names: names[0] == names[1], both)))


def _endless_unless_said(study: Any, is_endless: bool) -> Any:
    """Studies that were stored before there was a finite panel lack the key, and stay endless."""
    if "endless" in study.full_wave.model_fields_set:
        return study
    full_wave = study.full_wave.model_copy(update={"endless": is_endless})
    return study.model_copy(update={"full_wave": full_wave})


class PairStudy(PairSettings, LatentStudy):
    budgets = (*LatentStudy.budgets, "polish.rounds", "full_wave.rounds")

    problem: Annotated[Literal["pair"], AnyCase] = "pair"
    search: PairSearch = SearchSettings()

    def rounds_kept(self, outgrown: Any) -> int:
        return super().rounds_kept(outgrown) * _design_rounds_kept(self, outgrown)

    def as_stored(self) -> Study:
        return _endless_unless_said(self, True)

    def as_begun(self, stored: Study, folder: Path) -> Study:
        return _endless_unless_said(self, not getattr(stored, "is_finite", True))


class StackStudy(StackSettings, CellStudy):
    budgets = ("search.evaluations", "polish.rounds", "full_wave.rounds")

    problem: Annotated[Literal["stack"], AnyCase] = "stack"
    search: PlainSearch = PlainSearch()

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (*(f"{PREDICTED}-films-{count}" for count in sorted(set(self.films))), VERIFIED)

    def rounds_kept(self, outgrown: Any) -> int:
        return (self.search == outgrown.search) * _design_rounds_kept(self, outgrown)

    def as_stored(self) -> Study:
        return _endless_unless_said(self, True)

    def as_begun(self, stored: Study, folder: Path) -> Study:
        materials = getattr(stored, "materials", {})
        earlier = {
            name: stock
            for name, stock in EARLIER_CATALOGUE.items()
            if materials.get(name) == stock and self.materials.get(name) == CATALOGUE[name]
        }
        if earlier:
            warnings.warn(
                f"{folder} goes on with the figures that it began with for {', '.join(earlier)}; "
                "for the makers' design values, use another --out",
                InputWarning,
                stacklevel=2,
            )
        begun = self.model_copy(update={"materials": self.materials | earlier})
        return _endless_unless_said(begun, not getattr(stored, "is_finite", True))
