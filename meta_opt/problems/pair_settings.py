"""The goal of a pair study, and the effort to spend on it. Importing this loads no solver."""

from typing import Self

from pydantic import model_validator

from meta_opt.problems.cell_settings import CellSettings
from meta_opt.problems.design_settings import DesignSettings, Goal


class PairSettings(DesignSettings, CellSettings):
    def films_for(self, goal: Goal) -> tuple[float, ...]:
        return tuple(film for film in self.films if goal.admits(self.stack.with_film(film)))

    @model_validator(mode="after")
    def _has_a_goal(self) -> Self:
        if not any(map(self.films_for, self.polish.goals)):
            raise self.fault("polish.goals", f"none is for one of the films {list(self.films)}")
        return self
