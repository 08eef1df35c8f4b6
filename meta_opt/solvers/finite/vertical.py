"""A column through the panel and the air on both sides, as finite elements in z, and its modes.

The tangential field is continuous and the normal one is not. The air ends in elements of complex
length. Each has one point of quadrature, which makes it absorb one rate of decay exactly (Guddati
and Tassoulas, J. Comput. Acoust. 8, 2000).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.layers import permittivity, wavenumber
from meta_opt.solvers.vacuum import per_eta0

TM, TE = 0, 1
_METAL_ADMITTANCE = 1e5  # times eta0
# Rates of decay over k0 that the air absorbs exactly: steep waves first, then ever flatter ones.
_TRAVELLING = np.array([1, 0.55, 0.25, 0.08]) * np.exp(1j * np.radians([88, 75, 50, 45]))
_EVANESCENT, _SLOWEST = 3, 0.5
_DEGREES_A_RADIAN = 0.4
_UNLIKE = 1.13  # the air behind is cut otherwise, so that no two modes have one wavenumber


class Modes(NamedTuple):
    """The column's Green's function, as a sum over its TM modes and then its TE modes.

    A current J of lateral wavenumber k gives E = -j k0 (T + sum of u u^T / (k^2 - `squares`)) J.
    A TM mode's u is (k `tangential`, `normal`), and a TE mode's is (z x k) `tangential`. T acts on
    the tangential field alone, and is minus the sum of the TE modes' `tangential` squared.
    """

    squares: np.ndarray
    """Of the lateral wavenumbers: ``(modes,)``."""
    tangential: np.ndarray
    """``(tangential unknowns, modes)``."""
    normal: np.ndarray
    """``(normal unknowns, modes)``; zero for TE."""

    @property
    def polarisation(self) -> np.ndarray:
        """Of each mode: `TM` or `TE`."""
        return np.where(np.arange(len(self.squares)) < len(self.normal), TM, TE)

    @property
    def local(self) -> np.ndarray:
        """T."""
        te = self.tangential[:, self.polarisation == TE]
        return -te @ te.T


class _Element(NamedTuple):
    length: complex
    degree: int
    eps: complex = 1
    is_absorbing: bool = False


def _air(k0: float, highest_k: float) -> list[_Element]:
    """From the panel outwards."""
    rates = np.r_[np.geomspace(highest_k, _SLOWEST * k0, _EVANESCENT + 1)[1:], k0 * _TRAVELLING]
    return [_Element(1.5 / highest_k, 2), *(_Element(2 / rate, 1, 1, True) for rate in rates)]


def _degree(length: float, highest_k: float) -> int:
    return math.ceil(1 + _DEGREES_A_RADIAN * highest_k * length)


def _assemble(elements: list[_Element]) -> tuple[np.ndarray, np.ndarray]:
    """The tangential unknowns' mass, and their derivative in the orthonormal normal unknowns."""
    size, first = sum(each.degree for each in elements), 0
    mass, derivative = np.zeros((size + 1, size + 1), complex), np.zeros((size, size + 1), complex)
    for length, degree, _, is_absorbing in elements:
        _, weights, shapes, _ = _shapes(degree, 1 if is_absorbing else degree + 1)
        own = slice(first, first + degree + 1)
        mass[own, own] += length * (shapes.T * weights) @ shapes
        derivative[first : first + degree, own] = _slopes(degree) / np.sqrt(complex(length))
        first += degree
    return mass, derivative


def _ground_admittance(stack: Stack, freq_hz: float) -> complex:
    if isinstance(stack.backing, str):
        return _METAL_ADMITTANCE * (stack.backing == "metal")
    impedance = complex(per_eta0(stack.backing.impedance(freq_hz)))
    return 1 / impedance if abs(impedance) * _METAL_ADMITTANCE > 1 else _METAL_ADMITTANCE


