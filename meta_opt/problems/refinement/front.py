"""The one figure that ranks a study's designs, and which of them are reported.

That figure is the first objective's worst value. Where a panel's RCS counts, it is the full-wave
model's once any has been solved, and other designs then have no rank. Designs that keep the
study's constraints come before all that do not.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from moocore import is_nondominated

from meta_opt.problems.base import costs, spread
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.objectives.bands import bands_in_words
from meta_opt.problems.objectives.settings import REDUCTION
from meta_opt.problems.objectives.terms import Term
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.stored import NumberedDesigns
from meta_opt.problems.refinement.verified import VerifiedDesign

_MOST_OF_A_FRONT = 12


class Ranked(NamedTuple):
    trial: int
    """Its number in the verified Optuna study."""
    design: VerifiedDesign
    values: list[float]
    """Of the study's objectives. The first is the ranking figure."""
    rank: int | None
    """From 1. None for a design that lacks the ranking figure."""
    on_front: bool
    """Whether it keeps the constraints, and no ranked design that does is better in every way."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial:04d}"

    @property
    def value(self) -> float:
        return self.values[0]

    @property
    def is_feasible(self) -> bool:
        return not _violation(self.design)

    @property
    def phase_counts(self) -> bool:
        return _phase_counts(self.design)


class RankingFigure(NamedTuple):
    key: str
    """Its name in summaries, tables and Optuna's objective."""
    label: str
    """For an axis or a column."""
    words: str


def ranking_figure(settings: DesignSettings, is_full_wave: bool) -> RankingFigure:
    """The figure that ranks a study which has solved a chessboard, or has not."""
    if settings.objectives:
        term = settings.criteria.objectives[0]
        return RankingFigure(term.key, term.name, term_in_words(settings, term, is_full_wave))
    key, label, words = "rcs_reduction_db", "Reduction", "the worst reduction in the band"
    if is_full_wave:
        key, label = "full_wave_reduction_db", "Full-wave"
        words += f", {_full_wave_words(settings)}"
    elif settings.cell_count > 1:
        label, words = "Local", f"{words}, by local periodicity"
    if not settings.has_conditions:
        return RankingFigure(key, label, words)
    angles = ", ".join(f"{each:g}" for each in settings.angles_deg)
    conditions = [f"at 0, {angles} degrees in TE and TM"] if angles else []
    conditions += ["at the tolerance corners"] if settings.tolerances.optimise else []
    words += f", {' and '.join(conditions)}"
    if is_full_wave and angles:
        words += " (off normal, by local periodicity)"
    return RankingFigure("objective_db", "Objective", words)


def _full_wave_words(settings: DesignSettings) -> str:
    panel = settings.panel
    size = f"of {panel.columns * panel.supercell} by {panel.rows * panel.supercell} cells"
    model = f"finite panel {size}" if settings.is_finite else "endless one, with no rim"
    return f"as a full-wave chessboard: the {model}"


def term_in_words(settings: DesignSettings, term: Term, is_full_wave: bool) -> str:
    """What an objective or a constraint is, where it is taken, and by which model."""
    angles = sorted({each.wave.theta_deg for each in term.conditions})
    words = f"the {'least' if term.is_raised else 'greatest'} {term.name}"
    words += f" over {bands_in_words(term.bands, '-')}"
    words += f", at {', '.join(f'{each:g}' for each in angles)} degrees" * any(angles)
    words += ", at the tolerance corners too" * any(any(c.deviation) for c in term.conditions)
    if term.source != REDUCTION or settings.cell_count == 1:
        return words + ", with each cell in an array of its own kind" * (settings.cell_count > 1)
    if is_full_wave and not all(angles):
        oblique = " (off normal, by local periodicity)" * any(angles)
        return f"{words}, {_full_wave_words(settings)}{oblique}"
    return words + ", by local periodicity"


def term_curve(design: VerifiedDesign, term: Term) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of a term that has a value at each, and its worst there by the best model."""
    vectors, coupling = torch.tensor(design.vectors), torch.tensor(design.coupling[None])
    response = design.settings.criteria.response(term, vectors, design.freq_hz, coupling=coupling)
    samples = term.samples(response).reshape(-1, len(response.freq_hz)).numpy()
    return response.freq_hz.numpy(), samples.min(axis=0) if term.is_raised else samples.max(axis=0)


def _phase_counts(design: VerifiedDesign) -> bool:
    """Whether both cells stay above the floor on |Γ|."""
    return design.figures.get("min_gamma", -1) >= design.settings.gamma_floor


def values_of(design: VerifiedDesign) -> list[float]:
    """The study's objectives, by the design's best model. A phase under the floor is 180."""
    settings, figures = design.settings, design.figures
    if settings.objectives:
        return list(design.worst[: len(settings.objectives)])
    worst_db = figures["full_wave_reduction_db" if design.is_checked else "rcs_reduction_db"]
    if settings.has_conditions:
        curve = term_curve(design, settings.criteria.objectives[0])[1]
        worst_db = min(worst_db, float(curve.min()))
    if settings.cell_count == 1:
        return [worst_db]
    return [worst_db, figures["phase_error_deg"] if _phase_counts(design) else 180.0]


def excess_of(design: VerifiedDesign) -> dict[str, float]:
    """How far the design is past each of the study's limits, by name; at most 0 where it holds."""
    criteria = design.settings.criteria
    limited = zip(criteria.constraints, design.worst[len(criteria.objectives) :], strict=True)
    return {each.name: each.excess(value) for each, value in limited}


