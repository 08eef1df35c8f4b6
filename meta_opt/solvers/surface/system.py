"""The equations of one mesh in any shape: which matrix is held, and which factors solve it."""

import mmap
from collections.abc import Callable

import numpy as np

from meta_opt.solvers.surface.linear import Factors, iterate
from meta_opt.solvers.surface.mirrors import BlockFactors, Mirrors


class System:
    """One array holds the latest shape's matrix in its lower triangle.

    The first shape's factors precondition every shape. They lie in the upper triangle, or with
    `mirrors` in blocks of their own.

    Args:
        size: The number of unknowns.
        dtype: Of the matrix.
        fill: Sets a lower triangle to the matrix of the triangles with the given corners.
        corners: Of the first shape.
        mirrors: Of the first shape, if they are to be used.
    """

    def __init__(
        self,
        size: int,
        dtype: np.dtype,
        fill: Callable[[np.ndarray, np.ndarray], None],
        corners: np.ndarray,
        mirrors: Mirrors | None,
    ) -> None:
        self._fill, self._first, self._mirrors = fill, corners, mirrors
        self._matrix = (_zeros_in_small_pages if mirrors else np.zeros)((size, size), dtype)
        self._factors: Factors | BlockFactors | None = None
        self._held: np.ndarray | None = None

    def factors(self) -> Factors | BlockFactors:
        """Of the first shape: those that are kept, or else the cheapest."""
        if self._factors is None and self._mirrors:
            self._factors = BlockFactors(self._matrix_of(self._first), self._mirrors)
        return self._factors or self.whole_factors()

    def whole_factors(self) -> Factors:
        """Of the first shape's whole matrix. They solve any number of sides with no iteration."""
        if not isinstance(self._factors, Factors):
            self._factors = None  # frees any blocks
            self._factors = self._factorised(self._first)
        return self._factors

    def solve(self, corners: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """For the shape with these `corners`, and two sides."""
        factors, is_first = self.factors(), np.array_equal(corners, self._first)
        if isinstance(factors, Factors):
            if is_first:
                return factors.solve(sides)
            factors.move_up()
        if (unknowns := iterate(self._matrix_of(corners), factors.solve, sides)) is not None:
            return unknowns
        # Another shape's own factors overwrite none of those that are kept.
        return (self.whole_factors() if is_first else self._factorised(corners)).solve(sides)

    def _factorised(self, corners: np.ndarray) -> Factors:
        matrix, self._held = self._matrix_of(corners), None
        return Factors(matrix)

    def _matrix_of(self, corners: np.ndarray) -> np.ndarray:
        if self._held is None or not np.array_equal(corners, self._held):
            self._held = None  # in case the fill is interrupted
            self._fill(self._matrix, corners)
            self._held = corners
        return self._matrix


def _zeros_in_small_pages(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Then a triangle that is never written takes no memory. NumPy asks for huge pages."""
    memory = mmap.mmap(-1, shape[0] * shape[1] * dtype.itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype).reshape(shape)
