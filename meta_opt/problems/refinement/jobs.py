"""The solver's work on whole designs. Every job ends by verifying the binary patterns it made."""

import contextlib
import itertools
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import ndimage

from meta_opt.errors import AccuracyWarning, ConvergenceError, MetaOptError
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import Stack
from meta_opt.problems import chessboard
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.refinement.assessment import assessment
from meta_opt.problems.refinement.coarse_solver import CoarseSolver, conditions_of
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.descent import (
    Loss,
    descend,
    drawn_like,
    on_rule_grid,
    start_from,
)
from meta_opt.problems.refinement.flips import flip_pixels
from meta_opt.problems.refinement.front import all_gamma, best_for
from meta_opt.problems.refinement.verified import (
    BAND_POINTS,
    BOARD_STEP,
    VerifiedDesign,
    band_hz,
    between_samples,
    verify_codes,
)
from meta_opt.problems.worst_in_band import BOARD, CELLS
from meta_opt.solvers.periodic.board import solve_board

# Twelve of the band's points, closer together at its ends, where the worst cases lie.
_SAMPLED = np.round(
    np.array([0, 0.05, 0.125, 0.22, 0.32, 0.425, 0.54, 0.65, 0.76, 0.86, 0.94, 1])
    * (BAND_POINTS - 1)
).astype(int)
# Room for what happens between those points.
_PHASE_MARGIN_DEG, _FLOOR_MARGIN = 0.5, 0.004
_SHAKE, _SHAKE_PIXELS = 0.5, 1.5
_FLIP_SAMPLED = np.arange(0, BAND_POINTS, 6)  # a binary sweep costs little more for more points
_BOARD_PIXELS = 512  # along a side; a copper board on finer grids takes hours
_REDRAWN = 4  # descents from one chessboard

Start = tuple[np.ndarray, Stack]


def verify(
    settings: DesignSettings, starts: Sequence[Start], origin: str, goal: int
) -> list[VerifiedDesign]:
    freq_hz, further, made = band_hz(settings.band_ghz), conditions_of(settings)[1:], []
    for codes, stack in starts:
        gamma, failure = verify_codes(codes, freq_hz, stack)
        strained = np.full((len(codes), len(further) * BAND_POINTS), np.nan, complex)
        if further and not failure:
            try:
                strained = CoarseSolver(stack, Sampling(freq_hz, further), least_pixels=40).solve(
                    codes
                )
            except ConvergenceError as error:
                failure = str(error)
        design = VerifiedDesign(codes, stack, gamma, strained, origin, goal, failure)
        if not failure:
            solve = partial(_mean_gamma, codes, stack)
            local = between_samples(solve, freq_hz, gamma.mean(axis=0), CELLS)
            design = replace(design, between={"local": local})
        made.append(design)
    return made


def _mean_gamma(codes: np.ndarray, stack: Stack, freq_hz: np.ndarray) -> np.ndarray:
    gamma, failure = verify_codes(codes, freq_hz, stack)
    if failure:
        raise ConvergenceError(failure)
    return gamma.mean(axis=0)


def polish(
    settings: DesignSettings,
    parents: Sequence[VerifiedDesign],
    seed: list[int] | None,
    origin: str,
    goal: int,
    coupling: Coupling | None = None,
) -> list[VerifiedDesign]:
    """Descend from each parent; with a `seed`, after adding smooth noise to it.

    `coupling` is that of a chessboard near them, if one has been solved.
    """
    period_mm, made = parents[0].stack.period_mm, []
    rng, loss = np.random.default_rng(seed), _loss(settings, goal, _SAMPLED, coupling)
    for _, alike in itertools.groupby(parents, lambda each: each.stack.spacers):
        group = list(alike)
        start = np.array(
            [start_from(each.codes, period_mm, settings.min_feature_mm) for each in group]
        )
        if seed is not None:
            noise = rng.standard_normal(start.shape)
            noise = ndimage.gaussian_filter(noise, _SHAKE_PIXELS, axes=(-2, -1))
            start = (start + _SHAKE * noise / noise.std()).clip(-1, 1)
        stacks, shape = [each.stack for each in group], start.shape
        start = start[:, :1] if settings.is_one_pattern and coupling is None else start
        films = np.array([each.films_ohms for each in stacks])
        try:
            codes = descend(
                start, films, _bench(settings, stacks[0], _SAMPLED), loss, settings.polish.steps
            )
        except ConvergenceError as error:
            made += [_failed(each, origin, goal, error) for each in group]
            continue
        drawn = drawn_like(group[0].codes, np.broadcast_to(codes, shape))
        made += verify(settings, list(zip(drawn, stacks, strict=True)), origin, goal)
    return made


