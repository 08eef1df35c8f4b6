"""Fields to modes and back, axis by axis, by FFT.

Between mirrors, Jx is a cosine series in both axes, Jy a sine series in both, and charge a sine
series in x. A series on n pixels takes an FFT of n points, once those are reordered (Makhoul, IEEE
Trans. ASSP 28, 1980). A series on the pixels' edges is that of its differences, which lie on the
pixels, over d. Over a whole period, e^{jkx} stands for the cosine and e^{jkx} / j for the sine,
which have the same derivatives.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.kernels import inlined, inner, kernel
from meta_opt.solvers.periodic.grid import Axis
from meta_opt.solvers.periodic.iteration import fourier
from meta_opt.solvers.simd import ahead, aligned, conj_times, load, pointers, store, times, zero

CURRENT, CHARGE = 0, 2
"""Kinds of field. A current is two fields: Jx, which is kind 0, and then Jy."""
_COS_PIXEL, _COS_EDGE, _SIN_PIXEL, _SIN_EDGE = range(4)
_ALONG_Y, _ALONG_X = (_COS_PIXEL, _SIN_EDGE, _COS_PIXEL), (_COS_EDGE, _SIN_PIXEL, _SIN_PIXEL)
_LINES = fourier.LINES


class Plan(NamedTuple):
    """How one axis is transformed. The last two arrays have a part for each kind of series."""

    side: int
    length: int
    """Of the FFT: one under `side` between mirrors."""
    passes: int
    radices: np.ndarray
    roots: np.ndarray
    places: np.ndarray
    """Where each point goes in the FFT."""
    weights: np.ndarray
    """Of each point, in its own place, in that of the point before, and in the mean."""
    phases: np.ndarray
    """What multiplies the FFT at m, and at -m, to give mode m: ``(kind, side, 2, 4)``."""
    is_centred: bool = False
    """Between mirrors: every field repeats half a period along both axes, as on a chessboard."""


@lru_cache(maxsize=32)
def plan(axis: Axis) -> Plan:
    n, points, (sine, on_edges) = axis.pixels, np.arange(axis.side), np.divmod(np.c_[0:4], 2)
    places, weights = points, np.zeros((4, axis.side, 3))
    phases = np.zeros((4, axis.side, 2), complex)
    if axis.is_mirrored:
        places = np.where(points % 2, n - 1 - points // 2, points // 2) % n
        is_sine = sine != on_edges  # on the pixels
        signs = np.where(is_sine, (-1) ** points, 1) * (points < n)
        weights[..., 0] = np.where(on_edges, -signs, signs)
        weights[:, 1:, 1] = on_edges * signs[:, :-1]
        weights[_SIN_EDGE, [0, n]] = 0
        weights[_COS_EDGE, :, 2] = axis.edge_shares * axis.mode_norms[0]
        turn, d = np.exp(-0.5j * np.pi * points / n), axis.difference(axis.wavenumbers())
        scale = np.where(on_edges, (2 * sine - 1) * (d > 0) / np.maximum(d, 1e-9), 1) / 2
        phases[..., 0] = scale * np.where(is_sine, 1j * turn, turn)
        phases[..., 1] = phases[..., 0].conj()
        ends = phases[:, [0, n]].sum(axis=-1).round(12)  # there, m and -m are one point
        phases[:, [0, n]] = ends[..., None] * [[0, 1], [1, 0]]
    else:
        weights[..., 0] = 1
        phases[..., 0] = 1j**sine * np.exp(-1j * np.pi * axis.modes * (1 - on_edges) / n)
    radices, phases = fourier.radices(n), fourier.in_lanes(phases * axis.mode_norms[:, None])
    tables = (radices, fourier.twiddles(n), places, weights.astype(np.float32), phases)
    return Plan(axis.side, n, len(radices), *tables)


def line_scratch(plans: tuple[Plan, Plan]) -> np.ndarray:
    """The room that `transform_fields` works in."""
    return aligned((2 * max(plans[0].side, plans[1].side) * _LINES + _LINES,), None)


def transform(
    plans: tuple[Plan, Plan], field: int, adjoint: bool, source: np.ndarray, target: np.ndarray
) -> None:
    """Points to modes, or its adjoint. `source` and `target` may be the same array.

    They are ``(..., y, x, 4)``. Where they hold several fields, Jx and Jy take turns.
    """
    count = source.size // (4 * plans[0].side * plans[1].side)
    _transform(plans, field, count, adjoint, source.ravel(), target.ravel(), line_scratch(plans))


@inlined
def _lines(field: Any, line_step: int, last: int) -> tuple[Any, Any, Any, Any]:
    """Four lines. Those past the last repeat it, which keeps the loops' length fixed."""
    second, third = ahead(field, min(1, last) * line_step), ahead(field, min(2, last) * line_step)
    return field, second, third, ahead(field, min(3, last) * line_step)


