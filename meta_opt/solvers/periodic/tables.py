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

import itertools
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import aliases, layers, transforms
from meta_opt.solvers.periodic.edges import AS_DRAWN, SUBDIVIDED, EdgeCorrection
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.periodic.layers import NORMAL, Wave

# A mode is far beyond this many times the largest wavenumber in the layers. The fit is then good
# to 4e-5.
_FAR_RATIO = 6
_LOOP_MODE = 8  # the mode whose inductance stands for every loop in the preconditioner
_SMALL_GRID = 170**2  # larger tables take tens of megabytes, and few are kept


class Block(NamedTuple):
    """What the iteration needs at four frequencies, less the films' own impedance."""

    impedance: np.ndarray
    """Lx, Ly and P: ``(films, films, 3, y, x, 4)``."""
    drive: np.ndarray
    """The incident wave's coupling to Jx and Jy: ``(films, 2, 4)``."""
    star: np.ndarray
    """A stand-in for P + L / (dx^2 + dy^2) that never resonates: ``(films, y, x, 4)``."""
    loop: np.ndarray
    """The reactance of a typical current loop: ``(films, 4)``."""
    diagonal: np.ndarray
    """The impedance of one rooftop: ``(films, 4)``."""
    difference_y: np.ndarray
    difference_x: np.ndarray
    """d, for the real and the imaginary part at each frequency: ``(side, 8)``."""
    laplacian: np.ndarray
    """dx^2 + dy^2 at normal incidence, kept off zero: ``(y, x)``."""
    plans: tuple[transforms.Plan, transforms.Plan]
    pixels: int
    guided_places: np.ndarray = np.zeros(0, int)
    guided: np.ndarray = np.zeros((0, 0, 4), np.complex64)
    """U and C of `guided.GuidedModes`, where it is in use."""


def near_modes(stack: Stack, freq_hz: np.ndarray) -> int:
    """How many modes along an axis need their exact impedance."""
    return int(np.ceil(_FAR_RATIO * layers.period_in_wavelengths(stack, freq_hz)))


