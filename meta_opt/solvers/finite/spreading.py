"""The long waves in the cells' currents, by way of a coarse grid over the whole panel.

Each basis current is smeared onto a few points a cell, as in a non-uniform FFT (Barnett, Magland
and af Klinteberg, SIAM J. Sci. Comput. 41, 2019), and the smear is divided out of the modes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import fft, special

from meta_opt.solvers.finite.drawing import Drawing
from meta_opt.solvers.finite.lateral import Side
from meta_opt.solvers.kernels import kernel

USED_SHARE = 0.9
"""Of the grid's highest wavenumber."""
_SHARPNESS = 1.9  # of the smear, for each point of its width
_GAUSS = np.array(legendre.leggauss(32))
_STEEPNESS = 2.5
_WALL_SHARE = 0.35  # of the highest long wave, that the walls' currents hold at least


class Split(NamedTuple):
    """Parts the long waves, which cross the panel, from the short, which reach only a neighbour."""

    slowest_k: float
    """No wave that travels in the layers has a larger wavenumber."""
    highest_k: float

    def long_share(self, k: np.ndarray) -> np.ndarray:
        """Falls smoothly from 1 to 0 between the two."""
        rise = np.clip((k - self.slowest_k) / (self.highest_k - self.slowest_k), 0, 1)
        return special.betainc(_STEEPNESS, _STEEPNESS, 1 - rise)


class _Axis:
    """The coarse grid along one side. It runs half a cell past both ends."""

    def __init__(self, cells: int, period: float, pixels: int, split: Split) -> None:
        self.points = max(4, math.ceil(split.highest_k * period / (USED_SHARE * np.pi)))
        """In a cell. The smear is as wide."""
        self.size, self.margin = cells * self.points, self.points // 2
        self.step, self.pixel = period / self.points, period / pixels
        wall_k = max(split.slowest_k, _WALL_SHARE * split.highest_k)
        self.side = Side(cells * period, split.highest_k, wall_k)
        centres = np.arange(self.size + self.points) - self.margin + 0.5
        self.places = self.step * (centres - self.size / 2)
        at = (np.arange(pixels) + np.c_[[0, 0.5]]) * self.pixel / self.step
        self.smears = self._smear(centres[: 2 * self.points, None] - at[:, None]).astype("f4")
        """Of rooftops along this axis and across it: ``(2, 2 points, pixels)``."""
        numbers = np.rint(self.side.k.ravel() * self.side.length / np.pi).astype(int)
        self.modes = np.flatnonzero(self.side.k.ravel() < split.highest_k)
        """The side's modes that the films reach."""
        self.numbers = numbers[self.modes]

    def _smear(self, steps: np.ndarray) -> np.ndarray:
        inside = 1 - (2 * steps / self.points) ** 2
        return np.exp(_SHARPNESS * self.points * (np.sqrt(inside.clip(0)) - 1)) * (inside > 0)

    def gains(self, k: np.ndarray) -> np.ndarray:
        """What restores the spectrum of rooftops along and across this axis: ``(2, len(k))``."""
        x, weights = _GAUSS * self.points / 2
        smeared = np.cos(np.outer(k * self.step, x)) @ (weights * self._smear(x))
        return np.sinc(k * self.pixel / (2 * np.pi)) ** np.c_[[2, 1]] / smeared

    def waves(self, k: np.ndarray) -> np.ndarray:
        """e^{-jkx} on the grid, with its `gains`: ``(2, len(k), points)``."""
        phase = np.outer(k, self.places).astype(np.float32)
        return self.gains(k)[..., None].astype(np.float32) * (np.cos(phase) - 1j * np.sin(phase))

    def to_modes(self, grid: np.ndarray, is_sine: bool) -> np.ndarray:
        """Along the last axis but one. What lies past a wall is folded back."""
        first, last, sign = self.margin, self.margin + self.size, -1 if is_sine else 1
        inside = grid[..., first:last, :].copy()
        inside[..., :first, :] += sign * grid[..., first - 1 :: -1, :]
        inside[..., first - self.points :, :] += sign * grid[..., : last - 1 : -1, :]
        transform = fft.dst if is_sine else fft.dct
        modes = transform(inside.view(np.float32), axis=-2, norm="ortho", overwrite_x=True)
        if is_sine:
            modes[..., -1, :] = 0  # where number 0 looks
        result = np.zeros((*grid.shape[:-2], self.side.k.size, grid.shape[-1]), np.complex64)
        result[..., self.modes, :] = modes.view(np.complex64)[..., self.numbers - is_sine, :]
        return result

    def from_modes(self, modes: np.ndarray, is_sine: bool) -> np.ndarray:
        """The transpose of `to_modes`."""
        inside = np.zeros((*modes.shape[:-2], self.size, modes.shape[-1]), np.complex64)
        inside[..., self.numbers - is_sine, :] = modes[..., self.modes, :]
        if is_sine:
            inside[..., -1, :] = 0
        transform, sign = fft.idst if is_sine else fft.idct, -1 if is_sine else 1
        inside = transform(inside.view(np.float32), axis=-2, norm="ortho", overwrite_x=True)
        before = sign * inside[..., self.margin - 1 :: -1, :]
        after = sign * inside[..., : self.margin - self.points - 1 : -1, :]
        return np.concatenate([before, inside, after], axis=-2).view(np.complex64)


