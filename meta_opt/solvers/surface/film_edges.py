"""How the matrix changes, to first order, as every film grows a little at its edges.

Charge and parallel current are singular at a film's edge, and a mesh misses part of their energy.
It acts as if the edge lay a small share of the first triangle's width further in. Moving an edge
changes the reaction by the square of the charge beside it, less k^2 times that of the current, for
each unit of length: the same singular coefficients give both.
"""

import numpy as np
from scipy import sparse

from meta_opt.geometry.mesh import number_edges, side_ends, side_lengths
from meta_opt.solvers.surface.impedance import K
from meta_opt.solvers.surface.radiation import side_moments
from meta_opt.solvers.surface.topology import Topology


def along_film_edges(triangles: np.ndarray, is_film: np.ndarray) -> np.ndarray:
    """The numbers of the film's triangles that touch one of its edges."""
    film = np.flatnonzero(is_film)
    if not len(film):
        return film
    edge, count = number_edges(triangles[film])
    on_edge = np.stack(side_ends(triangles[film]))[:, count[edge] == 1]
    return film[np.isin(triangles[film], on_edge).any(axis=1)]


def edge_matrix(
    corners: np.ndarray, topology: Topology, is_film: np.ndarray, unknowns: int
) -> sparse.csr_array:
    """The change in the matrix, up to a factor that depends on the mesh and the materials."""
    some = along_film_edges(topology.triangles, is_film)
    charge, current = topology.sign[some, None], side_moments(corners, topology)[some].sum(axis=1)
    terms = charge.mT @ charge - K**2 * current.mT @ current
    terms /= side_lengths(corners[some]).max(axis=1)[:, None, None]
    # A side on the rim has no terms, so any unknown will do for it.
    sides = topology.unknown[some] % topology.edges
    rows, columns = np.broadcast_arrays(sides[..., None], sides[:, None])
    return sparse.csr_array((terms.ravel(), (rows.ravel(), columns.ravel())), (unknowns, unknowns))
