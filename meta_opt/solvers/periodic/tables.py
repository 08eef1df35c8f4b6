"""The impedance of every mode of a rooftop grid. It depends on the stack, never on the pattern.

In mixed-potential form, a current with mode amplitudes (Jx, Jy) has the reaction

    (Lx + Zs Gx) Jx^2 + (Ly + Zs Gy) Jy^2 + P q^2,    q = dy Jy - dx Jx,    dx = 2 sin(kx h / 2),

on pixels of side h. With sx = sinc(kx h / 2), and sums over all the Floquet modes that alias to it,

    Lx = sum Z_TE sx^4 sy^2,    P = sum (Z_TM - Z_TE) / (k h)^2 sx^2 sy^2,

and Gx is the rooftops' overlap. Each two films have their own Lx, Ly and P. An oblique wave shifts
every k, and its own phase is left out of the currents. The few near modes are exact at each
frequency. For the rest, Z_TE / k0 and P k0 are linear in k0^2, or cubic in k0 if the wave is
oblique, so a few tables serve the whole sweep.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import aliases, layers
from meta_opt.solvers.periodic.edges import AS_DRAWN, SUBDIVIDED, EdgeCorrection
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.periodic.iteration import transforms
from meta_opt.solvers.periodic.layers import NORMAL, Wave

# A mode is far beyond this many times the largest wavenumber in the layers. The fit is then good
# to 4e-5.
_FAR_RATIO = 6
_SMALL_GRID = 170**2  # larger tables take tens of megabytes, and few are kept


def near_modes(stack: Stack, freq_hz: np.ndarray) -> int:
    """How many modes along an axis need their exact impedance."""
    return int(np.ceil(_FAR_RATIO * layers.period_in_wavelengths(stack, freq_hz)))


class Keeping:
    """Keeps what is derived from an object for as long as the object lasts."""

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def kept[Value](self, make: Callable[..., Value], *arguments: Hashable) -> Value:
        """`make(self, *arguments)`, computed once."""
        if (key := (make, *arguments)) not in self._kept:
            self._kept[key] = make(self, *arguments)
        return self._kept[key]


class Tables(Keeping):
    """Mode impedances of a grid over a sweep, in units of eta0. Both polarisations share them."""

    def __init__(
        self,
        stack: Stack,
        freq_hz: np.ndarray,
        grid: Grid,
        edges: EdgeCorrection,
        wave: Wave = NORMAL,
    ) -> None:
        self.stack, self.freq_hz, self.grid, self.edges = stack, freq_hz, grid, edges
        self.wave, self.is_oblique, self.films = wave, wave.theta_deg > 0, len(stack.films_ohms)
        self.wavelengths = layers.period_in_wavelengths(stack, freq_hz)
        """The period, in the densest layer at the highest frequency."""
        self.plans = (transforms.plan(grid.y), transforms.plan(grid.x))
        self.differences = tuple(axis.difference(axis.wavenumbers()) for axis in grid)
        """dy and dx at normal incidence."""
        self.k0 = layers.wavenumber(stack, freq_hz)
        self._correction = edges.factors(*self.differences)

        count = near_modes(stack, freq_hz)
        self.near_rows, self.near_columns = (np.flatnonzero(abs(a.modes) < count) for a in grid)
        self.near_at = np.ix_(self.near_rows, self.near_columns)
        self.near_place = np.full(grid.shape, -1, np.int32)
        """Each mode's number among the near ones, or -1."""
        shape = (len(self.near_rows), len(self.near_columns))
        self.near_place[self.near_at] = np.arange(np.prod(shape)).reshape(shape)

        self.powers, self._exponent = (4, 1) if self.is_oblique else (2, 2)
        fitted = self.nodes(self.powers)
        sums = aliases.far_sums(stack, grid, fitted, self.shifts(fitted), self.near_place >= 0)
        fit = np.linalg.inv(self.monomials(fitted, self.powers))
        far = np.tensordot(sums * self._correction, fit, (0, 1))
        self.far = np.moveaxis(far, 2, 4).astype(np.complex64, order="C")
        """Lx / k0, Ly / k0 and P k0 as polynomials: ``(films, films, y, x, 3, powers)``."""

    def nodes(self, count: int) -> np.ndarray:
        """Values of k0 at which to fit a polynomial of so many `monomials` over the sweep."""
        return self.k0.max() * ((1 + chebpts1(count)) / 2) ** (1 / self._exponent)

    def monomials(self, k0: np.ndarray, count: int) -> np.ndarray:
        """The lowest powers of k0^2, or of k0 if the wave is oblique: ``(len(k0), count)``."""
        return np.vander(2 * (k0 / self.k0.max()) ** self._exponent - 1, count, increasing=True)

    def shifts(self, k0: np.ndarray) -> np.ndarray:
        """Of ky and kx, ``(2, len(k0))``. Modes vary as e^{+jkx}."""
        return -np.outer(self.wave.slant[::-1], k0)

    def near_wavenumbers(self, k0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ky ``(rows, 1, len(k0))`` and kx ``(columns, len(k0))`` of the near modes."""
        (shift_y, shift_x), (y, x) = self.shifts(k0), self.grid
        return y.wavenumbers(shift_y)[self.near_rows, None], x.wavenumbers(shift_x)[
            self.near_columns
        ]

    def near(self, k0: np.ndarray) -> np.ndarray:
        """Lx, Ly and P of the near modes, less their aliases: ``(films, films, modes, 3, k0)``."""
        ky, kx = self.near_wavenumbers(k0)
        k = np.hypot(ky, kx).reshape(-1, len(k0))
        # Many modes share a wavenumber. If they do at the highest frequency, they do at all.
        _, first, place = np.unique(k[:, k0.argmax()].round(11), True, True)
        values = aliases.potentials(self.stack, k[first], k0, self.grid)[:, :, [0, 0, 1]]
        shapes = aliases.shapes(self.grid, ky, kx) * self._correction[:, *self.near_at, None]
        near = values.take(place, axis=3) * shapes.reshape(3, *k.shape)
        return near.swapaxes(2, 3).astype(np.complex64)

    def near_modes(self, modes: np.ndarray) -> np.ndarray:
        """Those among ``(..., y, x, 4)``."""
        return modes.take(self.near_rows, axis=-3).take(self.near_columns, axis=-2)

    @cached_property
    def laplacian(self) -> np.ndarray:
        """dx^2 + dy^2 at normal incidence, kept off zero: ``(y, x)``."""
        dy, dx = self.differences
        return np.maximum(dy[:, None] ** 2 + dx**2, min(dx[1], dy[1]) ** 2).astype(np.float32)


def _build(
    stack: Stack, frequencies: bytes, grid: Grid, edges: EdgeCorrection, wave: Wave
) -> Tables:
    return Tables(stack, np.frombuffer(frequencies), grid, edges, wave)


_small, _large = lru_cache(24)(_build), lru_cache(4)(_build)


@lru_cache(maxsize=64)
def _without_films(stack: Stack) -> Stack:
    return stack.with_films([0] * len(stack.films_ohms))


def tables_for(
    stack: Stack,
    freq_hz: np.ndarray,
    period: int | tuple[int, int],
    factor: int = 1,
    wave: Wave = NORMAL,
    mirrors: tuple[bool, bool] | None = None,
    etch_mm: float = 0.0,
) -> Tables:
    """The tables for cells of `period` pixels, each cut into `factor`. All films share them.

    `period` is the pixels along a side, or (rows, columns). `mirrors` (y, x) are by default those
    that a mirror-symmetric cell keeps under this wave.
    """
    (rows, columns), (x_mm, y_mm) = np.broadcast_to(period, 2).tolist(), stack.lattice
    grid = Grid.of((rows * factor, columns * factor), mirrors or wave.mirrors, y_mm / x_mm)
    edges = AS_DRAWN if factor == 1 else SUBDIVIDED
    edges = edges._replace(etch_pixels=etch_mm / x_mm / np.sqrt(grid.x.step * grid.y.step))
    cached = (
        _small
        if grid.y.side * grid.x.side * max(1, len(stack.films) // 2) ** 2 <= _SMALL_GRID
        else _large
    )
    frequencies = np.asarray(freq_hz, float).tobytes()
    return cached(_without_films(stack), frequencies, grid, edges, wave._replace(is_te=False))
