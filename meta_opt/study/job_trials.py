"""The Optuna trials of a study's costly jobs, from its settings and stored batches alone."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
)

from meta_opt.problems.base import Objective
from meta_opt.study.kinds import part_of
from meta_opt.study.storage.publishing import Published, Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import of_kind

SAME_AS = "same_as_trial"


class JobTrials(ABC):
    """The trials of `study` so far. `inputs` are what its database keeps of other files."""

    objectives: Sequence[Objective]
    constraints: Sequence[str] = ()
    """Their names."""
    files: Sequence[str] = ("design.png", "spectrum.csv")
    """What the dashboard offers of each trial."""

    def __init__(self, study: Any, inputs: Arrays) -> None:
        self.study, self.inputs = study, inputs
        self.distributions: dict[str, BaseDistribution] = {}
        self.trials: list[Trial] = []

    @abstractmethod
    def add(self, batch: Arrays) -> Sequence[Trial]:
        """Take in the next stored batch. Returns the trials that it adds or changes."""

    def published(self, trials: Sequence[Trial]) -> Published:
        kind = self.study.trial_kinds[-1]
        objectives = of_kind(kind, self.objectives)
        return Published(kind, self.distributions, trials, objectives, constraints=self.constraints)

    def whole(self, batches: Iterable[Arrays]) -> Published:
        """Every trial, once `batches` have been added."""
        for batch in batches:
            self.add(batch)
        return self.published(self.trials)

    def repeat(self, number: int, params: Mapping[str, Any], original: int) -> Trial:
        """A trial that only has the design of trial `original` again. It is never a best trial."""
        return self.numbered(number, Trial(None, params, {SAME_AS: original}, is_pruned=True))

    def numbered(self, number: int, trial: Trial, failure: str = "") -> Trial:
        """`trial` with its key, source and files; or as a failure, if there is a reason."""
        source, key = {"source": self.study.job_source}, str(number)
        if failure:
            return Trial(None, trial.params, {**source, "failure": failure}, key=key)
        paths = [f"{number}/{file}" for file in self.files]
        return trial._replace(attributes={**source, **trial.attributes}, artifacts=paths, key=key)


class JobResult(NamedTuple):
    trial: Trial
    failure: str = ""
    design: Hashable = None
    """The same for equal designs; None where they cannot come twice."""


class OneTrialEach(JobTrials):
    """Each result of a job is the next trial."""

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self._numbers: dict[Hashable, int] = {}

    @abstractmethod
    def _results(self, batch: Arrays) -> Iterator[JobResult]: ...

    def add(self, batch: Arrays) -> Sequence[Trial]:
        first = len(self.trials)
        for number, (trial, failure, design) in enumerate(self._results(batch), start=first):
            if design is None or failure or self._numbers.setdefault(design, number) == number:
                self.trials.append(self.numbered(number, trial, failure))
            else:
                self.trials.append(self.repeat(number, trial.params, self._numbers[design]))
        return self.trials[first:]


def job_trials(study: Any, inputs: Arrays) -> JobTrials:
    """Those of the study's kind, with no batch added yet."""
    return part_of(study.problem, "trials").job_trials(study, inputs)
