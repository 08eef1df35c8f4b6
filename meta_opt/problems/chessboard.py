"""What a pair of cells does as a chessboard, by local periodicity.

Each cell is taken to reflect as it would in an infinite array of its own kind. These are torch
functions of Γ ``(..., 2, n_freq)``, so they serve the surrogate, the solver and the gradient alike.
"""

import cmath
import math
from functools import reduce

import torch

from meta_opt.problems.base import Objective

OBJECTIVES = (Objective("rcs_reduction_db", True), Objective("phase_error_deg", False))
_TINY = 1e-20
# Dearer than what a degree or a lower floor can buy along the front, so limits are kept.
_DB_PER_DEGREE, _DB_PER_GAMMA = 0.3, 60.0


def _power(gamma: torch.Tensor) -> torch.Tensor:
    return gamma.real**2 + gamma.imag**2 + _TINY


def power_in_db(power: torch.Tensor) -> torch.Tensor:
    """The reduction that a share of the power stands for."""
    return -10 * power.log10()


def specular(gamma: torch.Tensor) -> torch.Tensor:
    """The cells' mean Γ. torch's own mean over so short an axis is several times slower."""
    first, *others = gamma.unbind(dim=-2)
    return sum(others, first) * (1 / gamma.shape[-2]) if others else first


def reduction_db(gamma: torch.Tensor) -> torch.Tensor:
    """Monostatic reduction against a metal plate: -20 log10(|Γ0 + Γ1| / 2)."""
    return power_in_db(_power(specular(gamma)))


def absorption_db(gamma: torch.Tensor) -> torch.Tensor:
    """The part of the reduction due to power that is not reflected: -10 log10(mean |Γ|^2).

    The rest is cancellation: power sent into other directions.
    """
    return power_in_db(_power(gamma).mean(dim=-2))


def phase_offset_deg(gamma: torch.Tensor, deg: float = 180.0) -> torch.Tensor:
    """The phase of Γ1 less that of Γ0, less `deg`; from -180 to 180."""
    turn = gamma[..., -1, :] * gamma[..., 0, :].conj()
    turn = turn * (-1 if deg == 180 else cmath.rect(1, -math.radians(deg)))
    return torch.rad2deg(torch.atan2(turn.imag, turn.real))


def smaller_gamma(gamma: torch.Tensor) -> torch.Tensor:
    return reduce(torch.minimum, _power(gamma).unbind(dim=-2)).sqrt()


def objectives(
    gamma: torch.Tensor, gamma_floor: float, uncertainty: torch.Tensor | None = None
) -> torch.Tensor:
    """The worst reduction and phase error in the band, ``(..., 2)``.

    Phase means nothing where |Γ| is near zero, so a pair that falls below the floor scores 180.
    With `uncertainty` ``(..., 2)``, each Γ is taken to be that far off, in the worst direction.
    """
    reduction, error = reduction_db(gamma), phase_offset_deg(gamma).abs()
    if uncertainty is not None:
        reduction = -20 * (10 ** (-reduction / 20) + uncertainty.mean(dim=-1, keepdim=True)).log10()
        turn = (uncertainty[..., None] / _power(gamma).sqrt()).sum(dim=-2)
        error = (error + torch.rad2deg(turn)).clamp(max=180)
    error = torch.where(smaller_gamma(gamma) >= gamma_floor, error, 180)
    return torch.stack([reduction.amin(dim=-1), error.amax(dim=-1)], dim=-1)


def score_db(values: torch.Tensor, phase_limit_deg: float | None) -> torch.Tensor:
    """`objectives` as one figure: the reduction, less the price of passing the limit."""
    if phase_limit_deg is None:
        return values[..., 0]
    return values[..., 0] - _DB_PER_DEGREE * (values[..., 1] - phase_limit_deg).clamp(min=0)


def shortfall_db(
    gamma: torch.Tensor,
    phase_limit_deg: float | None,
    gamma_floor: float,
    sharpness: float = 1e3,
    strictness: float = 1.0,
    echoes: torch.Tensor | None = None,
) -> torch.Tensor:
    """One figure to minimise: the worst reduction, negated, plus the price of passing the limits.

    Worst cases are soft maxima, which span about 1 / `sharpness` dB. `strictness` scales the price.
    The reduction is that of `echoes`, if given: Γ with a coupling added, or under more conditions.
    """

    def worst(values_db: torch.Tensor) -> torch.Tensor:
        # As logsumexp, which is slow where its terms underflow.
        most = values_db.detach().amax(dim=-1, keepdim=True)
        terms = (sharpness * (values_db - most)).clamp(min=-50).exp()
        return most[..., 0] + terms.sum(dim=-1).log() / sharpness

    loss = worst(-reduction_db(gamma if echoes is None else echoes))
    if phase_limit_deg is None:
        return loss
    beyond_phase = _DB_PER_DEGREE * (phase_offset_deg(gamma).abs() - phase_limit_deg)
    below_floor = _DB_PER_GAMMA * (gamma_floor - smaller_gamma(gamma))
    return loss + strictness * worst(
        torch.cat([beyond_phase, below_floor, 0 * loss[..., None]], dim=-1)
    )