@inner
def _gather(axis: Plan, kind: int, adjoint: bool, step: int, lines: Any, work: Any) -> None:
    """Put some lines' points, or their modes, in the FFT's order. Their means go after them."""
    n, weights, phases = axis.length, axis.weights, ahead(axis.phases, 2 * kind * axis.side)
    first, means = 3 * kind * axis.side, ahead(work, 2 * n * _LINES)
    if adjoint:  # the inverse FFT is the FFT of the modes in reverse
        for line in range(_LINES):
            store(means, line, load(lines[line], 0))
        for i in range(n):
            m, out = n - i if i or axis.side > n else 0, ahead(work, i * _LINES)
            plus, minus = load(phases, 2 * m), load(phases, 2 * i + 1)
            if axis.side > n:
                for line in range(_LINES):
                    value = conj_times(plus, load(lines[line], m * step))
                    store(out, line, value + conj_times(minus, load(lines[line], i * step)))
            else:
                for line in range(_LINES):
                    store(out, line, conj_times(plus, load(lines[line], m * step)))
    elif axis.side == n or not kind & 1:
        for i in range(n):
            out, own = ahead(work, axis.places[i] * _LINES), weights[first + 3 * i]
            for line in range(_LINES):
                store(out, line, own * load(lines[line], i * step))
    else:
        a = b = c = d = zero(work)
        for i in range(n + 1):
            after, share = weights[first + 3 * i + 1], weights[first + 3 * i + 2]
            at, before = i * step, max(i - 1, 0)
            values = load(lines[0], at), load(lines[1], at), load(lines[2], at), load(lines[3], at)
            a, b, c, d = (
                a + share * values[0],
                b + share * values[1],
                c + share * values[2],
                d + share * values[3],
            )
            out, own = ahead(work, axis.places[before] * _LINES), weights[first + 3 * before]
            for line in range(_LINES):
                store(out, line, own * load(lines[line], before * step) + after * values[line])
        for line in range(_LINES):
            store(means, line, (a, b, c, d)[line])


@inner
def _scatter(
    axis: Plan, kind: int, adjoint: bool, step: int, result: Any, means: Any, lines: Any
) -> None:
    """Some lines' modes, or their points, from the FFT's result."""
    n, weights, phases = axis.length, axis.weights, ahead(axis.phases, 2 * kind * axis.side)
    has_edges, first = axis.side > n and kind & 1, 3 * kind * axis.side
    if not adjoint:
        for i in range(axis.side):
            plus, at = load(phases, 2 * i), ahead(result, (i if i < n else 0) * _LINES)
            if axis.side > n:
                minus, opposite = (
                    load(phases, 2 * i + 1),
                    ahead(result, (n - i if i else 0) * _LINES),
                )
                for line in range(_LINES):
                    value = times(plus, load(at, line)) + times(minus, load(opposite, line))
                    store(lines[line], i * step, value)
            else:
                for line in range(_LINES):
                    store(lines[line], i * step, times(plus, load(at, line)))
        for line in range(_LINES if has_edges else 0):
            store(lines[line], 0, load(means, line))
        return
    for i in range(axis.side):
        at, own = ahead(result, axis.places[i] * _LINES), weights[first + 3 * i]
        if has_edges:
            before = ahead(result, axis.places[max(i - 1, 0)] * _LINES)
            after, share = weights[first + 3 * i + 1], weights[first + 3 * i + 2]
            for line in range(_LINES):
                value = own * load(at, line) + after * load(before, line)
                store(lines[line], i * step, value + share * load(means, line))
        else:
            for line in range(_LINES):
                store(lines[line], i * step, own * load(at, line))


