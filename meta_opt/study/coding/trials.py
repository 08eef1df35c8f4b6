"""The Optuna trials of a study of coding sequences."""

from collections.abc import Iterator, Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution

from meta_opt.study.coding.full_wave import FIGURE, Judged, JudgedProblem, is_judged, unpack
from meta_opt.study.coding.problem import ORIGINS, CodingProblem, coding_space
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.job_trials import JobResult, JobTrials, OneTrialEach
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


class JudgedTrials(CodingTrials):
    """Only the finite panel gives a trial its value. Until then, the trial is pruned."""

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives = JudgedProblem.objectives

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        for each in super()._results(batch):
            yield each._replace(trial=each.trial._replace(values=None, is_pruned=True))

    def add(self, batch: Arrays) -> Sequence[Trial]:
        if not isinstance(judged := unpack(batch)[0], Judged):
            return super().add(batch)
        trial = self.trials[number := self._numbers[judged.coding.tobytes()]]
        self.trials[number] = trial._replace(
            values=None if judged.failure else [float(judged.figures[FIGURE])],
            attributes={**trial.attributes, **judged.figures},
            is_pruned=False,
        )
        return [self.trials[number]]


def job_trials(study: CodingStudy, inputs: Arrays) -> JobTrials:
    return (JudgedTrials if is_judged(inputs) else CodingTrials)(study, inputs)


def searched(study: CodingStudy, number: int, inputs: Arrays, width: int) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    space = coding_space(study, len(inputs["cells"]))
    return Searched(space, CodingProblem.objectives, CodingProblem.source), study.search.population
