"""The far field of a flat panel at normal incidence, by physical optics and local periodicity.

Each supercell is a uniform aperture with its cell's Γ. With (u, v) = sin theta (cos phi, sin phi),

    sigma = 4 pi / lambda^2  ((1 + cos theta) / 2)^2  | integral of Γ e^{jk(ux + vy)} dx dy |^2,

summed over the co- and the cross-polarised Γ. That leaves out the coupling between unlike cells,
and diffraction at the panel's rim.
"""

from typing import NamedTuple

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.solvers.polarisation import polarised
from meta_opt.solvers.surface.directions import unit_vectors
from meta_opt.solvers.vacuum import C0_M_PER_S

_OVERSAMPLING = 4  # directions from one null of the whole panel's pattern to the next
_PEAKS, _ZOOMS = 8, 5
_STEPS = np.linspace(-1, 1, 7)


class Lobes(NamedTuple):
    """The largest lobe at each frequency, wherever it points."""

    rcs_m2: np.ndarray
    theta_deg: np.ndarray
    phi_deg: np.ndarray


class PolarisedLobes(NamedTuple):
    """The largest lobe of the total RCS at each frequency, and its two parts."""

    directions_deg: np.ndarray
    """``(n_freq, theta or phi)``."""
    parts_m2: np.ndarray
    """``(n_freq, co or cross)``."""


def plate_m2(panel: Panel, freq_hz: np.ndarray) -> np.ndarray:
    """A metal plate of the same size, seen from straight above: 4 pi A^2 / lambda^2."""
    return 4 * np.pi * (panel.size_mm.area_mm2 * 1e-6 * np.asarray(freq_hz) / C0_M_PER_S) ** 2


def mean_gamma(panel: Panel, gamma: np.ndarray) -> np.ndarray:
    """The specular field over the plate's, from each cell's Γ ``(kinds, ...)``."""
    return np.einsum("k,k...->...", panel.shares(len(gamma)), gamma)


def turn_rad(panel: Panel, freq_hz: np.ndarray) -> np.ndarray:
    """The phases across one supercell, along x for u = 1 and along y for v = 1: ``(2, ...)``."""
    k0 = 2 * np.pi * np.asarray(freq_hz) / C0_M_PER_S
    return np.multiply.outer(panel.supercell_lattice, k0) * 1e-3


def along_axis(count: int, phase_rad: np.ndarray) -> np.ndarray:
    """Each supercell's share of a line's field ``(..., count)``, by the phase across one."""
    places = np.arange(count) - (count - 1) / 2
    return (
        np.exp(1j * phase_rad[..., None] * places)
        * (np.sinc(phase_rad / (2 * np.pi)) / count)[..., None]
    )


