"""What a polish adds to the cells' mean reflection, to foresee that of the panel as it is built.

The coupling between unlike cells is of second order in the contrast D = (Γ0 - Γ1) / 2. Where it has
been solved or estimated, the coupling over D^2 is held fixed for the designs nearby. Before that, a
study can take it to be some multiple of |D|^2, in the worst direction.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from meta_opt.problems.design_settings import Goal
from meta_opt.problems.refinement.solving import BAND_POINTS
from meta_opt.problems.refinement.spread import margin
from meta_opt.problems.refinement.verified import VerifiedDesign

_LEAST_CONTRAST = 0.15  # under this, what coupling there is comes from the seams, and stays


class Coupling(NamedTuple):
    """Of some designs. Each tensor is ``(designs, ..., values)``."""

    terms: torch.Tensor | None = None
    """The fixed part, and the part that is times D^2. Both are zero off normal."""
    spread: torch.Tensor | None = None
    """The designs' own, for a goal that keeps to the tolerances."""
    caution: float = 0.0

    @classmethod
    def of(cls, designs: Sequence[VerifiedDesign], goal: Goal) -> Coupling:
        """By the best model that has solved each design. Cautious, if some design has none."""
        is_tolerant = goal.within_tolerances and all(each.spread is not None for each in designs)
        spread = torch.tensor(np.array([each.spread for each in designs])) if is_tolerant else None
        if not all(each.has_coupling for each in designs):
            return cls(None, spread, designs[0].settings.full_wave.caution)
        return cls(torch.tensor(np.array(list(map(_terms, designs)))), spread)

    def at(self, points: np.ndarray) -> Coupling:
        """The same at some of its frequencies, in single precision."""
        terms, spread = (
            None
            if each is None
            else each.unflatten(-1, (-1, BAND_POINTS))[..., points].flatten(-2).to(torch.complex64)
            for each in self[:2]
        )
        return Coupling(terms, spread, self.caution)

    def on(self, vectors: torch.Tensor, etch: torch.Tensor | None = None) -> dict[str, Any]:
        """The fields that it gives the `Response` of vectors ``(..., designs, cells, values)``.

        `etch` is as for `spread.margin`.
        """
        first, last, added = vectors[..., :1, :], vectors[..., -1:, :], None
        if self.terms is not None:
            contrast = (first - last) * 0.5
            added = self.terms[:, :1] + self.terms[:, 1:] * contrast * contrast
        if self.spread is not None:
            added = torch.zeros(()) if added is None else added
            added = added + margin((first + last) * 0.5 + added, self.spread, etch)
        return {"coupling": added, "caution": self.caution}


def _terms(design: VerifiedDesign) -> list[np.ndarray]:
    added = design.coupling if design.is_checked else design.stripes + design.correction  # type: ignore[operator]
    square = ((design.vectors[0] - design.vectors[-1]) / 2) ** 2
    gain = added * square.conj() / (abs(square) ** 2 + _LEAST_CONTRAST**4)
    return [added - gain * square, gain]
