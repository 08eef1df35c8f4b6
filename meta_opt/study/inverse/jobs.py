"""The solver's work in an inverse design. Every job ends by verifying the patterns it made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from meta_opt.errors import ConvergenceError
from meta_opt.geometry import rules
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import Target, mean_squared_error
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.descent import descend, drawn_like, start_from
from meta_opt.problems.refinement.pixel_search import flip_to_target
from meta_opt.problems.refinement.solving import solve_vectors
from meta_opt.study.inverse.settings import InverseSettings

ENOUGH = 0.1
"""Flips stop at this share of the tolerance."""

_FLIP_POINTS_A_BAND, _FLIP_POINTS_A_CONSTRAINT = 41, 21
_GRADIENT_POINTS, _GRADIENT_POINTS_A_BAND = 12, 8
_TRIES = 2  # candidates that flips start from, while none reaches the target
_NOISE = 0.3  # on the start of a whole cell, whose mirrors a gradient alone would never break


class VerifiedCell(NamedTuple):
    """A pattern, and the three spectra of its history, at its target's frequencies."""

    code: np.ndarray
    """Under the study's symmetry."""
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
    excess: np.ndarray = np.zeros(0)
    """How far `code` is past each constraint's limit; above zero where it breaks one."""

    def shortfall(self, target: Target) -> tuple[float, float]:
        """A key that sorts cells best first: by how far they break constraints, and then by MSE."""
        if self.failure:
            return np.inf, np.inf
        return float(self.excess.clip(min=0).sum()), float(target.mse(self.gamma))

    def reaches(self, target: Target, tolerance_mse: float) -> bool:
        """Whether it matches the target and keeps every constraint."""
        return bool((self.excess <= 0).all()) and target.is_reached(self.gamma, tolerance_mse)

    def figures(self, target: Target, tolerance_mse: float) -> dict[str, Any]:
        return {
            "surrogate_mse": float(target.mse(self.predicted)),
            "decoded_mse": float(target.mse(self.decoded)),
            "mse": float(target.mse(self.gamma)),
            "reached": self.reaches(target, tolerance_mse),
            **target.worst_misses(self.gamma),
        }


class _Guide:
    """What a polish minimises, on the coarse solver and at a few frequencies.

    That is the MSE at the target's `points`, against limits that are drawn in a little, plus the
    penalty of the constraints, at `points_a_constraint` frequencies in each of their bands.
    """

    def __init__(
        self,
        settings: InverseSettings,
        target: Target,
        points: np.ndarray,
        points_a_constraint: int,
    ) -> None:
        self.constraints, sampled = Constraints(settings), target.tightened(points)
        self._limits = torch.tensor(sampled.limits)
        self._freq_hz = np.r_[sampled.freq_hz, self.constraints.freq_hz(points_a_constraint)]
        sampling = self.constraints.sampling(self._freq_hz)
        self.coarse = CoarseSolver(settings.stack, sampling, settings.cell_symmetry)

    def error(self, vectors: torch.Tensor, strictness: float = 1.0) -> torch.Tensor:
        mse = mean_squared_error(vectors[..., 0, : self._limits.shape[-1]], self._limits)
        return mse + strictness * self.constraints.penalty(vectors, self._freq_hz)

    def loss(self, vectors: torch.Tensor, _sharpness: float, strictness: float) -> torch.Tensor:
        return 5 * (self.error(vectors, strictness) + 1e-5).log10()


def _verified(settings: InverseSettings, target: Target, cell: VerifiedCell) -> VerifiedCell:
    stack, sampling = settings.stack.with_film(cell.sheet_ohms), Sampling(target.freq_hz)
    (gamma,), failure = solve_vectors(cell.code[None], stack, sampling, settings.cell_symmetry)
    excess, other_failure = Constraints(settings).excess(cell.code, stack)
    cell = cell._replace(gamma=gamma, excess=excess, failure="")
    return _failed(cell, failure or other_failure) if failure or other_failure else cell