class Spreading:
    """Takes the cells' coefficients ``(cells, count)`` to the grid and the modes, and back.

    Args:
        drawing: The panel.
        basis: Of each variant of cell: ``(variants, count, films, 2, y, x)``.
        order: The cells' places in the panel, flat. Those of one variant are together.
        split: Which waves are long.
    """

    def __init__(
        self, drawing: Drawing, basis: np.ndarray, order: np.ndarray, split: Split
    ) -> None:
        grid, (rows, columns) = drawing.grid(), drawing.kinds.shape
        self.y = y = _Axis(rows, grid.y.length, grid.y.period, split)
        self.x = x = _Axis(columns, 1, grid.x.period, split)
        scales = y.pixel * x.pixel * grid.stretch ** np.array([0.5, -0.5], np.float32)
        smeared = (y.smears[::-1] @ basis @ x.smears.mT) * scales[:, None, None]
        self._smeared = smeared.reshape(*basis.shape[:2], -1).astype(np.float32)
        self._shape = (basis.shape[2], 2, len(y.places), len(x.places))
        self._patch = (2 * basis.shape[2], 2 * y.points, 2 * x.points)
        self._corners = np.c_[np.divmod(order, columns)] * [y.points, x.points]
        variants = drawing.variants[2].ravel()[order]
        ends = np.searchsorted(variants, np.arange(len(basis) + 1))
        self._groups = [*map(slice, 2 * ends[:-1], 2 * ends[1:], strict=True)]

        ky, kx = y.side.k.ravel(), x.side.k.ravel()
        self.k = k = np.hypot(ky[:, None], kx)
        self.long_share = split.long_share(k).astype(np.float32)
        gains = y.gains(ky.clip(0, split.highest_k))[::-1, :, None]
        gains = gains * x.gains(kx.clip(0, split.highest_k))[:, None]
        gains *= np.sqrt(self.long_share / (y.step * x.step)) / np.where(k > 0, k, np.inf)
        turn = np.array(
            [np.broadcast_arrays(*each) for each in ((kx, ky[:, None]), (-ky[:, None], kx))]
        )
        self._turn = (turn * gains)[:, :, None].astype(np.float32)  # (TM or TE, x or y, 1, y, x)

    def to_grid(self, coefficients: np.ndarray) -> np.ndarray:
        """``(films, 2, y, x)``."""
        parts = np.stack([coefficients.real, coefficients.imag], 1).reshape(
            2 * len(coefficients), -1
        )
        patches = np.empty((len(parts), self._smeared.shape[2]), np.float32)
        for smeared, group in zip(self._smeared, self._groups, strict=True):
            np.matmul(parts[group], smeared, out=patches[group])
        grid = np.zeros(self._shape, np.complex64)
        self._overlap(patches, grid, True)
        return grid

    def from_grid(self, grid: np.ndarray) -> np.ndarray:
        """The transpose of `to_grid`."""
        patches = np.empty((2 * len(self._corners), self._smeared.shape[2]), np.float32)
        self._overlap(patches, np.ascontiguousarray(grid, np.complex64), False)
        parts = np.empty((len(patches), self._smeared.shape[1]), np.float32)
        for smeared, group in zip(self._smeared, self._groups, strict=True):
            np.matmul(patches[group], smeared.T, out=parts[group])
        return parts[::2] + 1j * parts[1::2]

    def _overlap(self, patches: np.ndarray, grid: np.ndarray, is_adding: bool) -> None:
        flat = grid.reshape(-1, *grid.shape[2:])
        _overlap(patches.reshape(-1, 2, *self._patch), self._corners, flat, is_adding)

    def to_modes(self, coefficients: np.ndarray) -> np.ndarray:
        """The root of `long_share` times each lateral mode: ``(TM or TE, films, y, x)``."""
        grid = self.to_grid(coefficients)
        along_x, along_y = (
            self.y.to_modes(self.x.to_modes(grid[:, axis].mT, not axis).mT, bool(axis))
            for axis in (0, 1)
        )
        return self._turn[:, 0] * along_x + self._turn[:, 1] * along_y

    def from_modes(self, modes: np.ndarray) -> np.ndarray:
        """The transpose of `to_modes`."""
        parts = self._turn[0] * modes[0] + self._turn[1] * modes[1]
        grids = [
            self.x.from_modes(self.y.from_modes(parts[axis], bool(axis)).mT, not axis).mT
            for axis in (0, 1)
        ]
        return self.from_grid(np.stack(grids, axis=1))

    def waves(self, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two factors of e^{-jkr} on the grid, for k ``(x or y, waves)``.

        They are for y and for x, each ``(Jx or Jy, waves, points)``.
        """
        return self.y.waves(k[1])[::-1], self.x.waves(k[0])


@kernel
def _overlap(patches: np.ndarray, corners: np.ndarray, grid: np.ndarray, is_adding: bool) -> None:
    """Add each cell's patch ``(real or imaginary, fields, y, x)`` to the grid, or read it there."""
    cells, _, fields, rows, columns = patches.shape
    for cell in range(cells):
        top, left = np.uint64(corners[cell, 0]), np.uint64(corners[cell, 1])
        for field in range(fields):
            for y in range(np.uint64(rows)):
                for x in range(np.uint64(columns)):
                    if is_adding:
                        real, imag = patches[cell, 0, field, y, x], patches[cell, 1, field, y, x]
                        grid[field, top + y, left + x] += complex(real, imag)
                    else:
                        value = grid[field, top + y, left + x]
                        patches[cell, 0, field, y, x] = value.real
                        patches[cell, 1, field, y, x] = value.imag
