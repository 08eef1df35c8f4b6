"""Adam (Kingma and Ba, 2015) from many starts at once."""

from collections.abc import Callable, Sequence

import numpy as np

from meta_opt.optimisers.base import Optimiser, OptimiserConfig

_BETAS = (0.9, 0.99)
_LAST_RATE = 0.02  # of the first
_PROBE = 1e-4  # of a variable's range: large enough for an objective in single precision

Gradient = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points ``(batch, dim)`` to their costs ``(batch,)`` and slopes ``(batch, dim)``."""


class Adam(Optimiser):
    """One descent from each point of the first population. Drive it by ask and tell, or `descend`.

    By ask and tell, a descent begins again elsewhere when it has had its iterations, fails, or
    meets no slope. Where it is told no slopes, it next asks for the points of a forward difference.
    Where a constraint is broken, it descends on the excess instead of the cost.

    Args:
        config: The space and the starts.
        iterations: Of one descent, over which the learning rate falls on a cosine.
        step: The first learning rate, as a share of each variable's range.
    """

    uses_slopes = takes_constraints = True

    def __init__(self, config: OptimiserConfig, iterations: int, step: float) -> None:
        space = config.space
        self._config, self._iterations, self._rng = config, iterations, config.rng(1)
        self._rate = step * (space.upper - space.lower)
        self._smooth = np.flatnonzero([name not in space.choices for name in space.names])
        self._x = config.first().astype(float)
        self._age = np.zeros((len(self._x), 1), int)
        self._mean, self._square = np.zeros((2, *self._x.shape))
        self._unprobed: np.ndarray | None = None

    def _move(self, slope: np.ndarray) -> None:
        self._mean += (1 - _BETAS[0]) * (slope - self._mean)
        self._square += (1 - _BETAS[1]) * (slope * slope - self._square)
        fall = (1 + np.cos(np.pi / self._iterations * self._age)) / 2
        self._age += 1
        share = _LAST_RATE + (1 - _LAST_RATE) * fall
        share *= (1 - _BETAS[1] ** self._age) ** 0.5 / (1 - _BETAS[0] ** self._age)
        x = self._x - share * self._rate * self._mean / (np.sqrt(self._square) + 1e-12)
        self._x = x.clip(self._config.space.lower, self._config.space.upper)

    def descend(self, gradient: Gradient, threshold: float) -> np.ndarray:
        """Run every descent to its end on a cheap `gradient`, with no restart. Call it once.

        A descent ends early when its cost reaches `threshold`, or its slope is not finite.

        Returns:
            The best point that each start passed through.
        """
        best = self._x.copy()
        rows, least = np.arange(len(best)), np.full(len(best), np.inf)
        for _ in range(self._iterations):
            cost, slope = gradient(self._x)
            better = cost < least[rows]
            best[rows[better]], least[rows[better]] = self._x[better], cost[better]
            going = (cost > threshold) & np.isfinite(slope).all(axis=1)
            if not going.all():
                state = (rows, slope, self._x, self._age, self._mean, self._square)
                rows, slope, self._x, self._age, self._mean, self._square = (
                    each[going] for each in state
                )
            if not len(rows):
                break
            self._move(slope)
        return best

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def _probes(self) -> np.ndarray:
        """Each start's offsets ``(starts, smooth variables)``, all toward the inside of the box."""
        space = self._config.space
        offset = _PROBE * (space.upper - space.lower)
        return np.where(self._x + offset > space.upper, -offset, offset)[:, self._smooth]

    def ask(self) -> np.ndarray:
        if self._unprobed is None:
            return self._x.copy()
        probes = self._x[:, None].repeat(len(self._smooth), axis=1)
        probes[:, np.arange(len(self._smooth)), self._smooth] += self._probes()
        return probes.reshape(-1, self._x.shape[1])

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        costs, slope = np.where(np.isfinite(costs), costs, np.nan), np.zeros_like(self._x)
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
        self._move(slope)
        if (over := is_stuck | (self._age[:, 0] >= self._iterations)).any():
            self._x[over] = self._config.draw(over.sum(), self._rng)
            self._age[over] = self._mean[over] = self._square[over] = 0


def _rise(costs: np.ndarray, probed: np.ndarray) -> np.ndarray:
    """From each start to its probes: the rise of its broken constraints, or else of its cost.

    `costs` is ``(starts, 1 + constraints)``, and `probed` is ``(starts, probes, 1 + constraints)``.
    """
    is_followed = costs > 0
    is_followed[:, 0] = ~is_followed[:, 1:].any(axis=1)
    return ((probed - costs[:, None]) * is_followed[:, None]).sum(axis=2)


class WholeDescents(Optimiser):
    """Asks for the ends of `Adam.descend`, so that a better model than `gradient` judges them.

    Each `ask` takes the next of `legs`, a count of iterations, and goes on from the last points.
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
        self._step, self._threshold = step, threshold

    def ask(self) -> np.ndarray:
        adam = Adam(self._config, next(self._legs), self._step)
        best = adam.descend(self._gradient, self._threshold)
        self._config = self._config._replace(starts=best)
        return best

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        """The next leg goes on from the same points, whatever their costs."""