def verify(
    settings: InverseSettings, target: Target, candidates: Sequence[VerifiedCell]
) -> list[VerifiedCell]:
    """Solve the patterns that the search decoded."""
    solved = (_verified(settings, target, cell) for cell in candidates)
    return [cell._replace(decoded=cell.gamma) for cell in solved]


def polish(
    settings: InverseSettings, target: Target, parents: Sequence[VerifiedCell], seed: list[int]
) -> list[VerifiedCell]:
    """Flip edge pixels of the best of `parents`, and of the next if that falls short."""
    made, rng = [], np.random.default_rng(seed)
    for parent in parents[:_TRIES]:
        made.append(_flipped(settings, target, parent._replace(origin="polished"), rng))
        if made[-1].reaches(target, settings.tolerance_mse):
            break
    return made


def redraw(
    settings: InverseSettings, target: Target, parents: Sequence[VerifiedCell], seed: list[int]
) -> list[VerifiedCell]:
    """Descend on grey pixels, which can change a pattern's shape, then flip pixels of the best."""
    points = target.sample(max(_GRADIENT_POINTS, _GRADIENT_POINTS_A_BAND * len(settings.bands)))
    guide = _Guide(settings, target, points, _GRADIENT_POINTS_A_BAND)
    rng, symmetry = np.random.default_rng(seed), settings.cell_symmetry
    rule = (settings.stack.side_mm, settings.min_feature_mm, symmetry)
    start = np.array([start_from(cell.code[None, None], *rule) for cell in parents])
    if not symmetry.is_quarter:
        start = (start + _NOISE * rng.standard_normal(start.shape)).clip(-1, 1)
    films = np.array([[cell.sheet_ohms] for cell in parents])
    parents = [cell._replace(origin="redrawn") for cell in parents]
    try:
        codes = descend(start, films, guide.coarse, guide.loss, settings.polish.steps)
    except ConvergenceError as error:
        return [_failed(parents[0], str(error))]
    made = [
        _verified(settings, target, cell._replace(code=drawn_like(cell.code, code)))
        for cell, ((code,),) in zip(parents, codes, strict=True)
    ]
    best = min(made, key=lambda cell: cell.shortfall(target))
    return [best if best.failure else _flipped(settings, target, best, rng)]


def _flipped(
    settings: InverseSettings, target: Target, cell: VerifiedCell, rng: np.random.Generator
) -> VerifiedCell:
    count = min(len(target.freq_hz), _FLIP_POINTS_A_BAND * max(1, len(settings.bands)))
    points = target.sample(count)
    guide = _Guide(settings, target, points, _FLIP_POINTS_A_CONSTRAINT)
    stack, symmetry = settings.stack.with_film(cell.sheet_ohms), settings.cell_symmetry
    coarse = guide.coarse._replace(stack=stack)
    width = rules.width_in_pixels(
        settings.min_feature_mm, stack.period_mm, len(cell.code), symmetry
    )

    def error(vectors: np.ndarray) -> np.ndarray:
        return guide.error(torch.from_numpy(vectors)).numpy()

    tolerance, flips = settings.tolerance_mse * target.is_spectrum, settings.polish.flips
    # A quarter of the flips goes well under the tolerance; the rest is for reaching it at all.
    for budget, enough in ((flips // 4, ENOUGH * tolerance), (flips - flips // 4, tolerance / 2)):
        codes, vectors = cell.code[None, None], cell.gamma[None, points]
        if settings.constraints:  # they need more than the cell has stored
            vectors, failure = solve_vectors(codes, stack, coarse.sampling, symmetry)
            if failure:
                return _failed(cell, failure)
        try:
            codes = flip_to_target(codes, vectors, coarse, error, width, budget, enough, rng)
        except ConvergenceError as reason:
            return _failed(cell, str(reason))
        cell = _verified(settings, target, cell._replace(code=codes[0, 0]))
        if cell.failure or cell.reaches(target, settings.tolerance_mse):
            break
    return cell


def _failed(cell: VerifiedCell, reason: str) -> VerifiedCell:
    return cell._replace(gamma=cell.gamma * np.nan, failure=reason)
