"""The tables of a comparison. Only `time` and `break_even` depend on the machine's speed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from meta_opt.formats.tables import Table
from meta_opt.optimisers.comparison_settings import ComparisonSettings
from meta_opt.report import statistics
from meta_opt.report.break_even import break_even_rows
from meta_opt.report.standings import Standings

Row = dict[str, Any]
_WHO = {"problem": "Problem", "optimiser": "Optimiser"}
_CALLS = ("surrogate", "gradient", "solver", "function")


def comparison_tables(
    problems: Sequence[Standings], settings: ComparisonSettings
) -> dict[str, Table]:
    def rows(of: Callable[[Standings], Iterable[Row]]) -> list[Row]:
        return [{"problem": each.name, **row} for each in problems for row in of(each)]

    pooled = np.concatenate([each.costs for each in problems])
    overall = [{"problem": "All problems", **_friedman(pooled)}] * (len(problems) > 1)
    ranks = statistics.mean_ranks(pooled)
    tables = {
        "ranking": Table(
            "The verified value of the returned design: the interquartile mean over the seeds, "
            "with its 95% bootstrap interval. Optimism is how much better the search's own "
            "evaluator rated that design.",
            {
                **_WHO,
                "objective": "Objective",
                "value": "Verified",
                "low": "From",
                "high": "To",
                "predicted": "Predicted",
                "optimism": "Optimism",
                "igd_plus": "IGD+",
                "mean_rank": "Mean rank",
                "failed_runs": "Failed runs",
            },
            rows(_ranking),
        ),
        "overall": Table(
            "The mean rank over all problems and seeds; 1 is the best.",
            {"optimiser": "Optimiser", "mean_rank": "Mean rank"},
            [
                {"optimiser": problems[0].optimisers[k], "mean_rank": ranks[k]}
                for k in ranks.argsort(kind="stable")
                if len(problems) > 1
            ],
        ),
        "calls": Table(
            "Calls in a run, one for each cell; and the expected running time (ERT) to the target, "
            f"in evaluations. A value with its gradient is charged {settings.gradient_cost}.",
            {
                **_WHO,
                **{name: name.capitalize() for name in _CALLS},
                "verify": "To verify",
                "target": "Target",
                "successes": "Successes",
                "ert_evaluations": "ERT",
            },
            rows(_calls),
        ),
        "time": Table(
            "The median time of a run and the expected running time (ERT), on one core. A "
            "gradient's cost is its measured time over that of a value.",
            {**_WHO, "seconds": "Run (s)", "ert_seconds": "ERT (s)", "gradient": "Gradient's cost"},
            rows(_time),
        ),
        "break_even": Table(
            "The count of designs after which a surrogate has paid for itself, in solver calls and "
            "in time. Each cost is that of matching the baseline's design."
            + " The time of training is left out."
            * (settings.training_hours is None),
            {
                **_WHO,
                "baseline": "Baseline",
                "matches": "Matches",
                "calls": "Solver calls",
                "baseline_calls": "Baseline's",
                "designs_by_calls": "Designs, by calls",
                "seconds": "Time (s)",
                "baseline_seconds": "Baseline's (s)",
                "designs_by_seconds": "Designs, by time",
            },
            rows(partial(break_even_rows, training_hours=settings.training_hours)),
        ),
        "friedman": Table(
            "Friedman's test that all optimisers rank alike. A block is one seed of one problem.",
            {"problem": "Problem", "blocks": "Blocks", "chi_squared": "Chi-squared", "p": "p"},
            [
                row
                for row in rows(lambda each: [_friedman(each.costs)]) + overall
                if np.isfinite(row["p"])
            ],
        ),
        "pairs": Table(
            "Wilcoxon's signed-rank test of every two optimisers, Holm-corrected within each "
            "problem. The effect is the rank-biserial correlation: 1 is a win on every seed.",
            {
                "problem": "Problem",
                "ahead": "Ahead",
                "behind": "Behind",
                "p_holm": "p",
                "effect": "Effect",
            },
            rows(_pairs),
        ),
        "settings": Table(
            "The settings that each optimiser ran with.",
            {**_WHO, "settings": "Settings"},
            rows(_settings),
        ),
        "failures": Table(
            "Evaluations that failed, over all seeds. They count against the budget.",
            {**_WHO, "reason": "Reason", "count": "Count"},
            rows(_failures),
        ),
    }
    return {name: table for name, table in tables.items() if table.rows}


def _in_order(standings: Standings) -> Iterator[tuple[int, Row, list[Row]]]:
    """Each optimiser's index, the start of its row, and its runs' facts."""
    for k in standings.order:
        yield k, {"optimiser": standings.optimisers[k]}, [row[k].facts for row in standings.results]


def _ranking(standings: Standings) -> Iterator[Row]:
    scoring, scores = standings.scoring, standings.scores
    low, high = statistics.iqm_interval(scores)
    ranks = statistics.mean_ranks(standings.costs)
    optimism = scoring.sign * (standings.returned - standings.predicted)
    igd = standings.each(
        lambda each: scoring.igd_plus(each.fronts[-1]) if scoring.is_front else None
    )

    def middle(values: np.ndarray) -> Any:
        values = values[np.isfinite(values)]
        return statistics.iqm(values) if len(values) else None

    is_estimate = standings.is_verified
    for k, row, _ in _in_order(standings):
        yield {
            **row,
            "objective": scoring.name,
            "value": middle(scores[:, k]),
            "low": low[k],
            "high": high[k],
            "predicted": middle(standings.predicted[:, k]) if is_estimate else None,
            "optimism": middle(optimism[:, k]) if is_estimate else None,
            "igd_plus": middle(igd[:, k]),
            "mean_rank": ranks[k],
            "failed_runs": int(np.isnan(standings.returned[:, k]).sum()) or None,
        }


def _calls(standings: Standings) -> Iterator[Row]:
    for k, row, facts in _in_order(standings):
        counts = [{**each["calls"], "verify": each["verify_calls"]} for each in facts]
        successes, ert = standings.expected(k, "spent")
        yield {
            **row,
            **{
                name: round(np.mean([each.get(name, 0) for each in counts])) or None
                for name in (*_CALLS, "verify")
            },
            "target": standings.success,
            "successes": successes,
            "ert_evaluations": round(ert) if successes else ert,
        }


def _time(standings: Standings) -> Iterator[Row]:
    for k, row, facts in _in_order(standings):
        ratios = [each["gradient_ratio"] for each in facts if each["gradient_ratio"]]
        yield {
            **row,
            "seconds": np.median(standings.totals(k, "seconds")),
            "ert_seconds": standings.expected(k, "seconds")[1],
            "gradient": np.median(ratios) if ratios else None,
        }


def _friedman(costs: np.ndarray) -> Row:
    chi_squared, p = statistics.friedman(costs)
    return {"blocks": len(costs), "chi_squared": chi_squared, "p": p}


def _pairs(standings: Standings) -> Iterator[Row]:
    names, place = standings.optimisers, standings.order.index
    tests = statistics.pairwise(standings.costs)
    for test in sorted(tests, key=lambda each: (place(each.ahead), place(each.behind))):
        yield {**test._asdict(), "ahead": names[test.ahead], "behind": names[test.behind]}


def _settings(standings: Standings) -> Iterator[Row]:
    for _, row, facts in _in_order(standings):
        yield {**row, "settings": ", ".join(f"{k} {v}" for k, v in facts[0]["settings"].items())}


def _failures(standings: Standings) -> Iterator[Row]:
    for _, row, facts in _in_order(standings):
        counts = sum((Counter(each["failures"]) for each in facts), Counter[str]())
        yield from ({**row, "reason": reason, "count": n} for reason, n in counts.most_common(10))
