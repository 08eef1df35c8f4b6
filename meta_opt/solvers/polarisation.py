"""Reflections in both polarisations.

A *polarised* reflection is ``(..., 2, n_freq)``: the amplitude in the incident wave's own
polarisation (co), and then in the other (cross). The squares of both add up to the reflected power.
"""

import numpy as np


def polarised(gamma: np.ndarray, batch_axes: int = 0) -> np.ndarray:
    """`gamma` as it is if it has a polarisation axis; else with a cross-polarised part of zero.

    `batch_axes` is the number of axes that come before the polarisation, such as one for cells.
    """
    gamma = np.asarray(gamma)
    if gamma.ndim > batch_axes + 1:
        return gamma
    return np.stack([gamma, np.zeros_like(gamma)], axis=-2)


def total(reflection: np.ndarray) -> np.ndarray:
    """The amplitude ``(..., n_freq)`` that carries the power of both polarisations."""
    return np.hypot(abs(reflection[..., 0, :]), abs(reflection[..., 1, :]))


def passive(reflection: np.ndarray) -> np.ndarray:
    """The nearest polarised reflection that returns no more power than came in.

    Every stack is passive, so this can only bring a solution closer to the truth.
    """
    return reflection / np.maximum(total(reflection) * (1 + 1e-15), 1)[..., None, :]
