"""The statistics of a comparison. Seeds are the first axis, and lower costs are better."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05
"""A difference is significant where p is below this, and an interval misses this often at most."""
INTERVAL_SEEDS = 11
"""The fewest seeds that give an interval. Ten miss a whole quarter of the outcomes 5.6% of the
time, and nothing in them would show it."""
_DRAWS = 4000


def iqm(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The interquartile mean: that of the middle half."""
    return stats.trim_mean(values, 0.25, axis=axis)


def iqm_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An interval that holds the true interquartile mean at least 95% of the time.

    A plain bootstrap is too narrow on few seeds, most of all where some runs stall and the others
    converge. Here no shape of distribution is assumed. The n sorted values part the distribution
    into n + 1 gaps, whose probabilities are the gaps between n uniform draws. The low end puts each
    gap's probability on the value below it, and the high end on the value above.

    Args:
        values: ``(seeds, ...)``.

    Returns:
        The low and the high ends, each ``(...)``. NaN with fewer than `INTERVAL_SEEDS` seeds.
    """
    if len(values) < INTERVAL_SEEDS:
        return values[0] * np.nan, values[0] * np.nan
    draws = np.sort(np.random.default_rng(0).random((_DRAWS, len(values))))
    weights = 2 * np.diff(draws.clip(0.25, 0.75), prepend=0.25, append=0.75)
    ordered = np.sort(values, axis=0)
    below, above = np.concatenate([ordered[:1], ordered]), np.concatenate([ordered, ordered[-1:]])
    low = np.quantile(weights @ below, LEVEL / 2, axis=0)
    high = np.quantile(weights @ above, 1 - LEVEL / 2, axis=0)
    return low, high


def mean_ranks(costs: np.ndarray) -> np.ndarray:
    """Of ``(blocks, optimisers)``; 1 is the best."""
    return stats.rankdata(costs, axis=1).mean(axis=0)


def friedman(costs: np.ndarray) -> tuple[float, float]:
    """χ² and p. NaN with under three optimisers or two blocks, or where all tie."""
    if costs.shape[1] < 3 or len(costs) < 2 or not np.ptp(costs, axis=1).any():
        return np.nan, np.nan
    statistic, p = stats.friedmanchisquare(*costs.T)
    return float(statistic), float(p)


class PairTest(NamedTuple):
    """Two optimisers by their indices, the better ranked one first."""

    ahead: int
    behind: int
    p_holm: float
    effect: float
    """The matched-pairs rank-biserial correlation: 1 if `ahead` wins on every seed, and negative
    if `behind` does better seed by seed."""

    @property
    def significant(self) -> str:
        """``yes``, ``no``, or ``reversed`` where the test favours the optimiser that is behind."""
        if not self.p_holm < LEVEL:
            return "no"
        return "yes" if self.effect > 0 else "reversed"


def seeds_for_significance(optimisers: int) -> int:
    """The fewest seeds on which `pairwise` can find a difference among two or more optimisers."""
    return math.floor(math.log2(2 * math.comb(optimisers, 2) / LEVEL)) + 1


def pairwise(costs: np.ndarray, order: Sequence[int]) -> list[PairTest]:
    """Wilcoxon's signed-rank test of every two optimisers, with Holm's correction.

    Args:
        costs: ``(seeds, optimisers)``.
        order: The optimisers' indices, best first.

    Returns:
        A test for each pair, in that order. Empty with a single seed or optimiser.
    """
    if min(costs.shape) < 2:
        return []
    from scikit_posthocs import posthoc_wilcoxon

    # As lists: it would read an array of two seeds as labels and values.
    p = posthoc_wilcoxon(costs.T.tolist(), zero_method="zsplit", p_adjust="holm").to_numpy()
    tests, total = [], len(costs) * (len(costs) + 1) / 2
    for a, b in itertools.combinations(order, 2):
        gain = costs[:, b] - costs[:, a]
        effect = float(np.sign(gain) @ stats.rankdata(abs(gain)) / total)
        tests.append(PairTest(a, b, float(p[a, b]), effect))
    return tests


def first_hits(effort: np.ndarray, cost: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The effort at which one run's cost first met each target; infinite if it never did."""
    met = cost <= np.asarray(targets)[..., None]
    return np.where(met.any(axis=-1), effort[met.argmax(axis=-1)], np.inf)


def expected_running_time(hits: np.ndarray, totals: np.ndarray) -> float:
    """The effort of all runs, each until it succeeded or ended, over the successes."""
    successes = np.isfinite(hits).sum()
    return float(np.minimum(hits, totals).sum() / successes) if successes else np.inf


def held(effort: np.ndarray, score: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """A run's score at each effort of `grid`: its latest check's, or NaN before the first."""
    return np.r_[np.nan, score][np.searchsorted(effort, grid, "right")]
