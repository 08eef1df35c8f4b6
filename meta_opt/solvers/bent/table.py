"""A cell's 2 x 2 reflection over the angles of incidence, for interpolation.

TE and TM have no meaning at normal incidence, so a table holds the matrix that acts on (x, y): the
cell's own axes, tilted with the wave. That is smooth over the whole sky, and metal is -1.
"""

import math
import warnings
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from meta_opt.errors import AccuracyWarning
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import LEFT_RIGHT, TOP_BOTTOM, TRANSPOSE
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.angles import over_angles
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.solvers.periodic.settings import Accuracy

SIDE = 65
"""The points along each side of a table."""
_TOLERANCE = {"draft": 0.03, "standard": 0.01, "fine": 0.003}
_FIRST_STEP_DEG, _FIRST_AZIMUTHS = 11.0, 16
_FINEST_STEP_DEG, _MOST_AZIMUTHS = 3.0, 32


class ReflectionTable(NamedTuple):
    values: np.ndarray
    """``(kinds, SIDE, SIDE, n_freq, leaving, incident)``, over an even grid of x and then y."""
    reach: float
    """Each runs from -reach to reach. A wave lies at tan(theta / 2) (cos phi, sin phi)."""


def solve_table(
    cells: Sequence[np.ndarray],
    stack: Stack,
    freq_hz: np.ndarray,
    theta_deg: float,
    plane_deg: float | None = None,
    accuracy: Accuracy = "standard",
    progress: Progress = quietly,
) -> ReflectionTable:
    """Solve each cell at more angles until interpolation between them has settled.

    Args:
        cells: Whole cells, which may differ in their pixels.
        stack: Their layers.
        freq_hz: The frequencies.
        theta_deg: The largest angle of incidence.
        plane_deg: 0 or 90, if the table is needed in that plane of incidence alone.
        accuracy: Of each solve, and of the interpolation.
        progress: Is told of the angles done.

    Returns:
        The table. An `AccuracyWarning` gives its error if the finest steps were not enough.

    Raises:
        InputError: For whatever the cell solver refuses.
    """
    reach = math.tan(math.radians(theta_deg) / 2)
    x, y = np.meshgrid(*[np.linspace(-reach, reach, SIDE)] * 2, indexing="ij")
    thetas = np.minimum(np.degrees(2 * np.arctan(np.hypot(x, y))), 1.05 * theta_deg).ravel()
    phis = (np.arctan2(y, x) - math.radians(plane_deg or 0)).ravel()
    values = np.empty((len(cells), SIDE, SIDE, len(freq_hz), 2, 2), np.complex64)
    for kind, cell in enumerate(cells):

        def told(stage: str, done: int, total: int, kind: int = kind) -> None:
            progress(f"Cell {kind} over angle", done, total)

        nodes = _settled(cell, stack, freq_hz, theta_deg, plane_deg, accuracy, told)
        values[kind] = _interpolated(nodes, thetas / theta_deg, phis).reshape(values.shape[1:])
    return ReflectionTable(values, reach)