class Tables:
    """Mode impedances of a grid over a sweep, in units of eta0."""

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
        self.guides_waves = layers.period_in_wavelengths(stack, freq_hz) >= 1
        """Whether a higher Floquet mode can travel in some layer, and resonate there."""
        self.plans = (transforms.plan(grid.y), transforms.plan(grid.x))
        self.differences = (grid.y.difference(), grid.x.difference())
        self.k0 = k0 = layers.wavenumber(stack, freq_hz)
        self.shifts = -np.outer(wave.slant[::-1], k0)
        """Of ky and kx, ``(2, n_freq)``. Modes vary as e^{+jkx}."""

        self.ports = layers.Ports.of(stack, np.hypot(*self.shifts), k0)
        self.bare = self.ports.bare[int(not wave.is_te)]
        """What the stack reflects and transmits with no film: ``(2, n_freq)``."""
        self.drive = self.coupling(wave.is_te)
        """How the incident wave drives the films."""

        self.near_count = near_modes(stack, freq_hz)
        rows, columns = (np.flatnonzero(abs(axis.modes) < self.near_count) for axis in grid)
        self._near_places = (..., rows[:, None], columns, slice(None))
        correction = edges.factors(*self.differences)
        self.near = self._near(rows, columns) * correction[..., None][self._near_places]
        """``(films, films, 3, near y, near x, n_freq)``."""

        count, power = (4, 1) if self.is_oblique else (2, 2)
        points = (1 + chebpts1(count)) / 2
        fitted = k0.max() * points ** (1 / power)
        sums = aliases.far_sums(
            stack, grid, fitted, -np.outer(fitted, wave.slant[::-1]), self.near_count
        )
        fit = np.linalg.inv(np.vander(points, increasing=True))
        self.far = np.einsum("tp,...pyx->...tyx", fit, sums) * correction[:, None]
        """``(films, films, 3, powers, y, x)``."""
        powers = np.vander((k0 / k0.max()) ** power, count, increasing=True).T
        self.far_scale = np.stack([k0, k0, 1 / k0])[:, None] * powers
        """``(3, powers, n_freq)``: what multiplies each far table."""
        self.block = lru_cache(max(4, 150_000 // correction[0].size))(self._block)

    def coupling(self, is_te: bool, is_behind: bool = False) -> np.ndarray:
        """Of a specular wave, on the lit side or behind, to Jx and Jy: ``(films, 2, n_freq)``."""
        sy, sx = map(aliases.pulse, self.grid, self.shifts, strict=True)
        along = self.wave._replace(is_te=is_te).field[:, None] * sx * sy * np.stack([sx, sy])
        return self.ports.coupling[int(not is_te), int(is_behind)][:, None] * along

    def wavenumbers(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ky ``(rows, 1, n_freq)`` and kx ``(columns, n_freq)`` of some places among the modes."""
        ky, kx = (
            np.add.outer(2 * np.pi * axis.modes[places], shift)
            for axis, places, shift in zip(self.grid, (rows, columns), self.shifts, strict=True)
        )
        return ky[:, None], kx

    def _near(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        ky, kx = self.wavenumbers(rows, columns)
        k = np.hypot(ky, kx).reshape(-1, len(self.k0))
        # Many modes share a wavenumber. If they do at the highest frequency, they do at all.
        _, first, place = np.unique(k[:, self.k0.argmax()].round(11), True, True)
        values = aliases.potentials(self.stack, k[first], self.k0, self.grid.x.period)
        sy, sx = aliases.pulse(self.grid.y, ky) ** 2, aliases.pulse(self.grid.x, kx) ** 2
        shapes = np.stack([sx * sx * sy, sx * sy * sy, sx * sy])
        return values[:, :, [0, 0, 1]].take(place.reshape(len(rows), -1), axis=3) * shapes

    @cached_property
    def real_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """At normal incidence, the operator as real tables times weights by frequency.

        The tables are ``(films, films, terms, 3, y, x)``, with the overlap first. The weights
        ``(terms + near modes, n_freq)`` go on with the near modes' impedances.
        """
        overlap = np.zeros(self.far[:, :, :, 0].shape)
        dy, dx = self.differences
        for film in range(self.films):
            overlap[film, film, 0], overlap[film, film, 1] = 1 - dx**2 / 6, 1 - dy[:, None] ** 2 / 6
        terms, weights = [overlap], [np.ones(len(self.freq_hz))]
        for fields, power in itertools.product(([0, 1], [2]), range(2)):
            table = np.zeros_like(self.far[:, :, :, power])
            table[:, :, fields] = self.far[:, :, :, power][:, :, fields]
            terms += [table.real, table.imag]
            weights += [unit * self.far_scale[fields[0], power] for unit in (1, 1j)]
        near = self.near.reshape(-1, len(self.freq_hz))
        return np.ascontiguousarray(np.stack(terms, axis=2)), np.vstack([*weights, near])

    def _block(self, indices: tuple[int, ...]) -> Block:
        chosen, films, shape = list(indices), self.films, self.grid.shape
        far = self.far.reshape(*self.far.shape[:4], -1).swapaxes(3, 4) @ self.far_scale[..., chosen]
        impedance = far.reshape(films, films, 3, *shape, -1)
        impedance[self._near_places] += self.near[..., chosen]
        own, (dy, dx) = impedance[range(films), range(films)], self.differences
        laplacian = np.maximum(dy[:, None] ** 2 + dx**2, dx[1] ** 2)
        star = -1j * (abs(own[:, 2]) + abs(own[:, 0]) / laplacian[..., None])
        mode = min(self.grid.y.period // 2, max(self.near_count, _LOOP_MODE))
        diagonal = (own[:, 0] + dx[:, None] ** 2 * own[:, 2]).mean(axis=(1, 2))
        arrays = (impedance, self.drive[..., chosen], star, 1j * abs(own[:, 0, mode, 0]), diagonal)
        impedance, drive, star, loop, diagonal = (each.astype("c8", order="C") for each in arrays)
        dy, dx = (
            axis.difference(shift[chosen].repeat(2)).astype(np.float32)
            for axis, shift in zip(self.grid, self.shifts, strict=True)
        )
        pixels, laplacian = self.grid.y.pixels * self.grid.x.pixels, laplacian.astype(np.float32)
        return Block(impedance, drive, star, loop, diagonal, dy, dx, laplacian, self.plans, pixels)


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
    period: int,
    factor: int = 1,
    wave: Wave = NORMAL,
    mirrors: tuple[bool, bool] | None = None,
    etch_mm: float = 0.0,
) -> Tables:
    """The tables for cells of `period` pixels a side, each cut into `factor`. All films share them.

    `mirrors` (y, x) are by default those that a mirror-symmetric cell keeps under this wave.
    """
    grid = Grid.of(period * factor, mirrors or wave.mirrors)
    edges = AS_DRAWN if factor == 1 else SUBDIVIDED
    edges = edges._replace(etch_pixels=etch_mm / stack.period_mm * grid.x.period)
    cached = _small if grid.y.side * grid.x.side <= _SMALL_GRID else _large
    return cached(_without_films(stack), np.asarray(freq_hz, float).tobytes(), grid, edges, wave)
