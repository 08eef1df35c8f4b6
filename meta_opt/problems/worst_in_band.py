"""The worst reflection in a band, which may lie between the frequencies that were solved.

A smooth peak shows as a parabola through three samples. A resonance narrower than the step shows
by its skirts: a sample then lies off the cubic through its four neighbours. Both are followed with
further solves, so the worst figure is always one that the solver gave.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meta_opt.errors import AccuracyWarning, ConvergenceError
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.objectives.bands import Bands, in_bands

_PRECISION = 6e-4  # of the worst amplitude: 0.005 dB
_NOISE = 2e-3  # in Γ: the solver's own error can put a sample this far off the curve
_PEAK_OVER_SKIRT = 100
_NEARLY_ALL = 0.99  # a passive surface cannot reflect 0.1 dB more than this
_NARROWEST = 2e-5  # an interval, as a share of its frequency


class Effort(NamedTuple):
    """How many more solves the search may spend."""

    widest_step: float
    """Wider intervals, as a share of the band's centre, are filled first."""
    rounds: int
    """Calls to the solver."""
    frequencies: int
    """The most that one round adds, apart from that filling."""


CELLS, BOARD = Effort(1 / 96, 12, 32), Effort(1 / 48, 5, 8)


class Band(NamedTuple):
    """A reflection at rising frequencies, which are closer together where it may be worst."""

    freq_hz: np.ndarray
    reflection: np.ndarray
    """``(..., n_freq)``. The powers along any leading axes, such as polarisation, add up."""
    is_resolved: bool
    """False if a resonance may still hide a worse value."""

    @property
    def reduction_db(self) -> np.ndarray:
        return in_db(_amplitude(self.reflection))

    @property
    def worst_db(self) -> float:
        return float(self.reduction_db.min())

    @property
    def worst_hz(self) -> float:
        return float(self.freq_hz[self.reduction_db.argmin()])


def search_band(
    solve: Callable[[np.ndarray], np.ndarray],
    freq_hz: np.ndarray,
    reflection: np.ndarray,
    effort: Effort = CELLS,
) -> Band:
    """Solve further frequencies wherever the reflection may be worse than at those given.

    Args:
        solve: Gives the reflection ``(..., n)`` at any `n` frequencies of the band.
        freq_hz: The frequencies solved so far. They span the band.
        reflection: What `solve` gave there.
        effort: `CELLS`, or `BOARD` where each solve is costly.

    Returns:
        All the frequencies, old and new. A smooth and well sampled curve needs no new one.
    """
    band = _merged(freq_hz, reflection, True)
    for _ in range(effort.rounds):
        if not len(more := _next_frequencies(band, effort)):
            return band
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", AccuracyWarning)
                solved = solve(more)
        except ConvergenceError:
            return band._replace(is_resolved=False)
        is_accurate = not any(each.category is AccuracyWarning for each in caught)
        band = _merged(
            np.r_[band.freq_hz, more],
            np.concatenate([band.reflection, solved], axis=-1),
            band.is_resolved and is_accurate,
        )
    return band._replace(is_resolved=band.is_resolved and not len(_next_frequencies(band, effort)))


def _merged(freq_hz: np.ndarray, reflection: np.ndarray, is_resolved: bool) -> Band:
    freq_hz, first = np.unique(freq_hz, return_index=True)
    return Band(freq_hz, np.asarray(reflection)[..., first], is_resolved)


def _amplitude(reflection: np.ndarray) -> np.ndarray:
    return np.linalg.norm(reflection.reshape(-1, reflection.shape[-1]), axis=0)


def _next_frequencies(band: Band, effort: Effort) -> np.ndarray:
    freq_hz, amplitude = band.freq_hz, _amplitude(band.reflection)
    low, high, steps = freq_hz[0], freq_hz[-1], np.diff(freq_hz)
    if high - low <= 8 * _NARROWEST * high:
        return np.zeros(0)
    widest = min(effort.widest_step * (low + high) / 2, (high - low) / 4)
    if (parts := np.ceil(steps / widest - 1e-6).astype(int)).max() > 1:
        cuts = zip(freq_hz, steps, parts, strict=False)
        return np.concatenate([start + step * np.arange(1, n) / n for start, step, n in cuts])

    if _NEARLY_ALL < amplitude.max() <= 1:
        return np.zeros(0)
    skirts = (_roughness(freq_hz, band.reflection) - _NOISE).clip(min=0)
    in_interval = np.maximum(amplitude[1:], amplitude[:-1])
    in_interval += _PEAK_OVER_SKIRT * np.maximum(skirts[1:], skirts[:-1])
    places, feared = np.hstack(
        [[freq_hz[:-1] + steps / 2, in_interval], _peaks(freq_hz, amplitude)]
    )
    above = np.searchsorted(freq_hz, places).clip(1, len(steps))
    room = np.minimum(places - freq_hz[above - 1], freq_hz[above] - places)
    is_worth = (feared > amplitude.max() * (1 + _PRECISION)) & (room > _NARROWEST * places)
    return np.unique(places[is_worth][np.argsort(-feared[is_worth])[: effort.frequencies]])


def _roughness(freq_hz: np.ndarray, reflection: np.ndarray) -> np.ndarray:
    """How far each sample lies from the cubic through its four nearest neighbours."""
    nodes = sliding_window_view(freq_hz / freq_hz[-1], 5)
    products = (nodes[:, :, None] - nodes[:, None] + np.eye(5)).prod(axis=-1)
    misses = (sliding_window_view(reflection, 5, axis=-1) * (products[:, 2:3] / products)).sum(-1)
    return np.pad(_amplitude(misses), 2, mode="edge")


def _peaks(freq_hz: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """Where each three samples' parabola has a top among them, and its height: ``(2, peaks)``."""
    slope = np.diff(amplitude) / np.diff(freq_hz)
    bend = np.minimum(np.diff(slope) / (freq_hz[2:] - freq_hz[:-2]), -1e-100)
    at_middle = slope[:-1] + bend * np.diff(freq_hz)[:-1]
    offset = -at_middle / (2 * bend)
    place = freq_hz[1:-1] + offset
    is_among = (freq_hz[:-2] < place) & (place < freq_hz[2:])
    return np.array([place, amplitude[1:-1] + at_middle * offset / 2])[:, is_among]


def search_bands(
    solve: Callable[[int, np.ndarray], np.ndarray],
    freq_hz: np.ndarray,
    reflections: np.ndarray,
    bands_ghz: Bands,
    effort: Effort = CELLS,
) -> list[Band]:
    """`search_band` in each band, for each wave's `reflections` ``(waves, ..., n_freq)``.

    `solve` is given a wave's number, and the frequencies.
    """
    return [
        search_band(partial(solve, wave), freq_hz[inside], reflection[..., inside], effort)
        for wave, reflection in enumerate(reflections)
        for inside in (in_bands(freq_hz, [band]) for band in bands_ghz)
    ]
