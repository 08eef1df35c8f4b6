"""Closing the last gap to a target, by flipping many small blocks at a pattern's edges at once.

Each flip is solved once. Flips that lie apart change Γ almost independently, so a set whose changes
add up to the miss is found by arithmetic, and only then solved.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.geometry.stack import Stack
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.refinement.coarse_solver import CoarseSolver

_FLIPS_A_PASS = 80
_MOST_AT_ONCE = 24
_CHECKS = (1, 2, 3, 5, 8, 12, 17, 24)  # how many of the chosen flips go into each solved trial
_FRUITLESS_PASSES = 2

Error = Callable[[np.ndarray], np.ndarray]
"""Γ ``(..., n_freq)`` to a figure to minimise ``(...)``."""


def nudge(
    code: np.ndarray,
    gamma: np.ndarray,
    stack: Stack,
    freq_hz: np.ndarray,
    error: Error,
    width: int,
    budget: int,
    enough: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """A p4m `code` of lower error that keeps the rule `width`, after about `budget` solves.

    `gamma` is the code's converged Γ. The coarse grid's changes are added to it, so that the grid's
    own error cancels.
    """
    solve = CoarseSolver(stack, Sampling(freq_hz)).solve
    offset = gamma - solve(code[None])[0]
    fruitless = 0
    while budget > 0 and fruitless < _FRUITLESS_PASSES and error(gamma) > enough:
        flips = _edge_flips(code, width, min(budget, _FLIPS_A_PASS), rng)
        if not len(flips):
            break
        changes = solve(code ^ flips) + offset - gamma
        budget, fruitless = budget - len(flips), fruitless + 1
        # The same changes serve again for the miss that is left, while they still lower it.
        base, taken = code, np.zeros(len(flips), bool)
        while error(gamma) > enough:
            sets = _promising_sets(flips, changes, taken, gamma, error, width)
            trials = np.array([base ^ flips[each].any(axis=0) for each in sets])
            valid = ~rules.violations(trials, width).any(axis=(1, 2)) if sets else np.zeros(0, bool)
            if not valid.any():
                break
            solved = solve(trials[valid]) + offset
            budget, best = budget - len(solved), error(solved).argmin()
            if error(solved[best]) >= error(gamma):
                break
            code, gamma, taken = trials[valid][best], solved[best], np.array(sets)[valid][best]
            fruitless = 0
    return code


def _edge_flips(code: np.ndarray, width: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` masks, each a block at an edge and its mirror image, that keep the rule."""
    n = len(code)
    on_edge = ndimage.maximum_filter(code, 3) != ndimage.minimum_filter(code, 3)
    # A blank cell has no edge, so a block may then go anywhere.
    places = np.argwhere(np.triu(on_edge if on_edge.any() else ~on_edge))
    sides = sorted({1, width})
    blocks = [(y, x, tall, wide) for y, x in places for tall in sides for wide in sides]
    order = rng.permutation(len(blocks))[: 8 * count]
    masks = np.zeros((len(order), n, n), bool)
    for mask, (y, x, tall, wide) in zip(masks, (blocks[k] for k in order), strict=True):
        mask[y : y + tall, x : x + wide] = code[y : y + tall, x : x + wide] == code[y, x]
    masks |= masks.swapaxes(1, 2)
    masks = masks[list({mask.tobytes(): k for k, mask in enumerate(masks)}.values())]
    return masks[~rules.violations(code ^ masks, width).any(axis=(1, 2))][:count]


def _promising_sets(
    flips: np.ndarray,
    changes: np.ndarray,
    taken: np.ndarray,
    gamma: np.ndarray,
    error: Error,
    width: int,
) -> list[np.ndarray]:
    """Sets of flips, ever further from `taken`, along a greedy descent on the summed changes.

    A step makes or undoes one flip; where none helps, the best two together.
    """
    reach = ndimage.maximum_filter(flips, 2 * width - 1, axes=(1, 2))
    clash = flips.reshape(len(flips), -1).astype(np.float32) @ reach.reshape(len(flips), -1).T > 0
    sets, least = list[np.ndarray](), error(gamma)
    while len(sets) < _MOST_AT_ONCE:
        free = np.flatnonzero(taken | ~clash[taken].any(axis=0))
        steps = changes[free] * np.where(taken[free], -1, 1)[:, None]
        moves = np.arange(len(free))[:, None]
        errors = error(gamma + steps)
        if errors.min() >= 0.97 * least:
            moves = np.argwhere(np.triu(~clash[np.ix_(free, free)]))
            errors = error(gamma + steps[moves].sum(axis=1))
        if not len(errors) or errors.min() >= 0.99 * least:
            break
        move, least, taken = moves[errors.argmin()], errors.min(), taken.copy()
        gamma = gamma + steps[move].sum(axis=0)
        taken[free[move]] ^= True
        sets.append(taken)
    return [each for k, each in enumerate(sets, start=1) if k in _CHECKS or k == len(sets)]
