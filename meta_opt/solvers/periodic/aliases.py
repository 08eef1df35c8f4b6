"""The sums over the far Floquet modes that alias to each mode of a grid."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.periodic.grid import Grid

_ALIASES = 4  # to each side
_SAMPLES = 600  # of |k|
_NODES = 10  # along each axis, at which the aliases are summed
_WIDEST = 1.25 * np.pi  # of k h: past the grid's last mode, since an oblique wave shifts it


def potentials(stack: Stack, k: np.ndarray, k0: np.ndarray, grid: Grid) -> np.ndarray:
    """Z_TE and (Z_TM - Z_TE) / (k^2 hx hy): ``(films, films, 2, ...)``."""
    te, tm = layers.mode_impedances(stack, k, k0)
    squared = np.where(k > 0, k**2 * grid.x.step * grid.y.step, np.inf)
    return np.stack([te, (tm - te) / squared], axis=2)


def shapes(grid: Grid, ky: np.ndarray, kx: np.ndarray) -> np.ndarray:
    """What multiplies a Floquet mode's `potentials` in Lx, Ly and P: ``(3, ...)``."""
    sy, sx = grid.y.pulse(ky) ** 2, grid.x.pulse(kx) ** 2
    return np.stack([sx * sx * sy * grid.stretch, sx * sy * sy / grid.stretch, sx * sy])


def far_sums(
    stack: Stack, grid: Grid, k0: np.ndarray, shifts: np.ndarray, is_near: np.ndarray
) -> np.ndarray:
    """Lx / k0, Ly / k0 and P k0 at a few k0: ``(len(k0), films, films, 3, y, x)``.

    `shifts` ``(2, len(k0))`` move every (ky, kx). The modes that are `is_near` ``(y, x)`` are left
    out, though not their aliases. What the aliases add is smooth in k h, so it is summed at a few
    nodes and interpolated.
    """
    k, weights = _alias_weights(grid)
    # Times k, the potentials are smooth functions of log k alone: sample, then interpolate.
    curves = potentials(stack, k, k0[:, None], grid) * np.stack([k / k0[:, None], k * k0[:, None]])
    sums = []
    for curve, moved in zip(np.moveaxis(curves[:, :, [0, 0, 1]], 3, 0), shifts.T, strict=True):
        ky, kx = (axis.wavenumbers(shift) for axis, shift in zip(grid, moved, strict=True))
        along_y, along_x = _from_nodes(ky * grid.y.step), _from_nodes(kx * grid.x.step)
        total = along_y @ np.einsum("abfk,fyxk->abfyx", curve, weights) @ along_x.T
        radius = np.where(is_near, k[0], np.hypot(ky[:, None], kx))
        below, rest = _between(k, radius)
        own = curve[..., below] * (1 - rest) + curve[..., below + 1] * rest
        sums.append(total + own * (shapes(grid, ky[:, None], kx) * ~is_near / radius))
    return np.array(sums)


def _between(samples: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sample under each k, and the share of the way to the next."""
    rest, below = np.modf(np.log(k / samples[0]) / np.log(samples[1] / samples[0]))
    return below.astype(int), rest


def _from_nodes(phases: np.ndarray) -> np.ndarray:
    """The matrix that takes an even function of k h from its nodes to these values of k h."""
    at_nodes = chebyshev.chebvander(chebyshev.chebpts1(_NODES), _NODES - 1)
    places = 2 * np.minimum(abs(phases) / _WIDEST, 1) ** 2 - 1
    return chebyshev.chebvander(places, _NODES - 1) @ np.linalg.inv(at_nodes)


@lru_cache(maxsize=16)
def _alias_weights(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Samples of |k|, and their weights in the aliases' sums: ``(3, nodes, nodes, samples)``."""
    nodes = _WIDEST * np.sqrt((1 + chebyshev.chebpts1(_NODES)) / 2)
    aliases = np.arange(-_ALIASES, _ALIASES + 1)
    ky, kx = (np.add.outer(nodes, 2 * np.pi * aliases) / axis.step for axis in grid)
    ky, kx = ky[:, None, :, None], kx[:, None, :]
    # The tail falls as 1 / aliases^2, so Richardson's rule adds it as a multiple of the outer half.
    ring, inner = np.maximum.outer(abs(aliases), abs(aliases)), _ALIASES // 2
    share = np.where(ring > inner, 1 / (1 - ((inner + 0.5) / (_ALIASES + 0.5)) ** 2), ring > 0)
    radius = np.where(ring > 0, np.hypot(ky, kx), np.pi)
    k = np.geomspace(np.pi / max(1, grid.y.length), 1.1 * radius.max(), _SAMPLES)
    below, rest = _between(k, radius)
    weights = np.zeros((3, _NODES, _NODES, _SAMPLES))
    at = np.indices((3, _NODES, _NODES, 1, 1), sparse=True)[:3]
    for place, part in ((below, 1 - rest), (below + 1, rest)):
        np.add.at(weights, (*at, place), shapes(grid, ky, kx) * share / radius * part)
    return k, weights
