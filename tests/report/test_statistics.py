"""Against figures that can be worked out by hand."""

import numpy as np
import pytest
from scipy import stats

from meta_opt.study.comparison import statistics
from meta_opt.study.comparison.break_even import break_even_rows
from meta_opt.study.comparison.plots import problem_figures
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.scores import Scoring, best_candidate
from meta_opt.study.comparison.settings import ComparisonSettings
from meta_opt.study.comparison.standings import Standings
from meta_opt.study.comparison.tables import comparison_tables
from meta_opt.study.comparison.words import outcome_sentences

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


QUANTILES = {
    "normal": stats.norm.ppf,
    "errors over decades": stats.lognorm(2).ppf,
    "wild outliers": stats.cauchy.ppf,
    "half stall": lambda p: p + 100 * (p > 0.5),
    "three in ten stall": lambda p: p + 100 * (p > 0.7),
    "a few plateaus": lambda p: np.floor(3 * p**2),
}


@pytest.mark.slow
@pytest.mark.parametrize("quantile", QUANTILES.values(), ids=QUANTILES)
@pytest.mark.parametrize("seeds", [11, 12, 15, 40])
def test_a_95_percent_interval_covers_95_percent_whatever_the_distribution(quantile, seeds):
    truth = quantile(np.linspace(0.25, 0.75, 100_001)).mean()
    values = quantile(np.random.default_rng(0).random((seeds, 1500)))
    low, high = statistics.iqm_interval(values)
    assert ((low <= truth) & (truth <= high)).mean() >= 0.95
    middle = statistics.iqm(values)
    assert ((low <= middle + 1e-9) & (middle - 1e-9 <= high)).all()


def test_of_successes_and_failures_the_interval_is_clopper_and_pearsons():
    exact = stats.binomtest(30, 60).proportion_ci(0.95, "exact")
    interval = statistics.iqm_interval(np.repeat([0.0, 1.0], 30))
    assert interval == pytest.approx([2 * (share - 0.25) for share in exact], abs=0.01)


@pytest.mark.parametrize("seeds", [1, 3, 5, 10])
def test_too_few_seeds_give_no_interval(seeds):
    assert np.isnan(statistics.iqm_interval(np.arange(float(seeds)))).all()


@pytest.mark.parametrize("optimisers", [2, 3, 8])
def test_the_stated_count_of_seeds_is_the_least_that_can_be_significant(optimisers):
    needed, order = statistics.seeds_for_significance(optimisers), range(optimisers)
    costs = np.arange(optimisers) + 0.5 * np.random.default_rng(0).random((needed, optimisers))
    assert {each.significant for each in statistics.pairwise(costs, order)} == {"yes"}
    assert {each.significant for each in statistics.pairwise(costs[1:], order)} == {"no"}


def test_three_optimisers_that_always_finish_in_one_order():
    rng = np.random.default_rng(0)
    costs = 100 * rng.random((10, 1)) + [1, 0, 2] + 0.5 * rng.random((10, 3))
    assert statistics.mean_ranks(costs).tolist() == [2, 1, 3]
    assert statistics.friedman(costs) == pytest.approx((20, np.exp(-10)))  # n (k - 1), 2 degrees
    tests = statistics.pairwise(costs, [1, 0, 2])
    assert [(each.ahead, each.behind, each.effect) for each in tests] == [
        (1, 0, 1),
        (1, 2, 1),
        (0, 2, 1),
    ]
    assert [each.p_holm for each in tests] == pytest.approx([3 * 2 / 2**10] * 3)


def test_one_small_loss_and_a_dead_heat():
    gains = np.array([-1.0, 2, 3, 4, 5, 6])
    ((ahead, _, p, effect),) = statistics.pairwise(np.c_[gains, 0 * gains], [1, 0])
    assert (ahead, p, effect) == pytest.approx((1, 2 * 2 / 2**6, (20 - 1) / 21))
    assert [each[2:] for each in statistics.pairwise(np.ones((6, 3)), range(3))] == [(1, 0)] * 3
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


def standings_of(name, predicted=None, **scores):
    """Of runs with one check each, from each optimiser's scores by seed. Less is better."""
    facts = {"calls": {}, "gradient_ratio": None, "settings": {}, "failures": {}}
    facts |= {"source": "surrogate", "verify_calls": 1, "verify_seconds": None}
    runs = [
        [result([10], [each], **facts) for each in row]
        for row in zip(*scores.values(), strict=True)
    ]
    for row, value in zip(runs, predicted or (), strict=False):
        row[0] = row[0]._replace(predicted=np.array([[value]], float))
    return Standings(name, list(scores), runs, None)


