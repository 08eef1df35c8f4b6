"""The impedance of every mode of a rooftop grid. It depends on the stack, never on the pattern.

In mixed-potential form, a current with mode amplitudes (Jx, Jy) has the reaction

    (Lx + Zs Gx) Jx^2 + (Ly + Zs Gy) Jy^2 + P q^2,    q = dy Jy - dx Jx,    dx = 2 sin(kx h / 2),

on pixels of side h. With sx = sinc(kx h / 2), and sums over all the Floquet modes that alias to it,

    Lx = sum Z_TE sx^4 sy^2,    P = sum (Z_TM - Z_TE) / (k h)^2 sx^2 sy^2,

and Gx is the rooftops' overlap. The few near modes are exact at each frequency. For the rest,
Z_TE / k0 and P k0 are linear in k0^2, so two tables of each serve the whole sweep.
"""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import layers, transforms
from meta_opt.solvers.periodic.edges import AS_DRAWN, SUBDIVIDED, EdgeCorrection

# A mode is far beyond this many times the largest wavenumber in the layers. The linear fit is then
# good to 4e-5.
_FAR_RATIO = 6
_ALIASES = 4
_LOOP_MODE = 8  # the mode whose inductance stands for every loop in the preconditioner
_FIT_POINTS = (1 + np.array([-1, 1]) / np.sqrt(2)) / 2  # Chebyshev, in (k0 / largest k0)^2


class Block(NamedTuple):
    """What the iteration needs at four frequencies, less the film's own resistance."""

    impedance: np.ndarray
    """Lx, Ly and P: ``(3, n + 1, n + 1, 4)``."""
    star: np.ndarray
    """A stand-in for P + L / (dx^2 + dy^2) that never resonates: ``(n + 1, n + 1, 4)``."""
    loop: np.ndarray
    """The reactance of a typical current loop: ``(4,)``."""
    diagonal: np.ndarray
    """The impedance of one rooftop: ``(4,)``."""
    overlap: np.ndarray
    """G: ``(n + 1,)``."""
    difference: np.ndarray
    """d: ``(n + 1,)``."""
    halves: np.ndarray
    """The transforms' matrices."""


def near_modes(stack: Stack, freq_hz: np.ndarray) -> int:
    """How many modes along an axis need their exact impedance."""
    return int(np.ceil(_FAR_RATIO * layers.period_in_wavelengths(stack, freq_hz)))


