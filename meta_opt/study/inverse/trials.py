"""The Optuna trials of an inverse design."""

from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import unpack_targets
from meta_opt.problems.spaces.cells import latent_space
from meta_opt.study.inverse.rounds import InverseRounds, unpack_cells
from meta_opt.study.inverse.settings import InverseStudy
from meta_opt.study.job_trials import JobResult, OneTrialEach
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import Searched


class InverseTrials(OneTrialEach):
    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives, self._limits = InverseRounds.objectives, Constraints(study)
        self.constraints = [each.name for each in self._limits.terms]
        self._targets = unpack_targets(inputs)
        self.distributions = {
            "target": IntDistribution(0, len(self._targets) - 1),
            "sheet_ohms": CategoricalDistribution(study.films),
            "round": CategoricalDistribution(InverseRounds.rounds),
        }

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
        for cell in unpack_cells(batch):
            target = self._targets[cell.target]
            params = {"target": cell.target, "sheet_ohms": cell.sheet_ohms, "round": cell.origin}
            figures = {"target_name": target.name, **cell.figures(target, self.study.tolerance_mse)}
            design = (cell.target, cell.sheet_ohms, cell.code.tobytes())
            figures |= self._limits.figures(cell.excess)
            excess = dict(zip(self.constraints, cell.excess.tolist(), strict=True))
            trial = Trial([float(target.mse(cell.gamma))], params, figures, constraints=excess)
            yield JobResult(trial, cell.failure, design)


job_trials = InverseTrials


def searched(study: InverseStudy, number: int, inputs: Arrays, width: int) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    targets, source = len(inputs["name"]), "evaluator" if study.is_simulated else "surrogate"
    choices = {"sheet_ohms": study.films, "target": range(targets)}
    space = latent_space(1, width - len(choices), choices)
    return Searched(space, InverseRounds.objectives, source), study.search.population * targets
