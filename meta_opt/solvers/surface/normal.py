"""The current across a dielectric sheet, as point dipoles: one for each small cluster of triangles.

A dipole's moment is j w eps0 times its cluster's area, the material's `normal` and the field of
all else. The kernel is smoothed over about a cluster, and a sum rule mends what that changes: the
static field of a uniform double layer is that of a current around its rim, which is integrated
exactly. So an infinite sheet is depolarised fully, and a real one less so near its edges.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from meta_opt.geometry.mesh import areas_of, number_edges, side_ends, vector_areas
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.simd import WIDTH, sqrt, store, zero
from meta_opt.solvers.surface.fill import quadrature_points
from meta_opt.solvers.surface.functions import (
    add_to,
    dot,
    in_all_lanes,
    minus,
    scratch,
    vector,
    wave,
)
from meta_opt.solvers.surface.impedance import K
from meta_opt.solvers.surface.topology import Topology, in_lanes

CLUSTER = 1 / 20
"""The side of a cluster, in wavelengths."""
_WALL = np.exp(-1.5)  # the geometric mean distance across a side wall, over its height
_PAIRS = 1_000_000  # that are held in memory together


class Clusters(NamedTuple):
    """Found on one shape of a sheet, and kept as it bends."""

    members: sparse.csr_array
    """``(clusters, triangles)``."""
    normal: np.ndarray
    """Each triangle's, from its material."""
    rim_field: np.ndarray
    """Each cluster's mean of the static normal field of a unit double layer, times 4 pi."""
    smoothing: float


class Dipoles(NamedTuple):
    centres: np.ndarray
    normals: np.ndarray


def clusters_of(
    corners: np.ndarray, topology: Topology, normal: np.ndarray, thickness: np.ndarray
) -> Clusters:
    """Triangles join if they lie in one cube and face the same way."""
    some = np.flatnonzero(normal)
    areas = vector_areas(corners[some])
    area = np.linalg.norm(areas, axis=1)
    # An odd offset, so that rounding decides nothing on a regular mesh.
    keys = np.c_[corners[some].mean(axis=1) / CLUSTER + 0.0123, areas / area[:, None] + 0.5123]
    found, cluster = np.unique(np.floor(keys), axis=0, return_inverse=True)
    members = sparse.csr_array((np.ones(len(some)), (cluster, some)), (len(found), len(corners)))
    if not len(some):
        return Clusters(members, normal, np.zeros(0), 0.0)
    field = _rim_field(corners[some], topology.triangles[some], thickness[some])
    totals = np.bincount(cluster, area)
    smoothing = max(0.5 * np.sqrt(np.median(totals)), 1.5 * thickness.max())
    return Clusters(members, normal, np.bincount(cluster, area * field) / totals, float(smoothing))


