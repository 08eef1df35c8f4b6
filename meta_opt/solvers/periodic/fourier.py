"""A mixed-radix Stockham FFT of one line, for four frequencies in each register.

It lives here, not in a library, because the iteration calls it from inside a kernel.
"""

import numpy as np

from meta_opt.solvers.simd import FREQUENCIES, inlined, inner, load, store, times, times_j, zero

_F = np.float32
_SIN_3 = _F(np.sin(2 * np.pi / 3))
_COS_5, _COS_10 = _F(np.cos(2 * np.pi / 5)), _F(np.cos(4 * np.pi / 5))
_SIN_5, _SIN_10 = _F(np.sin(2 * np.pi / 5)), _F(np.sin(4 * np.pi / 5))


def radices(length: int) -> np.ndarray:
    found = []
    for radix in (4, *range(2, length + 1)):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return np.array(found, int)


def cost(length: int) -> float:
    """Roughly, in multiplications and additions of whole registers."""
    return length * sum(7 if radix <= 5 else 5 * radix for radix in radices(length).tolist())


def in_lanes(values: np.ndarray) -> np.ndarray:
    """Each complex number four times over."""
    return np.repeat(np.asarray(values, np.complex64)[..., None], FREQUENCIES, axis=-1)


def twiddles(length: int) -> np.ndarray:
    return in_lanes(np.exp(-2j * np.pi * np.arange(length) / length))


@inlined
def _butterfly(
    work: np.ndarray,
    roots: np.ndarray,
    radix: int,
    at: int,
    gap: int,
    to: int,
    step: int,
    turn: int,
) -> None:
    """The DFT of `radix` values `gap` apart, times powers of root `turn`, stored `step` apart."""
    a, b = load(work, at), load(work, at + gap)
    if radix == 4:
        c, d = load(work, at + 2 * gap), load(work, at + 3 * gap)
        even, odd, real, imag = a + c, b + d, a - c, times_j(b - d)
        store(work, to, even + odd)
        store(work, to + step, times(load(roots, turn), real - imag))
        store(work, to + 2 * step, times(load(roots, 2 * turn), even - odd))
        store(work, to + 3 * step, times(load(roots, 3 * turn), real + imag))
    elif radix == 2:
        store(work, to, a + b)
        store(work, to + step, times(load(roots, turn), a - b))
    elif radix == 3:
        c = load(work, at + 2 * gap)
        real, imag = a - _F(0.5) * (b + c), times_j(_SIN_3 * (b - c))
        store(work, to, a + (b + c))
        store(work, to + step, times(load(roots, turn), real - imag))
        store(work, to + 2 * step, times(load(roots, 2 * turn), real + imag))
    elif radix == 5:
        c, d, e = load(work, at + 2 * gap), load(work, at + 3 * gap), load(work, at + 4 * gap)
        outer, middle, outer_j, middle_j = b + e, c + d, times_j(b - e), times_j(c - d)
        store(work, to, a + outer + middle)
        real, imag = a + _COS_5 * outer + _COS_10 * middle, _SIN_5 * outer_j + _SIN_10 * middle_j
        store(work, to + step, times(load(roots, turn), real - imag))
        store(work, to + 4 * step, times(load(roots, 4 * turn), real + imag))
        real, imag = a + _COS_10 * outer + _COS_5 * middle, _SIN_10 * outer_j - _SIN_5 * middle_j
        store(work, to + 2 * step, times(load(roots, 2 * turn), real - imag))
        store(work, to + 3 * step, times(load(roots, 3 * turn), real + imag))
    else:
        for out in range(radix):
            total, power = zero(work), 0
            for k in range(radix):
                total += times(load(roots, power * gap), load(work, at + k * gap))
                power += out - radix * (power + out >= radix)
            store(work, to + out * step, times(load(roots, out * turn), total))


@inner
def fft(work: np.ndarray, roots: np.ndarray, factors: np.ndarray) -> int:
    """Transform the first half of `work`. Returns where the result begins: there, or halfway."""
    length = len(roots)
    source, target, step = 0, length, 1
    for radix in factors:
        gap = length // radix
        for turn in range(0, gap, step):
            for k in range(step):
                at, to = source + turn + k, target + radix * turn + k
                _butterfly(work, roots, radix, at, gap, to, step, turn)
        source, target, step = target, source, step * radix
    return source
