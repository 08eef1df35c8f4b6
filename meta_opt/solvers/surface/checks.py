"""Refusing a mesh that would give a wrong answer, or would not fit, with the cause."""

import warnings

import numpy as np
from scipy.spatial import KDTree

from meta_opt.errors import InputError, InputWarning
from meta_opt.geometry.mesh import (
    DESIGNED_GAPS,
    Mesh,
    areas_of,
    number_edges,
    side_ends,
    side_lengths,
)
from meta_opt.geometry.seams import narrowest_gap
from meta_opt.workers.memory import available_bytes

MAX_SIDE = 0.25
"""In wavelengths. A tenth is usual."""
MIN_SIDE, MAX_ASPECT = 1e-6, 500
_ON_EDGE = 1e-4  # of the edge's length
_HAIRLINE = 0.01  # of the triangles beside a gap, which cannot resolve the field in a narrower one
_SHARE_OF_MEMORY = 0.9
_LIBRARY_BYTES = 150e6  # that the compiler and LAPACK take after the check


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
        _check_gaps(mesh)
        _check_cracks(mesh, is_rim)


def _check_gaps(mesh: Mesh) -> None:
    """Refuse a gap that is most likely a seam, and point out one that may be."""
    if not (gap := narrowest_gap(mesh)):
        return
    found = f"a gap of {1e3 * round(gap.width_m, 12):.3g} mm at {_place(gap.place_m)}"
    advice = (
        "If it is a seam, make both sides share their vertices. If it is meant, add the line "
        f"'{DESIGNED_GAPS}' to the file, or set has_designed_gaps"
    )
    if gap.share < _HAIRLINE:
        raise InputError(f"the mesh is not conforming: no current could cross {found}. {advice}")
    warnings.warn(f"{found} is solved as a slot. {advice}", InputWarning, stacklevel=4)


def _check_cracks(mesh: Mesh, is_rim: np.ndarray) -> None:
    """A vertex that lies on a free edge, but is not one of its ends, leaves a slit."""
    start, end = (each[is_rim] for each in side_ends(mesh.triangles))
    vertices, used = mesh.vertices_m, np.unique(mesh.triangles)
    along = vertices[end] - vertices[start]
    length = np.linalg.norm(along, axis=1)
    reach = (0.5 + _ON_EDGE) * length
    found = KDTree(vertices[used]).query_ball_point(vertices[start] + along / 2, reach)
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
    """What a solver may take, within any limit on this process or its container."""
    available = available_bytes()
    return max(0, min(_SHARE_OF_MEMORY * available, available - _LIBRARY_BYTES))


def check_memory(unknowns: int, needed_bytes: float) -> None:
    if needed_bytes > (free := free_bytes()):
        raise InputError(
            f"{unknowns:,} unknowns need {needed_bytes / 1e9:.3g} GB of memory, and "
            f"{free / 1e9:.3g} GB is free for this process; use a coarser mesh"
        )
