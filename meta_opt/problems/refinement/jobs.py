"""The solver's work on whole designs. Every job ends by verifying the binary patterns it made."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from meta_opt.errors import ConvergenceError
from meta_opt.geometry import rules
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.bands import band_hz, shares_of
from meta_opt.problems.refinement.assessment import assessment
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.descent import (
    Loss,
    descend,
    drawn_like,
    edge_mode,
    on_rule_grid,
    start_from,
)
from meta_opt.problems.refinement.front import best_for
from meta_opt.problems.refinement.pixel_search import flip_pixels
from meta_opt.problems.refinement.solving import BAND_POINTS, design_hz
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import check, failed, verify

# A descent's frequencies in a band. They crowd at its ends, where the worst cases lie.
_DESCENT_PLACES = np.array([0, 0.05, 0.125, 0.22, 0.32, 0.425, 0.54, 0.65, 0.76, 0.86, 0.94, 1])
_A_FURTHER_BAND = 4
_EVEN_POINTS = 41  # for flips, where more cost little, and for a function of the whole spectrum
_SHAKE, _SHAKE_PIXELS = 0.5, 1.5
_REDRAWN = 4  # descents from one chessboard


def polish(
    parents: Sequence[VerifiedDesign],
    seed: list[int] | None,
    origin: str,
    goal: int,
    coupling: Coupling | None = None,
) -> list[VerifiedDesign]:
    """Descend from each parent; with a `seed`, after adding smooth noise to it.

    `coupling` is that of a chessboard near them, if one has been solved.
    """
    settings, period_mm, made = parents[0].settings, parents[0].stack.side_mm, []
    rng, points = np.random.default_rng(seed), _descent_points(settings)
    loss, rule = _loss(settings, goal, points, coupling), settings.min_feature_mm
    for _, alike in itertools.groupby(parents, lambda each: each.stack.spacers):
        group = list(alike)
        coarse = _coarse(group[0], points)
        start = np.array(
            [start_from(each.codes, period_mm, rule, coarse.symmetry) for each in group]
        )
        if seed is not None:
            noise = rng.standard_normal(start.shape)
            noise = ndimage.gaussian_filter(
                noise, _SHAKE_PIXELS, mode=edge_mode(coarse.symmetry), axes=(-2, -1)
            )
            start = (start + _SHAKE * noise / noise.std()).clip(-1, 1)
        stacks, shape = [each.stack for each in group], start.shape
        start = start[:, :1] if settings.is_one_pattern and coupling is None else start
        films = np.array([each.films_ohms for each in stacks])
        try:
            codes = descend(start, films, coarse, loss, settings.polish.steps)
        except ConvergenceError as error:
            made += [failed(each, origin, goal, error) for each in group]
            continue
        drawn = drawn_like(group[0].codes, np.broadcast_to(codes, shape))
        made += verify(settings, list(zip(drawn, stacks, strict=True)), origin, goal)
    return made


def finish(
    parent: VerifiedDesign, origin: str, goal: int, coupling: Coupling | None = None
) -> list[VerifiedDesign]:
    """Flip single pixels of a polished design while that helps. Returns nothing if none does."""
    settings, symmetry = parent.settings, parent.settings.cell_symmetry
    shares = on_rule_grid(parent.codes, parent.stack.side_mm, settings.min_feature_mm, symmetry)
    start = rules.repair_together(shares > 0.5, 1, symmetry)
    points = _nearest_points(settings, band_hz(settings.band_pieces, _EVEN_POINTS))
    vectors = parent.vectors.reshape(len(start), -1, BAND_POINTS)[..., points].reshape(
        len(start), -1
    )
    coarse, loss = _coarse(parent, points), _loss(settings, goal, points, coupling)
    try:
        codes = flip_pixels(start, vectors, coarse, loss, settings.polish.flips)
    except ConvergenceError as error:
        return [failed(parent, origin, goal, error)]
    if (codes == start).all():
        return []
    return verify(settings, [(drawn_like(parent.codes, codes), parent.stack)], origin, goal)


def recouple(
    parent: VerifiedDesign, seed: list[int] | None, origin: str, goal: int
) -> list[VerifiedDesign]:
    """Polish a chessboard with the coupling that it has, and solve the result as a chessboard.

    With a `seed`, descents may redraw it first, which changes the coupling more than flips do.
    """
    coupling, best = Coupling.of(parent), parent
    if seed is not None:
        drawn = polish([parent] * _REDRAWN, seed, origin, goal, coupling)
        solved = [each for each in drawn if not each.failure]
        (best,) = best_for(parent.settings.goals[goal], solved, 1, coupling) or [parent]
    (best,) = finish(best, origin, goal, coupling) or [best]
    if best.key == parent.key:
        return []
    return [best] if best.failure else check(best, origin, goal)


def assess(design: VerifiedDesign, origin: str) -> list[VerifiedDesign]:
    """The same design with its assessment. Without it, if one of its many solves fails."""
    with contextlib.suppress(ConvergenceError):
        return [replace(design, assessment=assessment(design), origin=origin)]
    return []


def _nearest_points(settings: DesignSettings, freq_hz: np.ndarray) -> np.ndarray:
    return np.unique(abs(design_hz(settings.band_pieces) - freq_hz[:, None]).argmin(axis=1))


def _descent_points(settings: DesignSettings) -> np.ndarray:
    pieces, usual = settings.band_pieces, len(_DESCENT_PLACES)
    if not all(each.quantity.is_pointwise for each in settings.criteria.terms):
        return _nearest_points(settings, band_hz(pieces, _EVEN_POINTS))
    counts = shares_of(pieces, usual + _A_FURTHER_BAND * (len(pieces) - 1), 3)
    places = (
        np.interp(np.linspace(0, usual - 1, n), range(usual), _DESCENT_PLACES) for n in counts
    )
    ghz = [low + (high - low) * each for (low, high), each in zip(pieces, places, strict=True)]
    return _nearest_points(settings, np.concatenate(ghz) * 1e9)


def _coarse(design: VerifiedDesign, points: np.ndarray) -> CoarseSolver:
    criteria = design.settings.criteria
    return CoarseSolver(design.stack, criteria.sampling(design.freq_hz[points]), criteria.symmetry)


def _loss(
    settings: DesignSettings, goal: int, points: np.ndarray, coupling: Coupling | None
) -> Loss:
    criteria, preference = settings.criteria, settings.goals[goal].preference
    freq_hz = design_hz(settings.band_pieces)[points]
    coupled = (coupling or Coupling(caution=settings.full_wave.caution)).at(points).on

    def loss(vectors: torch.Tensor, sharpness: float, strictness: float) -> torch.Tensor:
        known = coupled(vectors)
        return criteria.loss(vectors, freq_hz, preference, sharpness, strictness, True, **known)

    return loss
