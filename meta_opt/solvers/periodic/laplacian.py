"""A direct solver for the film seen as a network of equal resistors between its pixels.

It is an up-looking sparse L D L^T in nested-dissection order. It lives here, not in a library,
because the preconditioner calls it from inside a kernel, for four frequencies in one register.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.simd import FREQUENCIES, inner, kernel, load, store, zero


class Factor(NamedTuple):
    """L D L^T of the connected pixels, which are numbered in the order of elimination."""

    pixel: np.ndarray
    """Each unknown's place in a stored field."""
    column_start: np.ndarray
    row: np.ndarray
    value: np.ndarray
    inverse_pivot: np.ndarray
    island: np.ndarray
    """Each unknown's island of film, from 1; 0 where the film touches a grounded mirror plane."""
    island_share: np.ndarray
    """One over each island's pixel count; zero for grounded film."""


@lru_cache(maxsize=16)
def _links(grid: Grid, sheets: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of elimination, and each pixel's four neighbours and four rooftops."""

    def split(block: np.ndarray) -> list[np.ndarray]:
        if block.size <= 2:
            return [block.ravel()]
        block = block if len(block) >= block.shape[1] else block.T
        middle = len(block) // 2
        return [*split(block[:middle]), *split(block[middle + 1 :]), block[middle]]

    area = grid.y.side * grid.x.side
    places = np.arange(sheets * area, dtype=np.int32).reshape(sheets, *grid.shape)
    solved, (rows, columns) = places[0, : grid.y.pixels, : grid.x.pixels], grid.shape
    seams = [solved[: rows - 1, columns - 1 :].ravel(), solved[rows - 1 :].ravel()]
    order = np.concatenate([*split(solved[: rows - 1, : columns - 1]), *seams])
    neighbours = [np.roll(places, step, axis) for axis in (2, 1) for step in (1, -1)]
    along_x = places + places[:, :1, :1]
    edges = [along_x, np.roll(along_x, -1, 2), along_x + area, np.roll(along_x, -1, 1) + area]
    return (
        (places[:, 0, :1] + order).ravel(),
        np.stack(neighbours, axis=-1).reshape(-1, 4),
        np.stack(edges, axis=-1).reshape(-1, 4),
    )


def factorise(grid: Grid, conductance: np.ndarray) -> Factor:
    """Factorise D g D^T for the rooftops' conductances g, ``(sheets, 2, y, x)``."""
    return Factor(*_factorise(conductance.reshape(-1), *_links(grid, len(conductance))))


@kernel
def _factorise(
    g: np.ndarray, order: np.ndarray, neighbour: np.ndarray, edge: np.ndarray
) -> tuple[np.ndarray, ...]:
    pixel = np.empty(len(order), np.uint32)
    pivot = np.empty(len(order))
    number = np.full(len(neighbour), len(order))
    size = 0
    for at in order:
        total = g[edge[at, 0]] + g[edge[at, 1]] + g[edge[at, 2]] + g[edge[at, 3]]
        if total > 0:
            pixel[size], pivot[size], number[at] = at, total, size
            size += 1

    # Row k of L is the union of the tree paths that lead to k from its earlier neighbours.
    parent, seen = np.full(size, -1), np.full(size, -1)
    column_start = np.full(size + 1, 0)
    for k in range(size):
        seen[k] = k
        for direction in range(4):
            i = number[neighbour[pixel[k], direction]]
            while i < k and seen[i] != k:
                if parent[i] < 0:
                    parent[i] = k
                column_start[i + 1] += 1
                seen[i] = k
                i = parent[i]
    for k in range(size):
        column_start[k + 1] += column_start[k]

    row = np.empty(column_start[size], np.uint32)
    exact = np.empty(column_start[size])
    column_end, path = column_start.copy(), np.full(size, 0)
    work, inverse_pivot = np.zeros(size), np.zeros(size)
    for k in range(size):
        top = size
        seen[k] = k + size
        for direction in range(4):
            i = number[neighbour[pixel[k], direction]]
            if i < k:
                work[i] = -g[edge[pixel[k], direction]]
            length = 0
            while i < k and seen[i] != k + size:
                path[length], seen[i] = i, k + size
                length += 1
                i = parent[i]
            for back in range(length):
                top -= 1
                path[top] = path[length - 1 - back]
        remaining = pivot[k]
        for place in range(top, size):
            column = np.uint64(path[np.uint64(place)])  # unsigned indices skip a test for wrapping
            entry, end = work[column], np.uint64(column_end[column])
            work[column] = 0
            for e in range(np.uint64(column_start[column]), end):
                work[row[e]] -= exact[e] * entry
            row[end], exact[end] = k, entry * inverse_pivot[column]
            remaining -= exact[end] * entry
            column_end[column] += 1
        # The last pixel of a floating island has no pivot, and is held at zero.
        inverse_pivot[k] = 1 / remaining if remaining > 1e-8 else 0

    island, count, islands = np.full(size, 0), np.zeros(size + 1), 1
    for k in range(size - 1, -1, -1):
        if parent[k] >= 0:
            island[k] = island[parent[k]]
        elif inverse_pivot[k] == 0:
            island[k] = islands
            islands += 1
        count[island[k]] += 1
    share = np.zeros(islands, np.float32)
    for k in range(1, islands):
        share[k] = 1 / count[k]
    single = np.float32
    return (
        pixel[:size],
        column_start,
        row,
        exact.astype(single),
        inverse_pivot.astype(single),
        island,
        share,
    )


@inner
def _remove_means(factor: Factor, values: np.ndarray) -> None:
    island, share = factor.island, factor.island_share
    if len(share) == 1:
        return
    sums = np.zeros((len(share), FREQUENCIES), np.complex64)
    for k in range(len(island)):
        store(sums, island[k], load(sums, island[k]) + load(values, k))
    for k in range(len(island)):
        store(values, k, load(values, k) - load(sums, island[k]) * share[island[k]])


@inner
def solve(factor: Factor, field: np.ndarray) -> None:
    """Replace a field on the pixels by its product with the pseudo-inverse of D g D^T."""
    pixel, start, row, value = factor.pixel, factor.column_start, factor.row, factor.value
    size = len(pixel)
    values = np.empty((size, FREQUENCIES), np.complex64)
    for k in range(size):
        store(values, k, load(field, pixel[k]))
    _remove_means(factor, values)
    for k in range(size):
        known = load(values, k)
        for e in range(np.uint64(start[k]), np.uint64(start[k + 1])):
            store(values, row[e], load(values, row[e]) - value[e] * known)
    for k in range(size - 1, -1, -1):
        # Two sums, taken from the far end, so that neither waits on the previous unknown.
        even, odd = load(values, k) * factor.inverse_pivot[k], zero(values)
        first, e = start[k], start[k + 1] - 1
        while e > first:
            even -= value[np.uint64(e)] * load(values, row[np.uint64(e)])
            odd -= value[np.uint64(e - 1)] * load(values, row[np.uint64(e - 1)])
            e -= 2
        if e == first:
            odd -= value[np.uint64(e)] * load(values, row[np.uint64(e)])
        store(values, k, even + odd)
    _remove_means(factor, values)
    for at in range(field.size // FREQUENCIES):
        store(field, at, zero(field))
    for k in range(size):
        store(field, pixel[k], load(values, k))
