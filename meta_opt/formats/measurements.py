"""Sweeps from a chamber: each horn's band against a metal plate's, and all of them joined."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.spectra import covered, read_spectrum, read_traces, resampled
from meta_opt.formats.traces import SAME_FREQUENCY, Spectrum, is_same_grid

MAX_SWEEPS = 100


class Level(NamedTuple):
    """A power in dB against frequency."""

    name: str
    freq_hz: np.ndarray
    db: np.ndarray


class Measurement(NamedTuple):
    freq_hz: np.ndarray
    db: np.ndarray
    """Against the plate, if there is one; so the reduction is its negative."""
    bands: np.ndarray
    """How many were averaged at each frequency."""
    sweeps: list[Level]
    """Each band on its own."""


def read_level(
    path: Path | str, trace: int | str | None = None, columns: str | None = None
) -> Level:
    """An RCS in dBsm or m², or an analyser's raw S parameter."""
    traces = read_traces(path, columns)
    try:
        freq_hz, size, _ = traces.chosen(
            trace, needs_reflection=False, prefers_reflection=False
        ).spectrum
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Level(Path(path).name, freq_hz, 20 * np.log10(np.maximum(abs(size), 1e-20)))


def join_bands(sweeps: Sequence[Level], plates: Sequence[Level] = ()) -> Measurement:
    """Where bands overlap, their powers are averaged.

    Each is first divided by the plate's sweep of the same band, so that its horn's gain cancels.
    """
    if not 1 <= len(sweeps) <= MAX_SWEEPS or len(plates) > MAX_SWEEPS:
        raise InputError(f"give 1 to {MAX_SWEEPS} sweeps")
    if plates:
        sweeps = [each._replace(db=each.db - _plate_db(each, plates)) for each in sweeps]
    freq_hz = np.unique(np.concatenate([each.freq_hz for each in sweeps]))
    if len(sweeps) > 1:  # the same frequency, rounded in two ways
        freq_hz = freq_hz[np.diff(freq_hz, prepend=-np.inf) > SAME_FREQUENCY / 10 * freq_hz]
    return Measurement(freq_hz, *_mean_db(sweeps, freq_hz), list(sweeps))


def _mean_db(levels: Sequence[Level], freq_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    power, count = np.zeros(len(freq_hz)), np.zeros(len(freq_hz), int)
    for each in levels:
        inside = covered(each.freq_hz, freq_hz)
        power[inside] += 10 ** (np.interp(freq_hz[inside], each.freq_hz, each.db) / 10)
        count += inside
    return 10 * np.log10(np.where(count, power / np.maximum(count, 1), np.nan)), count


def _plate_db(sweep: Level, plates: Sequence[Level]) -> np.ndarray:
    """From the plates measured over just this band; else any that span it; else all together."""
    ends_hz = sweep.freq_hz[[0, -1]]
    own = [each for each in plates if is_same_grid(each.freq_hz[[0, -1]], ends_hz)]
    spanning = [each for each in plates if covered(each.freq_hz, ends_hz).all()]
    plate_db, count = _mean_db(own or spanning or plates, sweep.freq_hz)
    if not count.all():
        missing_ghz = sweep.freq_hz[count == 0] / 1e9
        raise InputError(
            f"{sweep.name}: no sweep of the plate covers {missing_ghz[0]:g} to "
            f"{missing_ghz[-1]:g} GHz"
        )
    return plate_db


def measurement_columns(measured: Measurement, has_plate: bool) -> dict[str, np.ndarray]:
    level = {"reduction_db": -measured.db} if has_plate else {"level_db": measured.db}
    return {"f_ghz": measured.freq_hz / 1e9, **level, "bands": measured.bands}


def read_simulation(path: Path) -> Spectrum:
    """A spectrum file, or that of the panel or cell in a design's folder."""
    inside = [path / name for name in ("panel.csv", "cell.csv") if (path / name).is_file()]
    return read_spectrum([*inside, path][0])


def difference_db(given: Spectrum, solved: Spectrum) -> float | None:
    """The RMS difference in magnitude, over those of the given frequencies that were solved."""
    inside = covered(solved.freq_hz, given.freq_hz)
    if not inside.any():
        return None
    sizes = abs(np.array([given.gamma[inside], resampled(solved, given.freq_hz[inside])]))
    return float(np.sqrt((np.diff(20 * np.log10(sizes + 1e-10), axis=0) ** 2).mean()))
