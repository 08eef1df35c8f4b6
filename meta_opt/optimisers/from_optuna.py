"""Any Optuna sampler as ask and tell on arrays. Its trials stay in memory."""

import numpy as np
import optuna

from meta_opt.optimisers.base import Optimiser, OptimiserConfig
from meta_opt.problems.optuna_studies import create_quietly

_KNOW_CONSTRAINTS = (
    optuna.samplers.TPESampler,
    optuna.samplers.GPSampler,
    optuna.samplers.NSGAIISampler,
    optuna.samplers.NSGAIIISampler,
)


class FromOptuna(Optimiser):
    def __init__(
        self, config: OptimiserConfig, sampler: optuna.samplers.BaseSampler, starts: int = 0
    ) -> None:
        """The first `starts` trials come from the config, and not from the sampler."""
        self._config, self._distributions = config, config.space.distributions()
        self.takes_constraints = isinstance(sampler, _KNOW_CONSTRAINTS)
        self._study = create_quietly(sampler=sampler, directions=["minimize"] * config.objectives)
        for point in config.first(starts) if starts and config.has_starts else ():
            self._study.enqueue_trial(config.space.named(point))

    def ask(self) -> np.ndarray:
        count, space = self._config.population, self._config.space
        self._asked = [self._study.ask(self._distributions) for _ in range(count)]
        return np.array([space.point(trial.params) for trial in self._asked])

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        count = self._config.objectives
        for trial, cost in zip(self._asked, costs, strict=True):
            if np.isfinite(cost).all():
                for number, excess in enumerate(cost[count:].tolist()):
                    trial.set_constraint(str(number), excess)
                self._study.tell(trial, cost[:count].tolist())
            else:
                self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
