"""Adam (Kingma and Ba, 2015) from many starts at once."""

from collections.abc import Callable, Sequence

import numpy as np

from meta_opt.optimisers.base import Optimiser, OptimiserConfig

_BETAS = (0.9, 0.99)
_LAST_RATE = 0.02  # of the first
_PROBE = 1e-4  # of a variable's range: large enough for an objective in single precision

Gradient = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points ``(batch, dim)`` to their costs ``(batch,)`` and slopes ``(batch, dim)``."""


class _Descents:
    """One descent a row. Its rate falls on a cosine, from `step` times each variable's range."""

    def __init__(
        self, config: OptimiserConfig, x: np.ndarray, iterations: int, step: float
    ) -> None:
        self._space, self._iterations = config.space, iterations
        self._rate = step * (config.space.upper - config.space.lower)
        self.x, self.age = x.astype(float), np.zeros((len(x), 1), int)
        self._mean, self._square = np.zeros((2, *x.shape))

    def move(self, slope: np.ndarray) -> None:
        self._mean += (1 - _BETAS[0]) * (slope - self._mean)
        self._square += (1 - _BETAS[1]) * (slope * slope - self._square)
        fall = (1 + np.cos(np.pi / self._iterations * self.age)) / 2
        self.age += 1
        share = _LAST_RATE + (1 - _LAST_RATE) * fall
        share *= (1 - _BETAS[1] ** self.age) ** 0.5 / (1 - _BETAS[0] ** self.age)
        x = self.x - share * self._rate * self._mean / (np.sqrt(self._square) + 1e-12)
        self.x = x.clip(self._space.lower, self._space.upper)

    def keep(self, rows: np.ndarray) -> None:
        self.x, self.age = self.x[rows], self.age[rows]
        self._mean, self._square = self._mean[rows], self._square[rows]

    def restart(self, rows: np.ndarray, x: np.ndarray) -> None:
        self.x[rows] = x
        self.age[rows] = self._mean[rows] = self._square[rows] = 0


def _rise(costs: np.ndarray, probed: np.ndarray) -> np.ndarray:
    """From each start to its probes: the rise of its broken constraints, or else of its cost.

    `costs` is ``(starts, 1 + constraints)``, and `probed` is ``(starts, probes, 1 + constraints)``.
    """
    is_followed = costs > 0
    is_followed[:, 0] = ~is_followed[:, 1:].any(axis=1)
    return ((probed - costs[:, None]) * is_followed[:, None]).sum(axis=2)


class Adam(Optimiser):
    """A descent begins again elsewhere when it has had its iterations, fails, or meets no slope.

    Where it is told no slopes, it next asks for the points of a forward difference. Where a
    constraint is broken, it descends on the excess instead of the cost.
    """

    uses_slopes = takes_constraints = True

    def __init__(self, config: OptimiserConfig, iterations: int, step: float) -> None:
        self._config, self._iterations, self._rng = config, iterations, config.rng(1)
        self._descents = _Descents(config, config.first(), iterations, step)
        space = config.space
        self._smooth = np.flatnonzero([name not in space.choices for name in space.names])
        self._unprobed: np.ndarray | None = None

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def _probes(self) -> np.ndarray:
        """Each start's offsets ``(starts, smooth variables)``, all toward the inside of the box."""
        space, x = self._config.space, self._descents.x
        offset = _PROBE * (space.upper - space.lower)
        return np.where(x + offset > space.upper, -offset, offset)[:, self._smooth]

    def ask(self) -> np.ndarray:
        x = self._descents.x
        if self._unprobed is None:
            return x.copy()
        probes = x[:, None].repeat(len(self._smooth), axis=1)
        probes[:, np.arange(len(self._smooth)), self._smooth] += self._probes()
        return probes.reshape(-1, x.shape[1])

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        descents, slope = self._descents, np.zeros_like(self._descents.x)
        costs = np.where(np.isfinite(costs), costs, np.nan)
        if self._unprobed is not None:
            probed = costs.reshape(len(slope), -1, costs.shape[1])
            costs, self._unprobed = self._unprobed, None
            slope[:, self._smooth] = _rise(costs, probed) / self._probes()
        elif slopes is not None:
            slope[:, self._smooth] = slopes[:, self._smooth]
        elif len(self._smooth):
            self._unprobed = costs
            return
        is_stuck = ~np.isfinite(np.c_[costs, slope]).all(axis=1) | ~slope.any(axis=1)
        slope[is_stuck] = 0
        if self._config.constraints:  # the cost and the excess have unrelated units
            slope[~is_stuck] /= np.linalg.norm(slope[~is_stuck], axis=1, keepdims=True)
        descents.move(slope)
        if (over := is_stuck | (descents.age[:, 0] >= self._iterations)).any():
            descents.restart(over, self._config.draw(over.sum(), self._rng))


class WholeDescents(Optimiser):
    """Each `ask` is a leg of so many iterations on a cheap `gradient`, which it calls itself.

    It returns the best point that each start passed through, for a better model to judge. A start
    whose cost reaches the threshold leaves the batch.
    """

    def __init__(
        self,
        config: OptimiserConfig,
        gradient: Gradient,
        legs: Sequence[int],
        step: float,
        threshold: float,
    ) -> None:
        self._config, self._gradient, self._legs = config, gradient, iter(legs)
        self._step, self._threshold, self._best = step, threshold, config.first()

    def ask(self) -> np.ndarray:
        iterations, best = next(self._legs), self._best.copy()
        descents = _Descents(self._config, best, iterations, self._step)
        rows, least = np.arange(len(best)), np.full(len(best), np.inf)
        for _ in range(iterations):
            cost, slope = self._gradient(descents.x)
            better = cost < least[rows]
            best[rows[better]], least[rows[better]] = descents.x[better], cost[better]
            going = (cost > self._threshold) & np.isfinite(slope).all(axis=1)
            if not going.all():
                rows, slope = rows[going], slope[going]
                descents.keep(going)
            if not len(rows):
                break
            descents.move(slope)
        self._best = best
        return best

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        """The next leg goes on from the same points, whatever is thought of them."""
