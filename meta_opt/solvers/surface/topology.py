"""All that the fill needs of a mesh and that bending it leaves alone.

The kernels take triangles in blocks of eight neighbours. An RWG function carries unit current
across its edge: in a triangle of area A it is +-(r - v) / (2 A), with v the corner that faces it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from meta_opt.geometry.mesh import Mesh, number_edges, side_ends
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.simd import WIDTH
from meta_opt.solvers.surface.walls import Walls, walls_on

CLOSE = 2
"""Marks a block and a triangle whose static integral is taken with most care; 1 is only near."""
_NEAR_RADII, _CLOSE_RADII = 4.0, 2.2


class Topology(NamedTuple):
    sheet: np.ndarray
    """The mesh's triangles, all turning the same way."""
    walls: Walls
    order: np.ndarray
    """Each of our triangles, as a number among the sheet's and then the walls'."""
    triangles: np.ndarray
    unknown: np.ndarray
    """Of each side ``(triangles, 3)``. A side that no current crosses has the number `edges`."""
    sign: np.ndarray
    """How much of that unknown's current leaves through the side."""
    edges: int
    near: np.ndarray
    """Rows of (block, triangle, care), sorted, for triangles up to the block's last."""
    touching: np.ndarray
    """Rows of (row of `near`, lane, corner in the lane's triangle, the same in the other)."""

    @property
    def carries(self) -> np.ndarray:
        """Whether a triangle carries current. A wall's holds only charge."""
        return self.order < len(self.sheet)

    def ordered(self, values: np.ndarray) -> np.ndarray:
        """One value for each of the mesh's triangles, as ours. The walls' are zero."""
        return np.pad(values, (0, len(self.walls.triangles)))[self.order]


def topology_of(mesh: Mesh, wall_m: np.ndarray) -> Topology:
    """`wall_m` is each triangle's height of side wall, should it lie on the rim."""
    sheet = _oriented(mesh.triangles)
    edge, count = number_edges(sheet)
    is_walled = (count[edge] == 1) & (wall_m[:, None] > 0)
    walls = walls_on(sheet, len(mesh.vertices_m), is_walled, wall_m)
    is_first = np.unique(edge, return_index=True)[1][edge] == np.arange(edge.size).reshape(-1, 3)
    sign = np.where(is_first, 1, -1) * ((count[edge] == 2) | is_walled)
    sign = np.r_[sign, np.tile([-0.5, 0, 0], (len(walls.triangles), 1))]
    edge = np.r_[edge, edge[is_walled].repeat(6).reshape(-1, 3)]
    triangles = np.r_[sheet, walls.triangles]
    corners = walls.with_vertices(mesh.vertices_m, sheet)[triangles]
    order = _in_blocks(centres := corners.mean(axis=1))
    radii = np.square(corners - centres[:, None]).sum(axis=2).max(axis=1)
    care = np.zeros((-(-len(order) // WIDTH), len(order)), np.uint8)
    _set_care(care, centres[order], radii[order])
    near = np.column_stack([*np.nonzero(care), care[care > 0]])
    triangles, sign, edge = triangles[order], sign[order], edge[order]
    # Numbered as they appear, so that the triangles before any one touch only the first unknowns.
    _, first, inverse = np.unique(edge[sign != 0], return_index=True, return_inverse=True)
    unknown = np.full(edge.shape, len(first))
    unknown[sign != 0] = first.argsort().argsort()[inverse]
    touching = _touching(triangles, near)
    return Topology(sheet, walls, order, triangles, unknown, sign, len(first), near, touching)


def in_lanes(rows: np.ndarray, dtype: type) -> np.ndarray:
    """``(count, ...)`` as ``(blocks, ..., 8)``. Copies of the last row fill the last block."""
    padded = rows[np.minimum(np.arange(-(-len(rows) // WIDTH) * WIDTH), len(rows) - 1)]
    blocks = np.moveaxis(padded.reshape(-1, WIDTH, *rows.shape[1:]), 1, -1)
    return np.ascontiguousarray(blocks, dtype)


def _in_blocks(centres: np.ndarray) -> np.ndarray:
    """An order in which each block is compact: every group is halved along its widest axis."""
    order, starts = np.arange(len(centres)), np.array([0])
    while (sizes := np.diff(starts, append=len(order))).max() > WIDTH:
        points, group = centres[order], np.repeat(np.arange(len(starts)), sizes)
        width = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        order = order[np.lexsort((points[np.arange(len(order)), width.argmax(1)[group]], group))]
        starts = np.union1d(starts, starts + (sizes + WIDTH - 1) // (2 * WIDTH) * WIDTH)
    return order


def _oriented(triangles: np.ndarray) -> np.ndarray:
    """Each triangle has two faces. Neighbours join theirs, and one side of each piece is kept."""
    count, (edge, sides) = len(triangles), number_edges(triangles)
    by_edge = np.argsort(edge, axis=None, kind="stable")
    a, b = by_edge[sides[edge.flat[by_edge]] == 2].reshape(-1, 2).T
    start = side_ends(triangles)[0].ravel()
    partner = b // 3 + count * (start[a] == start[b])
    links = (np.r_[a // 3, a // 3 + count], np.r_[partner, (partner + count) % (2 * count)])
    graph = sparse.coo_array((np.ones(len(links[0])), links), shape=(2 * count, 2 * count))
    front, back = connected_components(graph, directed=False)[1].reshape(2, -1)
    return np.where((front > back)[:, None], triangles[:, ::-1], triangles)


@kernel
def _set_care(care: np.ndarray, centres: np.ndarray, squared_radii: np.ndarray) -> None:
    """`care` is ``(blocks, triangles)``, and starts at zero."""
    for i in range(len(centres)):
        x, y, z, own = centres[i, 0], centres[i, 1], centres[i, 2], squared_radii[i]
        for j in range(i + 1):
            dx, dy, dz = centres[j, 0] - x, centres[j, 1] - y, centres[j, 2] - z
            apart, other = dx * dx + dy * dy + dz * dz, squared_radii[j]
            if apart < _CLOSE_RADII**2 * other:
                care[i // WIDTH, j] = CLOSE
            elif (
                apart < _NEAR_RADII**2 * (own if own > other else other) and not care[i // WIDTH, j]
            ):
                care[i // WIDTH, j] = 1


def _touching(triangles: np.ndarray, near: np.ndarray) -> np.ndarray:
    count = len(triangles)
    rows = np.repeat(np.arange(count), 3)
    incidence = sparse.csr_array((np.ones(3 * count), (rows, triangles.ravel())))
    i, j = sparse.tril(incidence @ incidence.T).coords
    same = (triangles[i][:, :, None] == triangles[j][:, None]).reshape(-1, 9).argmax(axis=1)
    entry = np.searchsorted(near[:, 0] * count + near[:, 1], i.astype(int) // WIDTH * count + j)
    return np.column_stack([entry, i % WIDTH, same // 3, same % 3])
