"""The singular part of the kernel: means of 1/R times linear functions over two near triangles.

The integral over one triangle is in closed form (Wilton et al., 1984), arranged so that single
precision loses nothing far from the triangle or on its edges. The other is by quadrature.

Where the two share a corner, each integrand is homogeneous about it, of degree p - 1. The mean is
then 2 / (3 + p) times the sum of two means along a line: of each triangle's potential, on the side
of the other that faces the corner. Those are nearly smooth, so one rule serves a shared corner, a
shared edge and a triangle with itself.
"""

from typing import Any

import numpy as np

from meta_opt.solvers.simd import WIDTH, fabs, inlined, kernel, load, sqrt, store, zero
from meta_opt.solvers.surface.functions import (
    Vector,
    along,
    angle_of,
    atanh_of,
    dot,
    excess,
    minus,
    of_triangle,
    vector,
)
from meta_opt.solvers.surface.linear import matmul
from meta_opt.solvers.surface.topology import CLOSE, Topology, in_lanes

_SIDE_POINTS = 12
_OFF_EDGE = 1e-14  # of a squared length; keeps a logarithm finite where its factor is zero


def _radon_rule() -> tuple[np.ndarray, np.ndarray]:
    """Seven barycentric points and their weights, exact to degree 5."""
    root, points, weights = np.sqrt(15), [np.full((1, 3), 1 / 3)], [9 / 40]
    for sign in (-1, 1):
        near_side = (6 + sign * root) / 21
        points.append(near_side + (1 - 3 * near_side) * np.eye(3))
        weights += [(155 + sign * root) / 1200] * 3
    return np.concatenate(points), np.array(weights)


def _outer_rules() -> np.ndarray:
    """Rows of a point and its weight: the 7-point rule, then that rule on each quarter."""
    points, weights = _radon_rule()
    quarters = [*((points + corner) / 2 for corner in np.eye(3)), (1 - points) / 2]
    return np.c_[np.concatenate([points, *quarters]), np.r_[weights, np.tile(weights / 4, 4)]]


def _side_rule() -> np.ndarray:
    """Gauss's, drawn toward both ends by t = 3x^2 - 2x^3, for the x log x there."""
    x, weights = np.polynomial.legendre.leggauss(_SIDE_POINTS)
    x = (x + 1) / 2
    return np.c_[x * x * (3 - 2 * x), 3 * weights * x * (1 - x)]


_OUTER, _SIDE = _outer_rules(), _side_rule()
_LAGRANGE = np.array([[5, -6, -6], [-1, 6, 0], [-1, 0, 6]], float)
"""From (1, b1, b2), with b barycentric, to 3 times the linear function that is 1 at one point of
the fill's rule and 0 at the other two."""


def static_moments(corners: np.ndarray, topology: Topology, dtype: type) -> np.ndarray:
    """What stands for 1/R between the fill's points, ``(near, lane's point, other's, 8)``."""
    moments: np.ndarray = np.empty((len(topology.near), 3, 3, WIDTH), dtype)
    _near(in_lanes(corners, dtype), topology.near, moments)
    entry, lane, *shared = topology.touching.T
    pair = (topology.near[entry, 0] * WIDTH + lane, topology.near[entry, 1])
    turned = [(corner[:, None] + np.arange(3)) % 3 for corner in shared]
    triangles = (in_lanes(corners[k[:, None], t], dtype) for k, t in zip(pair, turned, strict=True))
    means = np.moveaxis(_touching(*triangles), -1, 1).reshape(-1, 9)[: len(entry)]
    where = (entry[:, None, None], turned[0][:, :, None], turned[1][:, None], lane[:, None, None])
    moments[where] = matmul(means, np.kron(_LAGRANGE, _LAGRANGE).T.astype(dtype)).reshape(-1, 3, 3)
    return moments


@inlined
def _frame(first: Vector, second: Vector) -> tuple[Any, ...]:
    """A triangle, given by its sides from corner 0, as (0, 0), (x1, 0), (x2, y2) in its plane."""
    origin = minus(first, first)
    x1 = sqrt(dot(first, first))
    ex = along(origin, 1.0 / x1, first)
    x2 = dot(second, ex)
    rest = along(second, 0.0 - x2, ex)
    y2 = sqrt(dot(rest, rest))
    ey = along(origin, 1.0 / y2, rest)
    ez = (
        ex[1] * ey[2] - ex[2] * ey[1],
        ex[2] * ey[0] - ex[0] * ey[2],
        ex[0] * ey[1] - ex[1] * ey[0],
    )
    lengths = (sqrt((x2 - x1) * (x2 - x1) + y2 * y2), sqrt(x2 * x2 + y2 * y2))
    return ex, ey, ez, (x1, x2, y2), lengths