def obliquity(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """(1 + cos theta) / 2, and zero for no real direction."""
    cosine = 1 - u**2 - v**2
    return np.where(cosine > -1e-12, (1 + np.sqrt(abs(cosine))) / 2, 0)


def _apertures(panel: Panel, gamma: np.ndarray) -> np.ndarray:
    """Each supercell's Γ ``(parts, rows, columns)`` from ``(kinds, parts)``, with y rising."""
    panel.check_cells(len(gamma))
    return gamma.T.take(panel.coding[::-1], axis=1)


def bistatic_m2(
    panel: Panel, gamma: np.ndarray, freq_hz: float, directions_deg: np.ndarray
) -> np.ndarray:
    """The panel's RCS at one frequency, lit from straight above.

    Args:
        panel: The arrangement of the cells.
        gamma: Each cell's reflection, ``(kinds, co or cross)``; ``(kinds,)`` for one polarisation.
        freq_hz: The frequency.
        directions_deg: Where the RCS is seen from, as (theta, phi): ``(..., 2)``.

    Returns:
        The RCS in square metres ``(...)``, summed over the polarisations that were given.

    Raises:
        InputError: If a code has no cell.
    """
    (rows, columns), (turn_x, turn_y) = panel.coding.shape, turn_rad(panel, np.array(freq_hz))
    directions, powers = np.radians(directions_deg).reshape(-1, 2), []
    apertures = _apertures(panel, np.reshape(gamma, (len(gamma), -1)))
    for some in np.array_split(directions, 1 + len(directions) // 10_000):
        u, v = np.sin(some[:, 0]) * [np.cos(some[:, 1]), np.sin(some[:, 1])]
        by_column = along_axis(rows, turn_y * v) @ apertures
        fields = (by_column * along_axis(columns, turn_x * u)).sum(-1)
        powers.append((abs(fields) ** 2).sum(axis=0) * obliquity(u, v) ** 2)
    power = np.concatenate(powers).reshape(np.shape(directions_deg)[:-1])
    return plate_m2(panel, np.array(freq_hz)) * power


def plate_bistatic_m2(
    panel: Panel, freq_hz: float, directions_deg: np.ndarray, specular_deg: tuple[float, float]
) -> np.ndarray:
    """A metal plate's RCS toward (theta, phi) ``(..., 2)``, if it reflects to `specular_deg`."""
    seen, specular = (
        unit_vectors(np.array(each))[..., 0, :] for each in (directions_deg, specular_deg)
    )
    turns = (seen - specular)[..., :2] * np.array(panel.size_mm) * 1e-3 * freq_hz / C0_M_PER_S
    field = np.sinc(turns).prod(axis=-1) * (seen[..., 2] + specular[2]) / 2
    return plate_m2(panel, np.array(freq_hz)) * field**2


def first_zone(count: int, oversampling: int = _OVERSAMPLING) -> np.ndarray:
    """Phases across a supercell from -pi to pi. Beyond them the lobes repeat, and are lower."""
    return np.linspace(-np.pi, np.pi, oversampling * count + 1)


def largest_lobes(panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray) -> Lobes:
    """The largest lobe of the total RCS at each frequency. The specular lobe counts too.

    `gamma` is each cell's reflection, ``(kinds, co or cross, n_freq)``; or ``(kinds, n_freq)`` if
    no cell turns the polarisation.
    """
    gamma = polarised(gamma, 1)
    gamma = gamma if gamma[:, 1].any() else gamma[:, :1]
    (rows, columns), found = panel.coding.shape, []
    down, across = first_zone(rows), first_zone(columns)
    turns = np.maximum(turn_rad(panel, freq_hz), 1e-9)
    for cells, turn_x, turn_y in zip(np.moveaxis(gamma, -1, 0), *turns, strict=True):
        # The whole zone first, and then ever smaller grids round its highest points.
        u, v = across[None] / turn_x, down[None] / turn_y
        apertures = _apertures(panel, cells)[:, None]
        step_u, step_v = (min(1, each[0, 1] - each[0, 0]) * _STEPS for each in (u, v))
        for zoom in range(1 + _ZOOMS):
            grids = along_axis(rows, turn_y * v) @ apertures @ along_axis(columns, turn_x * u).mT
            grids = np.linalg.norm(grids, axis=0) * obliquity(u[:, None], v[..., None])
            flat = grids.reshape(len(u), -1)
            best = flat.argmax(axis=1) if zoom else np.argpartition(-flat[0], _PEAKS)[:_PEAKS]
            which, (y, x) = np.arange(len(u)), np.divmod(best, u.shape[1])
            peaks = np.array([flat[which, best], u[which, x], v[which, y]])
            u, v = peaks[1, :, None] + step_u / 3**zoom, peaks[2, :, None] + step_v / 3**zoom
        found.append(peaks[:, peaks[0].argmax()])
    field, u, v = np.array(found).T
    theta = np.degrees(np.arcsin(np.hypot(u, v).clip(max=1)))
    return Lobes(plate_m2(panel, freq_hz) * field**2, theta, np.degrees(np.arctan2(v, u)) % 360)


def polarised_lobes(panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray) -> PolarisedLobes:
    """`largest_lobes`, in both polarisations. `gamma` is ``(kinds, co or cross, n_freq)``."""
    lobes = largest_lobes(panel, gamma, freq_hz)
    toward = np.c_[lobes.theta_deg, lobes.phi_deg]
    parts = [
        [bistatic_m2(panel, part, hz, direction) if part.any() else 0 for part in both]
        for both, hz, direction in zip(gamma.T, freq_hz, toward, strict=True)
    ]
    return PolarisedLobes(toward, np.array(parts))
