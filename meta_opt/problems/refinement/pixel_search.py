"""Improving a binary design by flipping the pixels at its edges, many at a time.

A *flip* inverts one pixel, or one block as wide as the rule, with its images under the symmetry.
Each flip is solved once. Flips that lie apart change the response almost independently, so good
sets of them are found by adding their changes, and only those sets are solved.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.descent import Loss, edge_mode

Score = Callable[[np.ndarray], np.ndarray]
"""Maps vectors ``(..., cells, values)`` to a figure to minimise ``(...)``."""

# For `flip_pixels`.
_STRICTNESS = 5.0  # flips come last, so a limit that is nearly met is worth meeting
_SHARPNESS, _GUIDING_SHARPNESS = 30.0, (2.0, 8.0, 30.0)
_MOST_STEPS, _PARTNERS = 8, 32
_LEAST_GAIN_DB = 0.004

# For `flip_to_target`.
_FLIPS_A_PASS = 80
_SOLVED_STEPS = (1, 2, 3, 5, 8, 12, 17, 24)  # after which steps of a descent its set is solved
_LEAST_GAIN, _AMPLE_GAIN = 0.01, 0.03  # as shares of the error
_FRUITLESS_PASSES = 2


def flip_pixels(
    codes: np.ndarray,
    vectors: np.ndarray,
    coarse: CoarseSolver,
    loss: Loss,
    passes: int,
    deviated: CoarseSolver | None = None,
) -> np.ndarray:
    """Lower a design's loss, solving every flip of one edge pixel in each pass.

    Args:
        codes: ``(cells, films, n, n)`` of `coarse`'s symmetry, on pixels as wide as the rule.
        vectors: Their converged vectors ``(cells, values)``.
        coarse: The solver that finds the flips' changes.
        loss: What is minimised.
        passes: The most passes. One that gains nothing is the last.
        deviated: A second solver. For `loss`, each cell's vector is then followed by that one's.

    Returns:
        Better codes that keep the rule, or the same ones.

    Raises:
        ConvergenceError: A solve does not converge.
    """

    def score(values: np.ndarray, sharpness: float = _SHARPNESS) -> np.ndarray:
        return loss(torch.from_numpy(values.astype(np.complex64)), sharpness, _STRICTNESS).numpy()

    search = _Search(codes, vectors, coarse, 1, deviated)
    for _ in range(passes):
        search.solve_flips(search.edge_flips())
        descents = (
            search.descent(partial(score, sharpness=each), _PARTNERS) for each in _GUIDING_SHARPNESS
        )
        sets = [taken for each in descents for taken in itertools.islice(each, _MOST_STEPS)]
        if not search.take_best(sets, score, _LEAST_GAIN_DB):
            break
    return search.codes


def flip_to_target(
    codes: np.ndarray,
    vectors: np.ndarray,
    coarse: CoarseSolver,
    error: Score,
    width: int,
    budget: int,
    enough: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Bring an error toward zero, solving a random sample of the flips in each pass.

    Args:
        codes: ``(cells, films, n, n)`` of `coarse`'s symmetry.
        vectors: Their converged vectors ``(cells, values)``.
        coarse: The solver that finds the flips' changes.
        error: What is minimised. It is never negative.
        width: The least line and gap, in pixels.
        budget: About how many designs may be solved.
        enough: An error at which the search stops.
        rng: Draws the flips.

    Returns:
        Better codes that keep the rule, or the same ones.

    Raises:
        ConvergenceError: A solve does not converge.
    """
    search, fruitless = _Search(codes, vectors, coarse, width), 0
    while search.solves < budget and fruitless < _FRUITLESS_PASSES:
        if error(search.vectors) <= enough:
            break
        search.solve_flips(search.edge_flips(min(budget - search.solves, _FLIPS_A_PASS), rng))
        fruitless += 1
        # The same changes serve again for the error that is left, while they still lower it.
        while error(search.vectors) > enough:
            descent = search.descent(error, _FLIPS_A_PASS, _LEAST_GAIN, _AMPLE_GAIN)
            sets = list(itertools.islice(descent, _SOLVED_STEPS[-1]))
            chosen = [sets[k - 1] for k in _SOLVED_STEPS if k < len(sets)] + sets[-1:]
            if not search.take_best(chosen, error):
                break
            fruitless = 0
    return search.codes


