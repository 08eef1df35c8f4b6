"""How the RCS in decibels spreads over random shapes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from meta_opt.problems.base import Space, spread
from meta_opt.progress import Progress, quietly

_NUMBERS = 15_000_000  # that are held at once
_PILOT_SHAPES, _PILOT_ANGLES, _DRAWS = 4000, 250, 10_000


class Spread(NamedTuple):
    """Each is ``(cuts, theta, V or H)``."""

    mean_dbsm: np.ndarray
    deviation_db: np.ndarray
    kurtosis: np.ndarray
    quantiles_dbsm: np.ndarray
    """With a first axis for the quantiles."""
    shares: np.ndarray
    """``(mean or deviation, parts)``: how a sample's squared error divides into independent parts.
    There are few, since neighbouring angles stray together."""

    def standard_errors(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the mean and of the deviation, in a sample of `count` shapes."""
        variance_of_variance = (self.kurtosis - (count - 3) / (count - 1)) / count
        return self.deviation_db / count**0.5, self.deviation_db * variance_of_variance**0.5 / 2

    def chances(self, rms_standard_errors: Sequence[float]) -> list[float]:
        """That sampling alone leaves the mean, and the deviation, so far off over all angles."""
        squares = np.random.default_rng(0).chisquare(1, (_DRAWS, self.shares.shape[1]))
        return (squares @ self.shares.T >= np.square(rms_standard_errors)).mean(axis=0).tolist()


def predicted_spread(
    model: Any,
    space: Space,
    count: int,
    quantiles: Sequence[float],
    rng: np.random.Generator,
    progress: Progress = quietly,
) -> Spread:
    """By Monte Carlo. Quantiles are averaged over parts of some 20,000 shapes, to bound memory."""
    pilot = pilot_sample(model, space)
    centre = pilot.mean(axis=0)
    parts = -(-count * centre.size // _NUMBERS)
    sizes = np.diff(np.arange(parts + 1) * count // parts).tolist()
    powers, levels = np.zeros((4, centre.size)), np.zeros((len(quantiles), centre.size))
    for number, size in enumerate(sizes):
        progress("Predicting shapes", sum(sizes[:number]), count)
        apart = (model.predict_shapes(space.uniform(size, rng)) - centre).reshape(size, -1).T.copy()
        apart.sort()
        rank = np.multiply(quantiles, size - 1)
        below, share = rank.astype(int), rank % 1
        between = apart[:, below] * (1 - share) + apart[:, np.minimum(below + 1, size - 1)] * share
        levels += between.T * size / count
        squares = apart * apart
        sums = (np.vecdot(squares, each) for each in (apart, squares))
        powers += np.array([apart.sum(axis=1), squares.sum(axis=1), *sums], float) / count
    progress("Predicting shapes", count, count)
    m1, m2, m3, m4 = powers.reshape(4, *centre.shape)
    variance = np.maximum(m2 - m1**2, 1e-20)
    fourth = m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4
    return Spread(
        centre + m1,
        np.sqrt(variance * count / (count - 1)),
        np.maximum(fourth / variance**2, 1),
        centre + levels.reshape(-1, *centre.shape),
        _shares((pilot - centre).reshape(len(pilot), -1)),
    )


def pilot_sample(model: Any, space: Space) -> np.ndarray:
    """The predicted RCS of some shapes that are always the same."""
    return model.predict_shapes(space.uniform(_PILOT_SHAPES, np.random.default_rng(0)))


def _shares(apart: np.ndarray) -> np.ndarray:
    """The eigenvalues of the correlation between angles, of the RCS and of its square."""
    some = apart[:, spread(apart.shape[1], _PILOT_ANGLES)].astype(float)
    columns = np.stack([some, some**2 - (some**2).mean(axis=0)])
    columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-30
    return np.linalg.eigvalsh(columns.mT @ columns) / some.shape[1]
