"""The Optuna trials of a study of coding sequences."""

from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution

from meta_opt.study.coding.problem import ORIGINS, CodingProblem, coding_space
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.job_trials import JobResult, OneTrialEach
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import Searched


class CodingTrials(OneTrialEach):
    files = ("design.png", "rcs.csv")

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives, self._unpack = CodingProblem.objectives, CodingProblem.unpack
        self.distributions = {"origin": CategoricalDistribution(ORIGINS)}

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        for each in self._unpack(batch):
            figures = each.figures
            trial = Trial([figures["lobe_reduction_db"]], {"origin": each.origin}, figures)
            yield JobResult(trial, design=each.coding.tobytes())


job_trials = CodingTrials


def searched(study: CodingStudy, number: int, inputs: Arrays, width: int) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    space = coding_space(study, len(inputs["cells"]))
    return Searched(space, CodingProblem.objectives, CodingProblem.source), study.search.population
