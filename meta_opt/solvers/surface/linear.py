"""Solving with a complex symmetric matrix, of which only the lower triangle is kept.

LAPACK factorises it in place as P L^T D L P^T, with Bunch and Kaufman's pivots. The same factors
then precondition the matrices of other shapes of the sheet. For that they move to the upper
triangle, so that one array holds both.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, solve_banded, solve_triangular

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.simd import WIDTH, load, store, times_j, zero
from meta_opt.solvers.surface.functions import scratch

_LAPACK_BLOCK, _TILE = 64, 32
_TOLERANCE, _MOST_STEPS = 1e-9, 30
_PRODUCT, _BACKWARD, _FORWARD = range(3)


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
            _by_rows(self.matrix, pair, pair, _FORWARD if is_second else _BACKWARD)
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
        basis, images = np.c_[basis, pair.T], np.c_[images, _product(matrix, pair).T]
        weights = np.linalg.lstsq(basis.T @ images, basis.T @ sides)[0]
        solution, residual = basis @ weights, sides - images @ weights
    return None


# With two sides these are limited by memory, which they read once. BLAS copies the matrix first.


def _product(matrix: np.ndarray, pair: np.ndarray) -> np.ndarray:
    """The symmetric matrix in the lower triangle, times two rows."""
    images = matrix.diagonal() * pair
    _by_rows(matrix, pair, images, _PRODUCT)
    return images


def _by_rows(matrix: np.ndarray, pair: np.ndarray, out: np.ndarray, job: int) -> None:
    real = matrix.real.dtype.type
    _rows(matrix.view(real), pair.view(real), out.view(real), job, scratch((4,), real))


@kernel
def _rows(
    matrix: np.ndarray, pair: np.ndarray, out: np.ndarray, job: int, work: np.ndarray
) -> None:
    """One pass over a triangle, less its diagonal. Each complex number is given as two reals.

    A row gathers its products with `pair` into its own entry of `out`, or scatters its own entry of
    `pair` over `out`. A product does both, on the lower triangle. A sweep subtracts one of them, on
    the upper triangle, and there `out` is `pair` itself.
    """
    size, none = len(matrix), zero(matrix)
    sign = 1.0 if job == _PRODUCT else -1.0
    for step in range(size):
        k = size - 1 - step if job == _BACKWARD else step
        start, stop = (0, 2 * k) if job == _PRODUCT else (2 * k + 2, 2 * size)
        row, x, y = matrix[k, start:], pair[0, start:], pair[1, start:]
        to_x, to_y = out[0, start:], out[1, start:]
        whole = (stop - start) // WIDTH
        a_re, a_im = none + sign * pair[0, 2 * k], none + sign * pair[0, 2 * k + 1]
        b_re, b_im = none + sign * pair[1, 2 * k], none + sign * pair[1, 2 * k + 1]
        x_re = x_im = y_re = y_im = none
        for at in range(whole):
            value = load(row, at)
            turned = times_j(value)
            if job != _FORWARD:
                x_re, x_im = x_re + value * load(x, at), x_im + turned * load(x, at)
                y_re, y_im = y_re + value * load(y, at), y_im + turned * load(y, at)
            if job != _BACKWARD:
                store(to_x, at, load(to_x, at) + a_re * value + a_im * turned)
                store(to_y, at, load(to_y, at) + b_re * value + b_im * turned)
        store(work, 0, x_re)
        store(work, 1, x_im)
        store(work, 2, y_re)
        store(work, 3, y_im)
        for side in range(2):
            re = im = 0.0
            for lane in range(0, WIDTH, 2):
                re += work[2 * side, lane] - work[2 * side, lane + 1]
                im += work[2 * side + 1, lane + 1] - work[2 * side + 1, lane]
            own_re, own_im = sign * pair[side, 2 * k], sign * pair[side, 2 * k + 1]
            for at in range(start + whole * WIDTH, stop, 2):
                z_re, z_im = matrix[k, at], matrix[k, at + 1]
                if job != _FORWARD:
                    re += z_re * pair[side, at] - z_im * pair[side, at + 1]
                    im += z_re * pair[side, at + 1] + z_im * pair[side, at]
                if job != _BACKWARD:
                    out[side, at] += z_re * own_re - z_im * own_im
                    out[side, at + 1] += z_re * own_im + z_im * own_re
            out[side, 2 * k] += sign * re
            out[side, 2 * k + 1] += sign * im
