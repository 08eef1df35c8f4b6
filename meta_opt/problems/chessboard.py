"""What a pair of cells does as a chessboard, by local periodicity.

Each cell is taken to reflect as it would in an infinite array of its own kind. These are torch
functions of Γ ``(..., 2, n_freq)``, so they serve the surrogate, the solver and the gradient alike.
"""

import cmath
import math
from functools import reduce

import torch

_TINY = 1e-20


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