def tables_of(*problems, seeds=None):
    given = {"problems": ["ackley"], "optimisers": ["ga"], "budget": {"evaluations": 10}}
    settings = ComparisonSettings(**given, seeds=seeds or len(problems[0].scores))
    return comparison_tables(problems, settings)


def test_optimism_is_the_gap_between_its_neighbours():
    """Most runs were rated too well, but the middle prediction is worse than the middle value."""
    standings = standings_of("p", predicted=[0.9, 9, 2.9, 3.9], a=[1, 2, 3, 4])
    (row,) = tables_of(standings)["ranking"].rows
    assert (row["value"], row["predicted"], row["optimism"]) == pytest.approx((2.5, 3.4, -0.9))


def test_ahead_follows_the_ranking_though_the_other_wins_more_seeds():
    a = np.arange(10.0, 26)
    b = a - np.linspace(0.01, 0.02, 16) + 0.9 * (a == 17)
    standings = standings_of("p", b=b, a=a)
    tables = tables_of(standings)
    ranking, (pair,) = tables["ranking"].rows, tables["pairs"].rows
    assert [(row["optimiser"], row["rank"]) for row in ranking] == [("a", 1), ("b", 2)]
    assert (pair["ahead"], pair["significant"]) == ("a", "reversed")
    assert pair["effect"] == pytest.approx((16 - 120) / 136)
    assert "Reversed marks" in tables["ranking"].caption
    assert "it does significantly worse than b" in outcome_sentences([standings], 16)[0]


def test_the_outcome_names_the_winner_and_its_significant_leads():
    base, noise = np.arange(10.0, 22), np.linspace(1, 2, 12)
    close = base + 0.1 + 0.3 * noise * (-1) ** np.arange(12)
    one = standings_of("one", far=base + noise, best=base, close=close)
    two = standings_of("two", far=base + noise, best=base, close=base)
    assert outcome_sentences([one, two], 12) == [
        "On one, best ranks first with 15.50 (f0); it is significantly ahead of far, but not of "
        "close.",
        "On two, best and close share first place with 15.50 (f0); best is significantly ahead of "
        "far, but not of close.",
        "best ranks first on every problem.",
    ]
    tables = tables_of(one, two)
    assert [row["behind_first"] for row in tables["ranking"].rows[:3]] == ["", "no", "yes"]
    assert [row["ranks"] for row in tables["overall"].rows] == ["1, 1", "2, 1", "3, 3"]
    assert "95\\% interval." in tables["ranking"].latex("ranking")


def test_few_seeds_of_an_unfinished_study_claim_nothing():
    standings = standings_of("p", a=[1, 2, 3], b=[4, 6, 8])
    assert outcome_sentences([standings], 15) == [
        "The study is unfinished, with 3 of 15 seeds done; its results may change.",
        "On p, a ranks first with 2.00 (f0), but no lead can be significant with fewer than 6 "
        "seeds.",
    ]
    tables = tables_of(standings, seeds=15)
    assert all("unfinished" in table.latex(name) for name, table in tables.items())
    assert not {"low", "high"} & set(tables["ranking"].shown)
    assert np.isnan(standings.bands[0, "spent"].low).all()
    (legend,) = problem_figures(standings)["returned"].legends
    assert not any("95%" in each.get_text() for each in legend.texts)


def constrained(*by_optimiser):
    """Standings from each optimiser's value on each seed. None is a run that is infeasible."""
    facts = {"constraints": ["limit"], "verify_calls": 0}

    def run(value):
        values = np.array([[-100.0, 1.0] if value is None else [value, 0.0]])
        return result([10], [[0]], **facts)._replace(values=values, predicted=values)

    results = [list(map(run, row)) for row in zip(*by_optimiser, strict=True)]
    return Standings("limited", list("abcd"[: len(by_optimiser)]), results, None)


def test_an_infeasible_run_is_worse_than_any_feasible_one_and_gives_no_value():
    standings = constrained([None] * 4, [1, 1, None, None], [5, 5, 5, 5], [1, 2, 4, None])
    assert standings.ranks == [4, 3, 2, 1]
    np.testing.assert_array_equal(standings.values, [np.nan, np.nan, 5, 3])
    assert standings.infeasible_runs.tolist() == [4, 2, 0, 1]
    assert (standings.costs[:, 0] > standings.costs[:, 2]).all()
    assert standings.success == 4  # the median of the feasible runs
    assert standings.expected(0, "spent") == (0, np.inf)
    np.testing.assert_array_equal(standings.bands[3, "spent"].middle, [3])


def test_an_interval_is_open_on_the_side_that_infeasible_runs_reach():
    low, high = constrained([*range(12), None, None, None]).intervals[:, 0]
    assert low < 7
    assert np.isnan(high)
