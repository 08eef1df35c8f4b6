"""The solver's work on whole designs. Every job ends by verifying the binary patterns it made."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from meta_opt.errors import ConvergenceError, MetaOptError
from meta_opt.geometry import rules
from meta_opt.problems import chessboard
from meta_opt.problems.refinement import spread
from meta_opt.problems.refinement.assessment import assessment
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.descent import (
    Loss,
    descend,
    drawn_like,
    edge_mode,
    on_rule_grid,
    start_from,
)
from meta_opt.problems.refinement.estimates import (
    coarse_solver,
    few_points,
    with_rim,
    with_spread,
    with_stripes,
)
from meta_opt.problems.refinement.front import best_for
from meta_opt.problems.refinement.pixel_search import flip_pixels
from meta_opt.problems.refinement.recombining import placements
from meta_opt.problems.refinement.solving import BAND_POINTS, even_points
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import check, failed, verify

_SHAKE, _SHAKE_PIXELS = 0.5, 1.5
_REDRAWN = 4  # descents in a later full-wave round

Shake = np.random.Generator | None


class Restart(NamedTuple):
    """One start of a later polish."""

    choices: Sequence[VerifiedDesign]
    """It is the best of these, which have equally many films."""
    is_shaken: bool = True
    """Whether smooth noise is added to it."""


def polish(
    parents: Sequence[VerifiedDesign], shakes: Sequence[Shake] | None, origin: str, goal: int
) -> list[VerifiedDesign]:
    """Descend from each parent, after its shake if it has one.

    Where a parent's coupling is unknown, its cells are then placed as suits their seams best.
    """
    made, starts = [], zip(parents, shakes or [None] * len(parents), strict=True)
    for _, alike in itertools.groupby(starts, lambda each: each[0].stack.spacers):
        group, noises = zip(*alike, strict=True)
        try:
            codes = _descended(group, noises, goal)
        except ConvergenceError as error:
            made += [failed(each, origin, goal, error) for each in group]
            continue
        for parent, own in zip(group, codes, strict=True):
            is_free = parent.stripes is None and not np.array_equal(*own[[0, -1]])
            is_placed = is_free and parent.settings.board_rounds
            options = placements(own, parent.settings.cell_symmetry) if is_placed else [own]
            made.append(_child(parent, options, origin, goal))
    return made


def polish_again(
    starts: Sequence[Restart], seed: list[int], origin: str, goal: int
) -> list[VerifiedDesign]:
    """`polish` from each start."""
    rng, wanted = np.random.default_rng(seed), starts[0].choices[0].settings.goals[goal]
    known = (
        [with_stripes(each, wanted) if each.stripes is None else each for each in start.choices]
        for start in starts
    )
    parents = [best_for(wanted, each, 1)[0] for each in known]
    return polish(parents, [rng if each.is_shaken else None for each in starts], origin, goal)


def finish(parent: VerifiedDesign, origin: str, goal: int) -> list[VerifiedDesign]:
    """Flip single pixels of a polished design while that helps. Returns nothing if none does."""
    settings, symmetry = parent.settings, parent.settings.cell_symmetry
    shares = on_rule_grid(parent.codes, parent.stack.side_mm, settings.min_feature_mm, symmetry)
    start = rules.repair_together(shares > 0.5, 1, symmetry)
    points = even_points(settings.band_pieces)
    vectors = parent.vectors.reshape(len(start), -1, BAND_POINTS)[..., points].reshape(
        len(start), -1
    )
    coarse, is_tolerant = coarse_solver(parent, points), settings.goals[goal].within_tolerances
    etched = spread.etched(coarse, settings.tolerances) if is_tolerant else None
    loss = _loss([parent], goal, points, with_etch=is_tolerant)
    try:
        codes = flip_pixels(start, vectors, coarse, loss, settings.polish.flips, etched)
    except ConvergenceError as error:
        return [failed(parent, origin, goal, error)]
    if (codes == start).all():
        return []
    return [_child(parent, [codes], origin, goal)]


def measure_rim(pair: VerifiedDesign, origin: str, goal: int) -> list[VerifiedDesign]:
    """The same pair with its `rim`."""
    try:
        return [with_rim(pair)]
    except MetaOptError as error:
        return [failed(pair, origin, goal, error)]


def solve_full_wave(pair: VerifiedDesign, origin: str, goal: int) -> list[VerifiedDesign]:
    """`check` a pair that has its estimates, so that their correction can be learnt from it."""
    if pair.stripes is None:
        pair = with_stripes(with_spread(pair), pair.settings.goals[goal])
    return check(pair, origin, goal)


def recouple(
    parents: Sequence[VerifiedDesign], seed: list[int] | None, origin: str, goal: int
) -> list[VerifiedDesign]:
    """Polish some pairs with their corrected coupling, and solve the best result full-wave.

    With a `seed`, descents may redraw them first, which changes the coupling more than flips do.
    """
    pool = list(parents)
    if seed is not None:
        again = [Restart([parents[k % len(parents)]]) for k in range(_REDRAWN)]
        pool += [each for each in polish_again(again, seed, origin, goal) if not each.failure]
    (best,) = best_for(pool[0].settings.goals[goal], pool[::-1], 1)
    (best,) = finish(best, origin, goal) or [best]
    if best.is_checked:
        return []
    return [best] if best.failure else solve_full_wave(best, origin, goal)


def assess(design: VerifiedDesign, origin: str) -> list[VerifiedDesign]:
    """The same design with its assessment. Without it, if one of its many solves fails."""
    with contextlib.suppress(ConvergenceError):
        return [replace(design, assessment=assessment(design), origin=origin)]
    return []


def _child(
    parent: VerifiedDesign, options: Sequence[np.ndarray], origin: str, goal: int
) -> VerifiedDesign:
    """The best of some new codes, verified and with its estimates."""
    settings, wanted = parent.settings, parent.settings.goals[goal]
    starts = [(drawn_like(parent.codes, each), parent.stack) for each in options]
    made = [
        with_stripes(replace(each, correction=parent.correction), wanted)
        for each in verify(settings, starts, origin, goal)
    ]
    solved = [each for each in made if not each.failure]
    return with_spread((best_for(wanted, solved, 1) or made)[0])


def _descended(parents: Sequence[VerifiedDesign], shakes: Sequence[Shake], goal: int) -> np.ndarray:
    """The new codes of parents that have the same spacers."""
    settings, period_mm = parents[0].settings, parents[0].stack.side_mm
    points, rule = few_points(settings), settings.min_feature_mm
    coarse, wanted = coarse_solver(parents[0], points), settings.goals[goal]
    start = np.array([start_from(each.codes, period_mm, rule, coarse.symmetry) for each in parents])
    for each, rng in zip(start, shakes, strict=True):
        if rng:
            noise, mode = rng.standard_normal(each.shape), edge_mode(coarse.symmetry)
            noise = ndimage.gaussian_filter(noise, _SHAKE_PIXELS, mode=mode, axes=(-2, -1))
            each[:] = (each + _SHAKE * noise / noise.std()).clip(-1, 1)

    def estimated(parent: VerifiedDesign, codes: np.ndarray) -> VerifiedDesign:
        vectors = coarse_solver(parent).solve(codes)
        sketch = replace(parent, codes=codes, vectors=vectors, full_wave=None)
        sketch = with_spread(sketch) if wanted.within_tolerances else sketch
        return sketch if sketch.stripes is None else with_stripes(sketch, wanted)

    def loss_near(codes: np.ndarray) -> Loss:
        sketches = map(estimated, parents, np.broadcast_to(codes, start.shape), strict=True)
        return _loss(list(sketches), goal, points)

    is_one = settings.is_one_pattern and all(np.array_equal(*d.codes[[0, -1]]) for d in parents)
    codes = descend(
        start[:, :1] if is_one else start,
        np.array([each.stack.films_ohms for each in parents]),
        coarse,
        _loss(parents, goal, points),
        settings.polish.steps,
        loss_near if wanted.within_tolerances or parents[0].stripes is not None else None,
    )
    return np.broadcast_to(codes, start.shape)


def _loss(
    designs: Sequence[VerifiedDesign], goal: int, points: np.ndarray, with_etch: bool = False
) -> Loss:
    """Near these designs. `with_etch`, each cell's vector is followed by its etched one."""
    settings, freq_hz = designs[0].settings, designs[0].freq_hz[points]
    criteria, preference = settings.criteria, settings.goals[goal].preference
    coupling = Coupling.of(designs, settings.goals[goal]).at(points)

    def loss(vectors: torch.Tensor, sharpness: float, strictness: float) -> torch.Tensor:
        etch = None
        if with_etch:
            vectors, etched = vectors.chunk(2, dim=-1)
            etch = chessboard.specular(etched - vectors).unsqueeze(-2)
        known = coupling.on(vectors, etch)
        return criteria.loss(vectors, freq_hz, preference, sharpness, strictness, True, **known)

    return loss