def listed_figures(design: VerifiedDesign) -> dict[str, Any]:
    """The objectives and constraints that the study's file lists, under their keys."""
    settings, criteria = design.settings, design.settings.criteria
    skipped = 0 if settings.objectives else len(criteria.objectives)
    listed = zip(criteria.terms[skipped:], design.worst[skipped:], strict=True)
    feasible = {"feasible": not _violation(design)} if settings.constraints else {}
    return {**{each.key: value for each, value in listed}, **feasible}


def _violation(design: VerifiedDesign) -> float:
    return sum(max(each, 0) for each in excess_of(design).values())


def loss_for(goal: Goal, design: VerifiedDesign) -> float:
    """What the goal minimises, by the best that is known of the design's coupling."""
    vectors = torch.tensor(design.vectors[None])
    known = Coupling.of([design], goal).on(vectors)
    return float(design.settings.criteria.loss(vectors, design.freq_hz, goal.preference, **known))


def best_for(goal: Goal, designs: Sequence[VerifiedDesign], count: int) -> list[VerifiedDesign]:
    """The best unlike designs that the goal admits. One that lacks an estimate may look better
    than it is, so it comes after those that have it."""

    def order(design: VerifiedDesign) -> tuple[bool, bool, float]:
        lacks_spread = goal.within_tolerances and design.spread is None
        return not design.has_coupling, lacks_spread, loss_for(goal, design)

    unlike = {each.key: each for each in designs if goal.admits(each.stack)}
    return sorted(unlike.values(), key=order)[:count]


def ranked_designs(results: Sequence[VerifiedDesign]) -> list[Ranked]:
    """Each solved design among a study's stored `results` once, best first; the unranked last."""
    if not (solved := NumberedDesigns(results).solved):
        return []
    values = {number: values_of(each) for number, each in solved.items()}
    directions = results[0].settings.criteria.directions
    cost = {number: costs(directions, np.array(each)) for number, each in values.items()}
    order = sorted(
        solved, key=lambda k: (not solved[k].is_checked, _violation(solved[k]), *cost[k])
    )
    count = sum(each.is_checked for each in solved.values()) or len(solved)
    feasible = [k for k in order[:count] if not _violation(solved[k])]
    front = _front(feasible, np.array([cost[k] for k in feasible]))
    return [
        Ranked(
            number,
            solved[number],
            values[number],
            place + 1 if place < count else None,
            number in front,
        )
        for place, number in enumerate(order)
    ]


def _front(numbers: Sequence[int], cost: np.ndarray) -> set[int]:
    if not numbers:
        return set()
    is_best = (
        cost[:, 0] == cost.min() if cost.shape[1] == 1 else is_nondominated(cost, keep_weakly=True)
    )
    return set(itertools.compress(numbers, is_best))


def reported_designs(ranked: Sequence[Ranked]) -> list[Ranked]:
    """Of those with a rank: the first, each goal's best, and the front if the study reports it."""
    if not ranked:
        return []
    settings, pool = ranked[0].design.settings, [each.design for each in ranked if each.rank]
    front = [each.design for each in ranked if each.on_front and settings.reports_front]
    most = _MOST_OF_A_FRONT if settings.objectives else len(front)
    wanted = pool[:1] + [front[k] for k in spread(len(front), most)]
    # What a study of an earlier format reported stays in its report.
    wanted += [each for each in pool if each.keeps_number and each.assessment]
    pool = [each for each in pool if not _violation(each)]
    for goal in settings.goals:
        is_kept_to = goal.sheet_ohms is not None or goal.films is not None
        if any(each.is_own for each in settings.criteria.terms):  # a report runs no user's code
            wanted += [each for each in pool if goal.admits(each.stack)][:1]
        elif ranked[0].design.is_checked or is_kept_to or not settings.reports_front:
            wanted += best_for(goal, pool, 1)
    return [each for each in ranked if each.design in wanted]
