import errno
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError, MetaOptError
from meta_opt.optimisers import loop as looping
from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.catalogue import METHODS
from meta_opt.optimisers.evaluations import Evaluations, evaluate_safely
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget, Choice
from meta_opt.problems.base import BIT, Objective, Space
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.study.comparison.judging import judge
from meta_opt.study.comparison.trace import Check, Trace


class Hill(SearchProblem):
    """It fails in three ways, each in a slab of its box."""

    space, objectives = Space.box([-2] * 4, [2] * 4), (Objective("height", True),)

    def __init__(self):
        self.calls = 0

    def evaluate(self, x):
        if (x[:, 0] > 1.7).any():
            raise RuntimeError("the mesh\nbroke")
        self.calls += len(x)
        return np.select([x[:, 1] > 1.7, x[:, 2] > 1.7], [np.nan, np.inf], -(x * x).sum(axis=1))

    def gradient(self, x):
        return self.evaluate(x), -2 * x


class Ones(SearchProblem):
    names = tuple(f"b{k}" for k in range(30))
    space = Space(names, np.zeros(30), np.full(30, 2.0), dict.fromkeys(names, BIT))
    objectives = (Objective("ones", True),)

    def evaluate(self, x):
        return (x >= 1).sum(axis=1)


def looped(name, problem, seed=0, **budget):
    config = OptimiserConfig(problem.space, len(problem.objectives), 7, seed)
    return Loop(problem, Choice(optimiser=name, population=7).make(config), Budget(**budget), 2)


def whole(loop):
    return Evaluations.joined(iter(loop.advance, None))


def same(a, b):
    np.testing.assert_equal(a[:-1], b[:-1])  # all but the clock


@pytest.mark.parametrize("name", METHODS)
def test_the_budget_is_exact_and_raising_it_is_the_same_as_having_had_it(name):
    kind = Ones if name == "binary-pso" else Hill
    small, large, charge = (12, 16, 1) if name == "gp" else (38, 100, 1 + (name == "adam"))
    first = whole(looped(name, kind(), evaluations=small))
    resumed = looped(name, problem := kind(), evaluations=large)
    for rows in (slice(5), slice(5, None)):
        assert resumed.replay(first.rows(rows))
    assert getattr(problem, "calls", 0) == 0
    rest = whole(resumed)
    assert (charge * len(first.x), charge * len(rest.x)) == (small, large - small)
    same(Evaluations.joined([first, rest]), whole(looped(name, kind(), evaluations=large)))


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"gp", "random", "optuna-random"}))
def test_each_optimiser_beats_random_search(name):
    kind = Ones if name == "binary-pso" else Hill
    found, chance = (whole(looped(each, kind(), evaluations=400)) for each in (name, "random"))
    assert np.nanmax(found.values) > np.nanmax(chance.values)


def test_a_ga_takes_bits():
    found = whole(looped("ga", Ones(), evaluations=600))
    assert found.x.dtype == bool
    assert found.values.max() == 30


def test_a_failure_costs_its_own_point_and_keeps_its_reason():
    x = 1.9 * np.eye(4)
    values, slopes, failure = evaluate_safely(Hill(), x, with_slopes=True)
    np.testing.assert_equal(values[:, 0], [np.nan] * 3 + [-(1.9**2)])
    assert failure.tolist() == [
        *("RuntimeError: the mesh broke", "the objective is NaN", "the objective is infinite", "")
    ]
    assert slopes[3, 3] == -3.8


def test_a_full_disk_or_a_wrong_shape_is_not_put_down_to_the_point():
    def full(x):
        raise OSError(errno.ENOSPC, "No space left on device")

    problem = Hill()
    problem.evaluate = full
    with pytest.raises(OSError, match="No space"):
        evaluate_safely(problem, np.zeros((3, 4)), False)
    problem.evaluate = lambda x: x.sum(axis=0)
    with pytest.raises(InputError, match=r"shape \(3, 1\), got \(4,\)"):
        evaluate_safely(problem, np.zeros((3, 4)), False)


def test_a_point_outside_the_box_is_refused():
    astray = SimpleNamespace(uses_slopes=False, ask=lambda: np.full((2, 4), 2.1))
    with pytest.raises(MetaOptError, match="outside the problem's bounds"):
        Loop(Hill(), astray, Budget(evaluations=2)).advance()


def test_a_verification_that_fails_leaves_the_other_checks():
    class Unsure(Hill):
        def verify(self, x):
            return Verification(1 / int(x[0, 0]) * np.ones(1))

    checks = [Check(k, 0.0, np.full((1, 4), 2 - k), np.zeros((1, 1))) for k in range(3)]
    judged = judge(Unsure(), checks)
    np.testing.assert_equal(np.ravel(judged.values), [0.5, 1, np.nan])
    assert list(judged.failures) == ["in verification, ZeroDivisionError: division by zero"]


def test_another_seeds_points_are_not_replayed():
    stored = whole(looped("ga", Hill(), evaluations=20))
    assert not looped("ga", Hill(), 1, evaluations=50).replay(stored)


def test_a_batch_that_ends_after_the_time_limit_is_kept_but_does_not_count(monkeypatch):
    problem = Ones()
    ticks = itertools.count()
    monkeypatch.setattr(looping, "time", SimpleNamespace(perf_counter=lambda: next(ticks) / 8))
    loop = looped("random", problem, seconds=2.7)
    trace, found = Trace(problem, loop, 10), whole(loop)
    trace.add(found)
    assert len(found.x) == 22 * 7
    assert (trace.count, trace.seconds) == (21 * 7, 21 / 8)


class Front(Hill):
    objectives = (Objective("a", True), Objective("b", False))

    def evaluate(self, x):
        return x[:, :2].round(1) * np.where(x[:, 2:3] > 1.5, np.nan, 1)


class Estimated(Hill):
    def verify(self, x):
        return Verification(self.evaluate(x))


@pytest.mark.parametrize("kind", [Hill, Estimated, Front])
@given(cuts=st.lists(st.integers(0, 120), max_size=6), seed=st.integers(0, 5))
def test_a_trace_holds_the_best_so_far_however_its_chunks_are_cut(kind, cuts, seed):
    loop = looped("random", problem := kind(), seed, evaluations=120)
    found, trace = whole(loop), Trace(problem, loop, 5)
    for first, end in itertools.pairwise(sorted([0, *cuts, 120])):
        trace.add(found.rows(slice(first, end)))
    checks = trace.checks()
    for check in checks:
        seen = [tuple(each) for each in found.values[: check.spent] if np.isfinite(each).all()]
        best = {max(seen)}
        if kind is Front:
            best = {
                p for p in seen if not any(q != p and q[0] >= p[0] and q[1] <= p[1] for q in seen)
            }
        assert set(map(tuple, check.values)) == best
    records = np.unique(np.fmax.accumulate(found.values[:, 0]), return_index=True)
    spent = [10, 16, 25, 40, 63, 100]
    if kind is Hill:
        spent = [k + 1 for value, k in zip(*records, strict=True) if np.isfinite(value) and k < 119]
    assert [check.spent for check in checks] == [*spent, 120]
