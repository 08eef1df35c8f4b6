"""The solver's values of what a run held at each of its checks."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.errors import reason_for
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.study.comparison.trace import Check


class Judgement(NamedTuple):
    values: list[np.ndarray]
    """Of each check. The other fields are about the last."""
    predicted: np.ndarray
    designs: dict[str, np.ndarray]
    failures: Counter[str]
    calls: int = 0
    seconds_a_call: float | None = None


def judge(problem: SearchProblem, checks: Sequence[Check]) -> Judgement:
    """No point is solved twice. A problem with no `verify` is taken at its word."""
    returned = checks[-1]
    if not (problem.has("verify") and len(returned.x)):
        return Judgement([each.values for each in checks], returned.values, {}, Counter())
    points = {x.tobytes(): x for check in checks for x in check.x}
    start = time.perf_counter()
    known = {key: _verified(problem, x) for key, x in points.items()}
    seconds = (time.perf_counter() - start) / len(known) / problem.cells
    values = [
        np.concatenate([check.values[:0], *(known[x.tobytes()][0].values for x in check.x)])
        for check in checks
    ]
    last, failures = zip(*(known[x.tobytes()] for x in returned.x), strict=True)
    keys = last[0].designs if all(each.designs for each in last) else ()
    return Judgement(
        values,
        problem.predicted(returned.x, returned.values),
        {key: np.concatenate([each.designs[key] for each in last]) for key in keys},
        Counter(f"in verification, {each}" for each in failures if each),
        len(last) * problem.cells,
        seconds,
    )


def _verified(problem: SearchProblem, x: np.ndarray) -> tuple[Verification, str]:
    shape = (1, len(problem.objectives) + len(problem.constraints))
    try:
        found = problem.verify(x[None])
        found = found._replace(values=np.reshape(found.values, shape))
    except Exception as error:
        return Verification(np.full(shape, np.nan)), reason_for(error)
    return found, "" if np.isfinite(found.values).all() else "the solver gave no value"
