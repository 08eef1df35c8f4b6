"""How verified designs are ranked, and which are reported."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from moocore import is_nondominated

from meta_opt.problems import chessboard
from meta_opt.problems.base import costs
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.verified import BAND_POINTS, VerifiedDesign


class Ranked(NamedTuple):
    trial: int
    """Its number in the verified Optuna study."""
    design: VerifiedDesign
    objective_db: float
    """The worst reduction under the study's conditions; with the coupling, once that is solved."""
    on_front: bool
    """By local periodicity."""
    phase_counts: bool
    """Whether both cells stay above the floor on |Γ|."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial:04d}"


def couplings(design: VerifiedDesign, settings: DesignSettings) -> np.ndarray:
    """What is added to each condition's Γ, ``(conditions, BAND_POINTS)``: nothing off normal."""
    added = np.tile(design.coupling, (1 + design.strained.shape[1] // BAND_POINTS, 1))
    added[1 : 1 + 2 * len(settings.angles_deg)] = 0
    return added


def echoes(design: VerifiedDesign, added: np.ndarray | None = None) -> torch.Tensor:
    """Γ under every condition in turn, with any `couplings`."""
    both = np.concatenate([design.gamma, design.strained], axis=1)
    return torch.tensor(both if added is None else both + added.ravel())


def values_of(design: VerifiedDesign, settings: DesignSettings) -> list[float]:
    """The study's objectives, by local periodicity."""
    phase = chessboard.objectives(torch.tensor(design.gamma), settings.gamma_floor)[1]
    return [float(chessboard.reduction_db(echoes(design)).min()), float(phase)][: len(design.gamma)]


def best_for(
    goal: Goal, designs: Sequence[VerifiedDesign], settings: DesignSettings, count: int
) -> list[VerifiedDesign]:
    """The best unlike designs that the goal admits, each with its coupling if that is solved."""
    unlike = [*{each.key: each for each in designs if goal.admits(each.stack)}.values()]
    if not unlike:
        return []
    loss = chessboard.shortfall_db(
        torch.tensor(np.array([each.gamma for each in unlike])),
        goal.phase_error_deg,
        settings.gamma_floor,
        echoes=torch.stack([echoes(each, couplings(each, settings)) for each in unlike]),
    )
    return [unlike[k] for k in loss.argsort(stable=True)[:count]]


def ranked_designs(designs: Sequence[VerifiedDesign], settings: DesignSettings) -> list[Ranked]:
    """Every design whose solve succeeded, best first. Those solved as chessboards lead."""
    sound = {number: each for number, each in enumerate(designs) if not each.failure}
    if not sound:
        return []
    values = np.array([values_of(each, settings) for each in sound.values()])
    cost = costs(chessboard.OBJECTIVES[: values.shape[1]], values)
    is_front = (
        cost[:, 0] == cost.min()
        if values.shape[1] == 1
        else is_nondominated(cost, keep_weakly=True)
    )
    ranked = [
        Ranked(
            number,
            each,
            float(chessboard.reduction_db(echoes(each, couplings(each, settings))).min()),
            bool(on_front),
            each.figures.get("min_gamma", -1) >= settings.gamma_floor,
        )
        for (number, each), on_front in zip(sound.items(), is_front, strict=True)
    ]
    return sorted(ranked, key=lambda each: (not each.design.is_checked, -each.objective_db))


def reported_designs(ranked: Sequence[Ranked], settings: DesignSettings) -> list[Ranked]:
    """The Pareto front, the best on each film that a goal keeps to, and each goal's best board.

    Of equal designs, the one that is known most fully stands for all.
    """

    def fullness(each: Ranked) -> tuple[bool, bool, int]:
        return each.design.is_checked, bool(each.design.assessment), -each.trial

    latest = {each.design.key: each for each in sorted(ranked, key=fullness)}
    designs = [each.design for each in latest.values()]
    checked, wanted = [each for each in designs if each.is_checked], []
    for goal in settings.polish.goals:
        wanted += best_for(goal, checked, settings, 1)
        if goal.sheet_ohms is not None or goal.films is not None:
            anyhow = goal.model_copy(update={"phase_error_deg": None})
            is_checked = any(anyhow.admits(each.stack) for each in checked)
            wanted += best_for(anyhow, checked if is_checked else designs, settings, 1)
    return [
        each
        for each in ranked
        if latest[each.design.key] is each and (each.on_front or each.design in wanted)
    ]