@inner
def _along(
    axis: Plan,
    kind: int,
    adjoint: bool,
    layout: tuple[int, int, int],
    source: Any,
    target: Any,
    work: Any,
) -> None:
    """`layout` is the step along a line, the count of lines, and the step between them."""
    (step, count, line_step), n = layout, axis.length
    for first in range(0, count, _LINES):
        at, last = first * line_step, count - 1 - first
        _gather(axis, kind, adjoint, step, _lines(ahead(source, at), line_step, last), work)
        result, spare, done = work, ahead(work, n * _LINES), 1
        for k in range(axis.passes):
            fourier.butterflies(result, spare, axis.roots, n, axis.radices[k], done)
            result, spare, done = spare, result, done * axis.radices[k]
        lines = _lines(ahead(target, at), line_step, last)
        _scatter(axis, kind, adjoint, step, result, ahead(work, 2 * n * _LINES), lines)


@inner
def _between_axes(
    plans: tuple[Plan, Plan], field: int, adjoint: bool, stage: int, source: Any, target: Any
) -> None:
    """Halves the work for a centred field, whose right half is its left half turned round.

    Its modes have indices of one parity. So half the columns are transformed along y, and an even
    and an odd row share each transform along x. This packs and unpacks them, before the first axis
    (`stage` 0), between the two, and after the second.
    """
    rows, columns, kind_y, kind_x = plans[0].side, plans[1].side, _ALONG_Y[field], _ALONG_X[field]
    tall, wide = rows - 1 + kind_y % 2, columns - 1 + kind_x % 2
    half, flip, none = (wide + 1) // 2, np.float32(1 - 2 * (kind_x // 2)), zero(source)
    if adjoint and stage == 2:
        flip *= np.float32(1 - 2 * (kind_y // 2))
        for y in range(rows):
            for x in range(half, columns):
                image_at = (tall - 1 - y) * columns + wide - 1 - x
                value = flip * load(target, image_at) if y < tall and x < wide else none
                store(target, y * columns + x, value)
        return
    for y in range(0, rows, 2):
        even, odd, has_odd = y * columns, (y + 1) * columns, y + 1 < rows
        for x in range(half if stage == 1 else columns * (adjoint or stage == 2)):
            a = load(source, even + x)
            b = load(source, odd + x) if has_odd else none
            if stage == 0:
                a = b if x % 2 else a
            elif stage == 2:
                a, b = (none, a) if x % 2 else (a, none)
            elif adjoint:
                image = flip * load(source, even + wide - 1 - x)
                a, b = 0.5 * (a + image), 0.5 * (a - image)
            else:
                store(target, even + wide - 1 - x, flip * (a - b))
                a = a + b
            store(target, even + x, a)
            if has_odd:
                store(target, odd + x, b)


@inner
def transform_fields(
    plans: tuple[Plan, Plan],
    first: int,
    count: int,
    adjoint: bool,
    source: Any,
    target: Any,
    work: Any,
) -> None:
    """`transform` for kernels, of `count` fields from the kind `first`."""
    rows, columns, is_centred = plans[0].side, plans[1].side, plans[0].is_centred
    for number in range(count):
        field = first if first == CHARGE else (first + number) % 2
        given, made = ahead(source, number * rows * columns), ahead(target, number * rows * columns)
        down, across = (columns, columns, 1), (1, rows, columns)
        if is_centred:
            down = (columns, (columns + _ALONG_X[field] % 2) // 2, 1)
            across = (1, (rows + 1) // 2, 2 * columns)
        for stage in range(3):
            if is_centred and (adjoint or stage):
                _between_axes(plans, field, adjoint, stage, given, made)
                given = made
            if stage < 2:
                along = stage ^ adjoint
                kind, layout = (_ALONG_X[field], across) if along else (_ALONG_Y[field], down)
                _along(plans[along], kind, adjoint, layout, given, made, work)
                given = made


@kernel
def _transform(
    plans: tuple[Plan, Plan],
    first: int,
    count: int,
    adjoint: bool,
    source: np.ndarray,
    target: np.ndarray,
    work: np.ndarray,
) -> None:
    given, made = pointers(source), pointers(target)
    transform_fields(pointers(plans), first, count, adjoint, given, made, pointers(work))