class Tables:
    """Mode impedances of an n x n quarter cell over a sweep, in units of eta0."""

    def __init__(self, stack: Stack, freq_hz: np.ndarray, n: int, edges: EdgeCorrection) -> None:
        self.n, self.freq_hz, self.edges = n, freq_hz, edges
        self.specular = layers.Specular.of(stack, freq_hz)
        self.near_count = near_modes(stack, freq_hz)
        self.guides_waves = layers.period_in_wavelengths(stack, freq_hz) >= 1
        """Whether a higher Floquet mode can travel in some layer, and resonate there."""
        self.difference = 2 * np.sin(np.pi / 2 * np.arange(n + 1) / n)
        self.overlap = 1 - self.difference**2 / 6
        k0 = layers.wavenumber(stack, freq_hz)
        correction = edges.factors(self.difference)
        near = np.arange(self.near_count)

        self.near = self._potentials(stack, _radius(near, near)[..., None], k0)[[0, 0, 1]]
        """``(3, near_count, near_count, n_freq)``."""
        self.near *= (self._shapes(near, near) * correction[:, : len(near), : len(near)])[..., None]
        self.far = self._aliased(stack, k0.max()) * correction[:, None]
        """``(3, 2, n + 1, n + 1)``: each table's constant and its slope."""
        powers = np.stack([np.ones_like(k0), (k0 / k0.max()) ** 2])
        self.far_scale = np.stack([k0, k0, 1 / k0])[:, None] * powers
        """``(3, 2, n_freq)``: what multiplies each far table."""
        self.terms, self.weights = self._real_terms()
        self.block = lru_cache(maxsize=max(2, 150_000 // n**2))(self._block)

    def _potentials(self, stack: Stack, k: np.ndarray, k0: np.ndarray) -> np.ndarray:
        te, tm = layers.mode_impedances(stack, k, k0)
        return np.stack([te, (tm - te) * (2 * self.n) ** 2 / np.where(k > 0, k**2, np.inf)])

    def _shapes(self, modes_y: np.ndarray, modes_x: np.ndarray) -> np.ndarray:
        sy, sx = np.sinc(modes_y[:, None] / (2 * self.n)) ** 2, np.sinc(modes_x / (2 * self.n)) ** 2
        return np.stack([sx * sx * sy, sx * sy * sy, sx * sy])

    def _aliased(self, stack: Stack, k0_max: float) -> np.ndarray:
        n, modes = self.n, np.arange(self.n + 1)
        # Times k, the potentials are smooth functions of log k alone: sample, then interpolate.
        k = np.geomspace(2 * np.pi * self.near_count, 2 * np.pi * 3 * n * _ALIASES, 2000)
        k0 = k0_max * np.sqrt(_FIT_POINTS)[:, None]
        sampled = self._potentials(stack, k, k0) * np.stack([k / k0, k * k0])
        curves = np.linalg.inv(np.vander(_FIT_POINTS, increasing=True)) @ sampled
        slopes = np.diff(curves, append=0)

        total = np.zeros((3, 2, n + 1, n + 1), complex)
        for q, p in itertools.combinations_with_replacement(range(-_ALIASES, _ALIASES), 2):
            modes_y, modes_x = modes + 2 * n * q, modes + 2 * n * p
            radius = np.maximum(_radius(modes_y, modes_x), k[0])
            place = np.log(radius / k[0]) / np.log(k[1] / k[0])
            below = place.astype(int)
            values = curves.take(below, axis=-1) + slopes.take(below, axis=-1) * (place - below)
            # The tail falls as 1 / aliases^2: Richardson's rule gives the outer half 4/3 weight.
            outer = max(abs(p + 0.5), abs(q + 0.5)) > _ALIASES / 2
            weight = self._shapes(modes_y, modes_x) / radius * (4 / 3 if outer else 1)
            if p == q == 0:
                weight[:, : self.near_count, : self.near_count] = 0
            total += values[[0, 0, 1]] * weight[:, None] * (0.5 if p == q else 1)
        return total + total[[1, 0, 2]].swapaxes(-1, -2)  # the aliases with p and q exchanged

    def _real_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The operator as real tables ``(terms, 3, n + 1, n + 1)`` times weights by frequency.

        The overlap comes first, and is weighted by the film's impedance as well. The weights
        ``(terms + near modes, n_freq)`` go on with the near modes' impedances.
        """
        overlap = np.zeros(self.far[:, 0].shape)
        overlap[0], overlap[1] = self.overlap, self.overlap[:, None]
        terms, weights = [overlap], [np.ones(len(self.freq_hz))]
        for fields, power in itertools.product(([0, 1], [2]), range(2)):
            table = np.zeros_like(self.far[:, power])
            table[fields] = self.far[fields, power]
            terms += [table.real, table.imag]
            weights += [unit * self.far_scale[fields[0], power] for unit in (1, 1j)]
        return np.stack(terms), np.vstack([*weights, self.near.reshape(-1, len(self.freq_hz))])

    def _block(self, indices: tuple[int, ...]) -> Block:
        count, chosen = self.near_count, list(indices)
        far = self.far.reshape(3, 2, -1).swapaxes(1, 2) @ self.far_scale[..., chosen]
        impedance = far.reshape(3, self.n + 1, self.n + 1, -1)
        impedance[:, :count, :count] += self.near[..., chosen]
        squares = self.difference**2
        laplacian = np.maximum(squares[:, None] + squares, squares[1])[..., None]
        star = -1j * (abs(impedance[2]) + abs(impedance[0]) / laplacian)
        loop = 1j * abs(impedance[0, min(self.n, max(count, _LOOP_MODE)), 0])
        diagonal = (impedance[0] + squares[:, None] * impedance[2]).mean(axis=(0, 1))
        return Block(
            impedance.astype(np.complex64, order="C"),
            star.astype(np.complex64, order="C"),
            loop.astype(np.complex64),
            diagonal.astype(np.complex64),
            self.overlap.astype(np.float32),
            self.difference.astype(np.float32),
            transforms.matrices(self.n),
        )


def _radius(modes_y: np.ndarray, modes_x: np.ndarray) -> np.ndarray:
    return 2 * np.pi * np.hypot(modes_y[:, None], modes_x)


@lru_cache(maxsize=12)
def _cached(stack: Stack, frequencies: bytes, n: int, edges: EdgeCorrection) -> Tables:
    return Tables(stack, np.frombuffer(frequencies), n, edges)


def tables_for(stack: Stack, freq_hz: np.ndarray, pixels: int, factor: int = 1) -> Tables:
    """The tables for quarters of `pixels` a side, each cut into `factor`. All films share them."""
    edges = AS_DRAWN if factor == 1 else SUBDIVIDED
    return _cached(stack.with_film(0), np.asarray(freq_hz, float).tobytes(), pixels * factor, edges)
