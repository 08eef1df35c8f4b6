"""Evaluated points, and evaluating a batch so that a failure costs one point alone."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError, reason_for
from meta_opt.problems.searchable import SearchProblem


class Evaluations(NamedTuple):
    """Consecutive evaluations of one run, one a row."""

    x: np.ndarray
    values: np.ndarray
    """The objectives, and then each constraint's excess. NaN for a failure."""
    slopes: np.ndarray
    """Of the objective, with no columns if they were not asked for."""
    failure: np.ndarray
    """The reason, or empty text."""
    batch: np.ndarray
    """How many batches the optimiser had asked for before."""
    seconds: np.ndarray
    """The run's clock at the end of the batch. It counts the optimiser and the problem alone."""

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Evaluations:
        """From a stored batch. Before format 3, one held only `x` and `values`."""
        count = len(values := arrays["values"])
        blanks = (np.zeros((count, 0)), np.full(count, ""), np.zeros(count, int), np.zeros(count))
        rest = (arrays.get(*each) for each in zip(cls._fields[2:], blanks, strict=True))
        return cls(arrays["x"], values, *rest)

    @classmethod
    def joined(cls, pieces: Iterable[Evaluations]) -> Evaluations:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def rows(self, which: slice | np.ndarray) -> Evaluations:
        return Evaluations(*(column[which] for column in self))


def evaluate_safely(
    problem: SearchProblem, x: np.ndarray, with_slopes: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, slopes and failures. A batch that raises is evaluated again, point by point."""
    count, width = len(x), len(problem.objectives) + len(problem.constraints)
    try:
        given = x.copy()  # a problem may write into it
        values, slopes = problem.gradient(given) if with_slopes else (problem.evaluate(given), ())
        values, slopes = np.array(values, float), np.array(slopes, float)
    except Exception as error:
        reason = reason_for(error)
        if count > 1:
            alone = (evaluate_safely(problem, point[None], with_slopes) for point in x)
            return tuple(map(np.concatenate, zip(*alone, strict=True)))  # type: ignore[return-value]
        slopes = np.full((1, x.shape[1] * with_slopes), np.nan)
        return np.full((1, width), np.nan), slopes, np.array([reason])
    values = values[:, None] if values.shape == (count,) else values
    if values.shape != (count, width) or (with_slopes and slopes.shape != x.shape):
        raise InputError(
            f"{type(problem).__name__}: {count} points need values of the shape ({count}, {width})"
            f"{f' and slopes of {x.shape}' * with_slopes}, got {values.shape}"
        )
    failure = np.full(count, "")
    if not np.isfinite(values).all():
        objectives, excess = np.split(values, [len(problem.objectives)], axis=1)
        reasons = {
            "the objective is NaN": np.isnan(objectives),
            "the objective is infinite": np.isinf(objectives),
            "a constraint is not finite": ~np.isfinite(excess),
        }
        failure = np.select([each.any(axis=1) for each in reasons.values()], list(reasons), "")
        values[failure != ""] = np.nan
    return values, slopes if with_slopes else np.zeros((count, 0)), failure
