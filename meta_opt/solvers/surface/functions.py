"""Vectors and elementary functions on lanes, to single precision and with no branch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from meta_opt.solvers.simd import WIDTH, fabs, inlined, load, rint, spread, sqrt

Vector = tuple[Any, Any, Any]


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
def atanh_of(y: Any, gap: Any) -> Any:
    """atanh(y / (y + gap)), up to 10. It is halved four times."""
    for _ in range(4):
        gap += sqrt(gap * (gap + y + y))
    ratio = y / (y + gap)
    return 16.0 * ratio * _polynomial(_ATANH, ratio * ratio)


@inlined
def excess(x: Any, root: Any, rest: Any) -> Any:
    """root + x, where root = sqrt(x^2 + rest), without the cancellation at a negative x."""
    return rest / (root + fabs(x)) + (fabs(x) + x)


@inlined
def angle_of(y: Any, x: Any) -> Any:
    """atan2(y, x) for y > 0. It is halved three times."""
    x = excess(x, sqrt(x * x + y * y), y * y)
    for _ in range(2):
        x += sqrt(x * x + y * y)
    ratio = y / x
    return 8.0 * ratio * _polynomial(_ATANH, (0.0 - ratio) * ratio)


@inlined
def vector(array: np.ndarray, index: int) -> Vector:
    """Of an array ``(..., xyz, 8)``."""
    return load(array, 3 * index), load(array, 3 * index + 1), load(array, 3 * index + 2)


@inlined
def of_triangle(array: np.ndarray, triangle: int, corner: int) -> Vector:
    """One triangle's vector in every lane, from an array ``(blocks, corners, xyz, 8)``."""
    at = ((triangle // WIDTH * array.shape[1] + corner) * 3) * WIDTH + triangle % WIDTH
    return spread(array, at), spread(array, at + WIDTH), spread(array, at + 2 * WIDTH)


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
