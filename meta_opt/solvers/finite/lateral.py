"""The cosine and sine modes along one side of the panel, between two magnetic walls."""

import math
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from meta_opt.solvers.simd import COMPLEX_WIDTH

_TAIL = 4  # modes that stand for all higher ones


class Side:
    """Arrays over its modes are ``(even or odd, mode)``, or that flattened.

    A field across the walls varies as sin kx, and any other as cos kx, with x from one wall. Each
    parity ends in a few modes that stand for all higher ones, by Gauss's rule in 1 / sqrt(k).

    Args:
        length: Of the side.
        highest_k: Modes up to this wavenumber are kept as they are.
        wall_k: Currents on the walls along this side have modes up to about this wavenumber.
    """

    def __init__(self, length: float, highest_k: float, wall_k: float) -> None:
        self.length, step = length, 2 * np.pi / length
        self.on_walls = COMPLEX_WIDTH * math.ceil(wall_k / step / COMPLEX_WIDTH)
        self.count = max(self.on_walls, math.ceil(highest_k / step))
        """Of each parity, without the tail."""
        k = step * np.add.outer([0, 0.5], np.arange(self.count))
        x, weights = legendre.leggauss(_TAIL)
        start, x = k[:, -1:] + step / 2, (x + 1) / 2
        self.k = np.hstack([k, start / x**2])
        squares = np.hstack([np.where(k > 0, 4, 2) / length, 2 / np.pi * start * weights / x**3])
        self.trace = np.sqrt(squares)
        """Each cosine's value on the even or odd sum of both walls."""

    @cached_property
    def wall_k(self) -> np.ndarray:
        """The wavenumbers of the modes along a wall, flat."""
        return self.k[:, : self.on_walls].ravel()

    def series(self, k: np.ndarray) -> np.ndarray:
        """e^{-jkx} about the centre, in the walls' modes: ``(sin or cos, *k.shape, mode)``."""
        own, turn = self.wall_k, self.length / (2 * np.pi)
        phase = (
            np.exp(0.5j * own * self.length) * np.sqrt(np.where(own > 0, 2, 1) * self.length) / 2
        )
        rising = phase * np.sinc((own - k[..., None]) * turn)
        falling = phase.conj() * np.sinc((own + k[..., None]) * turn)
        return np.stack([1j * (falling - rising), rising + falling])
