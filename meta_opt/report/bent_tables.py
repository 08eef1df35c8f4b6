"""A bent panel's RCS as columns of numbers."""

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.solvers.panel import plate_m2
from meta_opt.solvers.surface.directions import dbsm


def bent_columns(panel: Panel, freq_hz: np.ndarray, parts_m2: np.ndarray) -> dict[str, np.ndarray]:
    """The totals of both polarisations, and then the panel's parts.

    Args:
        panel: Its size gives the flat plate's peak.
        freq_hz: The frequencies.
        parts_m2: The RCS ``(panel or metal, ..., co or cross, n_freq)``.

    Returns:
        Arrays ``(..., n_freq)``, by their names.
    """
    rcs, metal = dbsm(parts_m2.sum(axis=-2))
    co, cross = dbsm(np.moveaxis(parts_m2[0], -2, 0))
    plate = np.broadcast_to(dbsm(plate_m2(panel, freq_hz)), rcs.shape)
    return {
        "f_ghz": np.broadcast_to(freq_hz / 1e9, rcs.shape),
        "reduction_db": metal - rcs,
        "rcs_dbsm": rcs,
        "metal_dbsm": metal,
        "plate_dbsm": plate,
        "plate_reduction_db": plate - rcs,
        "co_rcs_dbsm": co,
        "cross_rcs_dbsm": cross,
    }
