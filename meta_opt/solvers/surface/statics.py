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

from meta_opt.solvers.kernels import inlined, kernel
from meta_opt.solvers.simd import WIDTH, fabs, load, spread, sqrt, store
from meta_opt.solvers.surface.functions import (
    Vector,
    add_to,
    along,
    dot,
    excess,
    minus,
    scratch,
    small_atanh,
    vector,
)
from meta_opt.solvers.surface.linear import matmul
from meta_opt.solvers.surface.topology import CLOSE, Topology, in_lanes

_SIDE_POINTS = 12
_OFF_EDGE = 1e-14  # of a squared length; keeps a logarithm finite where its factor is zero

# The rows of the kernel's scratch, which has a column for each point of a rule.
_X, _Y, _H, _HEIGHTS = range(4)  # the point, over the triangle's plane, and its squared height
_R = 4  # and the next two: its distances from the corners
_RISE, _RUN = 7, 8  # the tangent of half the solid angle, as a fraction
_GAP, _ACROSS, _SQUARED, _REST = range(9, 13)  # of the side in hand
_PLAIN, _BY_X, _BY_Y, _ROWS = range(13, 17)  # the integrals of 1/R and of the offset over R


def _radon_rule() -> tuple[np.ndarray, np.ndarray]:
    """Seven barycentric points and their weights, exact to degree 5."""
    root, points, weights = np.sqrt(15), [np.full((1, 3), 1 / 3)], [9 / 40]
    for sign in (-1, 1):
        near_side = (6 + sign * root) / 21
        points.append(near_side + (1 - 3 * near_side) * np.eye(3))
        weights += [(155 + sign * root) / 1200] * 3
    return np.concatenate(points), np.array(weights)


