"""The Optuna trials of a study's costly jobs, from its settings and stored batches alone.

Each class imports what its kind of study needs, and no more.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    IntDistribution,
)

from meta_opt.problems.base import Objective
from meta_opt.study.publishing import Published, Trial
from meta_opt.study.store import Arrays
from meta_opt.study.trials import of_kind

SAME_AS = "same_as_trial"


class JobTrials(ABC):
    """The trials of `study` so far. `inputs` are what its database keeps of other files."""

    objectives: Sequence[Objective]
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
        return Published(kind, self.distributions, trials, of_kind(kind, self.objectives))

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


class _Result(NamedTuple):
    trial: Trial
    failure: str = ""
    design: Hashable = None
    """The same for equal designs; None where they cannot come twice."""


class _OneEach(JobTrials):
    """Each result of a job is the next trial."""

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self._numbers: dict[Hashable, int] = {}

    @abstractmethod
    def _results(self, batch: Arrays) -> Iterator[_Result]: ...

    def add(self, batch: Arrays) -> Sequence[Trial]:
        first = len(self.trials)
        for number, (trial, failure, design) in enumerate(self._results(batch), start=first):
            if design is None or failure or self._numbers.setdefault(design, number) == number:
                self.trials.append(self.numbered(number, trial, failure))
            else:
                self.trials.append(self.repeat(number, trial.params, self._numbers[design]))
        return self.trials[first:]


class InverseTrials(_OneEach):
    def __init__(self, study: Any, inputs: Arrays) -> None:
        from meta_opt.problems.inverse import InverseProblem
        from meta_opt.problems.targets import unpack_targets

        super().__init__(study, inputs)
        self.objectives, self._unpack = InverseProblem.objectives, InverseProblem.unpack
        self._targets = unpack_targets(inputs)
        self.distributions = {
            "target": IntDistribution(0, len(self._targets) - 1),
            "sheet_ohms": CategoricalDistribution(study.films),
            "round": CategoricalDistribution(InverseProblem.rounds),
        }

    def _results(self, batch: Arrays) -> Iterator[_Result]:
        for cell in self._unpack(batch):
            target = self._targets[cell.target]
            params = {"target": cell.target, "sheet_ohms": cell.sheet_ohms, "round": cell.origin}
            figures = {"target_name": target.name, **cell.figures(target, self.study.tolerance_mse)}
            design = (cell.target, cell.sheet_ohms, cell.code.tobytes())
            yield _Result(
                Trial([float(target.mse(cell.gamma))], params, figures), cell.failure, design
            )


class CodingTrials(_OneEach):
    files = ("design.png", "rcs.csv")

    def __init__(self, study: Any, inputs: Arrays) -> None:
        from meta_opt.problems.coding import ORIGINS, CodingProblem

        super().__init__(study, inputs)
        self.objectives, self._unpack = CodingProblem.objectives, CodingProblem.unpack
        self.distributions = {"origin": CategoricalDistribution(ORIGINS)}

    def _results(self, batch: Arrays) -> Iterator[_Result]:
        for each in self._unpack(batch):
            figures = each.figures
            trial = Trial([figures["lobe_reduction_db"]], {"origin": each.origin}, figures)
            yield _Result(trial, design=each.coding.tobytes())


class TuningTrials(_OneEach):
    files = ()

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives = [Objective(f"validation_{study.objective}", False)]

    def _results(self, batch: Arrays) -> Iterator[_Result]:
        from meta_opt.problems.tuning import distribution_of, unpack_trained

        for each in unpack_trained(batch):
            if each.state == "tested":
                continue
            params, curve = json.loads(each.params), each.curve.tolist()
            for dimension in self.study.space:
                self.distributions[dimension.key] = distribution_of(
                    dimension, params[dimension.key]
                )
            figures = {"seconds": each.seconds, **json.loads(each.figures)}
            steps, is_pruned = list(enumerate(curve, start=1)), each.state == "pruned"
            yield _Result(Trial(curve[-1:], params, figures, (), steps, is_pruned), each.failure)


class ShapeTrials(_OneEach):
    files = ("design.png", "rcs.csv")

    def __init__(self, study: Any, inputs: Arrays) -> None:
        from meta_opt.problems.shape_jobs import heights_space, stored_sheet
        from meta_opt.problems.sheet_settings import AIMS

        super().__init__(study, inputs)
        is_random = study.problem == "uncertainty"
        self.objectives = [Objective("departure_db" if is_random else "sector_dbsm", True)]
        self._space = heights_space(stored_sheet(inputs), study.heights_m)
        roles = CategoricalDistribution(("random",) if is_random else ("flat", *AIMS))
        self.distributions = {**self._space.distributions(), "role": roles}

    def _results(self, batch: Arrays) -> Iterator[_Result]:
        columns = (batch["role"].tolist(), batch["heights_m"], batch["values"].tolist())
        for role, heights_m, (solved, predicted) in zip(*columns, strict=True):
            params = {**self._space.named(heights_m), "role": role}
            yield _Result(
                Trial([solved], params, {"predicted": predicted}), design=heights_m.tobytes()
            )


def job_trials(study: Any, inputs: Arrays) -> JobTrials:
    """For any kind of study but a comparison, with no batch added yet."""
    if study.problem in ("pair", "stack"):
        from meta_opt.study.design_trials import DesignTrials

        return DesignTrials(study, inputs)
    kinds: dict[str, Callable[[Any, Arrays], JobTrials]] = {
        "inverse": InverseTrials,
        "coding": CodingTrials,
        "tune": TuningTrials,
    }
    return kinds.get(study.problem, ShapeTrials)(study, inputs)
