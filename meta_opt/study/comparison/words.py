"""Who won a comparison, and whether that is more than luck, in sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_opt.formats.tables import Table
from meta_opt.study.comparison import statistics
from meta_opt.study.comparison.scores import objective_label
from meta_opt.study.comparison.standings import Standings


def outcome_sentences(problems: Sequence[Standings], seeds: int) -> list[str]:
    """A comparison's outcome, for its report, summary and terminal.

    Args:
        problems: The standings on each problem.
        seeds: How many seeds the study asks for.

    Returns:
        A warning if the study is unfinished, a sentence for each problem, and one for all.
    """
    sentences = [*unfinished_notice(len(problems[0].scores), seeds), *map(sentence_on, problems)]
    have_winners = all(np.isfinite(each.values).any() for each in problems)
    if have_winners and len(problems) > 1 and len(problems[0].optimisers) > 1:
        rows = overall_ranking(problems)
        best = rows[0]["mean_problem_rank"]
        leaders = [row["optimiser"] for row in rows if row["mean_problem_rank"] == best]
        where = "on every problem" if best == 1 else "on average, but none is first on all problems"
        sentences.append(f"{_first(leaders)} {where}.")
    return sentences


def unfinished_notice(done: int, seeds: int) -> list[str]:
    """A sentence if only `done` of the `seeds` have finished all their runs; else nothing."""
    if done == seeds:
        return []
    return [f"The study is unfinished, with {done} of {seeds} seeds done; its results may change."]


def sentence_on(standings: Standings) -> str:
    """The outcome on one problem, with the count of any runs that found nothing feasible."""
    sentence, count = _winner_on(standings), standings.infeasible_runs.sum()
    if not count:
        return sentence
    return f"{sentence} In {count} of {standings.scores.size} runs, no feasible design was found."


def _winner_on(standings: Standings) -> str:
    """Who ranks first on one problem, with what value, and which of its leads are significant."""
    names, seeds = standings.optimisers, len(standings.scores)
    if np.isnan(standings.values).all():
        return f"On {standings.name}, no optimiser is feasible in three quarters of its runs."
    label = objective_label(standings.scoring.name)
    value = f"{Table.text(standings.values[standings.order[0]])} ({label})"
    if len(names) == 1:
        return f"On {standings.name}, {names[0]} reaches {value}."
    leaders = [names[k] for k in standings.order if standings.ranks[k] == 1]
    start = f"On {standings.name}, {_first(leaders)} with {value}"
    beaten, level, better = (
        [names[k] for k, test in standings.against_first.items() if test.significant == answer]
        for answer in ("yes", "no", "reversed")
    )
    subject = "it" if len(leaders) == 1 else leaders[0]
    if better:
        start += f", though seed by seed {subject} does significantly worse than {_listed(better)}"
    if beaten:
        rest = f", but not of {_listed(level, 'or')}" if level else ""
        return f"{start}; {subject} is significantly ahead of {_listed(beaten)}{rest}."
    if seeds < (needed := statistics.seeds_for_significance(len(names))):
        return f"{start}, but no lead can be significant with fewer than {needed} seeds."
    return f"{start}; {subject} is not significantly ahead of any other."


def overall_ranking(problems: Sequence[Standings]) -> list[dict[str, Any]]:
    """A row for each optimiser, by the mean of its ranks on the problems, best first.

    `mean_rank`, which is over all problems and seeds, only parts a tie.
    """
    by_seed = statistics.mean_ranks(np.concatenate([each.costs for each in problems]))
    rows = [
        {
            "optimiser": name,
            "mean_rank": by_seed[k],
            "ranks": ", ".join(str(each.ranks[k]) for each in problems),
            "mean_problem_rank": np.mean([each.ranks[k] for each in problems]),
        }
        for k, name in enumerate(problems[0].optimisers)
    ]
    return sorted(rows, key=lambda row: (row["mean_problem_rank"], row["mean_rank"]))


def _first(leaders: Sequence[str]) -> str:
    return f"{_listed(leaders)} {'ranks first' if len(leaders) == 1 else 'share first place'}"


def _listed(names: Sequence[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last
