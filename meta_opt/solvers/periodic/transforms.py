"""Fields to modes and back, axis by axis: by small matrix products, or by FFT where that wins.

Between mirrors, Jx is a cosine series in both axes, Jy a sine series in both, and charge a sine
series in x. Each mode is then even or odd about the middle of the axis, so the sums and differences
of mirrored points go through two half-size matrices. Over a whole period, e^{jkx} stands for the
cosine and e^{jkx} / j for the sine, which have the same derivatives.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic import fourier
from meta_opt.solvers.periodic.grid import Axis
from meta_opt.solvers.simd import (
    FREQUENCIES,
    conj_times,
    inner,
    kernel,
    load,
    store,
    times,
    zero,
)

CHARGE = 2  # the field after Jx and Jy
_COS_PIXEL, _COS_EDGE, _SIN_PIXEL, _SIN_EDGE = range(4)
_AXES = ((_COS_PIXEL, _COS_EDGE), (_SIN_EDGE, _SIN_PIXEL), (_COS_PIXEL, _SIN_PIXEL))  # (y, x)
# Twelve running sums, four outputs of three lines, fill the vector registers.
_OUTPUTS, _LINES = 4, 3


class Plan(NamedTuple):
    """How one axis is transformed, for each kind of series. By FFT if `halves` is empty."""

    halves: np.ndarray
    """``[kind, forward or transposed, sums or differences, in, out]``."""
    roots: np.ndarray
    radices: np.ndarray
    places: np.ndarray
    """The stored point that each point of a whole period copies: ``(kind, period)``."""
    signs: np.ndarray
    phases: np.ndarray
    """What multiplies the FFT to give each mode: ``(kind, side, 4)``."""
    is_centred: bool = False
    """Between mirrors: every field repeats half a period along both axes, as on a chessboard."""


@lru_cache(maxsize=32)
def plan(axis: Axis, by_fft: bool | None = None) -> Plan:
    if by_fft is None:
        by_fft = not axis.is_mirrored or fourier.cost(axis.period) < axis.side**2 / 2
    kinds, points = np.arange(4)[:, None], np.arange(axis.period)
    on_edges, sine = kinds % 2, kinds // 2
    images = (axis.period - 1 + on_edges - points) % axis.period
    places, signs = np.tile(points, (4, 1)), np.ones((4, axis.period))
    if axis.is_mirrored:
        places, signs = np.minimum(points, images), np.where(sine, np.sign(images - points), 1)
    phases = 1j**sine * np.exp(-1j * np.pi * axis.modes * (1 - on_edges) / axis.period)
    return Plan(
        np.zeros((0,) * 5, np.float32) if by_fft else _halves(axis),
        fourier.twiddles(axis.period),
        fourier.radices(axis.period),
        places,
        signs.astype(np.float32),
        fourier.in_lanes(phases * axis.mode_norms / (1 + axis.is_mirrored)),
    )


def _halves(axis: Axis) -> np.ndarray:
    n, modes = axis.pixels, axis.modes
    padded = -(-(n // 2 + 1) // _OUTPUTS) * _OUTPUTS
    halves = np.zeros((4, 2, 2, padded, padded), np.float32)
    for kind in range(4):
        on_edges, sine = kind % 2, kind // 2
        points = modes if on_edges else modes[:-1] + 0.5
        full = (np.sin if sine else np.cos)(np.pi / n * np.outer(points, modes)) * axis.mode_norms
        if on_edges:
            full *= axis.edge_shares[:, None]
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
def _by_matrix(
    halves: np.ndarray,
    kind: int,
    transposed: bool,
    layout: tuple[int, int, int, int],
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    side, step, count, line_step = layout
    points, sine = side - 1 + kind % 2, kind // 2
    folded = (points + 1) // 2
    part = halves.shape[-1] * _LINES
    work = np.zeros((4 * part, FREQUENCIES), np.complex64)
    for first in range(0, count, _LINES):
        lines = min(_LINES, count - first)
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


@inner
def _by_fft(
    axis: Plan,
    kind: int,
    adjoint: bool,
    layout: tuple[int, int, int, int],
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    side, step, count, line_step = layout
    roots, radices, phases = axis.roots, axis.radices, axis.phases
    places, signs, period = axis.places[kind], axis.signs[kind], len(roots)
    work = np.empty((2 * period, FREQUENCIES), np.complex64)
    for start in range(0, count * line_step, line_step):
        if adjoint:  # the inverse FFT is the FFT of the modes in reverse
            for m in range(1, period - side + 1):
                store(work, m, zero(work))
            for m in range(side):
                value = conj_times(load(phases, kind * side + m), load(source, start + m * step))
                store(work, period - m if m else 0, value)
                store(target, start + m * step, zero(work))
        else:
            for i in range(np.uint64(period)):
                store(work, i, signs[i] * load(source, start + places[i] * step))
        result = fourier.fft(work, roots, radices)
        if adjoint:
            for i in range(np.uint64(period)):
                at = start + places[i] * step
                store(target, at, load(target, at) + signs[i] * load(work, result + np.int64(i)))
        else:
            for m in range(side):
                value = times(load(phases, kind * side + m), load(work, result + m))
                store(target, start + m * step, value)


@inner
def _along(
    axis: Plan,
    kind: int,
    adjoint: bool,
    layout: tuple[int, int, int, int],
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    """`layout` is a line's length and its step, and then the count of lines and theirs."""
    if len(axis.halves):
        _by_matrix(axis.halves, kind, adjoint, layout, source, target)
    else:
        _by_fft(axis, kind, adjoint, layout, source, target)