def _settled(
    cell: np.ndarray,
    stack: Stack,
    freq_hz: np.ndarray,
    theta_deg: float,
    plane_deg: float | None,
    accuracy: Accuracy,
    progress: Progress,
) -> np.ndarray:
    """The reflection ``(theta, phi, n_freq, 2, 2)`` at even steps of both angles."""
    mirrors = _mirrors(cell, stack)

    @cache
    def solved(theta: float, phi: float) -> np.ndarray:
        """Reciprocity and the cell's mirrors each give one azimuth from another."""
        if not theta and phi:
            return solved(0, 0)
        if phi >= 180:
            return solved(theta, phi - 180).mT
        for line_deg in mirrors:
            if (image := (2 * line_deg - phi) % 360) % 180 < phi:
                c, s = _cos_sin(2 * line_deg)
                return (mirror := np.array([[c, s], [s, -c]])) @ solved(theta, image) @ mirror
        c, s = _cos_sin(phi)
        axes = np.array([[-s, c], [c, s]])  # TE and TM, in x and y
        return axes @ scatter(cell, freq_hz, stack, theta, phi, accuracy).reflection @ axes

    steps = 2 * math.ceil(theta_deg / _FIRST_STEP_DEG / 2)
    azimuths = _FIRST_AZIMUTHS if plane_deg is None else 2
    while True:
        thetas = (theta_deg * (np.arange(steps + 1) / steps)).tolist()
        phis = ((plane_deg or 0) + np.arange(azimuths) * 360 / azimuths).tolist()

        def ring(theta: float, phis: list[float] = phis) -> list[np.ndarray]:
            return [solved(theta, phi) for phi in phis]

        nodes = np.array(over_angles(ring, thetas, progress))
        in_theta = _error(nodes[::2], nodes, theta_deg)
        in_phi = _error(nodes[:, ::2], nodes, theta_deg) if plane_deg is None else 0
        tolerance = _TOLERANCE[accuracy]
        if in_theta > tolerance and theta_deg / steps > _FINEST_STEP_DEG:
            steps *= 2
        elif in_phi > tolerance and azimuths < _MOST_AZIMUTHS:
            azimuths *= 2
        else:
            break
    if (error := max(in_theta, in_phi)) > tolerance:
        warnings.warn(
            f"a cell resonates so sharply with angle that its interpolated reflection may be off "
            f"by {error:.2g} (RMS over angle, at the worst frequency)",
            AccuracyWarning,
            stacklevel=3,
        )
    return nodes


def _cos_sin(degrees: float) -> tuple[float, float]:
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def _mirrors(cell: np.ndarray, stack: Stack) -> list[float]:
    """The azimuths of the cell's mirror lines."""
    rising = TOP_BOTTOM(cell)
    is_square = stack.lattice.is_square and cell.shape[-2] == cell.shape[-1]
    kept = {
        0: TOP_BOTTOM.keeps(cell),
        90: LEFT_RIGHT.keeps(cell),
        45: is_square and TRANSPOSE.keeps(rising),
        135: is_square and TRANSPOSE.keeps(cell),
    }
    return [line_deg for line_deg, is_kept in kept.items() if is_kept]


def _interpolated(nodes: np.ndarray, shares: np.ndarray, phi_rad: np.ndarray) -> np.ndarray:
    """At shares of the last theta: by a spline through the pole, and a Fourier series round it."""
    count, azimuths = nodes.shape[:2]
    lines = np.concatenate([np.roll(nodes[:0:-1], azimuths // 2, axis=1), nodes])
    along = CubicSpline(np.linspace(-1, 1, 2 * count - 1), np.eye(2 * count - 1))(shares)
    apart = phi_rad[:, None] - np.arange(azimuths) * 2 * np.pi / azimuths
    around = np.cos(apart[..., None] * np.fft.fftfreq(azimuths, 1 / azimuths)).mean(axis=-1)
    return np.tensordot(along[:, :, None] * around[:, None], lines, axes=2)


def _error(half: np.ndarray, nodes: np.ndarray, theta_deg: float) -> float:
    """Of interpolating all `nodes`: a quarter of what `half` of them miss the others by.

    Each angle counts by the cosine, as a cell's share of the wave does.
    """
    count, azimuths = nodes.shape[:2]
    shares = np.linspace(0, 1, count).repeat(azimuths)
    phis = np.tile(np.arange(azimuths) * 2 * np.pi / azimuths, count)
    missed = _interpolated(half, shares, phis) - nodes.reshape(-1, *nodes.shape[2:])
    missed = abs(missed).max(axis=(2, 3)) * np.cos(np.radians(shares * theta_deg))[:, None]
    return float(np.sqrt(2 * np.square(missed).mean(axis=0)).max()) / 4