class Column:
    """The elements at one frequency. Their number is the same at all frequencies.

    Args:
        stack: The layers.
        freq_hz: The frequency.
        highest_k: The highest lateral wavenumber whose fields they must hold.
    """

    def __init__(self, stack: Stack, freq_hz: float, highest_k: float) -> None:
        self.k0 = k0 = float(wavenumber(stack, np.array(freq_hz)))
        self._air, unit_mm = _air(k0, highest_k), stack.lattice.unit_mm
        elements = [each._replace(length=each.length * _UNLIKE) for each in reversed(self._air)]
        first, z = sum(each.degree for each in elements), -stack.thickness_mm / unit_mm
        planes, layers = [], []
        for spacer in reversed(stack.spacers):
            planes.append((first, z))
            for layer in reversed(spacer):
                length = layer.thickness_mm / unit_mm
                degree = _degree(length, highest_k)
                elements.append(_Element(length, degree, permittivity(layer)))
                layers.append((elements[-1], first, z))
                first, z = first + degree, z + length
        elements += self._air
        self.mass, self.derivative = _assemble(elements)
        self._eps = np.repeat([each.eps for each in elements], [each.degree for each in elements])
        self.films, self.film_z = map(np.array, zip(*planes[:0:-1], strict=True))
        """Each film's tangential unknown, and its height; the top film first."""

        size, (ground, bottom) = len(self._eps), planes[0]
        points: list[tuple] = [([bottom], np.eye(1, size + 1, ground), np.zeros((1, size)), [0j])]
        for (thickness, degree, eps, _), first, z in layers:
            length = abs(thickness)
            x, weights, shapes, pulses = _shapes(degree, degree + 1)
            around = ((0, 0), (first, size - first - degree))
            values = np.pad(shapes, around), np.pad(pulses / length**0.5, around)
            points.append((z + x * length, *values, weights * length * (eps - 1)))
        self.z, self.at_points, self.normal_at_points, self.normal_contrast = map(
            np.concatenate, zip(*points, strict=True)
        )
        """The backing and the layers' points of quadrature: their heights, both fields' values
        there, and their weights times eps - 1."""
        backing = _ground_admittance(stack, freq_hz) / (1j * k0)
        self.contrast = np.r_[backing, self.normal_contrast[1:]]
        """Those weights for the tangential field, which sees the backing too."""

    @staticmethod
    def layer_unknowns(stack: Stack, highest_k: float) -> int:
        """How many unknowns each field has within the stack."""
        lengths = (each.thickness_mm / stack.lattice.unit_mm for each in stack.dielectrics)
        return sum(_degree(length, highest_k) for length in lengths)

    def outward(self) -> tuple[np.ndarray, np.ndarray]:
        """The same air laid on its side: its cosine modes' wavenumbers, and values on the wall."""
        mass, derivative = _assemble([_Element(self._air[0].length / 4, 1), *self._air])
        squares, vectors = _eigen((derivative.T @ derivative)[:-1, :-1], mass[:-1, :-1])
        return np.sqrt(squares), vectors[0]

    def air(self) -> Modes:
        """The modes outside the panel."""
        return self._modes(self.mass, np.ones_like(self._eps))

    def layers(self, film_admittance: float = 0.0) -> Modes:
        """The modes of the stack, with a uniform sheet of this admittance in each film's plane."""
        mass = self.mass + (self.at_points.T * self.contrast) @ self.at_points
        mass[self.films, self.films] += film_admittance / (1j * self.k0)
        return self._modes(mass, self._eps)

    def _modes(self, loaded: np.ndarray, eps: np.ndarray) -> Modes:
        k0, derivative = self.k0, self.derivative
        te_squares, te = _eigen(k0**2 * loaded - derivative.T @ derivative, self.mass)
        electric = np.linalg.solve(loaded, derivative.T)
        tm_squares, tm = _eigen(k0**2 * np.eye(len(eps)) - derivative @ electric, np.diag(1 / eps))
        roots = np.sqrt(tm_squares)
        tangential = np.hstack([electric @ tm / (roots * k0), te / np.sqrt(te_squares)])
        normal = np.hstack([tm / eps[:, None] * roots / k0, np.zeros_like(derivative)])
        return Modes(np.r_[tm_squares, te_squares], tangential, normal)


def _eigen(matrix: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a complex symmetric pencil. The vectors are orthonormal in `mass`, with no conjugate."""
    values, vectors = np.linalg.eig(np.linalg.solve(mass, matrix))
    return values, vectors / np.sqrt((vectors * (mass @ vectors)).sum(axis=0))


def _slopes(degree: int) -> np.ndarray:
    """The derivatives of `_shapes`' tangential functions, in terms of its normal ones."""
    slopes = np.eye(degree, degree + 1)
    slopes[0, [0, -1]] = -1, 1
    return slopes


@cache
def _shapes(degree: int, count: int) -> tuple[np.ndarray, ...]:
    """Gauss's points and weights on [0, 1], and the tangential and normal functions there.

    The normal ones are Legendre's polynomials. The tangential ones are a falling ramp, the
    integrals of those polynomials, and a rising ramp.
    """
    x, weights = legendre.leggauss(count)
    series = np.diag(np.sqrt(2 * np.arange(degree) + 1))
    shapes = legendre.legval(x, legendre.legint(series, lbnd=-1)).T / 2 @ _slopes(degree)
    shapes[:, 0] += 1
    return (x + 1) / 2, weights / 2, shapes, legendre.legval(x, series).T
