"""The sums over the far Floquet modes that alias to each mode of a grid."""

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.periodic.grid import Axis, Grid
from meta_opt.solvers.simd import kernel

_ALIASES = 4  # to each side
_SAMPLES = 600


def potentials(stack: Stack, k: np.ndarray, k0: np.ndarray, period: int) -> np.ndarray:
    """Z_TE and (Z_TM - Z_TE) / (k h)^2: ``(films, films, 2, ...)``."""
    te, tm = layers.mode_impedances(stack, k, k0)
    return np.stack([te, (tm - te) * period**2 / np.where(k > 0, k**2, np.inf)], axis=2)


def pulse(axis: Axis, k: np.ndarray) -> np.ndarray:
    """The spectrum of one pixel, sinc(k h / 2)."""
    return np.sinc(k / (2 * np.pi * axis.period))


def far_sums(stack: Stack, grid: Grid, k0: np.ndarray, shift: np.ndarray, near: int) -> np.ndarray:
    """Lx / k0, Ly / k0 and P k0 at a few k0: ``(films, films, 3, len(k0), y, x)``.

    `shift` ``(len(k0), 2)`` moves every (ky, kx). Modes under `near` along both axes are left out.
    """
    # Times k, the potentials are smooth functions of log k alone: sample, then interpolate.
    period = grid.x.period
    k = np.geomspace(np.pi * near, 3 * np.pi * period * (_ALIASES + 1), _SAMPLES)
    curves = potentials(stack, k, k0[:, None], period)
    curves *= np.stack([k / k0[:, None], k * k0[:, None]])
    films = len(curves)
    curves = np.ascontiguousarray(curves.reshape(-1, 2, len(k0), _SAMPLES).transpose(2, 3, 0, 1))
    aliases = np.arange(-_ALIASES, _ALIASES)[:, None]
    # The tail falls as 1 / aliases^2: Richardson's rule gives the outer half 4/3 weight.
    outer = np.where(abs(aliases + 0.5) > _ALIASES / 2, 4 / 3, 1)
    weights = np.maximum(outer, outer.T)
    modes = [
        np.where(axis.modes < 0, -1, 1) * (abs(axis.modes) + period * aliases) for axis in grid
    ]
    is_near = tuple((abs(each) < near) & (aliases == 0) for each in modes)
    sums = []
    for curve, moved in zip(curves, shift, strict=True):
        ky, kx = (2 * np.pi * each + offset for each, offset in zip(modes, moved, strict=True))
        pulses = (pulse(grid.y, ky) ** 2, pulse(grid.x, kx) ** 2)
        sums.append(_fold(curve, k[0], np.log(k[1] / k[0]), (ky, kx), pulses, is_near, weights))
    return np.array(sums).transpose(3, 4, 0, 1, 2).reshape(films, films, 3, len(k0), *grid.shape)


@kernel
def _fold(
    curves: np.ndarray,
    first: float,
    log_step: float,
    k: tuple[np.ndarray, np.ndarray],
    pulses: tuple[np.ndarray, np.ndarray],
    is_near: tuple[np.ndarray, np.ndarray],
    weights: np.ndarray,
) -> np.ndarray:
    (ky, kx), (pulse_y, pulse_x), (near_y, near_x) = k, pulses, is_near
    total = np.zeros((ky.shape[1], kx.shape[1], curves.shape[1], 3), np.complex128)
    for y in range(ky.shape[1]):
        for x in range(kx.shape[1]):
            for q in range(len(ky)):
                for p in range(len(kx)):
                    if near_y[q, y] and near_x[p, x]:
                        continue
                    radius = np.sqrt(ky[q, y] ** 2 + kx[p, x] ** 2)
                    place = np.log(radius / first) / log_step
                    below = int(place)
                    rest, sy, sx = place - below, pulse_y[q, y], pulse_x[p, x]
                    weight = weights[q, p] * sx * sy / radius
                    low, high = weight * (1 - rest), weight * rest
                    for pair in range(curves.shape[1]):
                        te = low * curves[below, pair, 0] + high * curves[below + 1, pair, 0]
                        charge = low * curves[below, pair, 1] + high * curves[below + 1, pair, 1]
                        total[y, x, pair, 0] += sx * te
                        total[y, x, pair, 1] += sy * te
                        total[y, x, pair, 2] += charge
    return total
