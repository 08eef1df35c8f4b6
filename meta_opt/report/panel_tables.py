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
) -> dict[str, np.ndarray]:
    """A panel's RCS against frequency: the totals of both polarisations, and then their parts.

    Args:
        panel: The arrangement of the cells.
        gamma: Each cell's reflection ``(kinds, co or cross, n_freq)``, or the co part alone.
        freq_hz: The frequencies.
        full_wave: The panel's full-wave specular reflection, likewise, if it has been solved.
        theta_deg: Off normal, the RCS is the specular one, and the lobes are left out.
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
    if not theta_deg:
        lobes = far.largest_lobes(panel, gamma, freq_hz)
        columns |= {"lobe_dbsm": dbsm(lobes.rcs_m2), "lobe_theta_deg": lobes.theta_deg.round(2)}
        columns["lobe_phi_deg"] = lobes.phi_deg.round(2)
        toward = np.c_[lobes.theta_deg, lobes.phi_deg]
        for name, part in zip(_PARTS, gamma.swapaxes(0, 1), strict=True):
            each = zip(part.T, freq_hz, toward, strict=True)
            rcs_m2 = [far.bistatic_m2(panel, *at) if at[0].any() else 0 for at in each]
            parts[f"{name}_lobe_dbsm"] = dbsm(np.array(rcs_m2))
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


def pattern_columns(
    panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray, directions_deg: np.ndarray
) -> dict[str, np.ndarray]:
    """A row for each frequency and direction, from the cells' ``(kinds, co or cross, n_freq)``."""
    directions = directions_deg.reshape(-1, 2)
    theta, phi = np.tile(directions.T, len(freq_hz))

    def rcs_m2(part: np.ndarray) -> np.ndarray:
        each = zip(part.T, freq_hz, strict=True)
        return np.concatenate([far.bistatic_m2(panel, *at, directions) for at in each])

    co, cross = rcs_m2(gamma[:, 0]), rcs_m2(gamma[:, 1])
    return {
        "f_ghz": freq_hz.repeat(len(directions)) / 1e9,
        "phi_deg": phi,
        "theta_deg": theta,
        "rcs_dbsm": dbsm(co + cross),
        "plate_dbsm": dbsm(rcs_m2(np.ones(gamma[:, 0].shape))),
        "co_rcs_dbsm": dbsm(co),
        "cross_rcs_dbsm": dbsm(cross),
    }
