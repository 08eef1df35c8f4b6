"""The `constraints` of an inverse design, which every target's cell must keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.geometry.stack import Stack
from meta_opt.problems.objectives.bands import band_hz
from meta_opt.problems.objectives.criteria import Criteria
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.settings import CriteriaSettings, ObjectiveSettings
from meta_opt.problems.objectives.target_settings import TargetConstraintSettings
from meta_opt.problems.objectives.targets import POINTS_A_BAND
from meta_opt.problems.refinement.solving import solve_vectors
from meta_opt.solvers.periodic.layers import checked_frequencies, passed_share

_MSE_A_DB = 0.1  # dearer than what passing a limit by a dB can gain on a target


class _OneCell(CriteriaSettings):
    """Constraints alone: the objective is a target, which differs from job to job."""

    @property
    def cell_count(self) -> int:
        return 1

    @property
    def listed_objectives(self) -> tuple[ObjectiveSettings, ...]:
        return ()


class Constraints:
    """What must be solved for a study's constraints, and how far a cell passes them."""

    def __init__(self, settings: TargetConstraintSettings) -> None:
        given = _OneCell.model_construct(
            symmetry=settings.symmetry, constraints=settings.constraints
        )
        self.criteria = Criteria(given, passed_share(settings.stack))
        self.terms = self.criteria.constraints

    def freq_hz(self, points_a_band: int = POINTS_A_BAND) -> np.ndarray:
        """Frequencies across the constraints' bands; none without constraints."""
        pieces = self.criteria.settings.band_pieces
        return band_hz(pieces, points_a_band * len(pieces)) if pieces else np.zeros(0)

    def sampling(self, freq_hz: np.ndarray) -> Sampling:
        """All that the constraints need. Its first row is a target's Γ, along x."""
        return self.criteria.sampling(freq_hz) if self.terms else Sampling(freq_hz)

    def check(self, stack: Stack) -> None:
        """Raises `InputError` if a constraint cannot be evaluated on this stack."""
        try:
            if self.terms:
                self.criteria.check(stack, checked_frequencies(self.freq_hz(), stack))
        except InputError as error:
            raise InputError(f"constraints: {error}") from None

    def excess(self, code: np.ndarray, stack: Stack) -> tuple[np.ndarray, str]:
        """How far a cell passes each limit, at standard accuracy; or NaN and the reason."""
        if not self.terms:
            return np.zeros(0), ""
        freq_hz, criteria = self.freq_hz(), self.criteria
        vectors, failure = solve_vectors(
            code[None], stack, self.sampling(freq_hz), criteria.symmetry
        )
        if failure:
            return np.full(len(self.terms), np.nan), failure
        return criteria.values(torch.from_numpy(vectors), freq_hz).numpy(), ""

    def figures(self, excess: np.ndarray) -> dict[str, Any]:
        """A cell's worst value under each constraint, and whether it keeps them all."""
        worst = {
            term.key: term.limit + (-each if term.is_raised else each)
            for term, each in zip(self.terms, excess.tolist(), strict=True)
        }
        return worst | {"feasible": bool((excess <= 0).all())} if worst else {}

    def breaches(self, figures: Mapping[str, Any]) -> list[str]:
        """A phrase for each constraint that a cell with these `figures` breaks."""
        return [
            f"{term.name} is {figures[term.key]:.4g}, against a limit of {term.limit:g}"
            for term in self.terms
            if term.excess(figures[term.key]) > 0
        ]

    def penalty(self, vectors: torch.Tensor, freq_hz: np.ndarray) -> torch.Tensor | float:
        """What a polish adds to the MSE of `vectors`. It is zero a little inside every limit."""
        excess_db = []
        for term in self.terms:
            response = self.criteria.response(term, vectors, freq_hz)
            excess_db += [term.cost_db(term.samples(response)) + term.quantity.margin_db]
            excess_db += term.guards(response)
        return _MSE_A_DB * sum(each.clamp(min=0).sum(dim=-1) for each in excess_db)
