"""The solver's work in a pair study. Every job ends by verifying the binary patterns it made."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from meta_opt.errors import ConvergenceError
from meta_opt.problems import chessboard
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.polish import (
    Loss,
    descend,
    drawn_like,
    flip_pixels,
    on_rule_grid,
    start_from,
)
from meta_opt.problems.verified import BAND_POINTS, VerifiedPair, band_hz, verify_pair

# Twelve of the band's points, closer together at its ends, where the worst cases lie.
_SAMPLED = np.round(
    np.array([0, 0.05, 0.125, 0.22, 0.32, 0.425, 0.54, 0.65, 0.76, 0.86, 0.94, 1])
    * (BAND_POINTS - 1)
).astype(int)
# Room for what happens between those points.
_PHASE_MARGIN_DEG, _FLOOR_MARGIN = 0.5, 0.004
_SHAKE, _SHAKE_PIXELS = 0.5, 1.5
_FLIP_MOVES = 12
_FLIP_SAMPLED = slice(None, None, 6)  # a binary sweep costs little more for more frequencies


def verify(
    settings: PairSettings, pairs: Sequence[tuple[np.ndarray, float]], origin: str, goal: int
) -> list[VerifiedPair]:
    return [
        verify_pair(codes, settings.stack.with_film(film), settings.band_ghz, origin, goal)
        for codes, film in pairs
    ]


def polish(
    settings: PairSettings,
    parents: Sequence[VerifiedPair],
    seed: list[int] | None,
    origin: str,
    goal: int,
) -> list[VerifiedPair]:
    """Descend from each parent; with a `seed`, after adding smooth noise to it."""
    start = np.array([start_from(settings, pair.codes) for pair in parents])
    if seed is not None:
        noise = np.random.default_rng(seed).standard_normal(start.shape)
        noise = ndimage.gaussian_filter(noise, _SHAKE_PIXELS, axes=(2, 3))
        start = (start + _SHAKE * noise / noise.std()).clip(-1, 1)
    films = np.array([pair.sheet_ohms for pair in parents])
    try:
        codes = descend(
            start,
            films,
            settings.stack,
            band_hz(settings.band_ghz)[_SAMPLED],
            _loss(settings, goal),
            settings.polish.steps,
        )
    except ConvergenceError as error:
        return [_failed(pair, origin, goal, error) for pair in parents]
    return verify(
        settings, list(zip(drawn_like(parents[0].codes, codes), films, strict=True)), origin, goal
    )


def finish(
    settings: PairSettings, parent: VerifiedPair, origin: str, goal: int
) -> list[VerifiedPair]:
    """Flip single pixels of a polished pair while that helps. Returns nothing if none does."""
    start = on_rule_grid(settings, parent.codes) > 0.5
    stack, loss = settings.stack.with_film(parent.sheet_ohms), _loss(settings, goal)
    freq_hz = band_hz(settings.band_ghz)[_FLIP_SAMPLED]
    try:
        codes = flip_pixels(
            start, parent.gamma[:, _FLIP_SAMPLED], stack, freq_hz, loss, _FLIP_MOVES
        )
    except ConvergenceError as error:
        return [_failed(parent, origin, goal, error)]
    if (codes == start).all():
        return []
    return verify(settings, [(drawn_like(parent.codes, codes), parent.sheet_ohms)], origin, goal)


def _failed(parent: VerifiedPair, origin: str, goal: int, error: Exception) -> VerifiedPair:
    return VerifiedPair(
        parent.codes, parent.sheet_ohms, parent.gamma * np.nan, origin, goal, str(error)
    )


def _loss(settings: PairSettings, goal: int) -> Loss:
    limit = settings.polish.goals[goal].phase_error_deg

    def loss(gamma: torch.Tensor, sharpness: float, strictness: float) -> torch.Tensor:
        floor = settings.gamma_floor + _FLOOR_MARGIN
        return chessboard.shortfall_db(
            gamma, limit and limit - _PHASE_MARGIN_DEG, floor, sharpness, strictness
        )

    return loss
