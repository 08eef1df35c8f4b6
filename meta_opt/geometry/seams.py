"""Seams: places where a mesh's parts were meant to meet, but do not share their vertices.

No current crosses a seam, however narrow, so a solver would take it for a slit. A gap is measured
against the triangles beside it, so that the units and the frequency do not matter.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from meta_opt.geometry.mesh import Mesh, number_edges, side_ends, vector_areas

JOINED, NARROW = 1 / 2000, 1 / 25
"""Of the triangles beside a gap: the widest that is joined, and the widest that is looked for."""
_DIGITS = 10  # vertices that agree so far, against the mesh's size, are one
_ALONGSIDE = np.cos(np.radians(20))
_LEAST_OVERLAP, _LEAST_ANGLE = 0.1, 1e-3


class Gap(NamedTuple):
    place_m: np.ndarray
    width_m: float
    share: float
    """Its width over the size of the triangles beside it."""


class _Rim(NamedTuple):
    """The free edges: those that belong to one triangle alone."""

    ends: np.ndarray
    """``(edges, 2)`` vertex numbers."""
    start: np.ndarray
    middle: np.ndarray
    along: np.ndarray
    """The unit vector along the edge."""
    inward: np.ndarray
    """The unit vector across it, into its triangle."""
    length: np.ndarray
    size: np.ndarray
    """The lesser of its length and its triangle's height."""


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", a, b)


def _norm(a: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(a, a))


def _rim_of(mesh: Mesh) -> _Rim:
    edge, count = number_edges(mesh.triangles)
    is_free = (count[edge] == 1) & (_norm(vector_areas(mesh.corners_m)) > 0)[:, None]
    ends = np.stack(side_ends(mesh.triangles), axis=-1)[is_free]
    start, end = mesh.vertices_m[ends.T]
    length, to_corner = _norm(end - start), mesh.corners_m[is_free] - start
    along = (end - start) / length[:, None]
    across = np.cross(np.cross(along, to_corner), along)
    height = np.maximum(_norm(across), np.finfo(float).tiny)
    inward, size = across / height[:, None], np.minimum(length, height)
    return _Rim(ends, start, (start + end) / 2, along, inward, length, size)


def _pairs(points: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, ...]:
    """The numbers of a centre and of a point, for each point that lies within a centre's radius."""
    found = KDTree(points).query_ball_point(centres, radii)
    return np.repeat(np.arange(len(centres)), list(map(len, found))), np.hstack(found).astype(int)


