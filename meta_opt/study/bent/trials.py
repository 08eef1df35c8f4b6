"""The Optuna trials of a bent panel's studies."""

from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution

from meta_opt.problems.sheet_settings import AIMS
from meta_opt.study.bent.settings import BendStudy, BentWorstCaseStudy
from meta_opt.study.bent.stored import FLAT, figures
from meta_opt.study.job_trials import JobResult, JobTrials, OneTrialEach
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import Searched


class _BentTrials(OneTrialEach):
    files = ("design.png", "rcs.csv")

    def _with(self, batch: Arrays, params: list[dict[str, Any]]) -> Iterator[JobResult]:
        found = figures(self.study, self.inputs, batch["parts_m2"])
        for each, named in zip(found, params, strict=True):
            yield JobResult(Trial([each[self.study.objective.name]], named, each))


class CylinderTrials(_BentTrials):
    """The parameter is the curvature, which a flat panel has too."""

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives, ends = [study.objective], (study.cylinders[0], study.cylinders[-1])
        low, high = (1e3 / each.radius_mm for each in ends)
        self.distributions = {"curvature_per_m": FloatDistribution(low, high)}

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        return self._with(batch, [{"curvature_per_m": 1e3 / r} for (r,) in batch["point"].tolist()])


class ShapeTrials(_BentTrials):
    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives, roles = [study.objective], CategoricalDistribution((*AIMS, FLAT))
        self.distributions = {**study.space.distributions(), "role": roles}

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        shapes = zip(
            batch["role"].tolist(), map(self.study.space.named, batch["point"]), strict=True
        )
        return self._with(batch, [{**heights, "role": role} for role, heights in shapes])


def job_trials(study: Any, inputs: Arrays) -> JobTrials:
    return (CylinderTrials if isinstance(study, BendStudy) else ShapeTrials)(study, inputs)


def searched(
    study: BentWorstCaseStudy, number: int, inputs: Arrays, width: int
) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    objectives = [study.objective._replace(maximise=AIMS[number] == "lowest")]
    return Searched(study.space, objectives, study.job_source), study.search.population
