"""The Galerkin matrix of the electric-field integral equation, one triangle of it.

Z_mn is the integral of (f_m . f_n - div f_m div f_n / k^2) g over two triangles, by three points
on each. Each pair is visited once. For near pairs `statics` replaces the 1/R in g.

A block of triangles meets a tile of others in three short loops, whose steps the processor can
overlap: the distances, then g, and then the terms of the matrix.
"""

from typing import Any

import numpy as np

from meta_opt.solvers.kernels import inlined, kernel
from meta_opt.solvers.simd import COMPLEX_WIDTH, WIDTH, across, load, sqrt, store, zero
from meta_opt.solvers.surface.functions import (
    Vector,
    add_to,
    dot,
    in_all_lanes,
    minus,
    scratch,
    vector,
    wave,
)
from meta_opt.solvers.surface.impedance import K
from meta_opt.solvers.surface.statics import static_moments
from meta_opt.solvers.surface.topology import Topology, in_lanes

_TILE = 16  # triangles, whose values of g stay in the nearest cache
_COLUMNS = 256  # are moved into the matrix together, while they are in cache
_TINY = 1e-30
_AFTER = (np.sign(np.arange(WIDTH) - np.arange(WIDTH)[:, None]) + 1) / 2
"""The weight of each lane against a triangle of its own block: 1 after it, 1/2 at it, else 0."""


def quadrature_points(corners: np.ndarray) -> np.ndarray:
    """Three of equal weight, exact to degree 2: each half-way from the centre to a corner."""
    return (corners + corners.mean(axis=1, keepdims=True)) / 2


def fill_edges(matrix: np.ndarray, corners: np.ndarray, topology: Topology) -> None:
    """Set the currents' rows in the lower triangle of `matrix`, and touch nothing above.

    A block's sides against every unknown gather in `sums`, and then go to their rows.
    """
    dtype, unknown = matrix.real.dtype.type, topology.unknown
    arms = (corners.mean(axis=1, keepdims=True) - corners) * topology.carries[:, None, None]
    triangles = np.concatenate([quadrature_points(corners), arms], axis=1, dtype=dtype)
    sign, after = topology.sign.astype(dtype), _AFTER.astype(dtype)
    blocks, statics = in_lanes(triangles, dtype), static_moments(corners, topology, dtype)
    sums, greens = scratch((3, topology.edges + 1, 2), dtype), scratch((_TILE, 2, 3, 3), dtype)
    reach = np.maximum.accumulate(np.where(sign != 0, unknown + 1, 0).max(axis=1))
    ends = np.searchsorted(topology.near[:, 0], np.arange(len(blocks) + 1))
    near, rows, cleared = topology.near[:, 1].copy(), matrix.view(dtype), 0
    for number, block in enumerate(blocks):
        first, last = number * WIDTH, min(len(corners), (number + 1) * WIDTH)
        entries = slice(ends[number], ends[number + 1])
        others = (triangles[:last], unknown, sign, near[entries], statics[entries])
        _add_block(sums, greens, block, first, after, *others)
        for row in range(cleared, reach[last - 1]):  # only now, so that they are still in cache
            rows[row, : 2 * row + 2] = 0
        cleared = reach[last - 1]
        _move(rows, sums, unknown[first:last], sign[first:last], cleared)


