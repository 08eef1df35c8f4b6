"""The side walls of a bare dielectric, where its current ends in a charge.

A film's current falls to zero at its rim, and RWG functions make it do so. A dielectric's does
not. So each of its rim edges gets an unknown too, whose charge lands on two upright triangles.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from meta_opt.geometry.mesh import side_ends, vector_areas


class Walls(NamedTuple):
    triangles: np.ndarray
    """Two a wall, point-symmetric about its centre. Their vertices follow the sheet's."""
    feet: np.ndarray
    """The sheet's vertices that walls stand on."""
    height_m: np.ndarray
    around: sparse.csr_array
    """``(feet, the sheet's triangles)``."""

    def with_vertices(self, vertices_m: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """The sheet's vertices, then one under each foot, and then one over each."""
        normals = self.around @ vector_areas(vertices_m[triangles])
        half = normals * (self.height_m / 2 / np.linalg.norm(normals, axis=1))[:, None]
        feet = vertices_m[self.feet]
        return np.concatenate([vertices_m, feet - half, feet + half])


def walls_on(
    triangles: np.ndarray, vertices: int, is_walled: np.ndarray, height_m: np.ndarray
) -> Walls:
    """`is_walled` is of each side, and `height_m` of each triangle."""
    owner = np.nonzero(is_walled)[0]
    ends = np.stack(side_ends(triangles))[:, is_walled]
    feet, first, (a, b) = np.unique(ends, return_index=True, return_inverse=True)
    under, over = vertices, vertices + len(feet)
    halves = np.c_[under + a, under + b, over + b, over + b, over + a, under + a].reshape(-1, 3)
    owners = np.tile(owner, 2)
    around = sparse.csr_array(
        (np.ones(len(owners)), (np.r_[a, b], owners)), (len(feet), len(triangles))
    )
    return Walls(halves, feet, height_m[owners[first]], around)
