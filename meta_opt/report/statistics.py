"""The statistics of a comparison. Seeds are the first axis, and lower costs are better."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 2000


def iqm(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The interquartile mean: that of the middle half."""
    return stats.trim_mean(values, 0.25, axis=axis)


def iqm_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its 95% percentile bootstrap interval over the seeds. NaN for a single seed."""
    if len(values) < 2:
        return values[0] * np.nan, values[0] * np.nan
    found = stats.bootstrap(
        (values,), iqm, n_resamples=_RESAMPLES, batch=200, method="percentile", rng=0
    )
    return found.confidence_interval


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
    ahead: int
    behind: int
    p_holm: float
    effect: float
    """The matched-pairs rank-biserial correlation: 0 for no difference, 1 for a win every time."""


def pairwise(costs: np.ndarray) -> list[PairTest]:
    """Wilcoxon's signed-rank test of every two optimisers, with Holm's correction."""
    if min(costs.shape) < 2:
        return []
    from scikit_posthocs import posthoc_wilcoxon

    # As lists: it would read an array of two seeds as labels and values.
    p = posthoc_wilcoxon(costs.T.tolist(), zero_method="zsplit", p_adjust="holm").to_numpy()
    tests, total = [], len(costs) * (len(costs) + 1) / 2
    for a, b in itertools.combinations(range(costs.shape[1]), 2):
        gain = costs[:, b] - costs[:, a]
        effect = float(np.sign(gain) @ stats.rankdata(abs(gain)) / total)
        tests.append(PairTest(*((a, b) if effect >= 0 else (b, a)), float(p[a, b]), abs(effect)))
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
