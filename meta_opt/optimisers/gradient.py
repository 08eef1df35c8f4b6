"""Adam from many starts at once, on a problem's gradient."""

from collections.abc import Callable

import numpy as np

from meta_opt.optimisers.settings import GradientSettings
from meta_opt.problems.base import Space

_BETAS = (0.9, 0.99)
_LAST_RATE = 0.02  # of the first

Gradient = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points ``(batch, dim)`` to their costs ``(batch,)`` and slopes ``(batch, dim)``."""


class LatentGradient:
    """One `ask` is a whole descent: it returns the best point that each start passed through.

    The learning rate falls on a cosine. A start whose cost reaches the threshold leaves the batch.
    """

    def __init__(
        self, space: Space, gradient: Gradient, starts: np.ndarray, settings: GradientSettings
    ) -> None:
        self._space, self._gradient, self._settings = space, gradient, settings
        self._starts = starts
        self.state: dict[str, np.ndarray] = {}

    def ask(self) -> np.ndarray:
        settings, x = self._settings, self.state.get("x", self._starts)
        best, least = x.copy(), np.full(len(x), np.inf)
        rows, mean, square = np.arange(len(x)), np.zeros_like(x), np.zeros_like(x)
        for step in range(1, settings.iterations + 1):
            cost, slope = self._gradient(x)
            better = cost < least[rows]
            best[rows[better]], least[rows[better]] = x[better], cost[better]
            going = (cost > settings.threshold) & np.isfinite(slope).all(axis=1)
            if not going.all():
                rows, x, slope, mean, square = (a[going] for a in (rows, x, slope, mean, square))
            if not len(rows):
                break
            mean += (1 - _BETAS[0]) * (slope - mean)
            square += (1 - _BETAS[1]) * (slope * slope - square)
            fall = (1 + np.cos(np.pi * (step - 1) / settings.iterations)) / 2
            rate = settings.learning_rate * (_LAST_RATE + (1 - _LAST_RATE) * fall)
            rate *= (1 - _BETAS[1] ** step) ** 0.5 / (1 - _BETAS[0] ** step)
            x = x - rate * mean / (np.sqrt(square) + 1e-12)
            x = x.clip(self._space.lower, self._space.upper)
        return best

    def tell(self, x: np.ndarray, costs: np.ndarray) -> None:
        self.state = {"x": x}