class _Search:
    """The best design so far, and the flips of the present pass.

    A *set* is a mask over those flips. The coarse grid's changes are added to the start's converged
    vectors, so that the grid's own error cancels.
    """

    def __init__(
        self,
        codes: np.ndarray,
        vectors: np.ndarray,
        coarse: CoarseSolver,
        width: int,
        deviated: CoarseSolver | None = None,
    ) -> None:
        self._solvers = [coarse, deviated] if deviated else [coarse]
        self._symmetry, self._width = coarse.symmetry, width
        self._known: dict[bytes, np.ndarray] = {}
        (solved,) = self._solve_coarsely(codes[None])
        self._offset = np.tile(vectors - solved[:, : vectors.shape[-1]], len(self._solvers))
        self.codes, self.vectors = codes, solved + self._offset
        self.solves = 0
        """How many designs have been tried."""

    def edge_flips(self, most: int = 0, rng: np.random.Generator | None = None) -> np.ndarray:
        """The flips that keep the rule, as masks over the codes. With `rng`, `most` at random."""
        codes, symmetry = self.codes, self._symmetry
        grey, mode = codes.astype(np.uint8), edge_mode(symmetry)
        on_edge = ndimage.morphological_gradient(grey, (1, 1, 3, 3), mode=mode) > 0
        on_edge |= not on_edge.any()  # a blank design has no edge, so a flip may go anywhere
        places = np.argwhere(on_edge & symmetry.free_pixels(codes.shape[-1])).tolist()
        sides = sorted({1, self._width})
        blocks = list(itertools.product(places, sides, sides))
        if rng:  # most blocks of a wide rule break it, so more are drawn than are wanted
            blocks = [blocks[k] for k in rng.permutation(len(blocks))[: 8 * most]]
        flips = np.zeros((len(blocks), *codes.shape), bool)
        for flip, ((cell, film, y, x), tall, wide) in zip(flips, blocks, strict=True):
            block = np.s_[cell, film, y : y + tall, x : x + wide]
            flip[block] = codes[block] == codes[cell, film, y, x]
        flips = symmetry.completed(flips)
        flips = flips[list({flip.tobytes(): k for k, flip in enumerate(flips)}.values())]
        return flips[self._keep_the_rule(codes ^ flips)][: most or None]

    def solve_flips(self, flips: np.ndarray) -> None:
        """Begin a pass with these flips of the best design."""
        self._start, self._flips, self._taken = self.codes, flips, np.zeros(len(flips), bool)
        if len(flips):
            self._changes = (self._solve(self.codes ^ flips) - self.vectors).astype(np.complex64)
            self._clash = self._clashes(flips)

    def descent(
        self, score: Score, partners: int, least_gain: float = 0.0, ample_gain: float | None = None
    ) -> Iterator[np.ndarray]:
        """The sets along a greedy descent on the summed changes, from the best design's own set.

        A step makes or undoes one flip, or two if they do better: one of the best `partners` flips,
        and any other. A step must gain more than `least_gain`, and pairs are not tried where one
        flip gains `ample_gain`. Both gains are shares of the score.
        """
        vectors, taken, least = self.vectors, self._taken, float(score(self.vectors))
        while len(taken):
            free = np.flatnonzero(taken | ~self._clash[taken].any(axis=0))
            steps = self._changes[free] * np.where(taken[free], -1, 1).astype("f4")[:, None, None]
            singles = score(vectors + steps)
            order = singles.argsort()
            move, value = [order[0]], singles[order[0]]
            if ample_gain is None or least - value < ample_gain * abs(least):
                fit = ~self._clash[np.ix_(free[order[:partners]], free[order])]
                first, second = (order[each] for each in np.nonzero(np.triu(fit)))
                doubles = score(vectors + steps[first] + steps[second]) if len(first) else singles
                if doubles[best := doubles.argmin()] < value:
                    move, value = [first[best], second[best]], doubles[best]
            if least - value <= least_gain * abs(least):
                return
            vectors, least, taken = vectors + steps[move].sum(axis=0), float(value), taken.copy()
            taken[free[move]] ^= True
            yield taken

    def take_best(self, sets: list[np.ndarray], score: Score, least_gain: float = 0.0) -> bool:
        """Solve `sets`, and keep the best if it gains more than `least_gain`. Says if it did."""
        if not sets:
            return False
        trials = np.array([self._start ^ self._flips[each].any(axis=0) for each in sets])
        valid = np.flatnonzero(self._keep_the_rule(trials))
        if not len(valid):
            return False
        solved = self._solve(trials[valid])
        scores = score(solved)
        if not scores.min() < score(self.vectors) - least_gain:
            return False
        best = valid[scores.argmin()]
        self.codes, self.vectors, self._taken = trials[best], solved[scores.argmin()], sets[best]
        return True

    def _solve(self, designs: np.ndarray) -> np.ndarray:
        self.solves += len(designs)
        return self._solve_coarsely(designs) + self._offset

    def _solve_coarsely(self, designs: np.ndarray) -> np.ndarray:
        """``(designs, cells, values)``. No cell is solved twice."""
        cells, known = designs.reshape(-1, *designs.shape[2:]), self._known
        if new := {key: cell for cell in cells if (key := cell.tobytes()) not in known}:
            solved = [each.solve(np.array([*new.values()])) for each in self._solvers]
            known.update(zip(new, np.hstack(solved), strict=True))
        return np.reshape([known[cell.tobytes()] for cell in cells], (*designs.shape[:2], -1))

    def _keep_the_rule(self, designs: np.ndarray) -> np.ndarray:
        inside = rules.violations(designs, self._width, self._symmetry).any(axis=(1, 2, 3, 4))
        at_seams = rules.seam_contacts(designs[:, 0], designs[:, -1], self._symmetry).any(axis=1)
        return ~(inside | at_seams)

    def _clashes(self, flips: np.ndarray) -> np.ndarray:
        """Which two flips lie within the rule's width of each other, in one film or on a seam."""
        size, mode = 2 * self._width + 1, edge_mode(self._symmetry)
        reach = ndimage.maximum_filter(flips, size, mode=mode, axes=(-2, -1))
        border = [0] if self._symmetry.is_quarter else [0, -1]
        reach[..., border, :] |= reach[:, ::-1][..., border, :]
        reach[..., border] |= reach[:, ::-1][..., border]
        return flips.reshape(len(flips), -1).astype("f4") @ reach.reshape(len(flips), -1).T > 0