def _diverge(sine: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Whether sheets at this angle draw apart, unlike layers that lie one upon the other."""
    return sine > 2 * share + _LEAST_ANGLE


def _abut(rim: _Rim, a: np.ndarray, b: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Whether two free edges, `share` apart, face each other or meet in a fold."""
    sine = _norm(np.cross(rim.inward[a], rim.inward[b]))
    return (_dot(rim.inward[a], rim.inward[b]) < 0) | _diverge(sine, share)


def _merged(mesh: Mesh, first_of_group: np.ndarray) -> Mesh:
    triangles = first_of_group[mesh.triangles]
    # At a pole, exporters write quadrilaterals with two corners in one place.
    is_real = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    if np.array_equal(triangles, mesh.triangles) and is_real.all():
        return mesh
    is_real |= not is_real.any()  # which leaves a solver something to refuse
    return replace(mesh, triangles=triangles[is_real], material=np.asarray(mesh.material)[is_real])


def join_seams(mesh: Mesh) -> Mesh:
    """The mesh with vertices that coincide joined, and free edges whose ends all but coincide.

    Only the triangles change, so the vertices keep their numbers. A triangle with two corners in
    one place is dropped.
    """
    extent = np.ptp(mesh.corners_m, axis=(0, 1)).max() or 1
    scaled = (mesh.vertices_m / extent).round(_DIGITS) + 0
    _, first, group = np.unique(scaled, axis=0, return_index=True, return_inverse=True)
    mesh = _merged(mesh, first[group])
    if mesh.has_designed_gaps or not len((rim := _rim_of(mesh)).ends):
        return mesh
    a, b = _pairs(rim.middle, rim.middle, JOINED * rim.size)
    is_reversed = _dot(rim.along[a], rim.along[b]) < 0
    own, other = rim.ends[a], np.where(is_reversed[:, None], rim.ends[b, ::-1], rim.ends[b])
    apart = _norm(mesh.vertices_m[own] - mesh.vertices_m[other]).max(axis=1)
    share = apart / np.minimum(rim.size[a], rim.size[b])
    is_seam = (share <= JOINED) & _abut(rim, a, b, share)
    links, count = (own[is_seam].ravel(), other[is_seam].ravel()), len(mesh.vertices_m)
    graph = sparse.coo_array((np.ones(len(links[0])), links), shape=(count, count))
    group = connected_components(graph, directed=False)[1]
    return _merged(mesh, np.unique(group, return_index=True)[1][group])


def narrowest_gap(mesh: Mesh) -> Gap | None:
    """The narrowest place under `NARROW` where a free edge runs along another, or over a face.

    A sliver between one edge and the shorter ones that span it counts as having no share at all:
    it is what meshing two curved parts separately leaves, and never a slot.
    """
    if mesh.has_designed_gaps or not len((rim := _rim_of(mesh)).ends):
        return None
    found = zip(_between_edges(rim), _over_faces(rim, mesh), strict=True)
    place, width, share = map(np.concatenate, found)
    if not (share < NARROW).any():
        return None
    return Gap(place[k := share.argmin()], width[k], share[k])


def _between_edges(rim: _Rim) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places, widths and shares, for pairs of free edges that run side by side."""
    a, b = _pairs(rim.middle, rim.middle, (1 + NARROW) * rim.length)
    is_beside = (a != b) & (abs(_dot(rim.along[a], rim.along[b])) > _ALONGSIDE)
    a, b = a[is_beside], b[is_beside]
    # Where the ends of a fall along b, and from that the stretch of b that lies beside a.
    reach = _dot(rim.start[a] - rim.start[b], rim.along[b])
    reach = np.stack([reach, reach + rim.length[a] * _dot(rim.along[a], rim.along[b])])
    low, high = np.sort(reach.clip(0, rim.length[b]), axis=0)
    points = rim.start[b] + np.linspace(low, high, 9)[..., None] * rim.along[b]
    widths = _norm(np.cross(points - rim.start[a], rim.along[a]))
    shared_end = np.any(rim.ends[a, :, None] == rim.ends[b, None], axis=2)
    # A tapered slot closes at its tip, so edges that meet count where they are widest apart.
    at = np.where(shared_end.any(axis=1), widths.argmax(axis=0), widths.argmin(axis=0))
    place, width = points[at, np.arange(len(a))], widths[at, np.arange(len(a))]
    share = width / np.minimum(rim.size[a], rim.size[b])
    is_gap = high - low > _LEAST_OVERLAP * np.minimum(rim.length[a], rim.length[b])
    is_gap &= _abut(rim, a, b, share)
    is_spanned = np.zeros(rim.ends.shape, bool)
    np.logical_or.at(is_spanned, a[is_gap], shared_end[is_gap])
    share[is_spanned[a].all(axis=1) & shared_end.any(axis=1)] = 0
    return place[is_gap], width[is_gap], share[is_gap]


def _over_faces(rim: _Rim, mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places, widths and shares, for free edges that stand on a face, as a fin does on a plate."""
    centres = mesh.corners_m.mean(axis=1)
    radii = _norm(mesh.corners_m - centres[:, None]).max(axis=1)
    face, edge = _pairs(rim.middle, centres, (1 + NARROW) * radii)
    is_apart = (mesh.triangles[face, :, None] != rim.ends[edge, None]).all(axis=(1, 2))
    face, edge = face[is_apart], edge[is_apart]
    corners, place = mesh.corners_m[face], rim.middle[edge]
    area = _norm(normal := vector_areas(corners))
    normal = normal / area[:, None]
    start, end = (each - place[:, None] for each in side_ends(corners))
    weights = _dot(np.cross(start, end), normal[:, None]) / (2 * area[:, None])
    width = abs(_dot(place - corners[:, 0], normal))
    share = width / np.minimum(rim.size[edge], radii[face])
    is_gap = (weights > -JOINED).all(axis=1) & _diverge(abs(_dot(rim.inward[edge], normal)), share)
    return place[is_gap], width[is_gap], share[is_gap]
