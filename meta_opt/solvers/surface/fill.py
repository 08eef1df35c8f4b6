"""The Galerkin matrix of the electric-field integral equation, one triangle of it.

Z_mn is the integral of (f_m . f_n - div f_m div f_n / k^2) g over two triangles, by three points
on each. Each pair is visited once. For near pairs `statics` replaces the 1/R in g.
"""

from typing import Any

import numpy as np

from meta_opt.solvers.simd import (
    COMPLEX_WIDTH,
    WIDTH,
    across,
    inlined,
    inner,
    kernel,
    load,
    sqrt,
    store,
    zero,
)
from meta_opt.solvers.surface.functions import Vector, along, dot, minus, of_triangle, vector, wave
from meta_opt.solvers.surface.impedance import K
from meta_opt.solvers.surface.statics import static_moments
from meta_opt.solvers.surface.topology import Topology, in_lanes

_COLUMNS = 256  # are moved into the matrix together, while they are in cache
_TINY = 1e-30
_AFTER = (np.sign(np.arange(WIDTH) - np.arange(WIDTH)[:, None]) + 1) / 2
"""The weight of each lane against a triangle of its own block: 1 after it, 1/2 at it, else 0."""


def quadrature_points(corners: np.ndarray) -> np.ndarray:
    """Three of equal weight, exact to degree 2: each half-way from the centre to a corner."""
    return (corners + corners.mean(axis=1, keepdims=True)) / 2


def fill_edges(matrix: np.ndarray, corners: np.ndarray, topology: Topology) -> None:
    """Add the currents' coupling to the lower triangle of `matrix`, and touch nothing above."""
    dtype = matrix.real.dtype.type
    arms = (corners.mean(axis=1, keepdims=True) - corners) * topology.carries[:, None, None]
    _fill(
        matrix.view(dtype),
        in_lanes(quadrature_points(corners), dtype),
        in_lanes(arms, dtype),
        topology.unknown,
        topology.sign.astype(dtype),
        topology.near,
        static_moments(corners, topology, dtype),
        _AFTER.astype(dtype),
    )


@inlined
def _green(point: Vector, other: Vector, is_far: Any) -> tuple[Any, Any]:
    """The real part of g, without 1/R unless `is_far`, and its imaginary part."""
    apart = minus(point, other)
    distance = sqrt(dot(apart, apart) + _TINY)
    cos_less_one, sin = wave(distance)
    inverse = 1.0 / distance
    return (cos_less_one + is_far) * inverse, (0.0 - sin) * inverse


@inlined
def _greens(point: Vector, others: tuple[Vector, ...], is_far: Any) -> tuple[Vector, Vector]:
    a, b = _green(point, others[0], is_far), _green(point, others[1], is_far)
    c = _green(point, others[2], is_far)
    return (a[0], b[0], c[0]), (a[1], b[1], c[1])


@inlined
def _dots(rows: tuple[Vector, ...], other: Vector) -> Vector:
    return dot(rows[0], other), dot(rows[1], other), dot(rows[2], other)


@inlined
def _add_pair(
    sums: np.ndarray, part: int, g: Any, arms: Any, unknown: Vector, weight: Vector
) -> None:
    """With d the arm from a corner to the centre, r - v_m is d_m - d_a / 2 at the point a.

    `g` and `arms` are 3 x 3: the kernel's real or imaginary `part`, and the products d_a . d'_b.
    """
    rows = (g[0][0] + g[0][1] + g[0][2], g[1][0] + g[1][1] + g[1][2], g[2][0] + g[2][1] + g[2][2])
    columns = (
        g[0][0] + g[1][0] + g[2][0],
        g[0][1] + g[1][1] + g[2][1],
        g[0][2] + g[1][2] + g[2][2],
    )
    total = rows[0] + rows[1] + rows[2]
    shared = 0.25 * (dot(g[0], arms[0]) + dot(g[1], arms[1]) + dot(g[2], arms[2]))
    shared -= 4 / K**2 * total
    by_column = along((shared, shared, shared), -0.5 * rows[0], arms[0])
    by_column = along(along(by_column, -0.5 * rows[1], arms[1]), -0.5 * rows[2], arms[2])
    for m in range(3):
        by_row = -0.5 * dot(columns, arms[m])
        for n in range(3):
            at = 2 * (m * sums.shape[1] + unknown[n]) + part
            value = total * arms[m][n] + by_column[n] + by_row
            store(sums, at, load(sums, at) + weight[n] * value)


