"""What the coupling between unlike cells adds to Γ, as a polish foresees it.

It is of second order in the contrast D = (Γ0 - Γ1) / 2. Once a chessboard has been solved, its
coupling over D^2 is held fixed for the designs near it. Before that, a study can take it to be
some multiple of |D|^2, in the worst direction.
"""

from typing import NamedTuple

import numpy as np
import torch

from meta_opt.problems.chessboard import specular
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement.verified import BAND_POINTS, VerifiedDesign

_LEAST_CONTRAST = 0.15  # under this, what coupling there is comes from the seams, and stays


class Coupling(NamedTuple):
    fixed: np.ndarray | None = None
    gain: np.ndarray | None = None
    """Times D^2. Both are ``(conditions, n_freq)``, and zero off normal."""
    caution: float = 0.0

    @classmethod
    def of(cls, design: VerifiedDesign, settings: DesignSettings) -> "Coupling":
        if not design.is_checked:
            return cls(caution=settings.full_wave.caution)
        square = ((design.gamma[0] - design.gamma[1]) / 2) ** 2
        gain = design.coupling * square.conj() / (abs(square) ** 2 + _LEAST_CONTRAST**4)
        is_normal = np.ones((1 + design.strained.shape[1] // BAND_POINTS, 1))
        is_normal[1 : 1 + 2 * len(settings.angles_deg)] = 0
        return cls(is_normal * (design.coupling - gain * square), is_normal * gain)

    def at(self, sampled: np.ndarray) -> "Coupling":
        if self.fixed is None or self.gain is None:
            return self
        return Coupling(self.fixed[:, sampled], self.gain[:, sampled])

    def echo(self, gamma: torch.Tensor) -> torch.Tensor:
        """The cells' Γ ``(..., cells, conditions * n_freq)`` as one cell's that acts alike."""
        mean = specular(gamma).unsqueeze(-2)
        if self.gain is None and not self.caution:
            return mean
        contrast = (gamma[..., :1, :] - gamma[..., -1:, :]) * 0.5
        if self.fixed is not None and self.gain is not None:
            fixed, gain = (
                torch.tensor(each.ravel()).to(gamma.dtype) for each in (self.fixed, self.gain)
            )
            return mean + fixed + gain * contrast * contrast
        return (mean.abs() + self.caution * (contrast * contrast.conj()).real).to(gamma.dtype)
