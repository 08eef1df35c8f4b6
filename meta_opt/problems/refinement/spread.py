"""The tolerances as a polish sees them: to first order, and as a margin on the reflection.

A quantity at its limit moves a reflection Γ by some s, and |Γ| by Re(s conj(u)), where u = Γ / |Γ|.
The squares of those add up to Re(Σ|s|^2 + Σs^2 conj(u)^2) / 2, so two sums stand for any number of
quantities. The etch is kept apart, because a few pixels can change its part greatly.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from meta_opt.geometry.deviation import Deviation
from meta_opt.problems import tolerance
from meta_opt.problems.design_settings import Tolerances
from meta_opt.problems.objectives.response import Condition, squared
from meta_opt.problems.refinement.coarse_solver import CoarseSolver

_DEVIATIONS = 1.7  # standard ones; 90% of boards stay inside this at all of a band's peaks at once
_FULL_ETCH = 1.3  # redrawn cells change so many times as much as the edge correction foresees


def _deviated(coarse: CoarseSolver, by: Deviation) -> CoarseSolver:
    """The same solver, with `by` added to each of its conditions."""

    def added(own: float, more: Any) -> Any:
        return tuple(own + each for each in more) if isinstance(more, tuple) else own + more

    conditions = tuple(
        Condition(wave, Deviation(*map(added, own, by, strict=True)))
        for wave, own in coarse.sampling.conditions
    )
    return coarse._replace(sampling=replace(coarse.sampling, conditions=conditions))


def etched(coarse: CoarseSolver, limits: Tolerances) -> CoarseSolver:
    """The same solver, for cells that are etched to the limit."""
    return _deviated(coarse, Deviation(etch_mm=_FULL_ETCH * limits.etch_mm))


def spread_of(codes: np.ndarray, coarse: CoarseSolver, limits: Tolerances) -> np.ndarray:
    """How the tolerances move the mean vector of a design's cells.

    Returns:
        ``(3, values)``: the etch's s, and then Σ|s|^2 and Σs^2 over the other quantities.

    Raises:
        ConvergenceError: A solve does not converge.
    """
    spans = tolerance.limits_of(coarse.stack, limits)
    solvers = [
        _deviated(coarse, tolerance.deviation(coarse.stack, alone))
        for name, alone in zip(spans, np.diag(list(spans.values())), strict=True)
        if name != "etch"
    ]
    means = np.mean([d.solve(codes) for d in (coarse, etched(coarse, limits), *solvers)], axis=1)
    etch, others = means[1] - means[0], means[2:] - means[0]
    return np.array([etch, (abs(others) ** 2).sum(axis=0), (others**2).sum(axis=0)])


def margin(
    reflection: torch.Tensor, spread: torch.Tensor, etch: torch.Tensor | None = None
) -> torch.Tensor:
    """What to add to a reflection, so that 90% of boards reflect less.

    Args:
        reflection: The nominal one: ``(..., designs, 1, values)``.
        spread: Each design's `spread_of`.
        etch: A newer s for the etch, shaped like `reflection`.
    """
    stored, sizes, squares = spread.split(1, dim=-2)
    direction = reflection * squared(reflection).rsqrt()
    back = direction.conj()
    total = (sizes + squares * back * back).real / 2
    total = total + ((stored if etch is None else etch) * back).real ** 2
    return direction * (_DEVIATIONS * (total / 3).clamp(min=1e-12).sqrt())  # each is uniform
