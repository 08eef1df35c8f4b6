"""A panel's RCS as columns of numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.problems.bandwidth import in_db
from meta_opt.solvers import panel as far
from meta_opt.solvers.surface.directions import dbsm
from meta_opt.solvers.vacuum import C0_M_PER_S

if TYPE_CHECKING:
    from meta_opt.solvers.periodic.orders import Orders


def rcs_columns(
    panel: Panel,
    gamma: np.ndarray,
    freq_hz: np.ndarray,
    full_wave: np.ndarray | None = None,
    theta_deg: float = 0.0,
) -> dict[str, np.ndarray]:
    """From both cells' Γ ``(2, n_freq)``, and the endless chessboard's if it has been solved.

    Off normal, the RCS is the specular one, and the lobes are left out.
    """
    local = far.mean_gamma(panel, gamma)
    specular = local if full_wave is None else full_wave
    plate = dbsm(far.plate_m2(panel, freq_hz) * np.cos(np.radians(theta_deg)) ** 2)
    columns = {"f_ghz": freq_hz / 1e9, "reduction_db": in_db(specular)}
    columns |= {"rcs_dbsm": plate - in_db(specular), "plate_dbsm": plate}
    columns |= {"re": specular.real, "im": specular.imag, "local_reduction_db": in_db(local)}
    if not theta_deg:
        lobes = far.largest_lobes(panel, gamma, freq_hz)
        columns |= {"lobe_dbsm": dbsm(lobes.rcs_m2), "lobe_theta_deg": lobes.theta_deg.round(2)}
        columns["lobe_phi_deg"] = lobes.phi_deg.round(2)
    return columns


def order_columns(
    orders: "Sequence[Orders]", freq_hz: np.ndarray, period_mm: float, slant: np.ndarray
) -> dict[str, np.ndarray]:
    """One row for each order that travels, on a lattice of `period_mm`."""
    rows = []
    for (indices, power, _), hz in zip(orders, freq_hz, strict=True):
        u, v = (slant + indices * C0_M_PER_S / max(hz * period_mm * 1e-3, 1e-9)).T
        angles = np.degrees([np.arcsin(np.hypot(u, v).clip(max=1)), np.arctan2(v, u) % (2 * np.pi)])
        table = np.column_stack([np.full(len(u), hz / 1e9), indices, *angles, *power[0].round(10)])
        rows.append(table[np.hypot(u, v) < 1])
    names = ("f_ghz", "m", "n", "theta_deg", "phi_deg", "reflected", "transmitted")
    return dict(zip(names, np.concatenate(rows).T, strict=True))


def pattern_columns(
    panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray, directions_deg: np.ndarray
) -> dict[str, np.ndarray]:
    """One row for each frequency and direction."""
    directions = directions_deg.reshape(-1, 2)
    theta, phi = np.tile(directions.T, len(freq_hz))
    columns = {"f_ghz": freq_hz.repeat(len(directions)) / 1e9, "phi_deg": phi, "theta_deg": theta}
    for name, both in {"rcs_dbsm": gamma, "plate_dbsm": np.ones_like(gamma)}.items():
        each = zip(both.T, freq_hz, strict=True)
        columns[name] = dbsm(np.array([far.bistatic_m2(panel, *at, directions) for at in each]))
    return columns
