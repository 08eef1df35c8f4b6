"""The product of a current's modes with their impedances, at four frequencies."""

from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.kernels import inlined, inner
from meta_opt.solvers.simd import ahead, load, store, times, zero

_SIXTH = np.float32(1 / 6)


class Impedances(NamedTuple):
    """Those of `Tables`, at one or more blocks of four frequencies."""

    films: int
    rows: int
    columns: int
    powers: int
    near_count: int
    stretch: float
    far: np.ndarray
    """`Tables.far`, as real and imaginary parts."""
    weights: np.ndarray
    """What multiplies those parts: ``(blocks, L or P, powers, 2, 4)``."""
    near_place: np.ndarray
    near: np.ndarray
    """``(blocks, films, films, near_count, 3, 4)``."""
    difference_y: np.ndarray
    difference_x: np.ndarray
    """d, in the real and the imaginary part's lane of each frequency: ``(blocks, side, 4)``."""


@inlined
def impedances_of(z: Impedances, block: int, pair: int, mode: int) -> tuple[Any, Any, Any]:
    """Lx, Ly and P of one mode, between one pair of films."""
    parts, place = 2 * z.powers, z.near_place[mode]
    first, weights = 3 * parts * (pair * z.rows * z.columns + mode), 2 * parts * block
    along_x = along_y = charge = zero(z.weights)
    if 0 <= place < z.near_count:
        near = ahead(z.near, 3 * ((block * z.films * z.films + pair) * z.near_count + place))
        along_x, along_y, charge = load(near, 0), load(near, 1), load(near, 2)
    for k in range(parts):
        weight = load(z.weights, weights + k)
        along_x += z.far[first + k] * weight
        along_y += z.far[first + parts + k] * weight
        charge += z.far[first + 2 * parts + k] * load(z.weights, weights + parts + k)
    return along_x, along_y, charge


@inner
def multiply(z: Impedances, block: int, sheet: Any, modes: Any, field: Any) -> None:
    """field = Z modes, for one copy of the films, whose own impedances are `sheet`.

    With one film, `modes` may be `field` itself.
    """
    area = z.rows * z.columns
    for film in range(z.films):
        own_x, own_y = load(sheet, film) * z.stretch, load(sheet, film) * (1 / z.stretch)
        out = ahead(field, 2 * area * film)
        for apart in range(z.films):
            other = (film + apart) % z.films
            source = ahead(modes, 2 * area * other)
            for y in range(z.rows):
                dy = load(z.difference_y, block * z.rows + y)
                overlap_y = own_y - own_y * (dy * dy * _SIXTH)
                for x in range(z.columns):
                    at, dx = y * z.columns + x, load(z.difference_x, block * z.columns + x)
                    zx, zy, charge = impedances_of(z, block, film * z.films + other, at)
                    jx, jy = load(source, at), load(source, area + at)
                    potential = times(charge, dy * jy - dx * jx)
                    ex, ey = zero(field) - dx * potential, dy * potential
                    if apart:
                        ex, ey = ex + load(out, at), ey + load(out, area + at)
                    else:
                        zx, zy = zx + own_x - own_x * (dx * dx * _SIXTH), zy + overlap_y
                    store(out, at, ex + times(zx, jx))
                    store(out, area + at, ey + times(zy, jy))