@inner
def _centred(
    plans: tuple[Plan, Plan], field: int, adjoint: bool, source: np.ndarray, target: np.ndarray
) -> None:
    """Half the work, for a field whose right half is its left half turned round.

    Its modes have indices of one parity. So half the columns are transformed along y, and then an
    even and an odd row share each transform along x.
    """
    (rows, columns), (kind_y, kind_x) = source.shape[:2], _AXES[field]
    tall, wide = rows - 1 + kind_y % 2, columns - 1 + kind_x % 2
    half, flip, none = (wide + 1) // 2, np.float32(1 - 2 * (kind_x // 2)), zero(source)
    one = np.int64(1)  # not a literal, for which numba would compile every callee again
    down, across = (rows, columns, half, one), (columns, one, (rows + 1) // 2, 2 * columns)
    if not adjoint:
        _along(plans[0], kind_y, adjoint, down, source, target)
    for even in range(0, rows * columns, 2 * columns):
        odd = even + columns
        for x in range(columns if adjoint else half):
            b = load(source if adjoint else target, odd + x) if odd < rows * columns else none
            if adjoint:
                store(target, even + x, b if x % 2 else load(source, even + x))
            else:
                a = load(target, even + x)
                store(target, even + wide - 1 - x, flip * (a - b))
                store(target, even + x, a + b)
    _along(plans[1], kind_x, adjoint, across, target, target)
    for even in range(0, rows * columns, 2 * columns):
        odd = even + columns
        for x in range(half if adjoint else columns):
            a = b = load(target, even + x)
            if adjoint:
                image = flip * load(target, even + wide - 1 - x)
                a, b = 0.5 * (a + image), 0.5 * (a - image)
            elif x % 2:
                a = none
            else:
                b = none
            store(target, even + x, a)
            if odd < rows * columns:
                store(target, odd + x, b)
    if adjoint:
        _along(plans[0], kind_y, adjoint, down, target, target)
        flip *= 1 - 2 * (kind_y // 2)
        for y in range(rows):
            for x in range(half, columns):
                image_at = (tall - 1 - y) * columns + wide - 1 - x
                value = flip * load(target, image_at) if y < tall and x < wide else none
                store(target, y * columns + x, value)


@kernel
def transform(
    plans: tuple[Plan, Plan], field: int, adjoint: bool, source: np.ndarray, target: np.ndarray
) -> None:
    """Points to modes, or its adjoint. `source` and `target` may be the same array."""
    if plans[0].is_centred:
        _centred(plans, field, adjoint, source, target)
        return
    rows, columns = source.shape[:2]
    for axis in range(2):
        layout = (columns, 1, rows, columns) if axis else (rows, columns, columns, 1)
        _along(plans[axis], _AXES[field][axis], adjoint, layout, target if axis else source, target)
