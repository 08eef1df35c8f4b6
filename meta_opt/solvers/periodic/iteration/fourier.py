"""A mixed-radix Stockham FFT of a few lines at once, for four frequencies in each.

It lives here, not in a library, because the iteration calls it from inside a kernel.
"""

from typing import Any

import numpy as np

from meta_opt.solvers.kernels import inlined, inner
from meta_opt.solvers.simd import (
    FREQUENCIES,
    GROUPS,
    ahead,
    load_wide,
    store,
    times,
    times_j,
    zero_wide,
)

LINES = 4
"""Lines that are transformed together. Each point holds one group of each, side by side."""
_ROOT_HALF = np.float32(0.5**0.5)
_SIN_3 = np.float32(np.sin(2 * np.pi / 3))
_COS_5, _COS_10 = np.cos(np.array([2, 4]) * np.pi / 5).astype(np.float32)
_SIN_5, _SIN_10 = np.sin(np.array([2, 4]) * np.pi / 5).astype(np.float32)


def radices(length: int) -> np.ndarray:
    """The fewest passes, with the odd ones last."""
    twos = (length & -length).bit_length() - 1
    fours = (0, 2, 1)[twos % 3] if twos > 1 else 0
    found = [8] * ((twos - 2 * fours) // 3) + [4] * fours + [2] * (twos == 1)
    for radix in range(3, (length := length >> twos) + 1, 2):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return np.array(found, int)


def in_lanes(values: np.ndarray, groups: int = 1) -> np.ndarray:
    """Each complex number four times over, in each of so many groups."""
    return np.repeat(np.asarray(values, np.complex64)[..., None], FREQUENCIES * groups, axis=-1)


def twiddles(length: int) -> np.ndarray:
    return in_lanes(np.exp(-2j * np.pi * np.arange(length) / length), GROUPS)


@inlined
def _four(source: Any, gap: int) -> tuple[Any, Any, Any, Any]:
    """The DFT of four points."""
    a, b = load_wide(source, 0), load_wide(source, gap)
    c, d = load_wide(source, 2 * gap), load_wide(source, 3 * gap)
    even, odd, real, imag = a + c, b + d, a - c, times_j(b - d)
    return even + odd, real - imag, even - odd, real + imag


@inner
def butterflies(source: Any, target: Any, roots: Any, length: int, radix: int, step: int) -> None:
    """One pass: DFTs of `radix` points. The passes before had radices whose product is `step`."""
    gap, run = length // radix * LINES, step * LINES
    for turn in range(0, gap // LINES, step):
        a_at, to = ahead(source, turn * LINES), ahead(target, radix * turn * LINES)
        first, root = load_wide(roots, turn * GROUPS), turn * GROUPS
        if radix == 4:
            second, third = load_wide(roots, 2 * root), load_wide(roots, 3 * root)
            for k in range(0, run, GROUPS):
                a, b, c, d = _four(ahead(a_at, k), gap)
                store(to, k, a)
                store(to, k + run, times(first, b))
                store(to, k + 2 * run, times(second, c))
                store(to, k + 3 * run, times(third, d))
        elif radix == 8:
            for k in range(0, run, GROUPS):
                at, out = ahead(a_at, k), ahead(to, k)
                a, b, c, d = _four(at, 2 * gap)
                e, f, g, h = _four(ahead(at, gap), 2 * gap)
                f, g, h = _ROOT_HALF * (f - times_j(f)), times_j(g), _ROOT_HALF * (h + times_j(h))
                store(out, 0, a + e)
                values = (b + f, c - g, d - h, a - e, b - f, c + g, d + h)
                for i in range(1, 8):
                    store(out, i * run, times(load_wide(roots, i * root), values[i - 1]))
        elif radix == 2:
            for k in range(0, run, GROUPS):
                a, b = load_wide(a_at, k), load_wide(a_at, k + gap)
                store(to, k, a + b)
                store(to, k + run, times(first, a - b))
        elif radix == 3:
            second = load_wide(roots, 2 * root)
            for k in range(0, run, GROUPS):
                a, b, c = load_wide(a_at, k), load_wide(a_at, k + gap), load_wide(a_at, k + 2 * gap)
                real, imag = a - 0.5 * (b + c), times_j(_SIN_3 * (b - c))
                store(to, k, a + (b + c))
                store(to, k + run, times(first, real - imag))
                store(to, k + 2 * run, times(second, real + imag))
        elif radix == 5 and not turn:  # as the last pass, it has no twiddles
            for k in range(0, run, GROUPS):
                a, b, c = load_wide(a_at, k), load_wide(a_at, k + gap), load_wide(a_at, k + 2 * gap)
                d, e = load_wide(a_at, k + 3 * gap), load_wide(a_at, k + 4 * gap)
                outer, middle, outer_j, middle_j = b + e, c + d, times_j(b - e), times_j(c - d)
                store(to, k, a + outer + middle)
                real = a + _COS_5 * outer + _COS_10 * middle
                imag = _SIN_5 * outer_j + _SIN_10 * middle_j
                store(to, k + run, real - imag)
                store(to, k + 4 * run, real + imag)
                real = a + _COS_10 * outer + _COS_5 * middle
                imag = _SIN_10 * outer_j - _SIN_5 * middle_j
                store(to, k + 2 * run, real - imag)
                store(to, k + 3 * run, real + imag)
        else:
            _odd_butterflies(a_at, to, roots, radix, gap, run, root)


@inner
def _odd_butterflies(
    source: Any, target: Any, roots: Any, radix: int, gap: int, run: int, root: int
) -> None:
    """Of any odd radix. Opposite points are first replaced by their sum and their difference."""
    half, root_step = radix >> 1, gap // LINES * GROUPS * FREQUENCIES
    for k in range(0, run, GROUPS):
        total = load_wide(source, k)
        for i in range(1, half + 1):
            a, b = load_wide(source, k + i * gap), load_wide(source, k + (radix - i) * gap)
            total += a + b
            store(source, k + i * gap, a + b)
            store(source, k + (radix - i) * gap, times_j(a - b))
        store(target, k, total)
    for out in range(1, half + 1):
        up, down = load_wide(roots, out * root), load_wide(roots, (radix - out) * root)
        for k in range(0, run, 2 * GROUPS):
            first, second, power = ahead(source, k), ahead(source, k + GROUPS), 0
            a, b, c, d = (
                load_wide(first, 0),
                zero_wide(first),
                load_wide(second, 0),
                zero_wide(first),
            )
            for i in range(1, half + 1):
                power += out - radix * (power + out >= radix)
                turn, sums, differences = roots[power * root_step], i * gap, (radix - i) * gap
                a, b = (
                    a + turn.real * load_wide(first, sums),
                    b + turn.imag * load_wide(first, differences),
                )
                c, d = (
                    c + turn.real * load_wide(second, sums),
                    d + turn.imag * load_wide(second, differences),
                )
            store(target, k + out * run, times(up, a + b))
            store(target, k + (radix - out) * run, times(down, a - b))
            store(target, k + GROUPS + out * run, times(up, c + d))
            store(target, k + GROUPS + (radix - out) * run, times(down, c - d))
