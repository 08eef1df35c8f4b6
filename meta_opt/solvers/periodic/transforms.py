"""Cosine and sine transforms of a quarter cell, as small matrix products.

A quarter of n x n pixels has fields on pixels (n points an axis) or on their edges (n + 1), and
modes 0 to n. Every field is stored as ``(n + 1, n + 1, 4)`` complex64, rows being y. For an
incident field along x, Jx is cosine in both axes, Jy is sine in both, and charge is sine in x.

Each mode is even or odd about the middle of the axis, so the sums and differences of mirrored
points go through two half-size matrices, which halves the work.
"""

from functools import lru_cache

import numpy as np

from meta_opt.solvers.lanes import FREQUENCIES, inner, kernel, load, store, zero

JX, JY, CHARGE = 0, 1, 2
_COS_PIXEL, _COS_EDGE, _SIN_PIXEL, _SIN_EDGE = range(4)
_AXES = ((_COS_PIXEL, _COS_EDGE), (_SIN_EDGE, _SIN_PIXEL), (_COS_PIXEL, _SIN_PIXEL))  # (y, x)
# Twelve running sums, four outputs of three lines, fill the vector registers.
_OUTPUTS, _LINES = 4, 3


def edge_weights(n: int) -> np.ndarray:
    """The share of each edge, ``(n + 1,)``, that lies in the quarter: half on a mirror plane."""
    return np.r_[0.5, np.ones(n - 1), 0.5]


@lru_cache(maxsize=16)
def matrices(n: int) -> np.ndarray:
    """Half-size matrices ``[axis kind, forward or transposed, sums or differences, in, out]``."""
    half = n // 2 + 1
    padded = -(-half // _OUTPUTS) * _OUTPUTS
    halves = np.zeros((4, 2, 2, padded, padded), np.float32)
    modes = np.arange(n + 1)
    norm = np.sqrt(2 * edge_weights(n) / n)
    for kind in range(4):
        on_edges, sine = kind % 2, kind // 2
        points = modes if on_edges else modes[:-1] + 0.5
        full = (np.sin if sine else np.cos)(np.pi / n * np.outer(points, modes)) * norm
        if on_edges:
            full *= edge_weights(n)[:, None]
        full = np.where(abs(full) < 1e-9, 0, full)[: (len(points) + 1) // 2]
        for differences in (0, 1):
            part = full[:, differences ^ sine :: 2]
            rows, columns = part.shape
            halves[kind, 0, differences, :rows, :columns] = part
            halves[kind, 1, differences, :columns, :rows] = part.T
        if len(points) % 2:  # the middle point is its own mirror image, and is summed twice
            halves[kind, 0, 0, len(full) - 1] /= 2
    return halves


@inner
def _multiply(halves: np.ndarray, which: int, inputs: int, outputs: int, work: np.ndarray) -> None:
    """Three lines times matrix `which`. `work` has four parts: two inputs, then two outputs."""
    size = halves.shape[-1]
    flat = halves.reshape(-1)
    source = which % 2 * size * _LINES
    target = source + 2 * size * _LINES
    for out in range(0, outputs, _OUTPUTS):
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = zero(work)
        for i in range(inputs):
            at, entry = source + _LINES * i, np.uint64((which * size + i) * size + out)
            x0, x1, x2 = load(work, at), load(work, at + 1), load(work, at + 2)
            m = flat[entry]
            a0, a1, a2 = a0 + m * x0, a1 + m * x1, a2 + m * x2
            m = flat[entry + np.uint64(1)]
            b0, b1, b2 = b0 + m * x0, b1 + m * x1, b2 + m * x2
            m = flat[entry + np.uint64(2)]
            c0, c1, c2 = c0 + m * x0, c1 + m * x1, c2 + m * x2
            m = flat[entry + np.uint64(3)]
            d0, d1, d2 = d0 + m * x0, d1 + m * x1, d2 + m * x2
        sums = (a0, a1, a2, b0, b1, b2, c0, c1, c2, d0, d1, d2)
        for k in range(_OUTPUTS * _LINES):
            store(work, target + _LINES * out + k, sums[k])


@inner
def _along_axis(
    halves: np.ndarray,
    kind: int,
    transposed: bool,
    along_x: bool,
    source: np.ndarray,
    target: np.ndarray,
    work: np.ndarray,
) -> None:
    side = source.shape[0]
    points, sine = side - 1 + kind % 2, kind // 2
    folded = (points + 1) // 2
    step, line_step = (1, side) if along_x else (side, 1)
    part = halves.shape[-1] * _LINES
    for first in range(0, side, _LINES):
        lines = min(_LINES, side - first)
        for line in range(lines):
            start = (first + line) * line_step
            if transposed:
                for m in range(side):
                    at = ((m & 1) ^ sine) * part + (m >> 1) * _LINES + line
                    store(work, at, load(source, start + m * step))
            else:
                for i in range(folded):
                    a = load(source, start + i * step)
                    b = load(source, start + (points - 1 - i) * step)
                    store(work, i * _LINES + line, a + b)
                    store(work, part + i * _LINES + line, a - b)
        for differences in range(2):
            modes = (side + 1 - (differences ^ sine)) // 2
            inputs, outputs = (modes, folded) if transposed else (folded, modes)
            _multiply(halves, 4 * kind + 2 * transposed + differences, inputs, outputs, work)
        for line in range(lines):
            start = (first + line) * line_step
            if transposed:
                store(target, start + (side - 1) * step, zero(work))
                for i in range(folded):
                    a = load(work, 2 * part + i * _LINES + line)
                    b = load(work, 3 * part + i * _LINES + line)
                    store(target, start + i * step, a + b)
                    store(target, start + (points - 1 - i) * step, a - b)
            else:
                for m in range(side):
                    at = (2 + ((m & 1) ^ sine)) * part + (m >> 1) * _LINES + line
                    store(target, start + m * step, load(work, at))


@kernel("void(f4[:,:,:,:,::1], i8, b1, c8[:,:,::1], c8[:,:,::1])")
def transform(
    halves: np.ndarray, field: int, transposed: bool, source: np.ndarray, target: np.ndarray
) -> None:
    """Points to modes, or its transpose. `source` and `target` may be the same array."""
    work = np.zeros((4 * halves.shape[-1] * _LINES, FREQUENCIES), np.complex64)
    for axis in range(2):
        lines = target if axis else source
        _along_axis(halves, _AXES[field][axis], transposed, axis == 1, lines, target, work)
