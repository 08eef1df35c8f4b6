"""Quick estimates of what a design will do as a built panel. They lead the polish, and no report
gives them. What they miss is learnt from the designs that have been solved full-wave."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_opt.errors import ConvergenceError
from meta_opt.problems.design_settings import DesignSettings, Goal
from meta_opt.problems.objectives.bands import shares_of
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.front import loss_for
from meta_opt.problems.refinement.full_wave import FullWave
from meta_opt.problems.refinement.solving import BAND_POINTS, even_points, nearest_points
from meta_opt.problems.refinement.spread import spread_of
from meta_opt.problems.refinement.stripes import stripe_coupling
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL
from meta_opt.solvers.polarisation import polarised

# A few frequencies in a band. They crowd at its ends, where the worst cases lie.
_PLACES = np.array([0, 0.05, 0.125, 0.22, 0.32, 0.425, 0.54, 0.65, 0.76, 0.86, 0.94, 1])
_A_FURTHER_BAND = 4


def few_points(settings: DesignSettings) -> np.ndarray:
    """The fewest places in a design's frequencies that serve its criteria."""
    pieces, usual = settings.band_pieces, len(_PLACES)
    if not all(each.quantity.is_pointwise for each in settings.criteria.terms):
        return even_points(pieces)
    counts = shares_of(pieces, usual + _A_FURTHER_BAND * (len(pieces) - 1), 3)
    places = (np.interp(np.linspace(0, usual - 1, n), range(usual), _PLACES) for n in counts)
    ghz = [low + (high - low) * each for (low, high), each in zip(pieces, places, strict=True)]
    return nearest_points(pieces, np.concatenate(ghz) * 1e9)


def coarse_solver(design: VerifiedDesign, points: np.ndarray | slice = slice(None)) -> CoarseSolver:
    """For designs on the same stack, at some of its frequencies."""
    criteria = design.settings.criteria
    return CoarseSolver(design.stack, criteria.sampling(design.freq_hz[points]), criteria.symmetry)


def with_stripes(design: VerifiedDesign, goal: Goal) -> VerifiedDesign:
    """The design with new `stripes`, on the supercell that suits `goal` best.

    It has none if the study solves no chessboards, or if a solve fails.
    """
    settings = design.settings
    if settings.board_rounds and not design.failure:
        sized = [replace(design, supercell=each) for each in settings.supercells or (0,)]
        with contextlib.suppress(ConvergenceError):
            found = [replace(each, stripes=_stripes(each)) for each in sized]
            return min(found, key=lambda each: loss_for(goal, each))
    return replace(design, stripes=None)


def with_spread(design: VerifiedDesign) -> VerifiedDesign:
    """The design with its `spread`, if it lacks that and a goal of the study needs it."""
    settings, freq_hz = design.settings, design.freq_hz
    is_needed = any(each.within_tolerances for each in settings.goals)
    if is_needed and design.spread is None and not design.failure:
        points = even_points(settings.band_pieces)
        with contextlib.suppress(ConvergenceError):
            spread = spread_of(design.codes, coarse_solver(design, points), settings.tolerances)
            rows = _filled(spread.reshape(-1, len(points)), freq_hz[points], freq_hz)
            return replace(design, spread=rows.reshape(len(spread), -1))
    return design


def with_rim(pair: VerifiedDesign) -> VerifiedDesign:
    """A pair that has `stripes`, with its `rim`. Raises as `FullWave.solve` does."""
    points = few_points(pair.settings)
    freq_hz = pair.freq_hz[points]
    added = FullWave(pair).solve_all(freq_hz) - pair.normal.mean(axis=0)[..., points]
    missed = (pair.as_vector(added, freq_hz) - pair.stripes).reshape(-1, BAND_POINTS)[:, points]
    return replace(pair, rim=_filled(missed, freq_hz, pair.freq_hz).ravel())


def corrected(designs: Sequence[VerifiedDesign]) -> list[VerifiedDesign]:
    """Each design with what the stripes missed in the most like one that was solved full-wave."""
    checked = (each for each in designs if each.is_checked and each.stripes is not None)
    known = [(each, each.coupling - each.stripes) for each in checked]
    known += [(each, each.rim) for each in designs if each.rim is not None]

    def with_nearest(design: VerifiedDesign) -> VerifiedDesign:
        return replace(design, correction=min(known, key=lambda k: _distance(k[0], design))[1])

    return list(map(with_nearest, designs) if known else designs)


def _stripes(design: VerifiedDesign) -> np.ndarray:
    freq_hz, panel = design.freq_hz[even_points(design.settings.band_pieces)], design.panel
    added = [
        polarised(stripe_coupling(design.cells, design.stack, panel.supercell, freq_hz, wave))
        for wave in (NORMAL, ALONG_Y)[: len(design.normal_rows)]
    ]
    seams = 1 - (1 / panel.rows + 1 / panel.columns) / 2 if design.settings.is_finite else 1
    return design.as_vector(seams * np.array(added), freq_hz)


def _distance(first: VerifiedDesign, second: VerifiedDesign) -> tuple[bool, float]:
    """How unlike two designs are: whether their supercells differ, and then their cells' Γ."""
    is_even = first.panel.rows * first.panel.columns % 2 == 0  # then the cells' order is no matter
    orders = (second.gamma, second.gamma[::-1])[: 1 + is_even]
    return first.panel != second.panel, min(float(abs(first.gamma - g).mean()) for g in orders)


def _filled(rows: np.ndarray, freq_hz: np.ndarray, all_hz: np.ndarray) -> np.ndarray:
    return np.array([np.interp(all_hz, freq_hz, each) for each in rows])