@inlined
def _side(x: Any, y: Any, heights: Any, ux: Any, uy: Any, length: Any, r0: Any, r1: Any) -> Vector:
    """A side's part in the integrals of 1/R and of the in-plane offset over R.

    It starts at (x, y) from the point's foot and runs along (ux, uy). `heights` is the point's
    squared height, and `r0` and `r1` its distances from the two ends.
    """
    start, across = x * ux + y * uy, x * uy - y * ux
    end, squared, both = start + length, across * across + heights, r0 + r1
    gap = excess(start, r0, squared) + excess(0.0 - end, r1, squared)
    inverse = 2.0 * atanh_of(length, gap)
    middle = start + end
    distance = 0.5 * squared * inverse + 0.25 * length * (both + middle * middle / both)
    return across * inverse, distance * uy, (0.0 - distance) * ux


@inlined
def _potentials(frame: tuple[Any, ...], point: Vector) -> Vector:
    """A triangle's means of (1, b1, b2) / R, at a `point` given from its corner 0."""
    ex, ey, ez, (x1, x2, y2), (l12, l20) = frame
    x, y, h = dot(point, ex), dot(point, ey), fabs(dot(point, ez))
    heights, none = h * h + _OFF_EDGE * x1 * y2, x1 - x1
    ax, ay, bx, cx, cy = none - x, none - y, x1 - x, x2 - x, y2 - y
    ra = sqrt(ax * ax + ay * ay + heights)
    rb = sqrt(bx * bx + ay * ay + heights)
    rc = sqrt(cx * cx + cy * cy + heights)
    a = _side(ax, ay, heights, none + 1.0, none, x1, ra, rb)
    b = _side(bx, ay, heights, (x2 - x1) / l12, y2 / l12, l12, rb, rc)
    c = _side(cx, cy, heights, (none - x2) / l20, (none - y2) / l20, l20, rc, ra)
    # The solid angle, by van Oosterom and Strackee (1983). Lengths are scaled against underflow.
    cosine = (
        (ax * bx + ay * ay + heights) * rc
        + (bx * cx + ay * cy + heights) * ra
        + (cx * ax + cy * ay + heights) * rb
    ) / (ra * rb * rc)
    half_angle = angle_of(h * x1 * y2 / (ra * rb * rc) + 1e-12, cosine + 1.0)
    plain = a[0] + b[0] + c[0] - 2.0 * h * half_angle
    by_b2 = (y * plain + a[2] + b[2] + c[2]) / y2
    by_b1 = (x * plain + a[1] + b[1] + c[1] - x2 * by_b2) / x1
    per_area = 2.0 / (x1 * y2)
    return plain * per_area, by_b1 * per_area, by_b2 * per_area


@inlined
def _sides(corners: np.ndarray, block: int) -> tuple[Vector, Vector]:
    origin = vector(corners, 3 * block)
    return (
        minus(vector(corners, 3 * block + 1), origin),
        minus(vector(corners, 3 * block + 2), origin),
    )


@kernel
def _near(corners: np.ndarray, near: np.ndarray, moments: np.ndarray) -> None:
    none = zero(corners)
    for entry in range(len(near)):
        block, other = near[entry, 0], near[entry, 1]
        frame, base = _frame(*_sides(corners, block)), of_triangle(corners, other, 0)
        offset = minus(base, vector(corners, 3 * block))
        first = minus(of_triangle(corners, other, 1), base)
        second = minus(of_triangle(corners, other, 2), base)
        sums0 = sums1 = sums2 = (none, none, none)
        for q in range(7, 35) if near[entry, 2] == CLOSE else range(7):
            rule = _OUTER[q]
            means = _potentials(frame, along(along(offset, rule[1], first), rule[2], second))
            sums0 = along(sums0, rule[3] * (6 * rule[0] - 1), means)
            sums1 = along(sums1, rule[3] * (6 * rule[1] - 1), means)
            sums2 = along(sums2, rule[3] * (6 * rule[2] - 1), means)
        for a in range(3):
            row = (_LAGRANGE[a, 0], _LAGRANGE[a, 1], _LAGRANGE[a, 2])
            store(moments, 9 * entry + 3 * a, dot(row, sums0))
            store(moments, 9 * entry + 3 * a + 1, dot(row, sums1))
            store(moments, 9 * entry + 3 * a + 2, dot(row, sums2))


@kernel
def _touching(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Means of (1, b1, b2) (1, b1', b2') / R for pairs that share their corner 0."""
    means = np.zeros_like(one)
    for block in range(len(one)):
        for is_swapped in range(2):
            line, area = (other, one) if is_swapped else (one, other)
            frame, (first, second) = _frame(*_sides(area, block)), _sides(line, block)
            for q in range(_SIDE_POINTS):
                t, weight = _SIDE[q, 0], _SIDE[q, 1]
                potentials = _potentials(frame, along(first, t, minus(second, first)))
                for a, value in enumerate((1.0, 1 - t, t)):
                    for b in range(3):
                        at = 9 * block + (3 * b + a if is_swapped else 3 * a + b)
                        factor = weight * value * 2 / (3 + min(a, 1) + min(b, 1))
                        store(means, at, load(means, at) + factor * potentials[b])
    return means
