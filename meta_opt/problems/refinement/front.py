"""The one figure that ranks a study's designs, and which of them are reported.

That figure is the worst reduction in the band, under the study's angles and tolerance corners. It
is the full-wave chessboard's once any chessboard has been solved; other designs then have no rank.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from moocore import is_nondominated

from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import costs
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.verified import BAND_POINTS, NumberedDesigns, VerifiedDesign


class Ranked(NamedTuple):
    trial: int
    """Its number in the verified Optuna study."""
    design: VerifiedDesign
    objective_db: float
    """Its `worst_db`."""
    rank: int | None
    """From 1. None for a design that lacks the ranking figure."""
    on_front: bool
    """Whether no ranked design has both a better ranking figure and a smaller phase error."""
    phase_counts: bool
    """Whether both cells stay above the floor on |Γ|."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial:04d}"


def all_gamma(design: VerifiedDesign) -> torch.Tensor:
    """Γ under every condition in turn."""
    return torch.tensor(np.concatenate([design.gamma, design.strained], axis=1))


class RankingFigure(NamedTuple):
    key: str
    """Its name in summaries, tables and Optuna's objective."""
    label: str
    """For an axis or a column."""
    words: str


def ranking_figure(settings: DesignSettings, is_full_wave: bool) -> RankingFigure:
    """The figure that ranks a study which has solved a chessboard, or has not."""
    key, label, words = "rcs_reduction_db", "Reduction", "the worst reduction in the band"
    if is_full_wave:
        key, label, words = (
            "full_wave_reduction_db",
            "Full-wave",
            f"{words}, as a full-wave chessboard",
        )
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


def reduction_curve(design: VerifiedDesign, settings: DesignSettings) -> np.ndarray:
    """The least reduction under the study's conditions, by the design's best model.

    The shape is ``(BAND_POINTS,)``. Off normal incidence, the model is local periodicity.
    """
    coupling = Coupling.of(design, settings)._replace(caution=0.0)
    return in_db(coupling.echo(all_gamma(design)).numpy()).reshape(-1, BAND_POINTS).min(axis=0)


def worst_db(design: VerifiedDesign, settings: DesignSettings) -> float:
    """The worst reduction in the band under the study's conditions, by the design's best model."""
    if not settings.has_conditions:
        return design.nominal_db
    return min(design.nominal_db, float(reduction_curve(design, settings).min()))


def _phase_counts(design: VerifiedDesign, settings: DesignSettings) -> bool:
    return design.figures.get("min_gamma", -1) >= settings.gamma_floor


def values_of(design: VerifiedDesign, settings: DesignSettings) -> list[float]:
    """The study's objectives: `worst_db`, and a pair's phase error (180 under the floor)."""
    if len(design.gamma) == 1:
        return [worst_db(design, settings)]
    phase = design.figures["phase_error_deg"] if _phase_counts(design, settings) else 180.0
    return [worst_db(design, settings), phase]


def best_for(
    goal: Goal,
    designs: Sequence[VerifiedDesign],
    settings: DesignSettings,
    count: int,
    coupling: Coupling | None = None,
) -> list[VerifiedDesign]:
    """The best unlike designs that the goal admits, each with its own coupling or with this."""
    unlike = [*{each.key: each for each in designs if goal.admits(each.stack)}.values()]
    if not unlike:
        return []
    echoes = [(coupling or Coupling.of(each, settings)).echo(all_gamma(each)) for each in unlike]
    loss = chessboard.shortfall_db(
        torch.tensor(np.array([each.gamma for each in unlike])),
        goal.phase_error_deg,
        settings.gamma_floor,
        echoes=torch.stack(echoes),
    )
    return [unlike[k] for k in loss.argsort(stable=True)[:count]]


def _on_front(values: np.ndarray) -> np.ndarray:
    cost = costs(chessboard.OBJECTIVES[: values.shape[1]], values)
    if values.shape[1] == 1:
        return cost[:, 0] == cost.min()
    return is_nondominated(cost, keep_weakly=True)


def ranked_designs(results: Sequence[VerifiedDesign], settings: DesignSettings) -> list[Ranked]:
    """Each solved design among a study's stored `results` once, best first; the unranked last."""
    solved = NumberedDesigns(results).solved
    values = {number: values_of(each, settings) for number, each in solved.items()}
    order = sorted(solved, key=lambda k: (not solved[k].is_checked, -values[k][0], values[k][-1]))
    count = sum(each.is_checked for each in solved.values()) or len(solved)
    is_front = _on_front(np.array([values[k] for k in order[:count]])) if count else np.zeros(0)
    return [
        Ranked(
            number,
            solved[number],
            values[number][0],
            place + 1 if place < count else None,
            place < count and bool(is_front[place]),
            _phase_counts(solved[number], settings),
        )
        for place, number in enumerate(order)
    ]


def reported_designs(ranked: Sequence[Ranked], settings: DesignSettings) -> list[Ranked]:
    """Of those with a rank: the first, each goal's best, and the front if the study reports it."""
    pool = [each.design for each in ranked if each.rank]
    wanted = pool[:1] + [each.design for each in ranked if each.on_front and settings.reports_front]
    # What a study of an earlier format reported stays in its report.
    wanted += [each for each in pool if each.keeps_number and each.assessment]
    for goal in settings.polish.goals:
        is_kept_to = goal.sheet_ohms is not None or goal.films is not None
        if pool[0].is_checked or is_kept_to or not settings.reports_front:
            wanted += best_for(goal, pool, settings, 1)
    return [each for each in ranked if each.design in wanted]
