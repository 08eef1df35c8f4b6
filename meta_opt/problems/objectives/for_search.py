"""The objectives of a comparison's problem of cells, as a search and its verification take them."""

from typing import Protocol

import numpy as np
import torch

from meta_opt.geometry.symmetry import Symmetry
from meta_opt.problems.base import Objective
from meta_opt.problems.objectives.bands import band_hz
from meta_opt.problems.objectives.criteria import Criteria, Preference
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import Target, expected_error, mean_squared_error
from meta_opt.problems.refinement.verified import BAND_POINTS
from meta_opt.problems.specs import CriteriaSpec, ObjectiveSpec, PairSpec

SEARCH_FREQUENCIES = 25
"""At which a surrogate scores a design. The solver verifies it at ten times as many."""
_SEARCH_POINTS_A_CONSTRAINT = 9


class CellObjectives(Protocol):
    """Its methods take cells' vectors ``(batch, cells, values)``, as a `Sampling` lays them out.

    They return the objectives and then each constraint's excess: ``(batch, columns)``.
    """

    cells: int
    symmetry: Symmetry
    objectives: tuple[Objective, ...]
    constraints: tuple[str, ...]
    search: Sampling
    verification: Sampling
    spectrum_hz: np.ndarray
    """The leading frequencies of `verification`, at which a design's Γ is reported."""

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        """The vectors for a model that knows only Γ at normal incidence."""

    def searched(self, vectors: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        """Of vectors sampled at `search`, whose Γ may be off by ``(batch, cells)``."""

    def verified(self, vectors: torch.Tensor) -> torch.Tensor:
        """Of the solver's vectors, sampled at `verification`."""


class CriteriaObjectives(CellObjectives):
    """A problem's `objectives` and `constraints`, or those that its other keys stand for."""

    def __init__(self, spec: CriteriaSpec) -> None:
        self.criteria = criteria = Criteria(spec, spec.passed_share)
        self.cells, self.symmetry = spec.cell_count, spec.cell_symmetry
        self.objectives = criteria.directions
        self.constraints = tuple(each.name for each in criteria.constraints)
        counts = [SEARCH_FREQUENCIES, BAND_POINTS]
        if isinstance(spec, ObjectiveSpec):
            counts = [spec.frequencies, spec.frequencies]
        self.search, self.verification = (
            criteria.sampling(band_hz(spec.band_pieces, count)) for count in counts
        )
        self.spectrum_hz = self.verification.freq_hz
        self._phase_limit_deg = spec.phase_error_deg if isinstance(spec, PairSpec) else None
        if self._phase_limit_deg:
            self.objectives = (Objective("score_db", True),)

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        return self.criteria.from_normal(gamma)

    def searched(self, vectors: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        values = self.criteria.values(vectors, self.search.freq_hz, uncertainty=uncertainty)
        return self._with_phase_limit(values)

    def verified(self, vectors: torch.Tensor) -> torch.Tensor:
        return self._with_phase_limit(self.criteria.values(vectors, self.verification.freq_hz))

    def _with_phase_limit(self, values: torch.Tensor) -> torch.Tensor:
        """With `phase_error_deg`, the reduction less the price of passing that limit."""
        if not self._phase_limit_deg:
            return values
        excess = values[:, len(self.criteria.objectives) :]
        # The constraints keep their own columns, so here they are taken as met, and cost nothing.
        met = torch.cat([values[:, : len(self.criteria.objectives)], 0 * excess], dim=1)
        score = -self.criteria.cost(met, Preference(phase_error_deg=self._phase_limit_deg))
        return torch.cat([score[:, None], excess], dim=1)


class TargetObjectives(CellObjectives):
    """One cell's error against the target of an inverse design, and any constraints.

    The target's frequencies come first in each sampling, and the constraints' follow.
    """

    def __init__(self, target: Target, constraints: Constraints) -> None:
        self._criteria, coarse = constraints.criteria, target.for_search()
        self.cells, self.symmetry, self.spectrum_hz = 1, self._criteria.symmetry, target.freq_hz
        self.objectives = (Objective("mse", False),)
        self.constraints = tuple(each.name for each in constraints.terms)
        search_hz = np.r_[coarse.freq_hz, constraints.freq_hz(_SEARCH_POINTS_A_CONSTRAINT)]
        self.search = constraints.sampling(search_hz)
        self.verification = constraints.sampling(np.r_[target.freq_hz, constraints.freq_hz()])
        self._search_limits, self._limits = torch.tensor(coarse.limits), torch.tensor(target.limits)

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        return self._criteria.from_normal(gamma) if self.constraints else gamma

    def searched(self, vectors: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        limits = self._search_limits.to(uncertainty.dtype)
        error = expected_error(vectors[..., : limits.shape[-1]], limits, uncertainty)
        return self._with_excess(error, vectors, self.search, uncertainty=uncertainty)

    def verified(self, vectors: torch.Tensor) -> torch.Tensor:
        error = mean_squared_error(vectors[..., : len(self.spectrum_hz)], self._limits)
        return self._with_excess(error, vectors, self.verification)

    def _with_excess(
        self, error: torch.Tensor, vectors: torch.Tensor, sampling: Sampling, **known: torch.Tensor
    ) -> torch.Tensor:
        if not self.constraints:
            return error
        return torch.cat([error, self._criteria.values(vectors, sampling.freq_hz, **known)], dim=1)
