"""Which verified pairs are reported."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from moocore import is_nondominated

from meta_opt.problems import chessboard
from meta_opt.problems.base import costs
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.verified import VerifiedPair


class Design(NamedTuple):
    trial: int
    """Its number in the verified Optuna study."""
    pair: VerifiedPair
    on_front: bool
    phase_counts: bool
    """Whether both cells stay above the floor on |Γ|."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial:04d}"


def solved_designs(pairs: Sequence[VerifiedPair], settings: PairSettings) -> list[Design]:
    """Every pair whose solve succeeded, with the most reduction first."""
    trials = [number for number, pair in enumerate(pairs) if not pair.failure]
    if not trials:
        return []
    gamma = torch.tensor(np.array([pairs[number].gamma for number in trials]))
    cost = costs(chessboard.OBJECTIVES, chessboard.objectives(gamma, settings.gamma_floor).numpy())
    designs = [
        Design(
            number,
            pairs[number],
            bool(on_front),
            pairs[number].figures["min_gamma"] >= settings.gamma_floor,
        )
        for number, on_front in zip(trials, is_nondominated(cost), strict=True)
    ]
    return [designs[k] for k in np.lexsort(cost.T[::-1])]


def reported_designs(designs: Sequence[Design], settings: PairSettings) -> list[Design]:
    """The Pareto front, and the best pair on each film that a goal keeps to."""
    best_on_film = {design.pair.sheet_ohms: design.trial for design in reversed(designs)}
    extra = {
        best_on_film.get(goal.sheet_ohms)
        for goal in settings.polish.goals
        if goal.sheet_ohms is not None
    }
    return [design for design in designs if design.on_front or design.trial in extra]
