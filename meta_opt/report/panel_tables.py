"""A panel's RCS as columns of numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.panel import Panel
from meta_opt.problems.bandwidth import in_db
from meta_opt.solvers import panel as far
from meta_opt.solvers.polarisation import polarised, total
from meta_opt.solvers.surface.directions import FLOOR_DBSM, dbsm
from meta_opt.solvers.vacuum import C0_M_PER_S

if TYPE_CHECKING:
    from meta_opt.solvers.periodic.orders import Orders

_PARTS = ("co", "cross")


def rcs_columns(
    panel: Panel,
    gamma: np.ndarray,
    freq_hz: np.ndarray,
    full_wave: np.ndarray | None = None,
    theta_deg: float = 0.0,
    lobes: far.PolarisedLobes | None = None,
) -> dict[str, np.ndarray]:
    """A panel's RCS against frequency: the totals of both polarisations, and then their parts.

    Args:
        panel: The arrangement of the cells.
        gamma: Each cell's reflection ``(kinds, co or cross, n_freq)``, or the co part alone.
        freq_hz: The frequencies.
        full_wave: The panel's full-wave specular reflection, likewise, if it has been solved.
        theta_deg: Off normal, the RCS is the specular one.
        lobes: The full-wave ones. Otherwise they are by local periodicity, and only for theta 0.
    """
    gamma = polarised(gamma, 1)
    local = far.mean_gamma(panel, gamma)
    specular = local if full_wave is None else polarised(full_wave)
    (co, cross), reduction = specular, in_db(total(specular))
    plate = dbsm(far.plate_m2(panel, freq_hz) * np.cos(np.radians(theta_deg)) ** 2)
    columns = {"f_ghz": freq_hz / 1e9, "reduction_db": reduction}
    columns |= {"rcs_dbsm": plate - reduction, "plate_dbsm": plate}
    columns |= {"re": co.real, "im": co.imag, "local_reduction_db": in_db(total(local))}
    parts = {"cross_re": cross.real, "cross_im": cross.imag}
    for name, part in zip(_PARTS, specular, strict=True):
        parts[f"{name}_reduction_db"] = in_db(part)
        parts[f"{name}_rcs_dbsm"] = np.maximum(plate - in_db(part), FLOOR_DBSM)
    if lobes := lobes or (None if theta_deg else far.polarised_lobes(panel, gamma, freq_hz)):
        columns["lobe_dbsm"] = dbsm(lobes.parts_m2.sum(axis=1))
        columns["lobe_theta_deg"], columns["lobe_phi_deg"] = lobes.directions_deg.T.round(2)
        for name, part in zip(_PARTS, lobes.parts_m2.T, strict=True):
            parts[f"{name}_lobe_dbsm"] = dbsm(part)
    return columns | parts


def order_columns(
    orders: Sequence[Orders], freq_hz: np.ndarray, lattice: Lattice, slant: np.ndarray
) -> dict[str, np.ndarray]:
    """One row for each order that travels, on the `lattice` of the whole board."""
    rows = []
    for (indices, power, _), hz in zip(orders, freq_hz, strict=True):
        u, v = (slant + indices * C0_M_PER_S / np.maximum(hz * np.array(lattice) * 1e-3, 1e-9)).T
        angles = np.degrees([np.arcsin(np.hypot(u, v).clip(max=1)), np.arctan2(v, u) % (2 * np.pi)])
        table = np.column_stack([np.full(len(u), hz / 1e9), indices, *angles, *power[0].round(10)])
        rows.append(table[np.hypot(u, v) < 1])
    names = ("f_ghz", "m", "n", "theta_deg", "phi_deg", "reflected", "transmitted")
    return dict(zip(names, np.concatenate(rows).T, strict=True))


def _rows(freq_hz: np.ndarray, directions_deg: np.ndarray) -> dict[str, np.ndarray]:
    """One for each frequency and direction."""
    directions = directions_deg.reshape(-1, 2)
    theta, phi = np.tile(directions.T, len(freq_hz))
    return {"f_ghz": freq_hz.repeat(len(directions)) / 1e9, "phi_deg": phi, "theta_deg": theta}


def pattern_columns(
    freq_hz: np.ndarray, directions_deg: np.ndarray, parts_m2: np.ndarray, plate_m2: np.ndarray
) -> dict[str, np.ndarray]:
    """Of the bistatic RCS ``(n_freq, ..., co or cross)``, and a metal plate's ``(n_freq, ...)``."""
    co, cross = parts_m2.reshape(-1, 2).T
    columns = {"rcs_dbsm": co + cross, "plate_dbsm": plate_m2.ravel()}
    columns |= {"co_rcs_dbsm": co, "cross_rcs_dbsm": cross}
    return _rows(freq_hz, directions_deg) | {name: dbsm(each) for name, each in columns.items()}


def monostatic_columns(
    freq_hz: np.ndarray, directions_deg: np.ndarray, parts_m2: np.ndarray, plate_m2: np.ndarray
) -> dict[str, np.ndarray]:
    """Likewise of the monostatic RCS ``(n_freq, ..., TM or TE, co or cross)``."""
    waves = dict(zip(("tm", "te"), parts_m2.reshape(-1, 2, 2).swapaxes(0, 1), strict=True))
    columns = {f"{wave}_rcs_dbsm": both.sum(axis=1) for wave, both in waves.items()}
    columns["plate_dbsm"] = plate_m2.ravel()
    for wave, both in waves.items():
        columns |= {f"{wave}_{name}_rcs_dbsm": both[:, k] for k, name in enumerate(_PARTS)}
    return _rows(freq_hz, directions_deg) | {name: dbsm(each) for name, each in columns.items()}
