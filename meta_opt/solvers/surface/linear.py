"""Solving with a complex symmetric matrix, of which only the lower triangle is kept.

LAPACK factorises it in place as P L^T D L P^T, with Bunch and Kaufman's pivots. The same factors
then precondition the matrices of other shapes of the sheet. For that they move to the upper
triangle, so that one array holds both.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, solve_banded, solve_triangular

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.simd import COMPLEX_WIDTH, inner, kernel, load, store, times, zero

_LAPACK_BLOCK, _TILE = 64, 32
_TOLERANCE, _MOST_STEPS = 1e-9, 30


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By SciPy's BLAS. NumPy has another, whose idle threads would spin against LAPACK's."""
    return get_blas_funcs("gemm", (a, b))(1, b.T, a.T).T


class Factors:
    """Of `matrix`, which they overwrite. Right-hand sides are columns."""

    def __init__(self, matrix: np.ndarray) -> None:
        factorise, convert = get_lapack_funcs(("sytrf", "syconv"), (matrix,))
        size = len(matrix)
        _, pivots, failure = factorise(matrix.T, lwork=_LAPACK_BLOCK * size, overwrite_a=True)
        if failure or not np.isfinite(matrix.diagonal()).all():
            raise ConvergenceError("the matrix is singular; do parts of the mesh overlap?")
        above = convert(matrix.T, pivots, overwrite_a=True)[1]
        self.matrix, self._is_moved = matrix, False
        self._bands = np.stack([above, matrix.diagonal(), np.roll(above, -1)])
        order, k = list(range(size)), size - 1
        while k >= 0:
            other = abs(pivots[k]) - 1
            k -= pivots[k] < 0
            order[k], order[other] = order[other], order[k]
            k -= 1
        self._order = np.array(order)

    def solve(self, sides: np.ndarray) -> np.ndarray:
        x = sides[self._order].astype(self.matrix.dtype)
        x = self._sweep(solve_banded((1, 1), self._bands, self._sweep(x, False)), True)
        solution = np.empty_like(x)
        solution[self._order] = x
        return solution

    def _sweep(self, x: np.ndarray, is_second: bool) -> np.ndarray:
        """Divide by the unit triangle, and then, the second time, by its transpose."""
        if self._is_moved and x.shape[1] == 2:
            pair = np.ascontiguousarray(x.T)
            (_forward if is_second else _backward)(self.matrix, *pair)
            return pair.T
        return solve_triangular(
            self.matrix.T,
            x,
            trans=int(is_second != self._is_moved),
            lower=self._is_moved,
            unit_diagonal=True,
            check_finite=False,
        )

    def move_up(self) -> None:
        """Move the factors to the upper triangle, which frees the lower for another matrix."""
        if self._is_moved:
            return
        for top in range(0, len(self.matrix), _TILE):
            rows = slice(top, top + _TILE)
            self.matrix[:top, rows] = self.matrix[rows, :top].T
            tile = self.matrix[rows, rows]
            tile[:] = np.tril(tile) + np.tril(tile, -1).T
        self._is_moved = True


def clear_lower(matrix: np.ndarray) -> None:
    for number, row in enumerate(matrix):
        row[: number + 1] = 0


def iterate(
    matrix: np.ndarray, precondition: Callable[[np.ndarray], np.ndarray], sides: np.ndarray
) -> np.ndarray | None:
    """Solve for two sides, by an approximate inverse of `matrix`. None if that is too poor.

    Each step adds the preconditioned residuals to a basis, and solves in that by Galerkin's
    method. The residual times the step is the error in the reaction, a square.
    """
    basis = images = np.zeros((len(sides), 0), complex)
    solution, residual = np.zeros_like(sides), sides
    for _ in range(_MOST_STEPS):
        step = precondition(residual)
        if abs(residual * step).sum() <= _TOLERANCE * abs(sides * solution).sum():
            return solution + step
        pair = np.ascontiguousarray((step / np.linalg.norm(step)).T, matrix.dtype)
        basis, images = np.c_[basis, pair.T], np.c_[images, _product(matrix, *pair).T]
        weights = np.linalg.lstsq(basis.T @ images, basis.T @ sides)[0]
        solution, residual = basis @ weights, sides - images @ weights
    return None


# With two sides these are limited by memory, which they read once. BLAS copies the matrix first.


@inner
def _dots(row: np.ndarray, x: np.ndarray, y: np.ndarray, totals: np.ndarray) -> tuple[complex, ...]:
    whole, a, b = len(row) // COMPLEX_WIDTH, zero(row), zero(row)
    for at in range(whole):
        a += times(load(row, at), load(x, at))
        b += times(load(row, at), load(y, at))
    store(totals, 0, a)
    store(totals, 1, b)
    for at in range(whole * COMPLEX_WIDTH, len(row)):
        totals[0, 0] += row[at] * x[at]
        totals[1, 0] += row[at] * y[at]
    return totals[0].sum(), totals[1].sum()


@inner
def _add(
    row: np.ndarray, a: complex, b: complex, x: np.ndarray, y: np.ndarray, both: np.ndarray
) -> None:
    both[0], both[1] = a, b
    whole, by_a, by_b = len(row) // COMPLEX_WIDTH, load(both, 0), load(both, 1)
    for at in range(whole):
        store(x, at, load(x, at) + times(by_a, load(row, at)))
        store(y, at, load(y, at) + times(by_b, load(row, at)))
    for at in range(whole * COMPLEX_WIDTH, len(row)):
        x[at] += a * row[at]
        y[at] += b * row[at]


@kernel
def _backward(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    work = np.zeros((2, COMPLEX_WIDTH), x.dtype)
    for k in range(len(x) - 1, -1, -1):
        a, b = _dots(matrix[k, k + 1 :], x[k + 1 :], y[k + 1 :], work)
        x[k] -= a
        y[k] -= b


@kernel
def _forward(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    work = np.zeros((2, COMPLEX_WIDTH), x.dtype)
    for k in range(len(x)):
        _add(matrix[k, k + 1 :], -x[k], -y[k], x[k + 1 :], y[k + 1 :], work)


@kernel
def _product(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    images, work = np.zeros((2, len(x)), x.dtype), np.zeros((2, COMPLEX_WIDTH), x.dtype)
    for k in range(len(x)):
        images[0, k], images[1, k] = _dots(matrix[k, : k + 1], x, y, work)
        _add(matrix[k, :k], x[k], y[k], images[0], images[1], work)
    return images
