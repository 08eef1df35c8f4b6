"""What the coupling between unlike cells adds to a panel's reflection, as a polish foresees it.

It is of second order in the contrast D = (Γ0 - Γ1) / 2. Once a chessboard has been solved, its
coupling over D^2 is held fixed for the designs near it. Before that, a study can take it to be
some multiple of |D|^2, in the worst direction.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from meta_opt.problems.refinement.solving import BAND_POINTS
from meta_opt.problems.refinement.verified import VerifiedDesign

_LEAST_CONTRAST = 0.15  # under this, what coupling there is comes from the seams, and stays


class Coupling(NamedTuple):
    fixed: np.ndarray | None = None
    gain: np.ndarray | None = None
    """Times D^2. Both are ``(rows, n_freq)``, and zero off normal."""
    caution: float = 0.0

    @classmethod
    def of(cls, design: VerifiedDesign) -> Coupling:
        if not design.is_checked:
            return cls(caution=design.settings.full_wave.caution)
        first, second, added = (
            each.reshape(-1, BAND_POINTS) for each in (*design.vectors, design.coupling)
        )
        square = ((first - second) / 2) ** 2
        gain = added * square.conj() / (abs(square) ** 2 + _LEAST_CONTRAST**4)
        return cls(added - gain * square, gain)

    def at(self, points: np.ndarray) -> Coupling:
        """The same at some of its frequencies."""
        if self.fixed is None or self.gain is None:
            return self
        return Coupling(self.fixed[:, points], self.gain[:, points])

    def on(self, vectors: torch.Tensor) -> dict[str, Any]:
        """The fields that it gives the `Response` of these cells' vectors."""
        if self.fixed is None or self.gain is None:
            return {"caution": self.caution}
        contrast = (vectors[..., :1, :] - vectors[..., -1:, :]) * 0.5
        fixed, gain = (torch.tensor(each.ravel()).to(vectors.dtype) for each in self[:2])  # type: ignore[union-attr]
        return {"coupling": fixed + gain * contrast * contrast}
