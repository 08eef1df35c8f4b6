"""The Optuna trials of a tuning study."""

import json
from collections.abc import Iterator
from typing import Any

from meta_opt.problems.base import Objective
from meta_opt.study.job_trials import JobResult, OneTrialEach
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.tuning.problem import distribution_of, unpack_trained


class TuningTrials(OneTrialEach):
    files = ()

    def __init__(self, study: Any, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self.objectives = [Objective(f"validation_{study.objective}", False)]

    def _results(self, batch: Arrays) -> Iterator[JobResult]:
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
            yield JobResult(Trial(curve[-1:], params, figures, (), steps, is_pruned), each.failure)


job_trials = TuningTrials
