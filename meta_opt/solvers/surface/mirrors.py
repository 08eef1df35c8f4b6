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

from meta_opt.solvers.surface.linear import Factors
from meta_opt.solvers.surface.topology import Topology

_SAME_PLACE = 1e-6  # of the mesh's size


class Mirrors(NamedTuple):
    """Each combination of the mirrors turns RWG function n into ``signs[k, n]`` times the function
    ``images[k, n]``. Bit m of k says whether combination k includes mirror m."""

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
    return Mirrors(images, signs) if len(images) > 1 else None


class BlockFactors:
    """An approximate inverse of a mirrored mesh's `matrix`, whose lower triangle it only reads.

    It has a block for each symmetry class, and one for the dipoles, which follow the RWG functions.
    """

    def __init__(self, matrix: np.ndarray, mirrors: Mirrors) -> None:
        size, (classes, edges) = len(matrix), mirrors.images.shape
        # A function stands for its images if it is the last of them. Then the lower triangle of
        # each block lies in the lower triangle of the matrix.
        kept = np.unique(mirrors.images.max(axis=0))
        images, signs = mirrors.images[:, kept], mirrors.signs[:, kept]
        columns = np.tile(np.arange(len(kept)), classes)
        self._blocks: list[tuple[sparse.csc_array, Factors]] = []
        for parities in hadamard(classes, np.float32):
            weights = parities[:, None] * signs
            basis = sparse.csc_array(
                (weights.ravel(), (images.ravel(), columns)), (size, len(kept))
            )
            some = np.flatnonzero(abs(basis).sum(axis=0))  # a function on a mirror may cancel
            if len(some):
                block = _block(matrix, images[:, some], classes * weights[:, some])
                self._add(basis[:, some], block)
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


def _block(matrix: np.ndarray, images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The lower triangle of one class's block. By symmetry one row serves for all its images."""
    count = images.shape[1]
    block = np.zeros((count, count), matrix.dtype)
    for row, own in enumerate(images[0]):
        terms = matrix[own].take(images[:, : row + 1])
        terms *= weights[:, : row + 1]
        terms.sum(axis=0, out=block[row, : row + 1])
    return block
