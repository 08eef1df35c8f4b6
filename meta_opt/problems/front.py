"""How verified designs are ranked, and which are reported."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from moocore import is_nondominated

from meta_opt.problems import chessboard
from meta_opt.problems.base import costs
from meta_opt.problems.coupling import Coupling
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.verified import VerifiedDesign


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


def all_gamma(design: VerifiedDesign) -> torch.Tensor:
    """Γ under every condition in turn."""
    return torch.tensor(np.concatenate([design.gamma, design.strained], axis=1))


def values_of(design: VerifiedDesign, settings: DesignSettings) -> list[float]:
    """The study's objectives, by local periodicity."""
    phase = chessboard.objectives(torch.tensor(design.gamma), settings.gamma_floor)[1]
    return [float(chessboard.reduction_db(all_gamma(design)).min()), float(phase)][
        : len(design.gamma)
    ]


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


def _objective_db(design: VerifiedDesign, settings: DesignSettings) -> float:
    coupling = Coupling.of(design, settings)._replace(caution=0.0)
    return float(chessboard.reduction_db(coupling.echo(all_gamma(design))).min())


def _on_front(designs: Sequence[VerifiedDesign], settings: DesignSettings) -> np.ndarray:
    values = np.array([values_of(each, settings) for each in designs])
    cost = costs(chessboard.OBJECTIVES[: values.shape[1]], values)
    if values.shape[1] == 1:
        return cost[:, 0] == cost.min()
    return is_nondominated(cost, keep_weakly=True)


def ranked_designs(designs: Sequence[VerifiedDesign], settings: DesignSettings) -> list[Ranked]:
    """Every design whose solve succeeded, best first. Those solved as chessboards lead."""
    sound = {number: each for number, each in enumerate(designs) if not each.failure}
    if not sound:
        return []
    is_front = _on_front([*sound.values()], settings)
    ranked = [
        Ranked(
            number,
            each,
            _objective_db(each, settings),
            bool(on_front),
            each.figures.get("min_gamma", -1) >= settings.gamma_floor,
        )
        for (number, each), on_front in zip(sound.items(), is_front, strict=True)
    ]
    return sorted(ranked, key=lambda each: (not each.design.is_checked, -each.objective_db))


def reported_designs(ranked: Sequence[Ranked], settings: DesignSettings) -> list[Ranked]:
    """Each goal's best, and the Pareto front if the study reports it.

    Once chessboards have been solved, only those are reported. Of equal designs, the one that is
    known most fully stands for all.
    """

    def fullness(each: Ranked) -> tuple[bool, bool, int]:
        return each.design.is_checked, bool(each.design.assessment), -each.trial

    latest = {each.design.key: each for each in sorted(ranked, key=fullness)}
    designs = [each.design for each in latest.values()]
    checked = [each for each in designs if each.is_checked]
    pool, wanted = checked or designs, list[VerifiedDesign]()
    if settings.reports_front and pool:
        wanted += itertools.compress(pool, _on_front(pool, settings))
    for goal in settings.polish.goals:
        is_kept_to = goal.sheet_ohms is not None or goal.films is not None
        if checked or is_kept_to or not settings.reports_front:
            wanted += best_for(goal, pool, settings, 1)
    return [each for each in ranked if each.design in wanted]
