"""The objectives of a comparison's problem of cells, as a search and its verification take them."""

from typing import Protocol

import torch

from meta_opt.geometry.symmetry import P4M, Symmetry
from meta_opt.problems.base import Objective
from meta_opt.problems.objectives.bands import band_hz
from meta_opt.problems.objectives.criteria import Criteria, Preference
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.targets import Target, expected_error, mean_squared_error
from meta_opt.problems.refinement.verified import BAND_POINTS
from meta_opt.problems.specs import CriteriaSpec, ObjectiveSpec, PairSpec

SEARCH_FREQUENCIES = 25
"""At which a surrogate scores a design. The solver verifies it at ten times as many."""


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

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        """The vectors for a model that knows only Γ at normal incidence."""

    def searched(self, vectors: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        """Of vectors sampled at `search`, whose Γ may be off by ``(batch, cells)``."""

    def verified(self, vectors: torch.Tensor) -> torch.Tensor:
        """Of the solver's vectors, sampled at `verification`."""


class CriteriaObjectives(CellObjectives):
    """A problem's `objectives` and `constraints`, or those that its other keys stand for."""

    def __init__(self, spec: CriteriaSpec) -> None:
        self.criteria = criteria = Criteria(spec, spec.is_open)
        self.cells, self.symmetry = spec.cell_count, spec.cell_symmetry
        self.objectives = criteria.directions
        self.constraints = tuple(each.name for each in criteria.constraints)
        counts = [SEARCH_FREQUENCIES, BAND_POINTS]
        if isinstance(spec, ObjectiveSpec):
            counts = [spec.frequencies, spec.frequencies]
        self.search, self.verification = (
            criteria.sampling(band_hz(spec.band_pieces, count)) for count in counts
        )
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
    """One cell's error against the target of an inverse design."""

    def __init__(self, target: Target) -> None:
        self.cells, self.symmetry = 1, P4M
        self.objectives, self.constraints = (Objective("mse", False),), ()
        coarse = target.for_search()
        self.search, self.verification = Sampling(coarse.freq_hz), Sampling(target.freq_hz)
        self._search_limits, self._limits = torch.tensor(coarse.limits), torch.tensor(target.limits)

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        return gamma

    def searched(self, vectors: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        return expected_error(vectors, self._search_limits.to(uncertainty.dtype), uncertainty)

    def verified(self, vectors: torch.Tensor) -> torch.Tensor:
        return mean_squared_error(vectors, self._limits)