@kernel
def _add_block(
    sums: np.ndarray,
    greens: np.ndarray,
    block: np.ndarray,
    first: int,
    after: np.ndarray,
    triangles: np.ndarray,
    unknown: np.ndarray,
    sign: np.ndarray,
    near: np.ndarray,
    statics: np.ndarray,
) -> None:
    """Add to `sums` the terms of a `block`, which begins at `first`, with all the `triangles`.

    Each triangle is its three points and then its three arms. `greens` is scratch:
    ``(triangle of the tile, real or imaginary, the block's point, the triangle's point, lanes)``.
    """
    one, entry = zero(sums) + 1.0, 0
    for start in range(0, len(triangles), _TILE):
        count = min(_TILE, len(triangles) - start)
        for a in range(3):
            point = vector(block, a)
            for j in range(count):
                for b in range(3):
                    apart = minus(point, in_all_lanes(triangles, 6 * (start + j) + b))
                    store(greens, 18 * j + 3 * a + b, sqrt(dot(apart, apart) + _TINY))
        for j in range(count):
            is_near = entry < len(near) and near[entry] == start + j
            static = one * (0.0 if is_near else 1.0)
            for at in range(18 * j, 18 * j + 9):
                distance = load(greens, at)
                cos_less_one, sin = wave(distance)
                inverse = one / distance
                store(greens, at, (cos_less_one + static) * inverse)
                store(greens, at + 9, (0.0 - sin) * inverse)
            if is_near:
                for at in range(9):
                    add_to(greens, 18 * j + at, load(statics, 9 * entry + at))
                entry += 1
        for j in range(start, start + count):
            own0, own1 = vector(block, 3), vector(block, 4)
            other0, other1 = in_all_lanes(triangles, 6 * j + 3), in_all_lanes(triangles, 6 * j + 4)
            products = dot(own0, other0), dot(own0, other1), dot(own1, other0), dot(own1, other1)
            share = load(after, j - first) if j >= first else one
            weights = (share * sign[j, 0], share * sign[j, 1], share * sign[j, 2])
            places = (2 * unknown[j, 0], 2 * unknown[j, 1], 2 * unknown[j, 2])
            for part in range(2):
                terms = _terms(greens, 2 * (j - start) + part, products)
                for n in range(3):
                    for m in range(3):
                        at = 2 * m * sums.shape[1] + places[n] + part
                        add_to(sums, at, weights[n] * terms[n][m])


@inlined
def _terms(greens: np.ndarray, index: int, products: tuple[Any, ...]) -> tuple[Vector, ...]:
    """The 3 x 3 terms of a pair, by the other triangle's side first, from one part of g.

    With d the arm from a corner to the centre, r - v_m is d_m - d_a / 2 at the point a. The three
    arms sum to zero, so all follows from the four `products` d_a . d'_b of the first two. `r` and
    `c` are the shares of those two in the sum of g times an arm, for the block and for the other.
    """
    p00, p01, p10, p11 = products
    at = 3 * index
    g0, g1, g2 = vector(greens, at), vector(greens, at + 1), vector(greens, at + 2)
    columns = (g0[0] + g1[0] + g2[0], g0[1] + g1[1] + g2[1], g0[2] + g1[2] + g2[2])
    total, e0, e1 = columns[0] + columns[1] + columns[2], minus(g2, g0), minus(g2, g1)
    c0, c1 = 0.5 * (columns[2] - columns[0]), 0.5 * (columns[2] - columns[1])
    r0, r1 = 0.5 * (e0[0] + e0[1] + e0[2]), 0.5 * (e1[0] + e1[1] + e1[2])
    mixed = (e0[2] - e0[0]) * p00 + (e0[2] - e0[1]) * p01
    mixed = mixed + (e1[2] - e1[0]) * p10 + (e1[2] - e1[1]) * p11
    shared = 0.25 * mixed - 4 / K**2 * total
    u0, u1 = r0 * p00 + r1 * p10, r0 * p01 + r1 * p11
    v0, v1 = c0 * p00 + c1 * p01, c0 * p10 + c1 * p11
    return (
        _by_side(shared + u0, v0 + total * p00, v1 + total * p10),
        _by_side(shared + u1, v0 + total * p01, v1 + total * p11),
        _by_side(shared - (u0 + u1), v0 - total * (p00 + p01), v1 - total * (p10 + p11)),
    )


@inlined
def _by_side(shared: Any, first: Any, second: Any) -> Vector:
    """`shared` plus a part that is linear in the arm, and is given for the first two."""
    return shared + first, shared + second, shared - (first + second)


@kernel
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
                    add_to(line, at, factor * across(sums, base + at * WIDTH**2))
                for part in range(2):
                    for column in range(end - end % COMPLEX_WIDTH, end):
                        line[2 * column + part] += factor * sums[m, column, part, lane]
                    for column in range(max(start, row), stop):
                        matrix[column, 2 * row + part] += factor * sums[m, column, part, lane]
            for at in range(2 * (m * sums.shape[1] + start), 2 * (m * sums.shape[1] + stop)):
                store(sums, at, zero(sums))
