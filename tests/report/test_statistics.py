"""Against figures that can be worked out by hand."""

import numpy as np
import pytest

from meta_opt.optimisers.result import Result
from meta_opt.report import statistics
from meta_opt.report.break_even import break_even_rows
from meta_opt.report.scores import Scoring, best_candidate
from meta_opt.report.standings import Standings

NO_FRONT = np.zeros((0, 2))


def result(spent, fronts, maximise=(False,), true_front=NO_FRONT, seconds_each=1.0, **facts):
    fronts = [np.reshape(np.array(each, float), (-1, len(maximise))) for each in fronts]
    return Result(
        *(np.array(spent), seconds_each * np.array(spent), np.array(list(map(len, fronts)))),
        *(np.concatenate(fronts), np.zeros((1, 1)), fronts[-1], true_front, {}),
        {"objectives": [(f"f{k}", each) for k, each in enumerate(maximise)], **facts},
    )


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert statistics.iqm(np.array([-1e9, 0, 1, 2, 3, 6, 7, 1e9])) == 3


def test_its_interval_covers_the_truth_about_as_often_as_it_says():
    low, high = statistics.iqm_interval(np.random.default_rng(0).normal(5, 1, (15, 400)))
    assert 0.90 <= ((low < 5) & (high > 5)).mean() <= 0.98


def test_three_optimisers_that_always_finish_in_one_order():
    rng = np.random.default_rng(0)
    costs = 100 * rng.random((10, 1)) + [1, 0, 2] + 0.5 * rng.random((10, 3))
    assert statistics.mean_ranks(costs).tolist() == [2, 1, 3]
    assert statistics.friedman(costs) == pytest.approx((20, np.exp(-10)))  # n (k - 1), 2 degrees
    tests = statistics.pairwise(costs)
    assert [(each.ahead, each.behind, each.effect) for each in tests] == [
        (1, 0, 1),
        (0, 2, 1),
        (1, 2, 1),
    ]
    assert [each.p_holm for each in tests] == pytest.approx([3 * 2 / 2**10] * 3)


def test_one_small_loss_and_a_dead_heat():
    gains = np.array([-1.0, 2, 3, 4, 5, 6])
    ((ahead, _, p, effect),) = statistics.pairwise(np.c_[gains, 0 * gains])
    assert (ahead, p, effect) == pytest.approx((1, 2 * 2 / 2**6, (20 - 1) / 21))
    assert [each[2:] for each in statistics.pairwise(np.ones((6, 3)))] == [(1, 0)] * 3
    assert np.isnan(statistics.friedman(np.ones((6, 3)))).all()


def test_expected_running_time_charges_a_failed_run_in_full():
    runs = [result([10, 40, 100], values, [True]) for values in ([1, 5, 4], [1, 2, 3], [7, 8, 9])]
    standings = Standings("p", ["a"], [[each] for each in runs], success=5)
    assert standings.expected(0, "spent") == (2, (40 + 100 + 10) / 2)
    assert standings.expected(0, "spent", np.full(3, 10)) == (0, np.inf)
    assert standings.bands[0, "spent"].middle.tolist() == pytest.approx([3, 5, 16 / 3])


def test_a_run_that_returned_nothing_ranks_last():
    results = [[result([5], [[]]), result([2, 5], [3.0, 1.0]), result([5], [np.nan])]]
    assert Standings("p", "abc", results, None).order[0] == 1
    assert best_candidate(results[0], 3) == 1


def test_tuning_takes_the_best_mean_rank_and_not_the_best_mean():
    by_seed = [[1, 2], [1, 2], [1000, 2]]
    assert best_candidate([result([1], [each]) for row in by_seed for each in row], 2) == 0
    assert best_candidate([result([1], [each], [True]) for row in by_seed for each in row], 2) == 1


def test_hypervolume_and_igd_plus_on_the_scale_of_the_best_front():
    ends, middle = [[20, 100], [10, 0]], [[15, 50]]  # the first objective is maximised
    scoring = Scoring([result([1], [each], [True, False]) for each in (ends, middle)])
    assert scoring.score(np.array(middle, float)) == pytest.approx(0.6**2)
    assert scoring.score(np.array(ends, float)) == pytest.approx(1.1**2 - 1)
    assert scoring.igd_plus(np.array(middle, float)) == pytest.approx((0.5 + 0 + 0.5) / 3)
    true = np.array([[0, 1], [1, 0.0]])
    known = Scoring([result([1], [[[1, 1]]], [False, False], true)])
    assert known.igd_plus(np.ones((1, 2))) == 1


def test_break_even_costs_both_ways_to_the_same_quality():
    shared = {"training_cells": 9_900, "verify_calls": 1, "verify_seconds": 2.0}
    usual = result([50, 100, 200], [9, 5, 5], source="solver", calls={"solver": 200}, **shared)
    quick, poor = (
        result([20, 200], values, seconds_each=0.1, source="surrogate", calls={}, **shared)
        for values in ([5, 1], [9, 8])
    )
    standings = Standings(
        "p", ["usual", "mixed", "poor"], [[usual, quick, poor], [usual, poor, poor]], None
    )
    mixed, never = break_even_rows(standings, training_hours=1)
    assert (mixed["matches"], mixed["calls"], mixed["baseline_calls"]) == (1, 2, 101)
    assert mixed["designs_by_calls"] == 100
    assert (mixed["seconds"], mixed["baseline_seconds"]) == (2 + 20 + 2 * 2, 102)
    assert mixed["designs_by_seconds"] == np.ceil((19_800 + 3_600) / 76)
    assert never["designs_by_calls"] == never["designs_by_seconds"] == np.inf
