"""Currents as point sources. One map gives both the far field and a plane wave's excitation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from meta_opt.solvers.lanes import WIDTH, kernel, store
from meta_opt.solvers.surface.fill import quadrature_points
from meta_opt.solvers.surface.functions import dot, vector, wave
from meta_opt.solvers.surface.normal import Dipoles
from meta_opt.solvers.surface.topology import Topology, in_lanes

_PHASES = 500_000  # that are held at once, so that they stay in cache


class Sources(NamedTuple):
    points: np.ndarray
    moments: sparse.csr_array
    """From the unknowns to the current's moment at each point, ``(points * xyz, unknowns)``."""

    def excitation(self, frames: np.ndarray) -> np.ndarray:
        """Of unit waves from the `unit_vectors` given, ``(unknowns, waves, V or H)``."""
        phase = np.exp(2j * np.pi * self.points @ frames[:, 0].T)
        field = phase[:, None, :, None] * frames[:, 1:].transpose(2, 0, 1)
        return (self.moments.T @ field.reshape(3 * len(phase), -1)).reshape(-1, len(frames), 2)

    def radiated(self, currents: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The integral of J e^{jk r-hat . r}, ``(directions, columns, theta or phi)``."""
        moments = (self.moments @ currents).astype(np.complex64).reshape(len(self.points), -1)
        parts = np.concatenate(list(self._phased(moments.view(np.float32), frames[:, 0])))
        cos, sin = np.moveaxis(parts.view(np.complex64), 1, 0)
        return np.einsum("dxc,dpx->dcp", (cos + 1j * sin).reshape(len(cos), 3, -1), frames[:, 1:])

    def _phased(self, moments: np.ndarray, outward: np.ndarray) -> Iterator[np.ndarray]:
        points, count = in_lanes(self.points, np.float32), len(self.points)
        for some in np.array_split(outward, -(-len(outward) // max(1, _PHASES // count))):
            yield (_phases(points, some)[:, :count] @ moments).reshape(len(some), 2, -1)


def side_moments(corners: np.ndarray, topology: Topology) -> np.ndarray:
    """Each RWG function times a third of the area, ``(triangles, point, xyz, side)``."""
    arms = quadrature_points(corners)[..., None] - corners.transpose(0, 2, 1)[:, None]
    return arms * (topology.sign * topology.carries[:, None])[:, None, None] / 6


def sources_of(corners: np.ndarray, topology: Topology, dipoles: Dipoles) -> Sources:
    values, count = side_moments(corners, topology), len(dipoles.centres)
    # A side on the rim has no moment, so any column will do for it.
    columns = np.broadcast_to(topology.unknown[:, None, None] % topology.edges, values.shape)
    matrix = (
        np.r_[values.ravel(), dipoles.normals.ravel()],
        np.r_[columns.ravel(), np.repeat(topology.edges + np.arange(count), 3)],
        np.r_[0 : values.size : 3, values.size : values.size + 3 * count + 1],
    )
    points = np.concatenate([quadrature_points(corners).reshape(-1, 3), dipoles.centres])
    return Sources(points, sparse.csr_array(matrix, (points.size, topology.edges + count)))


@kernel
def _phases(points: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """Two rows a direction: the cosine and the sine of k r-hat . r."""
    blocks = len(points)
    phases = np.empty((2 * len(outward), blocks * WIDTH), points.dtype)
    for k in range(len(outward)):
        direction = (outward[k, 0], outward[k, 1], outward[k, 2])
        for block in range(blocks):
            cos_less_one, sin = wave(dot(vector(points, block), direction))
            store(phases, 2 * k * blocks + block, cos_less_one + 1.0)
            store(phases, (2 * k + 1) * blocks + block, sin)
    return phases
