"""How wide a band a reduction holds over."""

from typing import Any

import numpy as np

LEVELS_DB = (10, 15, 20)


def in_db(gamma: np.ndarray) -> np.ndarray:
    """The reduction that a specular Γ stands for."""
    return -20 * np.log10(np.maximum(abs(gamma), 1e-10))


def bandwidths(freq_hz: np.ndarray, reduction_db: np.ndarray) -> list[dict[str, Any]]:
    """For each level that is reached, the unbroken band of the largest width over its centre.

    `is_cut` marks a band that runs into an end of the sweep, and so may be wider.
    """
    found, last = [], len(freq_hz) - 1
    for level in LEVELS_DB:
        runs = np.flatnonzero(np.diff(reduction_db >= level, prepend=False, append=False))
        bands = []
        for first, beyond in runs.reshape(-1, 2):
            low, high = (
                float(np.interp(level, reduction_db[pair], freq_hz[pair])) / 1e9
                for pair in ([max(first - 1, 0), first], [min(beyond, last), beyond - 1])
            )
            fraction = 2 * (high - low) / ((high + low) or 1)
            bands.append((fraction, low, high, bool(first == 0 or beyond > last)))
        keys = ("level_db", "fraction", "low_ghz", "high_ghz", "is_cut")
        found += [dict(zip(keys, (level, *max(bands)), strict=True))] if bands else []
    return found


def in_words(bands: list[dict[str, Any]]) -> str:
    words = [
        "{level_db} dB from {low_ghz:.2f} to {high_ghz:.2f} GHz ({0}{fraction:.0%})".format(
            "at least " * each["is_cut"], **each
        )
        for each in bands
    ]
    return "; ".join(words) or f"never {LEVELS_DB[0]} dB"
