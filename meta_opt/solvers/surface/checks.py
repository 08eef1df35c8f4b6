"""Refusing a mesh that would give a wrong answer, or would not fit, with the cause."""

import numpy as np
import psutil
from scipy.spatial import KDTree

from meta_opt.errors import InputError
from meta_opt.geometry.mesh import (
    Mesh,
    areas_of,
    number_edges,
    side_ends,
    side_lengths,
)

MAX_SIDE = 0.25
"""In wavelengths. A tenth is usual."""
MIN_SIDE, MAX_ASPECT = 1e-6, 500
_ON_EDGE = 1e-4  # of the edge's length
_SHARE_OF_MEMORY = 0.9


def _place(point_m: np.ndarray) -> str:
    return "({:.4g}, {:.4g}, {:.4g}) m".format(*point_m.round(12) + 0)


def check_triangles(corners_m: np.ndarray, wavelength_m: float) -> None:
    longest = side_lengths(corners_m).max(axis=1)

    def named(k: np.intp) -> str:
        return f"the triangle at {_place(corners_m[k].mean(axis=0))}"

    if longest.max() > MAX_SIDE * wavelength_m:
        units = "; are its coordinates in metres?" * bool(np.median(longest) > 2 * wavelength_m)
        raise InputError(
            f"the mesh is too coarse: {named(longest.argmax())} has a side of "
            f"{longest.max() / wavelength_m:.3g} wavelengths, and the limit is {MAX_SIDE:g}, or "
            f"{MAX_SIDE * wavelength_m:.3g} m{units}"
        )
    slack = 2 * MAX_ASPECT * areas_of(corners_m) - longest**2
    if slack.min() <= 0:
        raise InputError(
            f"the mesh is degenerate: {named(slack.argmin())} has no area, or is over "
            f"{MAX_ASPECT} times as long as it is wide"
        )
    if longest.min() < MIN_SIDE * wavelength_m:
        raise InputError(
            f"{named(longest.argmin())} is under {MIN_SIDE:g} wavelengths long; check the "
            "frequency and the units"
        )


def check_connections(mesh: Mesh) -> None:
    """Current crosses only an edge that exactly two triangles share."""
    _, first, copies = np.unique(
        np.sort(mesh.triangles), axis=0, return_index=True, return_counts=True
    )
    if copies.max() > 1:
        place = _place(mesh.corners_m[first[copies.argmax()]].mean(axis=0))
        raise InputError(f"the mesh is degenerate: the triangle at {place} is given twice")
    edge, count = number_edges(mesh.triangles)
    start, end = side_ends(mesh.corners_m)
    if count.max() > 2:
        place = _place((start + end)[edge == count.argmax()][0] / 2)
        raise InputError(
            f"{count.max()} triangles meet in the edge at {place}; the solver takes no junctions"
        )
    if (alone := (count[edge] == 1).all(axis=1)).any():
        place = _place(mesh.corners_m[alone.argmax()].mean(axis=0))
        raise InputError(f"the triangle at {place} shares no edge, so it could carry no current")
    if (is_rim := count[edge] == 1).any():
        _check_cracks(mesh, is_rim)


def _check_cracks(mesh: Mesh, is_rim: np.ndarray) -> None:
    """A vertex that lies on a free edge, but is not one of its ends, leaves a slit."""
    start, end = (each[is_rim] for each in side_ends(mesh.triangles))
    vertices, used = mesh.vertices_m, np.unique(mesh.triangles)
    along = vertices[end] - vertices[start]
    length = np.linalg.norm(along, axis=1)
    found = KDTree(vertices[used]).query_ball_point(vertices[start] + along / 2, 0.501 * length)
    side, other = np.repeat(np.arange(len(start)), list(map(len, found))), used[np.hstack(found)]
    offset = vertices[other] - vertices[start[side]]
    gap = np.linalg.norm(np.cross(offset, along[side]), axis=1) / length[side] ** 2
    is_crack = (gap < _ON_EDGE) & (other != start[side]) & (other != end[side])
    if is_crack.any():
        raise InputError(
            f"the mesh is not conforming: at {_place(vertices[other[is_crack][0]])} a vertex lies "
            "on the edge of a triangle that does not share it, so no current could cross there"
        )


def free_bytes() -> float:
    return _SHARE_OF_MEMORY * psutil.virtual_memory().available


def check_memory(unknowns: int, needed_bytes: float) -> None:
    if needed_bytes > (free := free_bytes()):
        raise InputError(
            f"{unknowns:,} unknowns need {needed_bytes / 1e9:.3g} GB of memory, and "
            f"{free / 1e9:.3g} GB is free; use a coarser mesh"
        )
