"""Finishing a binary design by flipping the pixels at its edges, many at a time.

A pass solves every single flip once. Flips that lie apart change Γ almost independently, so good
sets of them are found by arithmetic, and only those are solved.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.descent import Loss

_STRICTNESS = 5.0  # flips come last, so a limit that is nearly met is worth meeting
_SHARPNESS, _GUIDING_SHARPNESS = 30.0, (2.0, 8.0, 30.0)
_MOST_STEPS, _PARTNERS = 8, 32
_LEAST_GAIN_DB = 0.004

Score = Callable[[np.ndarray, float], np.ndarray]


def flip_pixels(
    codes: np.ndarray, gamma: np.ndarray, coarse: CoarseSolver, loss: Loss, passes: int
) -> np.ndarray:
    """Better `codes` ``(cells, films, n, n)`` that keep the rule, or the same ones.

    `gamma` is their converged Γ. The coarse grid's changes are added to it, so that the grid's own
    error cancels.
    """
    known: dict[bytes, np.ndarray] = {}

    def solve(designs: np.ndarray) -> np.ndarray:
        cells = designs.reshape(-1, *codes.shape[1:])
        if new := {key: cell for cell in cells if (key := cell.tobytes()) not in known}:
            known.update(zip(new, coarse.solve(np.array([*new.values()])), strict=True))
        return np.reshape([known[cell.tobytes()] for cell in cells], (*designs.shape[:2], -1))

    def score(values: np.ndarray, sharpness: float) -> np.ndarray:
        tensor = torch.from_numpy((values + offset).astype(np.complex64))
        return loss(tensor, sharpness, _STRICTNESS).numpy()

    offset = gamma - solve(codes[None])[0]
    for _ in range(passes):
        flips, now = _edge_flips(codes), solve(codes[None])
        if not len(flips):
            break
        changes = (solve(codes ^ flips) - now).astype(np.complex64)
        # Flips clash if they touch in one film, or lie on the seam of two cells.
        reach = ndimage.maximum_filter(flips, 3, axes=(-2, -1))
        reach[..., 0, :] |= reach[:, ::-1, :, 0, :]
        clash = flips.reshape(len(flips), -1).astype("f4") @ reach.reshape(len(flips), -1).T > 0
        sets = [
            taken
            for sharpness in _GUIDING_SHARPNESS
            for taken in _descent(now[0], changes, clash, score, sharpness)
        ]
        trials = np.array([codes, *(codes ^ flips[taken].any(axis=0) for taken in sets)])
        trials = trials[_are_valid(trials) | (np.arange(len(trials)) == 0)]
        scores = score(solve(trials), _SHARPNESS)
        if scores.min() > scores[0] - _LEAST_GAIN_DB:
            break
        codes = trials[scores.argmin()]
    return codes


def _are_valid(designs: np.ndarray) -> np.ndarray:
    at_seams = rules.seam_contacts(designs[:, 0], designs[:, -1]).any(axis=1)
    return ~(at_seams | rules.violations(designs, 1).any(axis=(1, 2, 3, 4)))


def _edge_flips(codes: np.ndarray) -> np.ndarray:
    """Masks, each of one edge pixel and its mirror image, that keep the rule."""
    on_edge = ndimage.morphological_gradient(codes.astype(np.uint8), (1, 1, 3, 3)) > 0
    *where, rows, columns = np.nonzero(np.triu(on_edge))
    flips, each = np.zeros((len(rows), *codes.shape), bool), (np.arange(len(rows)), *where)
    flips[*each, rows, columns] = flips[*each, columns, rows] = True
    return flips[_are_valid(codes ^ flips)]


def _descent(
    gamma: np.ndarray, changes: np.ndarray, clash: np.ndarray, score: Score, sharpness: float
) -> list[np.ndarray]:
    """The sets of flips along a greedy descent on their summed changes.

    A step makes or undoes one flip or two: one of the best few, and any other.
    """
    taken, sets = np.zeros(len(changes), bool), list[np.ndarray]()
    least = score(gamma, sharpness)
    while len(sets) < _MOST_STEPS:
        free = np.flatnonzero(taken | ~clash[taken].any(axis=0))
        steps = changes[free] * np.where(taken[free], -1, 1).astype("f4")[:, None, None]
        singles = score(gamma + steps, sharpness)
        best = singles.argsort()[:_PARTNERS]
        doubles = score(gamma + steps[best, None] + steps, sharpness)
        doubles[clash[np.ix_(free[best], free)]] = np.inf
        first, second = np.unravel_index(doubles.argmin(), doubles.shape)
        move = [best[first], second] if doubles.min() < singles.min() else [best[0]]
        if (value := min(doubles.min(), singles.min())) >= least:
            break
        gamma, least, taken = gamma + steps[move].sum(axis=0), value, taken.copy()
        taken[free[move]] ^= True
        sets.append(taken)
    return sets
