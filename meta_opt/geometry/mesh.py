"""A surface of flat triangles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meta_opt.errors import InputError

MAX_TRIANGLES = 200_000
"""That are read or made. The solver's memory sets a lower limit."""
DESIGNED_GAPS = "# gaps are designed"
"""The line by which a mesh file sets `Mesh.has_designed_gaps`."""


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices_m: np.ndarray
    """``(vertices, 3)``."""
    triangles: np.ndarray
    """``(triangles, 3)`` indices of vertices, from 0. Triangles that meet share their vertices."""
    names: tuple[str, ...] = ("",)
    """Of its materials."""
    material: np.ndarray | int = 0
    """Each triangle's index into `names`."""
    has_designed_gaps: bool = False
    """Whether every gap is meant, however narrow. If not, a hairline gap is taken for a seam."""

    def __post_init__(self) -> None:
        vertices, triangles = np.asarray(self.vertices_m, float), np.asarray(self.triangles)
        if vertices.shape[1:] != (3,) or not np.isfinite(vertices).all():
            raise InputError("a mesh's vertices must be rows of three finite coordinates")
        if triangles.shape[1:] != (3,) or triangles.dtype.kind not in "iu" or not len(triangles):
            raise InputError("a mesh's triangles must be rows of three whole numbers")
        if not 0 <= triangles.min() <= triangles.max() < len(vertices):
            raise InputError(f"a mesh's triangles must name vertices 0 to {len(vertices) - 1}")
        material = np.asarray(self.material)
        if material.shape not in ((), (len(triangles),)) or not np.isin(
            material, range(len(self.names))
        ).all():  # fmt: skip
            raise InputError("a mesh needs one index into its names for each triangle")
        object.__setattr__(self, "vertices_m", vertices)
        object.__setattr__(self, "triangles", triangles.astype(np.int64))
        object.__setattr__(self, "material", np.broadcast_to(material.astype(int), len(triangles)))

    @cached_property
    def corners_m(self) -> np.ndarray:
        """``(triangles, 3, xyz)``."""
        return self.vertices_m[self.triangles]


def vector_areas(corners: np.ndarray) -> np.ndarray:
    """Each triangle's area times its normal, ``(triangles, xyz)``."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def areas_of(corners: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vector_areas(corners), axis=1)


def side_ends(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each side starts and ends, as points or as vertex numbers.

    A side has the number of the corner that it faces.
    """
    return corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]


def side_lengths(corners: np.ndarray) -> np.ndarray:
    """``(triangles, 3)``."""
    return np.linalg.norm(np.subtract(*side_ends(corners)), axis=2)


def number_edges(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edge under each side ``(triangles, 3)``, and how many sides lie on each edge."""
    start, end = side_ends(triangles)
    keys = np.minimum(start, end) * (triangles.max() + 1) + np.maximum(start, end)
    _, edge, count = np.unique(keys, return_inverse=True, return_counts=True)
    return edge, count
