"""One number for each check of a run: its objective, or its front's hypervolume."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import moocore
import numpy as np

from meta_opt.problems.base import Objective, costs
from meta_opt.study.comparison.result import Result

_REFERENCE = 1.1  # in each objective, where the reference front spans 0 to 1
_LOG_SPAN = 100
_LABELS = {
    "mse": "MSE",
    "rcs_reduction_db": "reduction in dB, by local periodicity",
    "phase_error_deg": "phase error in degrees",
    "score_db": "score in dB, by local periodicity",
}


def objective_label(name: str) -> str:
    """An objective's name in words. A user's own name stays as it is."""
    return _LABELS.get(name, name)


def scored_by(objectives: Sequence[Objective]) -> Objective:
    """What scores a run on a problem that has these objectives."""
    return Objective("hypervolume", True) if len(objectives) > 1 else objectives[0]


class Curve(NamedTuple):
    spent: np.ndarray
    seconds: np.ndarray
    score: np.ndarray
    """NaN where the run had nothing feasible that the solver could verify."""


class Scoring:
    """How the `results` of one problem are scored.

    Fronts are scaled by a reference front: the true one if it is known, else the best of all runs.
    """

    def __init__(self, results: Sequence[Result]) -> None:
        self.objectives = results[0].objectives
        self.is_constrained = bool(results[0].constraints)
        self.is_front = len(self.objectives) > 1
        self.name, self.maximise = scored_by(self.objectives)
        self.sign = -1 if self.maximise else 1
        """Turns a score into a cost."""
        if self.is_front:
            found = np.concatenate([each.fronts[-1] for each in results])
            pooled = self._costs(results[0].true_front if len(results[0].true_front) else found)
            front = (
                moocore.filter_dominated(pooled) if len(pooled) else np.zeros((1, found.shape[1]))
            )
            self._ideal, span = front.min(axis=0), np.ptp(front, axis=0)
            self._span = np.where(span > 0, span, 1)
            self._reference = (front - self._ideal) / self._span
        scores = np.concatenate([self.curve(each).score for each in results])
        scores = scores[np.isfinite(scores)]
        is_positive = len(scores) and scores.min() > 0
        self.is_log = bool(
            is_positive and not self.maximise and scores.max() > _LOG_SPAN * scores.min()
        )
        """Whether it is an error that spans decades, and so is compared by ratios."""
        worst = self.sign * (self.sign * scores).max() if len(scores) else 0.0
        self._margin = (np.ptp(np.r_[scores, 0]) or 1.0) if self.is_constrained else 0.0
        self.worst = worst + self.sign * self._margin
        """What a run with no score counts as: the worst that any run ever showed. With constraints
        it is worse still, so that no feasible run ties with an infeasible one."""

    def _costs(self, values: np.ndarray) -> np.ndarray:
        return costs(self.objectives, values[np.isfinite(values).all(axis=1)])

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return (self._costs(values) - self._ideal) / self._span

    def score(self, values: np.ndarray) -> float:
        if not np.isfinite(values).all(axis=1).any():
            return np.nan
        if self.is_front:
            return float(moocore.hypervolume(self._scaled(values), ref=_REFERENCE))
        return float(values[0, 0])

    def igd_plus(self, values: np.ndarray) -> float:
        scaled = self._scaled(values)
        return float(moocore.igd_plus(scaled, self._reference)) if len(scaled) else np.nan

    def curve(self, result: Result) -> Curve:
        score = np.full(len(result.sizes), np.nan)
        if self.is_front:
            score[:] = list(map(self.score, result.fronts))
        else:
            score[result.sizes > 0] = result.counted(result.values)[:, 0]
        return Curve(result.spent, result.seconds, score)

    def filled(self, scores: np.ndarray) -> np.ndarray:
        """`scores`, with `worst` for each run that has none."""
        return np.where(np.isfinite(scores), scores, self.worst)

    def reported(self, statistic: Callable[[np.ndarray], Any], scores: np.ndarray) -> np.ndarray:
        """A statistic of the `filled` scores. With constraints, NaN where it depends on `worst`."""
        found = np.array(statistic(self.filled(scores)))
        if not self.is_constrained:
            return found
        other = statistic(
            np.where(np.isfinite(scores), scores, self.worst + self._margin * self.sign)
        )
        return np.where(np.isclose(found, other, 0, 1e-9 * self._margin), found, np.nan)


def best_candidate(results: Sequence[Result], trials: int) -> int:
    """Of `results` by seed and then by trial: the trial with the best mean rank, or the first."""
    from scipy.stats import rankdata

    scoring = Scoring(results)
    cost = scoring.sign * np.array([scoring.score(each.fronts[-1]) for each in results])
    ranks = rankdata(np.nan_to_num(cost, nan=np.inf).reshape(-1, trials), axis=1)
    return int(ranks.mean(axis=0).argmin())
