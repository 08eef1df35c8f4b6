"""Currents as point sources. One map gives both the far field and a plane wave's excitation."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.simd import WIDTH, store
from meta_opt.solvers.surface.fill import quadrature_points
from meta_opt.solvers.surface.functions import dot, vector, wave
from meta_opt.solvers.surface.linear import matmul
from meta_opt.solvers.surface.normal import Dipoles
from meta_opt.solvers.surface.topology import Topology, in_lanes

_PHASES = 500_000  # that are held at once, so that they stay in cache


class Sources(NamedTuple):
    points: np.ndarray
    """In lanes, and in the solver's precision."""
    moments: sparse.csr_array
    """From the unknowns to the current's moment at each point, ``(points * xyz, unknowns)``."""

    def excitation(self, frames: np.ndarray) -> np.ndarray:
        """Of unit waves from the `unit_vectors` given, ``(unknowns, waves, V or H)``."""
        phases = _phases(self.points, np.ascontiguousarray(frames[:, 0]))
        cos_and_sin = np.ascontiguousarray(phases.T)
        along = np.stack([self.moments[axis::3].T @ cos_and_sin for axis in range(3)], axis=-1)
        parts = along.reshape(len(along), -1, 2, 3) @ frames[:, 1:].mT.astype(along.dtype)
        return parts[:, :, 0] + 1j * parts[:, :, 1]

    def radiated(self, currents: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The integral of J e^{jk r-hat . r}, ``(directions, columns, theta or phi)``."""
        real, count = self.points.dtype, len(self.points) * WIDTH
        moments = (
            (self.moments @ currents).astype(complex).reshape(count, -1).view(float).astype(real)
        )
        pieces = np.array_split(frames[:, 0].copy(), -(-len(frames) // max(1, _PHASES // count)))
        parts = np.concatenate([matmul(_phases(self.points, some), moments) for some in pieces])
        parts = parts.astype(float, order="C").view(complex).reshape(len(frames), 2, 3, -1)
        return np.einsum("dxc,dpx->dcp", parts[:, 0] + 1j * parts[:, 1], frames[:, 1:])


def side_moments(corners: np.ndarray, topology: Topology) -> np.ndarray:
    """Each RWG function times a third of the area, ``(triangles, point, xyz, side)``."""
    arms = quadrature_points(corners)[..., None] - corners.transpose(0, 2, 1)[:, None]
    return arms * (topology.sign * topology.carries[:, None])[:, None, None] / 6


def sources_of(corners: np.ndarray, topology: Topology, dipoles: Dipoles, real: type) -> Sources:
    values, count = side_moments(corners, topology), len(dipoles.centres)
    points = in_lanes(np.r_[quadrature_points(corners).reshape(-1, 3), dipoles.centres], real)
    # A side on the rim has no moment, so any column will do for it.
    columns = np.broadcast_to(topology.unknown[:, None, None] % topology.edges, values.shape)
    ends = np.r_[0 : values.size : 3, values.size : values.size + 3 * count + 1]
    matrix = (
        np.r_[values.ravel(), dipoles.normals.ravel()].astype(real),
        np.r_[columns.ravel(), np.repeat(topology.edges + np.arange(count), 3)],
        np.pad(ends, (0, points.size + 1 - len(ends)), "edge"),
    )
    return Sources(points, sparse.csr_array(matrix, (points.size, topology.edges + count)))


def _phases(points: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """Two rows a direction: the cosine and the sine of k r-hat . r."""
    phases = np.empty((2 * len(outward), len(points) * WIDTH), points.dtype)
    _set_phases(phases, points, outward)
    return phases


@kernel
def _set_phases(phases: np.ndarray, points: np.ndarray, outward: np.ndarray) -> None:
    blocks = len(points)
    for k in range(len(outward)):
        direction = (outward[k, 0], outward[k, 1], outward[k, 2])
        for block in range(blocks):
            cos_less_one, sin = wave(dot(vector(points, block), direction))
            store(phases, 2 * k * blocks + block, cos_less_one + 1.0)
            store(phases, (2 * k + 1) * blocks + block, sin)
