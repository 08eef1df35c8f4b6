"""Currents on a pair of opposite walls of the column, and their vertical modes.

A current or a field on a pair is ``(even or odd, mode along them, unknown)``, with the `vertical`
tangential unknowns first. Those vary as a sine along the wall, and the normal ones as a cosine.
"""

import numpy as np

from meta_opt.solvers.finite.vertical import TE, Modes

HANDS = (1, -1)
"""The sign of a TE mode on the walls that x crosses, and on those that y crosses."""


class WallModes:
    """One medium's vertical modes on a wall, for the wavenumbers `k` along it."""

    def __init__(self, modes: Modes, k: np.ndarray) -> None:
        self._shapes = np.vstack([modes.tangential, modes.normal]).astype(np.complex64)
        is_tangential = np.arange(len(self._shapes)) < len(modes.tangential)
        self._stretch = np.where(is_tangential, k[:, None], 1).astype(np.float32)
        self._tm = len(modes.normal)

    def of(self, current: np.ndarray) -> np.ndarray:
        """What a current gives each mode: ``(mode, even or odd, along)``."""
        flat = (-1, len(self._shapes))
        tm = self._shapes[:, : self._tm].T @ (current * self._stretch).reshape(flat).T
        te = self._shapes[:, self._tm :].T @ current.reshape(flat).T
        return np.vstack([tm, te]).reshape(-1, *current.shape[:2])

    def field(self, amplitudes: np.ndarray) -> np.ndarray:
        """The transpose of `of`."""
        flat, shape = amplitudes.reshape(len(amplitudes), -1), (*amplitudes.shape[1:], -1)
        tm = (flat[: self._tm].T @ self._shapes[:, : self._tm].T).reshape(shape)
        te = (flat[self._tm :].T @ self._shapes[:, self._tm :].T).reshape(shape)
        return tm * self._stretch + te

    def matrices(self, weights: np.ndarray) -> np.ndarray:
        """`field` of `weights` times `of`, as a matrix for each mode along the wall."""
        shapes = np.repeat(self._shapes[None], len(self._stretch), axis=0)
        shapes[..., : self._tm] *= self._stretch[..., None]
        return shapes * np.moveaxis(weights, 0, -1)[..., None, :].astype(np.complex64) @ shapes.mT


def own_impedance(
    modes: Modes, across: np.ndarray, trace: np.ndarray, along: np.ndarray
) -> np.ndarray:
    """Of a wall on a region, over j k0, for each vertical mode: ``(mode, ..., len(along))``.

    Args:
        modes: The region's.
        across, trace: Its lateral modes' wavenumbers across the wall, and values on it:
            ``(..., count)``.
        along: The wavenumbers along the wall.
    """
    poles = along**2 - modes.squares[:, None]
    sums = 1 / (poles[..., None] + across[..., None, None, :] ** 2) @ trace[..., None, :, None] ** 2
    return np.moveaxis(sums[..., 0] * np.where(modes.polarisation[:, None] == TE, -poles, 1), -2, 0)
