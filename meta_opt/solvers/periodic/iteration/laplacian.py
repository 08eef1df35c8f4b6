"""A direct solver for the film seen as a network of equal resistors between its pixels.

It is an up-looking sparse L D L^T, eight rows at a time, in nested-dissection order.
 It lives here, not in a library,
because the preconditioner calls it from inside a kernel, for four frequencies in one register.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.kernels import inner, kernel
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.simd import WIDTH, ahead, load, pointers, store, zero


class Factor(NamedTuple):
    """L D L^T of the connected pixels, which are numbered in the order of elimination."""

    size: int
    copies: int
    """Patterns that share it: one, or a pattern and its reverse."""
    islands: int
    pixel: np.ndarray
    """Each unknown's place in a stored field: ``(copies, size)``."""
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

    area, (rows, columns) = grid.y.side * grid.x.side, grid.shape
    places = np.arange(sheets * area, dtype=np.int32).reshape(sheets, *grid.shape)
    y, x = np.indices((grid.y.pixels, grid.x.pixels)).reshape(2, -1)
    seam = np.where(y == rows - 1, 2, x == columns - 1)  # where a whole period wraps round
    middle = 1 << max(rows, columns).bit_length()
    diagonals = (middle + y + x - (rows + columns) // 2, middle + y - x + (columns - rows) // 2)
    order = (y * columns + x)[np.lexsort((*_dissection(*diagonals), seam))].astype(np.int32)
    neighbours = [np.roll(places, step, axis) for axis in (2, 1) for step in (1, -1)]
    along_x = places + places[:, :1, :1]
    edges = [along_x, np.roll(along_x, -1, 2), along_x + area, np.roll(along_x, -1, 1) + area]
    return (
        (places[:, 0, :1] + order).ravel(),
        np.stack(neighbours, axis=-1).reshape(-1, 4),
        np.stack(edges, axis=-1).reshape(-1, 4),
    )


def _dissection(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sorting keys that put each separator after both the halves that it parts.

    Separators are lines of constant `u` or `v` in turn, at ever smaller powers of two. Along the
    diagonals, they give about half the fill that rows and columns do.
    """
    key, is_placed = np.zeros(len(u), np.int64), np.zeros(len(u), bool)
    for bit in reversed(range(int(max(u.max(), v.max())).bit_length())):
        for each in (u, v):
            is_placed |= each % (2 << bit) == 1 << bit
            key = 3 * key + np.where(is_placed, 2, each >> bit & 1)
    return u + v, key


def factorise(grid: Grid, conductance: np.ndarray, copies: int = 1) -> Factor:
    """Factorise D g D^T for the rooftops' conductances g, ``(sheets, 2, y, x)``.

    With two `copies`, the second half of the sheets is the first half reversed.
    """
    films, area = len(conductance) // copies, conductance[0, 0].size
    order, neighbour, edge = _links(grid, films)
    g, tree = conductance.reshape(-1), np.empty((7, len(neighbour) + 1), np.int32)
    size = _analyse(g, order, neighbour, edge, tree)
    pixel, start, island = tree[0, :size], tree[1, : size + 1], tree[6, :size]
    row, value, pivots = np.zeros(start[-1], np.int32), np.zeros(start[-1]), np.empty(size)
    work = np.zeros((size + WIDTH) * WIDTH)
    islands = _eliminate(g, neighbour, edge, tree, row, value, pivots, work)
    share = 1 / np.bincount(island, minlength=1).clip(1)
    share[0] = 0
    if copies > 1:
        places = grid.reversed(np.arange(films * area, dtype=np.int32).reshape(films, *grid.shape))
        pixel = np.concatenate([pixel, films * area + places.ravel()[pixel]])
    value, inverse_pivot, share = (each.astype(np.float32) for each in (value, pivots, share))
    return Factor(size, copies, islands, pixel, start, row, value, inverse_pivot, island, share)


@kernel
def _analyse(
    g: np.ndarray, order: np.ndarray, neighbours: np.ndarray, edges: np.ndarray, tree: np.ndarray
) -> int:
    """Number the connected pixels, and count each column of L. Returns how many there are."""
    rows = pointers((tree[0], tree[1], tree[2], tree[3], tree[4]))
    pixel, start, number, parent, seen = rows
    conductance, places, neighbour, edge = pointers((g, order, neighbours, edges))
    size = 0
    for at in range(len(neighbours)):
        number[at] = len(order)
    for k in range(len(order)):
        at, total = places[k], 0.0
        for direction in range(4):
            total += conductance[edge[4 * at + direction]]
        if total > 0:
            pixel[size], number[at] = at, size
            size += 1

    # Row k of L is the union of the tree paths that lead to k from its earlier neighbours.
    start[0] = 0
    for k in range(size):
        seen[k], parent[k], start[k + 1] = k, -1, 0
        for direction in range(4):
            i = number[neighbour[4 * pixel[k] + direction]]
            while i < k and seen[i] != k:
                if parent[i] < 0:
                    parent[i] = k
                start[i + 1] += 1
                seen[i] = k
                i = parent[i]
    for k in range(size):
        start[k + 1] += start[k]
    return size


@kernel
def _eliminate(
    g: np.ndarray,
    neighbours: np.ndarray,
    edges: np.ndarray,
    tree: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    pivots: np.ndarray,
    room: np.ndarray,
) -> int:
    """Fill in L and the inverse pivots, and label the islands. Returns how many labels it used."""
    parts = pointers((tree[0], tree[1], tree[2], tree[3], tree[4], tree[5], tree[6]))
    pixel, start, number, parent, seen, end, path = parts
    conductance, neighbour, edge, row, value = pointers((g, neighbours, edges, rows, values))
    inverse_pivot, work, size = pointers(pivots), pointers(room), len(pivots)
    # Each of eight rows has a lane of `work`. They share the columns that any of them reaches.
    for first in range(0, size, WIDTH):
        top, last = size, min(first + WIDTH, size)
        for k in range(first, last):
            seen[k], end[k] = -1, start[k]
            for direction in range(4 * pixel[k], 4 * pixel[k] + 4):
                i, link = number[neighbour[direction]], conductance[edge[direction]]
                work[WIDTH * k + k - first] += link
                if i < k:
                    work[WIDTH * i + k - first] -= link
                length = 0
                while i < first and seen[i] != first:
                    path[length], seen[i] = i, first
                    length += 1
                    i = parent[i]
                for back in range(length):
                    top -= 1
                    path[top] = path[length - 1 - back]
        for place in range(top, size + last - first):
            column = path[place] if place < size else first + place - size
            entries, stop = load(work, column), end[column]
            if column >= first:
                # The last pixel of a floating island has no pivot, and is held at zero.
                pivot = work[WIDTH * column + column - first]
                inverse_pivot[column] = 1 / pivot if pivot > 1e-8 else 0
            for k in range(max(first, column + 1), last):
                entry = work[WIDTH * column + k - first]
                if entry != 0:
                    row[stop], value[stop] = k, entry * inverse_pivot[column]
                    stop += 1
            end[column] = stop
            store(work, column, zero(work))
            for e in range(start[column], stop):
                store(work, row[e], load(work, row[e]) - value[e] * entries)

    island, islands = path, 1
    for k in range(size - 1, -1, -1):
        if parent[k] >= 0:
            island[k] = island[parent[k]]
        else:
            island[k] = islands * (inverse_pivot[k] == 0)
            islands += inverse_pivot[k] == 0
    return islands


@inner
def _remove_means(factor: Factor, values: Any) -> None:
    if factor.islands == 1:
        return
    island, sums = factor.island, ahead(values, factor.size)
    for k in range(factor.islands):
        store(sums, k, zero(sums))
    run, own = zero(sums), 0  # neighbours in the order mostly share their island
    for k in range(factor.size):
        if island[k] != own:
            store(sums, own, load(sums, own) + run)
            run, own = zero(sums), island[k]
        run += load(values, k)
    store(sums, own, load(sums, own) + run)
    for k in range(factor.size):
        store(values, k, load(values, k) - load(sums, island[k]) * factor.island_share[island[k]])


@inner
def solve(factor: Factor, field: Any, places: int, work: Any, is_divergence: bool) -> None:
    """Replace a field on so many pixels by its product with the pseudo-inverse of D g D^T.

    `work` has a group for each unknown, and one for each island. A field that `is_divergence` has
    no net charge on any island. For any other, an island's potential is off by a constant.
    """
    size, start, row, value = factor.size, factor.column_start, factor.row, factor.value
    each = places // factor.copies
    for copy in range(factor.copies):
        for k in range(size):
            store(work, k, load(field, factor.pixel[copy * size + k]))
        if not is_divergence:
            _remove_means(factor, work)
        for k in range(size):
            known = load(work, k)
            for e in range(start[k], start[k + 1]):
                store(work, row[e], load(work, row[e]) - value[e] * known)
        for k in range(size - 1, -1, -1):
            # Two sums, taken from the far end, so that neither waits on the previous unknown.
            even, odd = load(work, k) * factor.inverse_pivot[k], zero(work)
            first, e = start[k], start[k + 1] - 1
            while e > first:
                even -= value[e] * load(work, row[e])
                odd -= value[e - 1] * load(work, row[e - 1])
                e -= 2
            if e == first:
                odd -= value[e] * load(work, row[e])
            store(work, k, even + odd)
        if is_divergence:
            _remove_means(factor, work)
        for at in range(copy * each, (copy + 1) * each):
            store(field, at, zero(field))
        for k in range(size):
            store(field, factor.pixel[copy * size + k], load(work, k))