def finish(
    settings: DesignSettings,
    parent: VerifiedDesign,
    origin: str,
    goal: int,
    coupling: Coupling | None = None,
) -> list[VerifiedDesign]:
    """Flip single pixels of a polished design while that helps. Returns nothing if none does."""
    shares = on_rule_grid(parent.codes, parent.stack.period_mm, settings.min_feature_mm)
    start = rules.repair_together(shares > 0.5)
    coarse, loss = (
        _bench(settings, parent.stack, _FLIP_SAMPLED),
        _loss(settings, goal, _FLIP_SAMPLED, coupling),
    )
    gamma = all_gamma(parent).unflatten(1, (-1, BAND_POINTS))[..., _FLIP_SAMPLED].flatten(1).numpy()
    try:
        codes = flip_pixels(start, gamma, coarse, loss, settings.polish.flips)
    except ConvergenceError as error:
        return [_failed(parent, origin, goal, error)]
    if (codes == start).all():
        return []
    return verify(settings, [(drawn_like(parent.codes, codes), parent.stack)], origin, goal)


def check(
    settings: DesignSettings, pair: VerifiedDesign, origin: str, goal: int
) -> list[VerifiedDesign]:
    """The same pair, solved as an endless chessboard."""
    cells = whole_cell(pair.codes if pair.codes.shape[1] > 1 else pair.codes[:, 0])
    freq_hz = band_hz(settings.band_ghz)[::BOARD_STEP]
    stack, changes = pair.stack, list[float]()
    stack = stack.with_corners(stack.corners or "open")  # a study cannot stop to ask

    def solve(some_hz: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            board = solve_board(
                cells[0],
                cells[1],
                some_hz,
                stack,
                settings.panel.supercell,
                threads=1,
                max_pixels=_BOARD_PIXELS,
            )
        changes.append(float(board.grid_change.max()))  # the design's caveat gives it
        return board.gamma

    try:
        gamma = solve(freq_hz)
        found = between_samples(solve, freq_hz, gamma, BOARD._replace(widest_step=1))
    except MetaOptError as error:  # perhaps a board too large
        return [_failed(pair, origin, goal, error)]
    between = {**pair.between, "full_wave": {**found, "grid_change": max(changes)}}
    return [
        replace(pair, full_wave=gamma, between=between, origin=origin, goal=goal, assessment={})
    ]


def recouple(
    settings: DesignSettings, parent: VerifiedDesign, seed: list[int] | None, origin: str, goal: int
) -> list[VerifiedDesign]:
    """Polish a chessboard with the coupling that it has, and solve the result as a chessboard.

    With a `seed`, descents may redraw it first, which changes the coupling more than flips do.
    """
    coupling, best = Coupling.of(parent, settings), parent
    if seed is not None:
        drawn = polish(settings, [parent] * _REDRAWN, seed, origin, goal, coupling)
        sound = [each for each in drawn if not each.failure]
        (best,) = best_for(settings.polish.goals[goal], sound, settings, 1, coupling) or [parent]
    (best,) = finish(settings, best, origin, goal, coupling) or [best]
    if best.key == parent.key:
        return []
    return [best] if best.failure else check(settings, best, origin, goal)


def assess(settings: DesignSettings, design: VerifiedDesign, origin: str) -> list[VerifiedDesign]:
    """The same design with its assessment. Without it, if one of its many solves fails."""
    with contextlib.suppress(ConvergenceError):
        return [replace(design, assessment=assessment(design, settings), origin=origin)]
    return []


def _failed(parent: VerifiedDesign, origin: str, goal: int, error: Exception) -> VerifiedDesign:
    lost = (parent.gamma * np.nan, parent.strained * np.nan)
    return VerifiedDesign(parent.codes, parent.stack, *lost, origin, goal, str(error))


def _bench(settings: DesignSettings, stack: Stack, sampled: np.ndarray) -> CoarseSolver:
    return CoarseSolver(
        stack, Sampling(band_hz(settings.band_ghz)[sampled], conditions_of(settings))
    )


def _loss(
    settings: DesignSettings, goal: int, sampled: np.ndarray, coupling: Coupling | None
) -> Loss:
    limit, floor = settings.polish.goals[goal].phase_error_deg, settings.gamma_floor + _FLOOR_MARGIN
    limit = limit and limit - _PHASE_MARGIN_DEG
    echo = (coupling or Coupling(caution=settings.full_wave.caution)).at(sampled).echo

    def loss(gamma: torch.Tensor, sharpness: float, strictness: float) -> torch.Tensor:
        nominal = gamma[..., : len(sampled)]
        return chessboard.shortfall_db(nominal, limit, floor, sharpness, strictness, echo(gamma))

    return loss