def _rim_field(corners: np.ndarray, triangles: np.ndarray, thickness: np.ndarray) -> np.ndarray:
    """Biot and Savart's law, averaged over each triangle and softened by the wall's height."""
    edge, _ = number_edges(triangles)
    turn = np.sign(np.subtract(*side_ends(triangles)))
    is_rim = np.bincount(edge.ravel(), turn.ravel())[edge] != 0
    start, end = (each[is_rim] for each in side_ends(corners))
    walls = (_WALL * np.broadcast_to(thickness[:, None], is_rim.shape)[is_rim]) ** 2
    areas = vector_areas(corners)
    normals = np.repeat(areas / np.linalg.norm(areas, axis=1, keepdims=True), 3, axis=0)
    points, fields = quadrature_points(corners).reshape(-1, 3), []
    for rows in np.array_split(np.arange(len(points)), 1 + len(points) * len(start) // _PAIRS):
        a, b = (
            (np.square(points[rows]).sum(1)[:, None] - 2 * points[rows] @ each.T)
            + (np.square(each).sum(axis=1) + walls)
            for each in (start, end)
        )
        twist = normals[rows] @ np.cross(start, end).T
        twist += np.cross(normals[rows], points[rows]) @ (start - end).T
        a, b, squared = np.sqrt(a), np.sqrt(b), np.square(end - start).sum(axis=1)
        fields.append((2 * twist * (a + b) / (a * b * ((a + b) ** 2 - squared))).sum(axis=1))
    return np.concatenate(fields).reshape(-1, 3).mean(axis=1)


def dipoles_of(corners: np.ndarray, clusters: Clusters) -> Dipoles:
    areas = vector_areas(corners)
    area, summed = np.linalg.norm(areas, axis=1, keepdims=True), clusters.members @ areas
    return Dipoles(
        clusters.members @ (area * corners.mean(axis=1)) / (clusters.members @ area),
        summed / np.linalg.norm(summed, axis=1, keepdims=True),
    )


def fill_dipoles(
    matrix: np.ndarray, corners: np.ndarray, topology: Topology, clusters: Clusters
) -> None:
    """Set the last rows of the lower triangle, which are the dipoles'."""
    dtype, edges = matrix.real.dtype.type, topology.edges
    triangle_areas = areas_of(corners)
    area = clusters.members @ triangle_areas
    dipoles = np.stack(dipoles_of(corners, clusters), axis=1, dtype=dtype)
    triangles = np.concatenate([quadrature_points(corners), corners], axis=1, dtype=dtype)
    sign, smoothing = topology.sign.astype(dtype), clusters.smoothing**2
    sums, terms = scratch((edges + 1, 2), dtype), scratch((len(area), 3), dtype)
    others = np.empty(len(area))
    for number, block in enumerate(in_lanes(dipoles, dtype)):
        sums[:] = 0
        _with_edges(sums, block, triangles, topology.unknown, sign, smoothing)
        _with_dipoles(terms, block, dipoles, smoothing)
        for lane, k in enumerate(range(number * WIDTH, min(len(area), (number + 1) * WIDTH))):
            row = matrix[edges + k].view(dtype).reshape(-1, 2)
            row[:edges], row[edges : edges + k + 1] = (
                sums[:edges, :, lane],
                terms[: k + 1, :2, lane],
            )
            others[k] = terms[:, 2, lane] @ area
    local = 4 * np.pi / (clusters.members @ (triangle_areas * clusters.normal))
    own = np.arange(edges, len(matrix))
    matrix[own, own] += ((clusters.rim_field - others) / area - local) / K**2


@kernel
def _with_edges(
    sums: np.ndarray,
    block: np.ndarray,
    triangles: np.ndarray,
    unknown: np.ndarray,
    sign: np.ndarray,
    smoothing: float,
) -> None:
    """Adds the integral of n . f g + n . grad g div f / k^2, which is zero on a flat sheet.

    Each of the `triangles` is its three points and then its three corners.
    """
    centre, normal = vector(block, 0), vector(block, 1)
    for j in range(len(unknown)):
        re = im = shared_re = shared_im = zero(sums)
        for a in range(3):
            apart = minus(centre, in_all_lanes(triangles, 6 * j + a))
            distance = sqrt(dot(apart, apart) + smoothing)
            cos, sin = wave(distance)
            inverse, height = 1.0 / distance, dot(normal, apart)
            g_re, g_im = (cos + 1.0) * inverse, (0.0 - sin) * inverse
            by_re, by_im = 1.0 + 2 / K**2 * inverse * inverse, 2 / K * inverse
            re, im = re + g_re, im + g_im
            shared_re = shared_re + height * (g_re * by_re - g_im * by_im)
            shared_im = shared_im + height * (g_re * by_im + g_im * by_re)
        for n in range(3):
            height = dot(normal, minus(centre, in_all_lanes(triangles, 6 * j + 3 + n)))
            at, weight = 2 * unknown[j, n], sign[j, n] / 6
            add_to(sums, at, weight * (height * re - shared_re))
            add_to(sums, at + 1, weight * (height * im - shared_im))


@kernel
def _with_dipoles(
    terms: np.ndarray, block: np.ndarray, dipoles: np.ndarray, smoothing: float
) -> None:
    """Sets n . (1 + grad grad / k^2) g . n': real, imaginary, and k^2 times the static part."""
    centre, normal = vector(block, 0), vector(block, 1)
    for j in range(len(dipoles)):
        apart, other = minus(centre, in_all_lanes(dipoles, 2 * j)), in_all_lanes(dipoles, 2 * j + 1)
        distance = sqrt(dot(apart, apart) + smoothing)
        cos, sin = wave(distance)
        inverse, facing = 1.0 / distance, dot(normal, other)
        radial = dot(normal, apart) * dot(other, apart) * inverse * inverse
        static = (3.0 * radial - facing) * inverse
        by_re, by_im = facing - radial + static * inverse / K**2, static / K
        store(terms, 3 * j, ((cos + 1.0) * by_re + sin * by_im) * inverse)
        store(terms, 3 * j + 1, ((cos + 1.0) * by_im - sin * by_re) * inverse)
        store(terms, 3 * j + 2, static * inverse * inverse)