def _area_rule(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows of a point's b1 and b2, and its weight times each of the fill's linear functions."""
    return np.c_[points[:, 1:], weights[:, None] * (6 * points - 1)]


def _on_quarters(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    quarters = [*((points + corner) / 2 for corner in np.eye(3)), (1 - points) / 2]
    return np.concatenate(quarters), np.tile(weights / 4, 4)


def _side_rule() -> np.ndarray:
    """Rows of a point's b1 and b2 on the side facing corner 0, and its weight times (1, b1, b2).

    It is Gauss's rule, drawn toward both ends by t = 3x^2 - 2x^3, for the x log x there.
    """
    x, weights = np.polynomial.legendre.leggauss(_SIDE_POINTS)
    x = (x + 1) / 2
    t, weights = x * x * (3 - 2 * x), 3 * weights * x * (1 - x)
    return np.c_[1 - t, t, weights, weights * (1 - t), weights * t]


_NEAR_RULE, _CLOSE_RULE = _area_rule(*_radon_rule()), _area_rule(*_on_quarters(*_radon_rule()))
_SIDE_RULE = _side_rule()
_HOMOGENEITY = 2 / (3 + np.add.outer([0, 1, 1], [0, 1, 1]))
_LAGRANGE = np.array([[5, -6, -6], [-1, 6, 0], [-1, 0, 6]], float)
"""From (1, b1, b2), with b barycentric, to 3 times the linear function that is 1 at one point of
the fill's rule and 0 at the other two."""


def static_moments(corners: np.ndarray, topology: Topology, dtype: type) -> np.ndarray:
    """What stands for 1/R between the fill's points, ``(near, lane's point, other's, 8)``."""
    corners, near = corners.astype(dtype), topology.near
    moments, blocks = scratch((len(near), 3, 3), dtype), in_lanes(corners, dtype)
    for rule, is_close in ((_NEAR_RULE, False), (_CLOSE_RULE, True)):
        entries = np.flatnonzero((near[:, 2] == CLOSE) == is_close)
        jobs = np.c_[entries, near[entries, :2]]
        _integrate(moments, jobs, blocks, corners, rule, _LAGRANGE)
    entry, lane, *shared = topology.touching.T
    pair = (near[entry, 0] * WIDTH + lane, near[entry, 1])
    turned = [(corner[:, None] + np.arange(3)) % 3 for corner in shared]
    one, other = (
        in_lanes(corners.reshape(-1, 3).take(3 * k[:, None] + t, axis=0), dtype)
        for k, t in zip(pair, turned, strict=True)
    )
    means = np.moveaxis(_along_side(one, other) + _along_side(other, one).swapaxes(1, 2), -1, 1)
    mixture = _HOMOGENEITY.reshape(9, 1) * np.kron(_LAGRANGE, _LAGRANGE).T
    values = matmul(means.reshape(-1, 9)[: len(entry)], mixture.astype(dtype))
    where = (entry[:, None, None], turned[0][:, :, None], turned[1][:, None], lane[:, None, None])
    moments[where] = values.reshape(-1, 3, 3)
    return moments


def _along_side(areas: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Means of (1, b1, b2) (1, b1', b2') / R, over `areas` and along the far side of `lines`."""
    means, jobs = np.zeros_like(areas), np.arange(len(areas)).repeat(3).reshape(-1, 3)
    _integrate(means, jobs, areas, lines, _SIDE_RULE, np.eye(3))
    return means


def _integrate(
    means: np.ndarray,
    jobs: np.ndarray,
    blocks: np.ndarray,
    others: np.ndarray,
    rule: np.ndarray,
    mixture: np.ndarray,
) -> None:
    """Means over pairs of triangles: in closed form over one, and by a `rule` over the other.

    Args:
        means: Takes ``(entry, row of the mixture, weight of the rule, lanes)``.
        jobs: Rows of (entry, block, other).
        blocks: The corners of the first triangles, in lanes.
        others: The corners of the second: in lanes too, or one triangle for all lanes.
        rule: Rows of b1, b2 and three weights.
        mixture: From (1, b1, b2) on the first triangle to the three functions that are wanted.
    """
    dtype = means.dtype.type
    work = scratch((_ROWS, len(rule)), dtype)
    tables = (np.ascontiguousarray(each, dtype) for each in (rule, mixture))
    jobs = np.ascontiguousarray(jobs)
    _means(means, jobs, blocks, others.ravel(), others.ndim == 4, *tables, work)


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
    return ex, ey, ez, x1, x2, y2


@kernel
def _means(
    means: np.ndarray,
    jobs: np.ndarray,
    blocks: np.ndarray,
    others: np.ndarray,
    is_in_lanes: bool,
    rule: np.ndarray,
    mixture: np.ndarray,
    work: np.ndarray,
) -> None:
    """Each step is a short loop over the rule's points, so that the processor can overlap them."""
    count = len(rule)
    for job in range(len(jobs)):
        entry, block, other = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        for k in range(9):  # the other's corners, until the rows of `work` are set
            at = 9 * other + k
            store(work, k, load(others, at) if is_in_lanes else spread(others, at))
        origin, base = vector(blocks, 3 * block), vector(work, 0)
        first, second = minus(vector(work, 1), base), minus(vector(work, 2), base)
        ex, ey, ez, x1, x2, y2 = _frame(
            minus(vector(blocks, 3 * block + 1), origin),
            minus(vector(blocks, 3 * block + 2), origin),
        )
        none, offset = x1 - x1, minus(base, origin)
        for q in range(count):
            point = along(along(offset, rule[q, 0], first), rule[q, 1], second)
            _begin(work, q, dot(point, ex), dot(point, ey), fabs(dot(point, ez)), x1, x2, y2)
        _add_solid_angles(work)
        xs, ys = (none, x1, x2), (none, none, y2)
        for side in range(3):
            end = (side + 1) % 3
            _add_side(work, side, end, xs[side], ys[side], xs[end] - xs[side], ys[end] - ys[side])
        per_x1, per_y2 = 1.0 / x1, 1.0 / y2
        for b in range(3):
            plain = by_x = by_y = none
            for q in range(count):
                weight, own = rule[q, 2 + b], load(work, _PLAIN * count + q)
                x, y = load(work, _X * count + q), load(work, _Y * count + q)
                plain = plain + weight * own
                by_x = by_x + weight * (x * own + load(work, _BY_X * count + q))
                by_y = by_y + weight * (y * own + load(work, _BY_Y * count + q))
            by_b2 = by_y * per_y2
            by_b1 = (by_x - x2 * by_b2) * per_x1
            for a in range(3):
                mixed = mixture[a, 0] * plain + mixture[a, 1] * by_b1 + mixture[a, 2] * by_b2
                store(means, 9 * entry + 3 * a + b, 2.0 * per_x1 * per_y2 * mixed)


@inlined
def _begin(work: np.ndarray, q: int, x: Any, y: Any, h: Any, x1: Any, x2: Any, y2: Any) -> None:
    """Set the rows of `work` for point `q`, which stands `h` above (x, y) in the triangle's plane.

    The solid angle is by van Oosterom and Strackee (1983). Lengths are scaled against underflow.
    """
    count, heights = work.shape[1], h * h + _OFF_EDGE * x1 * y2
    bx, cx, cy = x1 - x, x2 - x, y2 - y
    level = y * y + heights
    ra, rb, rc = sqrt(x * x + level), sqrt(bx * bx + level), sqrt(cx * cx + cy * cy + heights)
    scale, across = 1.0 / (ra * rb * rc), heights - y * cy
    cosine = (level - x * bx) * rc + (bx * cx + across) * ra + (across - cx * x) * rb
    values = (x, y, h, heights, ra, rb, rc, h * x1 * y2 * scale + 1e-12, cosine * scale + 1.0)
    for row in range(len(values)):
        store(work, row * count + q, values[row])


@inlined
def _add_solid_angles(work: np.ndarray) -> None:
    """Begin the three integrals. Half the solid angle is an atan2, which is halved three times."""
    count = work.shape[1]
    for q in range(count):
        y, x = load(work, _RISE * count + q), load(work, _RUN * count + q)
        store(work, _RUN * count + q, excess(x, sqrt(x * x + y * y), y * y))
    for _ in range(2):
        for q in range(count):
            y, x = load(work, _RISE * count + q), load(work, _RUN * count + q)
            store(work, _RUN * count + q, x + sqrt(x * x + y * y))
    for q in range(count):
        ratio = load(work, _RISE * count + q) / load(work, _RUN * count + q)
        h = load(work, _H * count + q)
        store(work, _PLAIN * count + q, -16.0 * h * small_atanh(ratio, (0.0 - ratio) * ratio))
        store(work, _BY_X * count + q, h - h)
        store(work, _BY_Y * count + q, h - h)


@inlined
def _add_side(work: np.ndarray, side: int, end: int, x0: Any, y0: Any, dx: Any, dy: Any) -> None:
    """Add a side's part in the integrals of 1/R and of the in-plane offset over R.

    It runs from corner `side`, at (x0, y0), by (dx, dy) to corner `end`. The integral of 1/R along
    it is 2 atanh(length / (length + gap)), up to 20, and that is halved four times.
    """
    count, length = work.shape[1], sqrt(dx * dx + dy * dy)
    ux, uy, twice = dx / length, dy / length, length + length
    for q in range(count):
        x, y = x0 - load(work, _X * count + q), y0 - load(work, _Y * count + q)
        r0, r1 = load(work, (_R + side) * count + q), load(work, (_R + end) * count + q)
        start, across = x * ux + y * uy, x * uy - y * ux
        stop, squared = start + length, across * across + load(work, _HEIGHTS * count + q)
        both, middle = r0 + r1, start + stop
        rest = 0.25 * length * (both + middle * middle / both)
        gap = excess(start, r0, squared) + excess(0.0 - stop, r1, squared)
        values = (gap, across, squared, rest)
        for row in range(len(values)):
            store(work, (_GAP + row) * count + q, values[row])
    for _ in range(4):
        for q in range(_GAP * count, (_GAP + 1) * count):
            gap = load(work, q)
            store(work, q, gap + sqrt(gap * (gap + twice)))
    for q in range(count):
        ratio = length / (length + load(work, _GAP * count + q))
        inverse = 32.0 * small_atanh(ratio, ratio * ratio)
        squared, rest = load(work, _SQUARED * count + q), load(work, _REST * count + q)
        distance = 0.5 * squared * inverse + rest
        add_to(work, _PLAIN * count + q, load(work, _ACROSS * count + q) * inverse)
        add_to(work, _BY_X * count + q, distance * uy)
        add_to(work, _BY_Y * count + q, (0.0 - distance) * ux)
