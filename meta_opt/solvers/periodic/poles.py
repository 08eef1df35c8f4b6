"""Comparing two grids at a sharp resonance, where the least shift in frequency moves Γ far."""

from collections.abc import Callable
from typing import Any

import numpy as np

Detuned = Callable[[Any, np.ndarray, np.ndarray], np.ndarray]
"""A model's values at some places in its sweep, with each frequency raised by a share of itself."""


def change_after_shift(
    detuned: Detuned,
    most_shift: float,
    limit: float,
    model: Any,
    coarse: np.ndarray,
    fine: np.ndarray,
    change: np.ndarray,
) -> np.ndarray:
    """How far the finer grid's values are from the coarser grid's, once its pole may move.

    Near one pole, each value is a Möbius function of frequency, which three values fix. That gives
    the complex shift in frequency which brings the two grids together: its real part moves the
    resonance, and its imaginary part widens it. What `most_shift` cannot explain is counted.

    Args:
        detuned: Evaluates `model`.
        most_shift: The share of its frequency by which a pole may move.
        limit: Frequencies whose `change` is within this are left as they are.
        model: The coarser grid's.
        coarse: Its values ``(n_freq, ...)``.
        fine: The finer grid's.
        change: The largest difference between the two at each frequency.

    Returns:
        A copy of `change` that is nowhere larger.
    """
    if not len(places := np.flatnonzero(change > limit)):
        return change
    count, change = len(places), change.copy()
    sides = detuned(model, np.tile(places, 2), np.repeat([-most_shift, most_shift], count))
    coarse, fine = (each[places].reshape(count, -1) for each in (coarse, fine))
    (below, above), wanted = sides.reshape(2, count, -1) - coarse, fine - coarse
    # A value v at the shift s, in units of `most_shift`, has v (tilt s + base) = 2 below above s.
    product, tilt, base = 2 * below * above, below + above, below - above
    worst = np.arange(count), abs(wanted).argmax(axis=1)
    shifts = _over(wanted * base, product - wanted * tilt)[worst][:, None]
    shifts /= np.maximum(1, abs(shifts))
    left = abs(wanted - _over(product * shifts, tilt * shifts + base)).max(axis=1)
    change[places] = np.minimum(change[places], left)
    return change


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The quotient, or zero where there is none."""
    return np.divide(top, bottom, np.zeros_like(top), where=bottom != 0)
