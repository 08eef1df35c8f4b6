"""The Optuna trials of a flexible sheet's studies."""

from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution

from meta_opt.problems.base import Objective
from meta_opt.problems.sheet_settings import AIMS
from meta_opt.problems.spaces.shapes import heights_space, reported_values, stored_sheet
from meta_opt.study.job_trials import JobResult, OneTrialEach
from meta_opt.study.sheets.settings import WorstCaseStudy
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import Searched


class ShapeTrials(OneTrialEach):
    files = ("design.png", "rcs.csv")

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        is_random = study.problem == "uncertainty"
        self.objectives = [Objective("departure_db" if is_random else "sector_dbsm", True)]
        self._space = heights_space(stored_sheet(inputs), study.heights_m)
        roles = CategoricalDistribution(("random",) if is_random else ("flat", *AIMS))
        self.distributions = {**self._space.distributions(), "role": roles}

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        columns = (batch["role"].tolist(), batch["heights_m"], batch["values"][:, 1].tolist())
        for role, heights_m, predicted, solved in zip(
            *columns, reported_values(batch), strict=True
        ):
            params = {**self._space.named(heights_m), "role": role}
            yield JobResult(
                Trial([solved], params, {"predicted": predicted}), design=heights_m.tobytes()
            )


job_trials = ShapeTrials


def searched(
    study: WorstCaseStudy, number: int, inputs: Arrays, width: int
) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    space = heights_space(stored_sheet(inputs), study.heights_m)
    objectives = [Objective("sector_dbsm", number == 0)]
    return Searched(space, objectives, "surrogate"), study.search.population
