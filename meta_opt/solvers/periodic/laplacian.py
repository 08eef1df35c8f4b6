"""A direct solver for the film seen as a network of equal resistors between its pixels.

It is an up-looking sparse L D L^T in nested-dissection order. It lives here, not in a library,
because the preconditioner calls it from inside a kernel, for four frequencies in one register.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.lanes import FREQUENCIES, inner, kernel, load, store, zero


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
def _dissection_order(n: int) -> np.ndarray:
    def split(block: np.ndarray) -> list[np.ndarray]:
        if block.size <= 2:
            return [block.ravel()]
        block = block if len(block) >= block.shape[1] else block.T
        middle = len(block) // 2
        return [*split(block[:middle]), *split(block[middle + 1 :]), block[middle]]

    return np.concatenate(split(np.arange((n + 1) ** 2).reshape(n + 1, n + 1)[:n, :n]))


def factorise(conductance: np.ndarray) -> Factor:
    """Factorise D g D^T for the rooftops' conductances g, ``(2, n + 1, n + 1)``."""
    return Factor(*_factorise(conductance, _dissection_order(conductance.shape[1] - 1)))


@kernel(fastmath={"contract"})
def _factorise(conductance: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, ...]:
    side = conductance.shape[1]
    g = conductance.reshape(-1)
    edge_step, pixel_step = (0, 1, side * side, side * side + side), (-1, 1, -side, side)
    pixel = np.empty(len(order), np.uint32)
    pivot = np.empty(len(order))
    number = np.full(side * side + side, len(order))  # negative steps wrap into the spare row
    size = 0
    for at in order:
        total = g[at] + g[at + 1] + g[at + edge_step[2]] + g[at + edge_step[3]]
        if total > 0:
            pixel[size], pivot[size], number[at] = at, total, size
            size += 1

    # Row k of L is the union of the tree paths that lead to k from its earlier neighbours.
    parent, seen = np.full(size, -1), np.full(size, -1)
    column_start = np.full(size + 1, 0)
    for k in range(size):
        seen[k] = k
        for direction in range(4):
            i = number[pixel[k] + pixel_step[direction]]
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
            i = number[pixel[k] + pixel_step[direction]]
            if i < k:
                work[i] = -g[pixel[k] + edge_step[direction]]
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
