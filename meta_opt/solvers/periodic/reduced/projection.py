"""The kernels of a reduced model.

A *group* of vectors is ``(..., 8)`` real, or ``(..., 4)`` complex.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_opt.solvers.kernels import inner, kernel
from meta_opt.solvers.periodic.iteration.modes import Impedances, multiply
from meta_opt.solvers.simd import (
    WIDTH,
    address_of,
    ahead,
    aligned,
    floats_at,
    in_double,
    load,
    pointers,
    reciprocal,
    store,
    times,
    times_j,
    zero,
)

_RUN = 128  # products that are summed in single precision


@inner
def _products(left: Any, right: Any, size: int, out: Any) -> None:
    """out = left^T right, for two groups of eight real vectors: 8 x 8 in double precision."""
    for k in range(WIDTH):
        store(out, k, zero(out))
    for first in range(0, size, _RUN):
        a = b = c = d = e = f = g = h = zero(right)
        for at in range(first, min(first + _RUN, size)):
            value, row = load(right, at), ahead(left, at)
            a, b, c, d = (
                a + row[0] * value,
                b + row[1] * value,
                c + row[2] * value,
                d + row[3] * value,
            )
            e, f, g, h = (
                e + row[4] * value,
                f + row[5] * value,
                g + row[6] * value,
                h + row[7] * value,
            )
        sums = (a, b, c, d, e, f, g, h)
        for k in range(WIDTH):
            store(out, k, load(out, k) + in_double(sums[k]))


def overlaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left^H right in double precision, for two real or two complex groups."""
    out = np.empty((WIDTH, WIDTH))
    _overlaps(left.view(np.float32).ravel(), right.view(np.float32).ravel(), out)
    return (
        out if left.dtype == np.float32 else out[::2].view(complex) - 1j * out[1::2].view(complex)
    )


@kernel
def _overlaps(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for k in range(0, WIDTH, 4):
        a = b = c = d = zero(out)
        for at in range(len(left) // WIDTH):
            value, row = in_double(load(right, at)), ahead(pointers(left), at)
            a, b, c, d = (
                a + row[k] * value,
                b + row[k + 1] * value,
                c + row[k + 2] * value,
                d + row[k + 3] * value,
            )
        sums = (a, b, c, d)
        for i in range(4):
            store(out, k + i, sums[i])


def combine(group: np.ndarray, mix: np.ndarray, out: np.ndarray, is_added: bool = False) -> None:
    """out = group mix, or out += that. Without adding, `group` and `out` may be one array."""
    if group.dtype != np.float32:
        mix = (mix[:, None] * [[1], [1j]]).reshape(WIDTH, -1)
    mix = np.ascontiguousarray(mix, out.dtype).view(np.float32).ravel()
    _combine(group.view(np.float32).ravel(), mix, out.view(np.float32).ravel(), is_added)


@kernel
def _combine(group: np.ndarray, mix: np.ndarray, out: np.ndarray, is_added: bool) -> None:
    a, b, c, d = load(mix, 0), load(mix, 1), load(mix, 2), load(mix, 3)
    e, f, g, h = load(mix, 4), load(mix, 5), load(mix, 6), load(mix, 7)
    for at in range(len(group) // WIDTH):
        row = ahead(pointers(group), at)
        first = row[0] * a + row[1] * b + row[2] * c + row[3] * d
        value = first + (row[4] * e + row[5] * f + row[6] * g + row[7] * h)
        store(out, at, value + load(out, at) if is_added else value)


def project(
    sign: int, z: Impedances, sheets: np.ndarray, lefts: Sequence[np.ndarray], rights: np.ndarray
) -> np.ndarray:
    """left^T Z right, for groups of modes ``(groups, films, 2, y, x, 4)``.

    `lefts` are several such arrays, whose imaginary parts take the `sign`. If that is zero, each
    of their groups is eight real vectors. `sheets` ``(blocks, films, 4)`` are the films' own
    impedances at each of the blocks of `z`.

    Returns:
        ``(blocks, rights, left vectors, 4)``, where the last axis is a right's lanes.
    """
    addresses = [address_of(each) + k * each.strides[0] for each in lefts for k in range(len(each))]
    out = np.empty((len(sheets), len(rights), (4 if sign else 8) * len(addresses), 4), complex)
    field, sums = aligned(rights.shape[1:-1], None).ravel(), np.empty(WIDTH * WIDTH)
    _project(z, sheets, np.array(addresses), rights.ravel(), sign, field, sums, out)
    return out


@kernel
def _project(
    impedances: Impedances,
    sheets: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
    sign: int,
    fields: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    z, sheet, left, right, field = pointers((impedances, sheets, lefts, rights, fields))
    size, done = 2 * z.films * z.rows * z.columns, 0
    for block in range(out.shape[0]):
        for j in range(out.shape[1]):
            multiply(z, block, ahead(sheet, block * z.films), ahead(right, j * size), field)
            for i in range(len(lefts)):
                _products(floats_at(left[i]), field, size, pointers(sums))
                for k in range(0, WIDTH, 2 if sign else 1):
                    store(out, done, load(sums, k) + sign * times_j(load(sums, k | 1)))
                    done += 1


def solve(
    near: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    is_transposed: bool = False,
) -> np.ndarray:
    """Solve (near + the weighted terms) x = sources at each frequency, with no pivoting.

    Args:
        near: ``(blocks, column, row, 4)``.
        terms: ``(terms, column, row)``.
        weights: ``(blocks, terms, 4)``.
        sources: ``(blocks, sources, row, 4)``.
        is_transposed: Whether to solve the transposed system.

    Returns:
        x, in the shape of `sources`.
    """
    size, out = terms.shape[-1], np.array(sources, complex, order="C")
    matrix = np.empty((size + out.shape[1]) * size * 4, complex)
    steps = (size, 1) if is_transposed else (1, size)
    _solve(near.ravel(), terms.ravel(), weights, steps, matrix, out)
    return out


@kernel
def _solve(
    near: np.ndarray,
    all_terms: np.ndarray,
    weights: np.ndarray,
    steps: tuple[int, int],
    matrix: np.ndarray,
    out: np.ndarray,
) -> None:
    (blocks, sources, size, _), count, terms = out.shape, weights.shape[1], pointers(all_terms)
    width = size + sources
    for block in range(blocks):
        x = ahead(pointers(out), block * sources * size)
        for i in range(size):
            row = ahead(pointers(matrix), i * width)
            for j in range(size):
                at = i * steps[0] + j * steps[1]
                real, imag = load(near, block * size * size + at), zero(out)
                for term in range(count):
                    value, weight = (
                        terms[term * size * size + at],
                        load(weights, block * count + term),
                    )
                    real, imag = real + value.real * weight, imag + value.imag * weight
                store(row, j, real + times_j(imag))
            for k in range(sources):
                store(row, size + k, load(x, k * size + i))
            for pivot in range(i):
                factor, above = load(row, pivot), ahead(pointers(matrix), pivot * width)
                for j in range(pivot + 1, width):
                    store(row, j, load(row, j) - times(factor, load(above, j)))
            factor = reciprocal(load(row, i))
            for j in range(i + 1, width):
                store(row, j, times(factor, load(row, j)))
        for k in range(sources):
            for i in range(size - 1, -1, -1):
                total = load(matrix, i * width + size + k)
                for j in range(i + 1, size):
                    total -= times(load(matrix, i * width + j), load(x, k * size + j))
                store(x, k * size + i, total)
