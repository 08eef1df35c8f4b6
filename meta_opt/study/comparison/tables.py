"""The tables of a comparison. Only `time` and `break_even` depend on the machine's speed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from meta_opt.formats.tables import Table
from meta_opt.study.comparison import statistics
from meta_opt.study.comparison.break_even import break_even_rows
from meta_opt.study.comparison.settings import ComparisonSettings
from meta_opt.study.comparison.standings import Standings
from meta_opt.study.comparison.words import overall_ranking, unfinished_notice

Row = dict[str, Any]
_WHO = {"problem": "Problem", "optimiser": "Optimiser"}
_CALLS = ("surrogate", "gradient", "solver", "function")


def comparison_tables(
    problems: Sequence[Standings], settings: ComparisonSettings
) -> dict[str, Table]:
    """The tables that have rows, by name. A row may have more keys than the table shows."""

    def rows(of: Callable[[Standings], Iterable[Row]]) -> list[Row]:
        return [{"problem": each.name, **row} for each in problems for row in of(each)]

    pooled = np.concatenate([each.costs for each in problems])
    overall = [{"problem": "All problems", **_friedman(pooled)}] * (len(problems) > 1)
    tables = {
        "ranking": Table(
            _ranking_caption(problems),
            {
                **_WHO,
                "rank": "Rank",
                "objective": "Objective",
                "value": "Verified",
                "low": "From",
                "high": "To",
                "behind_first": "Significantly behind",
                "predicted": "Predicted",
                "optimism": "Optimism",
                "igd_plus": "IGD+",
                "failed_runs": "Failed runs",
                "infeasible_runs": "Infeasible runs",
            },
            rows(ranking_rows),
        ),
        "overall": Table(
            "Each optimiser's ranks on the problems, and their mean. 1 is the best.",
            {"optimiser": "Optimiser", "ranks": "Ranks", "mean_problem_rank": "Mean"},
            overall_ranking(problems) if len(problems) > 1 else [],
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
            "Friedman's test that all optimisers rank alike. A block is one seed of one problem. "
            "It can find that they differ where the seeds are too few to say which do.",
            {
                "problem": "Problem",
                "blocks": "Blocks",
                "chi_squared": "Chi-squared",
                "p": "p",
                "significant": "Significant",
            },
            [
                row
                for row in rows(lambda each: [_friedman(each.costs)]) + overall
                if np.isfinite(row["p"])
            ],
        ),
        "pairs": Table(
            "Wilcoxon's signed-rank test of every two optimisers, Holm-corrected within each "
            f"problem; significant is p < {statistics.LEVEL}. Ahead and behind are as in the "
            "ranking. The effect is the rank-biserial correlation: 1 is a win on every seed. The "
            "test pairs the seeds and the ranking does not, so the effect is negative where the "
            "optimiser behind did better seed by seed." + _reversed_caption(problems),
            {
                "problem": "Problem",
                "ahead": "Ahead",
                "behind": "Behind",
                "p_holm": "p",
                "effect": "Effect",
                "significant": "Significant",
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
    notice = unfinished_notice(len(problems[0].scores), settings.seeds)
    return {
        name: table._replace(caption=" ".join([table.caption, *notice]))
        for name, table in tables.items()
        if table.rows
    }


def _ranking_caption(problems: Sequence[Standings]) -> str:
    """It explains only the columns that are shown."""
    seeds = len(problems[0].scores)
    caption = (
        "Optimisers are ranked by the verified value of the returned design: its interquartile "
        f"mean over {seeds} seed{'s' if seeds > 1 else ''}. "
    )
    if seeds >= statistics.INTERVAL_SEEDS:
        caption += "From and To are its 95% interval."
    else:
        caption += f"A 95% interval needs {statistics.INTERVAL_SEEDS} seeds, so none is given."
    if problems[0].tests:
        caption += (
            " Significantly behind compares an optimiser with the first. That test "
            "pairs the seeds, so it can part two optimisers whose values spread over each other."
        )
    if any(each.is_verified for each in problems):
        caption += (
            " Predicted is the same mean by the search's own evaluator. Optimism is the gap "
            "between Predicted and Verified, positive where the prediction was the better."
        )
    if any(each.scoring.is_front for each in problems):
        caption += " IGD+ is the distance from the reference front; it does not decide the rank."
    if any(each.scoring.is_constrained for each in problems):
        caption += (
            " Only feasible designs count, and Infeasible runs returned none. An optimiser with no "
            "feasible design in over a quarter of its runs has no value, and ranks by their count."
        )
    return caption + _reversed_caption(problems)


def _reversed_caption(problems: Sequence[Standings]) -> str:
    if any(test.significant == "reversed" for each in problems for test in each.tests):
        return " Reversed marks a significant difference in favour of the optimiser behind."
    return ""


def _in_order(standings: Standings) -> Iterator[tuple[int, Row, list[Row]]]:
    """Each optimiser's index, the start of its row, and its runs' facts."""
    for k in standings.order:
        yield k, {"optimiser": standings.optimisers[k]}, [row[k].facts for row in standings.results]


def ranking_rows(standings: Standings) -> Iterator[Row]:
    """The rows of the ranking on one problem, best first."""
    scoring, against_first = standings.scoring, standings.against_first
    low, high = standings.intervals
    mean_ranks = statistics.mean_ranks(standings.costs)
    predicted = standings.predicted_values
    optimism = scoring.sign * (standings.values - predicted) + 0.0  # never a negative zero
    igd = standings.each(
        lambda each: scoring.igd_plus(each.fronts[-1]) if scoring.is_front else None
    )

    def middle(values: np.ndarray) -> Any:
        values = values[np.isfinite(values)]
        return statistics.iqm(values) if len(values) else None

    is_estimate = standings.is_verified
    for k, row, _ in _in_order(standings):
        infeasible = int(standings.infeasible_runs[k])
        yield {
            **row,
            "objective": scoring.name,
            "value": standings.values[k],
            "low": low[k],
            "high": high[k],
            "predicted": predicted[k] if is_estimate else None,
            "optimism": optimism[k] if is_estimate else None,
            "igd_plus": middle(igd[:, k]),
            "mean_rank": mean_ranks[k],
            "failed_runs": int(np.isnan(standings.returned[:, k]).sum()) - infeasible or None,
            "infeasible_runs": infeasible if scoring.is_constrained else None,
            "rank": standings.ranks[k],
            "behind_first": against_first[k].significant if k in against_first else "",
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
    significant = "yes" if p < statistics.LEVEL else "no"
    return {"blocks": len(costs), "chi_squared": chi_squared, "p": p, "significant": significant}


def _pairs(standings: Standings) -> Iterator[Row]:
    names = standings.optimisers
    for test in standings.tests:
        who = {"ahead": names[test.ahead], "behind": names[test.behind]}
        yield {**test._asdict(), **who, "significant": test.significant}


def _settings(standings: Standings) -> Iterator[Row]:
    for _, row, facts in _in_order(standings):
        yield {**row, "settings": ", ".join(f"{k} {v}" for k, v in facts[0]["settings"].items())}


def _failures(standings: Standings) -> Iterator[Row]:
    for _, row, facts in _in_order(standings):
        counts = sum((Counter(each["failures"]) for each in facts), Counter[str]())
        yield from ({**row, "reason": reason, "count": n} for reason, n in counts.most_common(10))
