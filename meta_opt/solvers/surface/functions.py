"""Vectors and elementary functions on lanes, to single precision and with no branch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from meta_opt.solvers.kernels import inlined
from meta_opt.solvers.simd import WIDTH, fabs, load, rint, spread, store

Vector = tuple[Any, Any, Any]
_LINE_BYTES = 64


def scratch(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros ``(*shape, lanes)`` that begin on a cache line, so that no load straddles two."""
    size = math.prod(shape) * WIDTH * np.dtype(dtype).itemsize
    raw = np.zeros(size + _LINE_BYTES, np.uint8)
    return raw[-raw.ctypes.data % _LINE_BYTES :][:size].view(dtype).reshape(*shape, WIDTH)


def _fitted(function: Callable[[np.ndarray], np.ndarray]) -> tuple[float, ...]:
    """An even function for |x| <= 1/2 as a quartic in x^2, lowest power first."""
    fit = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), 4, (0, 0.25))
    return tuple(map(float, fit.convert(kind=Polynomial).coef))


_SIN, _COS = _fitted(lambda x: np.pi * np.sinc(x)), _fitted(lambda x: np.cos(np.pi * x))
_ATANH = tuple(1 / (2 * n + 1) for n in range(8))


@inlined
def _polynomial(terms: tuple[float, ...], x: Any) -> Any:
    total = x * terms[-1] + terms[-2]
    for power in range(len(terms) - 3, -1, -1):
        total = total * x + terms[power]
    return total


@inlined
def wave(turns: Any) -> tuple[Any, Any]:
    """cos - 1 and sin of 2 pi `turns`, from the half angle, so that neither cancels."""
    x = turns - rint(turns)
    sin, cos = x * _polynomial(_SIN, x * x), _polynomial(_COS, x * x)
    twice = sin + sin
    return (0.0 - sin) * twice, cos * twice


@inlined
def small_atanh(x: Any, square: Any) -> Any:
    """atanh x for |x| < 0.55, given x^2 as `square`; or atan x, given -x^2."""
    return x * _polynomial(_ATANH, square)


@inlined
def excess(x: Any, root: Any, rest: Any) -> Any:
    """root + x, where root = sqrt(x^2 + rest), without the cancellation at a negative x."""
    return rest / (root + fabs(x)) + (fabs(x) + x)


@inlined
def vector(array: np.ndarray, index: int) -> Vector:
    """Of an array ``(..., xyz, 8)``."""
    return load(array, 3 * index), load(array, 3 * index + 1), load(array, 3 * index + 2)


@inlined
def in_all_lanes(array: np.ndarray, index: int) -> Vector:
    """One vector of an array ``(..., xyz)``."""
    return spread(array, 3 * index), spread(array, 3 * index + 1), spread(array, 3 * index + 2)


@inlined
def add_to(array: np.ndarray, index: int, value: Any) -> None:
    store(array, index, load(array, index) + value)


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def along(a: Vector, share: Any, b: Vector) -> Vector:
    """a + share b."""
    return a[0] + share * b[0], a[1] + share * b[1], a[2] + share * b[2]


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
