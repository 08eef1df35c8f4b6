"""What a reviewer asks of a finished design: its bandwidth, its angles and its tolerances."""

from typing import Any

import numpy as np

from meta_opt.geometry.patterns import whole_cell
from meta_opt.problems import tolerance
from meta_opt.problems.bandwidth import bandwidths, in_db
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.verified import BOARD_STEP, VerifiedDesign, band_hz
from meta_opt.solvers.periodic.cell import solve_cell
from meta_opt.solvers.periodic.layers import MAX_WAVELENGTHS, NORMAL, Wave, period_in_wavelengths

ANGLES_DEG, ANGLE_POINTS = (15, 30, 45, 60), 61
_WIDER, _WIDE_POINTS = (0.5, 1.4), 112


def assessment(design: VerifiedDesign, settings: DesignSettings) -> dict[str, Any]:
    """In the types of JSON. Bandwidths and angles are by local periodicity, at draft accuracy."""
    cells, stack, freq_hz = whole_cell(design.codes), design.stack, band_hz(settings.band_ghz)

    def reduction_db(sweep_hz: np.ndarray, wave: Wave = NORMAL) -> np.ndarray:
        solved = [solve_cell(cell, sweep_hz, stack, "draft", wave).gamma for cell in cells]
        return in_db(np.mean(solved, axis=0))

    higher = min(_WIDER[1], MAX_WAVELENGTHS / period_in_wavelengths(stack, freq_hz))
    wide_hz = np.linspace(_WIDER[0] * freq_hz[0], higher * freq_hz[-1], _WIDE_POINTS)
    angles, some_hz = (
        sorted({*ANGLES_DEG, *settings.angles_deg}),
        band_hz(settings.band_ghz, ANGLE_POINTS),
    )
    normal = in_db(design.gamma.mean(axis=0)[:: (len(freq_hz) - 1) // (ANGLE_POINTS - 1)])
    oblique = {
        name: np.round(
            [normal, *(reduction_db(some_hz, Wave(theta, 0, name == "te")) for theta in angles)], 4
        ).tolist()
        for name in ("te", "tm")
    }
    return {
        "bandwidths": bandwidths(wide_hz, reduction_db(wide_hz)),
        "angles": {"theta_deg": [0, *angles], **oblique},
        "tolerance": tolerance.analyse(
            cells, stack, freq_hz[::BOARD_STEP], design.specular, settings.tolerances
        ),
    }
