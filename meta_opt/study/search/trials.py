"""The Optuna trials of a plain search: its evaluations, under the variables' own names."""

from collections.abc import Sequence

import numpy as np

from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.problems.base import spread
from meta_opt.study.search.settings import EVALUATED, SearchStudy
from meta_opt.study.search.variables import values_at
from meta_opt.study.storage.publishing import Published, Trial

MOST_TRIALS = 2000
"""The dashboard slows down past so many. Our tables keep every evaluation."""


def sampled(count: int, best: Sequence[int] = ()) -> np.ndarray:
    """The numbers of the evaluations, of `count`, that become trials.

    Past `MOST_TRIALS`, a quarter are the first of `best`, and the rest are spread over the search.
    """
    kept = np.array(best[: MOST_TRIALS // 4], int)
    others = np.setdiff1d(np.arange(count), kept)
    return np.union1d(kept, others[spread(len(others), MOST_TRIALS - len(kept))])


def quantities_of(study: SearchStudy, values: Sequence[float]) -> dict[str, float]:
    """What the evaluator gave, from an evaluation's stored objectives and excesses."""
    count = len(study.objectives)
    found = dict(zip(study.quantities, values[:count], strict=False))
    for limit, excess in zip(study.limits, values[count:], strict=True):
        found.setdefault(limit.quantity, limit.bound + limit.sign * excess)
    return found


def evaluated_trials(study: SearchStudy, some: Evaluations, numbers: np.ndarray) -> Published:
    """A trial for each of `some` evaluations, which have these `numbers` in the search."""
    count, limits = len(study.objectives), [each.name for each in study.limits]
    trials = []
    for number, point, values, failure in zip(
        numbers.tolist(), some.x, some.values.tolist(), some.failure.tolist(), strict=True
    ):
        params, key = values_at(study.variables, point), f"evaluation {number}"
        if failure:
            trials.append(Trial(None, params, {"evaluation": number, "failure": failure}, key=key))
            continue
        further = dict(list(quantities_of(study, values).items())[count:])
        excess = dict(zip(limits, values[count:], strict=True))
        attributes = {**further, "evaluation": number}
        trials.append(Trial(values[:count], params, attributes, key=key, constraints=excess))
    distributions = {name: each.distribution() for name, each in study.variables.items()}
    return Published(EVALUATED, distributions, trials, study.directions, constraints=limits)
