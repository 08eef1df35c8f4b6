"""The solver's work in an inverse design. Every job ends by verifying the patterns it made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from meta_opt.errors import ConvergenceError
from meta_opt.geometry import rules
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.targets import Target, mean_squared_error
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.descent import descend, drawn_like, start_from
from meta_opt.problems.refinement.nudge import nudge
from meta_opt.problems.refinement.solving import verify_codes
from meta_opt.study.inverse.settings import InverseSettings

ENOUGH = 0.1
"""Flips stop at this share of the tolerance."""

_FLIP_FREQUENCIES, _GRADIENT_FREQUENCIES, _A_BAND = 41, 12, 8
_TRIES = 2  # candidates that flips start from, while none reaches the target


class VerifiedCell(NamedTuple):
    """A pattern, and the three spectra of its history, at its target's frequencies."""

    code: np.ndarray
    sheet_ohms: float
    target: int
    origin: str
    """The round that made it."""
    failure: str
    predicted: np.ndarray
    """What the surrogate said of the latent that it started from."""
    decoded: np.ndarray
    """What the solver said of that latent's binary pattern."""
    gamma: np.ndarray
    """What the solver says of `code`, at standard accuracy; NaN if it failed."""

    def figures(self, target: Target, tolerance_mse: float) -> dict[str, Any]:
        return {
            "surrogate_mse": float(target.mse(self.predicted)),
            "decoded_mse": float(target.mse(self.decoded)),
            "mse": float(target.mse(self.gamma)),
            "reached": target.is_reached(self.gamma, tolerance_mse),
            **target.worst_misses(self.gamma),
        }


def _verified(settings: InverseSettings, target: Target, cell: VerifiedCell) -> VerifiedCell:
    stack = settings.stack.with_film(cell.sheet_ohms)
    (gamma,), failure = verify_codes(cell.code[None], target.freq_hz, stack)
    return cell._replace(gamma=gamma, failure=failure)


def verify(
    settings: InverseSettings, target: Target, candidates: Sequence[VerifiedCell]
) -> list[VerifiedCell]:
    solved = (_verified(settings, target, cell) for cell in candidates)
    return [cell._replace(decoded=cell.gamma) for cell in solved]


def polish(
    settings: InverseSettings, target: Target, parents: Sequence[VerifiedCell], seed: list[int]
) -> list[VerifiedCell]:
    """Flip edge pixels of the best of `parents`, and of the next if that falls short."""
    made, rng = [], np.random.default_rng(seed)
    for parent in parents[:_TRIES]:
        made.append(_nudged(settings, target, parent._replace(origin="polished"), rng))
        if target.is_reached(made[-1].gamma, settings.tolerance_mse):
            break
    return made


def redraw(
    settings: InverseSettings, target: Target, parents: Sequence[VerifiedCell], seed: list[int]
) -> list[VerifiedCell]:
    """Descend on grey pixels, which can change a pattern's shape, then flip pixels of the best."""
    aim = target.aim(target.sample(max(_GRADIENT_FREQUENCIES, _A_BAND * len(settings.bands))))
    limits = torch.tensor(aim.limits)

    def loss(gamma: torch.Tensor, *_: float) -> torch.Tensor:
        return 5 * (mean_squared_error(gamma[..., 0, :], limits) + 1e-5).log10()

    rule = (settings.stack.period_mm, settings.min_feature_mm)
    start = np.array([start_from(cell.code[None, None], *rule) for cell in parents])
    films = np.array([[cell.sheet_ohms] for cell in parents])
    parents = [cell._replace(origin="redrawn") for cell in parents]
    try:
        codes = descend(
            start,
            films,
            CoarseSolver(settings.stack, Sampling(aim.freq_hz)),
            loss,
            settings.polish.steps,
        )
    except ConvergenceError as error:
        return [_failed(parents[0], error)]
    made = [
        _verified(settings, target, cell._replace(code=drawn_like(cell.code, code)))
        for cell, ((code,),) in zip(parents, codes, strict=True)
    ]
    best = min(made, key=lambda cell: np.inf if cell.failure else float(target.mse(cell.gamma)))
    return [best if best.failure else _nudged(settings, target, best, np.random.default_rng(seed))]


def _nudged(
    settings: InverseSettings, target: Target, cell: VerifiedCell, rng: np.random.Generator
) -> VerifiedCell:
    count = min(len(target.freq_hz), _FLIP_FREQUENCIES * max(1, len(settings.bands)))
    points = target.sample(count)
    aim, stack = target.aim(points), settings.stack.with_film(cell.sheet_ohms)
    width = rules.width_in_pixels(settings.min_feature_mm, stack.period_mm, len(cell.code))
    tolerance, flips = settings.tolerance_mse * target.is_spectrum, settings.polish.flips
    # A quarter of the flips aims well under the tolerance; the rest is for reaching it at all.
    for budget, enough in ((flips // 4, ENOUGH * tolerance), (flips - flips // 4, tolerance / 2)):
        try:
            gamma = cell.gamma[points]
            code = nudge(cell.code, gamma, stack, aim.freq_hz, aim.mse, width, budget, enough, rng)
        except ConvergenceError as error:
            return _failed(cell, error)
        cell = _verified(settings, target, cell._replace(code=code))
        if cell.failure or target.is_reached(cell.gamma, settings.tolerance_mse):
            break
    return cell


def _failed(cell: VerifiedCell, error: Exception) -> VerifiedCell:
    return cell._replace(gamma=cell.gamma * np.nan, failure=str(error))
