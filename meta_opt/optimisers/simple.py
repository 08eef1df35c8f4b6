"""The optimisers that neither pymoo nor Optuna has in a batched form."""

from collections.abc import Sequence

import numpy as np

from meta_opt.optimisers.base import Optimiser, OptimiserConfig, screened


class RandomSearch(Optimiser):
    def __init__(self, config: OptimiserConfig) -> None:
        self._config, self._rng, self._x = config, config.rng(1), config.first()

    def ask(self) -> np.ndarray:
        return self._x

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        self._x = self._config.draw(self._config.population, self._rng)


class BinarySwarm(Optimiser):
    """Kennedy and Eberhart's binary PSO: a bit is 1 with the probability sigmoid(velocity).

    v ← w v + c1 r1 (own best − x) + c2 r2 (swarm's best − x), limited to ± `max_velocity`.
    """

    def __init__(
        self, config: OptimiserConfig, w: float, c1: float, c2: float, max_velocity: float
    ) -> None:
        self._w, self._pulls, self._limit = w, (c1, c2), max_velocity
        self._rng, self._x = config.rng(1), config.first() >= 1
        self._velocity = np.zeros(self._x.shape)
        self._best, self._least = self._x.astype(float), np.full(len(self._x), np.inf)

    def ask(self) -> np.ndarray:
        return self._x

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        cost, x = screened(costs)[:, 0], self._x
        better = cost < self._least
        self._best[better], self._least[better] = x[better], cost[better]
        velocity = self._w * self._velocity
        for pull, best in zip(
            self._pulls, (self._best, self._best[self._least.argmin()]), strict=True
        ):
            velocity += pull * self._rng.random(x.shape) * (best - x)
        self._velocity = velocity.clip(-self._limit, self._limit)
        self._x = self._rng.random(x.shape) < 1 / (1 + np.exp(-self._velocity))


class SideBySide(Optimiser):
    """Independent optimisers in one batch. Each one's number becomes its points' last variable."""

    def __init__(self, optimisers: Sequence[Optimiser]) -> None:
        self._optimisers, self.takes_constraints = optimisers, optimisers[0].takes_constraints

    def ask(self) -> np.ndarray:
        batches = [optimiser.ask() for optimiser in self._optimisers]
        sizes = [len(each) for each in batches]
        self._ends = np.cumsum(sizes)[:-1]
        return np.c_[np.concatenate(batches), np.arange(len(sizes)).repeat(sizes)]

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        for optimiser, some in zip(self._optimisers, np.split(costs, self._ends), strict=True):
            optimiser.tell(some)