@kernel
def _fill(
    matrix: np.ndarray,
    points: np.ndarray,
    arms: np.ndarray,
    unknown: np.ndarray,
    sign: np.ndarray,
    near: np.ndarray,
    statics: np.ndarray,
    after: np.ndarray,
) -> None:
    """A block's 24 sides against every unknown gather in `sums`, and then go to their rows."""
    count, none = len(unknown), zero(points)
    sums = np.zeros((3, unknown.max() + 1, 2, WIDTH), points.dtype)
    entry = reach = 0
    for block in range(len(points)):
        first, last = block * WIDTH, min(count, (block + 1) * WIDTH)
        for j in range(last):
            is_near = entry < len(near) and near[entry, 0] == block and near[entry, 1] == j
            is_far = none + (0.0 if is_near else 1.0)
            others = (
                of_triangle(points, j, 0),
                of_triangle(points, j, 1),
                of_triangle(points, j, 2),
            )
            re0, im0 = _greens(vector(points, 3 * block), others, is_far)
            re1, im1 = _greens(vector(points, 3 * block + 1), others, is_far)
            re2, im2 = _greens(vector(points, 3 * block + 2), others, is_far)
            if is_near:
                re0 = along(re0, 1.0, vector(statics, 3 * entry))
                re1 = along(re1, 1.0, vector(statics, 3 * entry + 1))
                re2 = along(re2, 1.0, vector(statics, 3 * entry + 2))
                entry += 1
            others = (of_triangle(arms, j, 0), of_triangle(arms, j, 1), of_triangle(arms, j, 2))
            products = (
                _dots(others, vector(arms, 3 * block)),
                _dots(others, vector(arms, 3 * block + 1)),
                _dots(others, vector(arms, 3 * block + 2)),
            )
            share = load(after, j - first) if j >= first else none + 1.0
            weight = (share * sign[j, 0], share * sign[j, 1], share * sign[j, 2])
            sides = (unknown[j, 0], unknown[j, 1], unknown[j, 2])
            _add_pair(sums, 0, (re0, re1, re2), products, sides, weight)
            _add_pair(sums, 1, (im0, im1, im2), products, sides, weight)
        for j in range(first, last):
            for m in range(3):
                reach = max(reach, unknown[j, m] + 1 if sign[j, m] else 0)
        _move(matrix, sums, unknown[first:last], sign[first:last], reach)


@inner
def _move(
    matrix: np.ndarray, sums: np.ndarray, unknown: np.ndarray, sign: np.ndarray, reach: int
) -> None:
    """The matrix is W + W^T, with W the pairs visited, so a term above the diagonal is mirrored."""
    for start in range(0, reach, _COLUMNS):
        stop = min(start + _COLUMNS, reach)
        for m in range(3):
            for lane in range(len(unknown)):
                if sign[lane, m] == 0:
                    continue
                row, factor = unknown[lane, m], sign[lane, m] / 36
                line, end = matrix[row], max(start, min(stop, row + 1))
                base = 2 * WIDTH * m * sums.shape[1] + lane
                for at in range(start // COMPLEX_WIDTH, end // COMPLEX_WIDTH):
                    store(line, at, load(line, at) + factor * across(sums, base + at * WIDTH**2))
                for part in range(2):
                    for column in range(end - end % COMPLEX_WIDTH, end):
                        line[2 * column + part] += factor * sums[m, column, part, lane]
                    for column in range(max(start, row), stop):
                        matrix[column, 2 * row + part] += factor * sums[m, column, part, lane]
            for at in range(2 * (m * sums.shape[1] + start), 2 * (m * sums.shape[1] + stop)):
                store(sums, at, zero(sums))
