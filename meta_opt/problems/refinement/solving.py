"""The solver's vectors for designs, and the frequencies at which it gives them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from meta_opt.errors import ConvergenceError
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import Symmetry
from meta_opt.problems.objectives import bands
from meta_opt.problems.objectives.response import Channel, Sampling
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.solvers.periodic.settings import Accuracy

BAND_POINTS = 241
"""Frequencies at which a reported design is solved: 0.05 GHz apart over 6 to 18 GHz."""
BOARD_STEP = 2
"""Every so many of them, it is solved as a chessboard."""
BOARD_POINTS = len(range(0, BAND_POINTS, BOARD_STEP))
_EVEN_POINTS = 41


@lru_cache(maxsize=16)
def design_hz(pieces: bands.Bands) -> np.ndarray:
    """The `BAND_POINTS` frequencies at which a design is solved, given its `band_pieces`.

    Each band's edges are among every `BOARD_STEP` of them, so an edge may come twice.
    """
    if len(pieces) == 1:
        return bands.band_hz(pieces, BAND_POINTS)
    board_hz = bands.band_hz(pieces, BOARD_POINTS)
    middle_hz = (board_hz[:-1] + board_hz[1:]) / 2
    middle_hz = np.where(bands.in_bands(middle_hz, pieces), middle_hz, board_hz[:-1])
    return np.insert(board_hz, np.arange(1, BOARD_POINTS), middle_hz)


def nearest_points(pieces: bands.Bands, freq_hz: np.ndarray) -> np.ndarray:
    """The places in `design_hz` that are nearest to these frequencies, each once."""
    return np.unique(abs(design_hz(pieces) - freq_hz[:, None]).argmin(axis=1))


def even_points(pieces: bands.Bands) -> np.ndarray:
    """Evenly spaced places in `design_hz`, close enough for any smooth spectrum."""
    return nearest_points(pieces, bands.band_hz(pieces, _EVEN_POINTS))


def solve_vectors(
    codes: np.ndarray,
    stack: Stack,
    sampling: Sampling,
    symmetry: Symmetry,
    accuracy: Accuracy = "standard",
) -> tuple[np.ndarray, str]:
    """Solve cells under each of a sampling's waves, on the nominal stack.

    Args:
        codes: ``(cells, n, n)``, or ``(cells, films, n, n)``.
        stack: Corner contacts are open, unless it joins them.
        sampling: What to solve.
        symmetry: Of the codes.
        accuracy: A cell that falls short of it is a failure.

    Returns:
        Each cell's vector ``(cells, values)`` and empty text; or NaN and the reason.
    """
    from meta_opt.solvers.periodic.cell import solve_cell
    from meta_opt.solvers.periodic.scattering import solve_waves

    waves = [each.wave for each in sampling.conditions]

    def solve(cell: np.ndarray) -> list[np.ndarray]:
        """For each wave, ``(channels, n_freq)``."""
        given, is_plain = (
            (cell, sampling.freq_hz, stack, accuracy),
            sampling.channels == (Channel(),),
        )
        found = [solve_cell(*given, w) for w in waves] if is_plain else solve_waves(*given, waves)
        if not all(each.is_resolved(accuracy) for each in found):
            raise ConvergenceError(f"a resonance is too sharp to resolve at {accuracy} accuracy")
        if is_plain:
            return [each.gamma[None] for each in found]
        return [
            each.gamma.T[
                [2 * c.is_transmitted + (c.is_cross == w.is_te) for c in sampling.channels]
            ]
            for each, w in zip(found, waves, strict=True)
        ]

    cells = symmetry.cell_of(codes.reshape(len(codes), -1, *codes.shape[-2:]))
    try:
        solved = list(map(solve, cells))
    except ConvergenceError as error:
        size = len(sampling.rows) * len(sampling.freq_hz)
        return np.full((len(codes), size), np.nan, complex), str(error)
    return np.swapaxes(solved, 1, 2).reshape(len(codes), -1), ""


def verified_vectors(
    codes: np.ndarray, stack: Stack, sampling: Sampling, symmetry: Symmetry
) -> tuple[np.ndarray, str]:
    """`solve_vectors`, with oblique waves and corners of tolerance on one grid, as for draft."""
    conditions = sampling.conditions
    plain, others = ([c for c in conditions if c.is_plain == kind] for kind in (True, False))
    vectors, failure = solve_vectors(
        codes, stack, replace(sampling, conditions=tuple(plain)), symmetry
    )
    shape = (len(codes), len(sampling.channels), -1, len(sampling.freq_hz))
    rows = np.full((*shape[:2], len(conditions), shape[-1]), np.nan, complex)
    if others and not failure:
        coarse = CoarseSolver(stack, replace(sampling, conditions=tuple(others)), symmetry, 40)
        try:
            rows[:, :, list(map(conditions.index, others))] = coarse.solve(codes).reshape(shape)
        except ConvergenceError as error:
            failure = str(error)
    if not failure:
        rows[:, :, list(map(conditions.index, plain))] = vectors.reshape(shape)
    return rows.reshape(len(codes), -1), failure
