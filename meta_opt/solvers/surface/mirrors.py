"""A mesh's mirror planes, which split its matrix into independent blocks.

A current is even or odd in each mirror, and currents of different symmetry classes do not couple.
Two mirrors give four blocks, which take a sixteenth of the arithmetic to factorise. The quadrature
and the dipoles' clusters are not quite symmetric, so the blocks serve only as a preconditioner.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import hadamard
from scipy.spatial import KDTree

from meta_opt.solvers.surface.linear import Factors, matmul
from meta_opt.solvers.surface.topology import Topology

_SAME_PLACE = 1e-6  # of the mesh's size


class Mirrors(NamedTuple):
    """The RWG functions, in sets that the mirrors map onto themselves. Arrays are (classes, sets).

    Combination k of the mirrors, which has mirror m if k has bit m, turns a set's last function
    into `signs[k]` times the function `images[k]`. The sets are ordered by their last functions.
    """

    images: np.ndarray
    signs: np.ndarray


def mirrors_of(corners: np.ndarray, topology: Topology, ohms: np.ndarray) -> Mirrors | None:
    """Those of the planes x = 0, y = 0 and z = 0 that map the mesh and its `ohms` onto itself."""
    corners, unknown, sign, ohms = (
        each[topology.carries] for each in (corners, topology.unknown, topology.sign, ohms)
    )
    tolerance, is_crossed = _SAME_PLACE * abs(corners).max(), sign != 0
    centres = KDTree(corners.mean(axis=1))
    images, signs = np.arange(topology.edges)[None], np.ones((1, topology.edges), np.float32)
    for axis in np.flatnonzero(np.ptp(corners, axis=(0, 1)) > tolerance):
        mirrored = corners * np.where(np.arange(3) == axis, -1, 1)
        partner = centres.query(mirrored.mean(axis=1))[1]
        apart = abs(mirrored[:, :, None] - corners[partner][:, None]).max(axis=3)
        side = (partner[:, None], apart.argmin(axis=2))
        if (
            apart.min(axis=2).max() > tolerance
            or (ohms != ohms[partner]).any()
            or (is_crossed != is_crossed[side]).any()
        ):
            continue
        image, turn = np.empty_like(images[0]), np.empty_like(signs[0])
        image[unknown[is_crossed]] = unknown[side][is_crossed]
        turn[unknown[is_crossed]] = (sign * sign[side])[is_crossed]
        images, signs = np.r_[images, image[images]], np.r_[signs, signs * turn[images]]
    last = np.unique(images.max(axis=0))
    return Mirrors(images[:, last], signs[:, last]) if len(images) > 1 else None


class BlockFactors:
    """An approximate inverse of a mirrored mesh's `matrix`, whose lower triangle it only reads.

    It has a block for each symmetry class, and one for the dipoles, which follow the RWG functions.
    """

    def __init__(self, matrix: np.ndarray, mirrors: Mirrors) -> None:
        (classes, sets), size, edges = mirrors.images.shape, len(matrix), mirrors.images.max() + 1
        parities = hadamard(classes, matrix.real.dtype)
        places = (mirrors.images.ravel(), np.tile(np.arange(sets), classes))
        self._blocks: list[tuple[sparse.csc_array, Factors]] = []
        for parity, block in zip(parities, _blocks(matrix, mirrors, parities), strict=True):
            weights = (parity[:, None] * mirrors.signs).ravel()
            basis = sparse.csc_array((weights, places), (size, sets))
            cancelled = np.flatnonzero(abs(basis).sum(axis=0) == 0)  # some that lie on a mirror
            block[cancelled], block[:, cancelled] = 0, 0
            block[cancelled, cancelled] = 1
            self._add(basis, block)
        if size > edges:
            dipoles = sparse.eye_array(size, size - edges, k=-edges, format="csc")
            self._add(dipoles, matrix[edges:, edges:].copy())

    def _add(self, basis: sparse.csc_array, block: np.ndarray) -> None:
        factors = Factors(block)
        factors.move_up()
        self._blocks.append((basis, factors))

    def solve(self, sides: np.ndarray) -> np.ndarray:
        parts = [basis @ factors.solve(basis.T @ sides) for basis, factors in self._blocks]
        return np.sum(parts, axis=0)


def _blocks(matrix: np.ndarray, mirrors: Mirrors, parities: np.ndarray) -> np.ndarray:
    """The lower triangle of each class's block, ``(classes, sets, sets)``.

    By symmetry one row of the matrix serves for a whole set. That of its last function has all that
    is needed in the lower triangle.
    """
    classes, sets = mirrors.images.shape
    blocks = np.zeros((classes, sets, sets), matrix.dtype)
    signs, real = mirrors.signs.repeat(2, axis=1), parities.dtype
    for row, last in enumerate(mirrors.images[0]):
        terms = matrix[last].take(mirrors.images[:, : row + 1]).view(real)
        terms *= signs[:, : 2 * row + 2]
        blocks[:, row, : row + 1] = matmul(classes * parities, terms).view(matrix.dtype)
    return blocks
