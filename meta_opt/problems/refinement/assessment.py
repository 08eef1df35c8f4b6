"""What a reviewer asks of a finished design: its bandwidth, its angles and its tolerances."""

from typing import Any

import numpy as np

from meta_opt.geometry.patterns import whole_cell
from meta_opt.problems import tolerance
from meta_opt.problems.bandwidth import bandwidths, in_db
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement.front import reduction_curve
from meta_opt.problems.refinement.verified import BOARD_STEP, VerifiedDesign, band_hz
from meta_opt.solvers.periodic.cell import solve_cell
from meta_opt.solvers.periodic.layers import MAX_WAVELENGTHS, NORMAL, Wave, period_in_wavelengths

ANGLES_DEG, ANGLE_POINTS = (15, 30, 45, 60), 61
_WIDER, _WIDE_POINTS = (0.5, 1.4), 112


def _is_band_alone(design: VerifiedDesign, settings: DesignSettings) -> bool:
    return design.is_checked or settings.has_conditions


def _ranking_curve(
    design: VerifiedDesign, settings: DesignSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies that its best model solved in the band, and the reduction there."""
    freq_hz, curve = band_hz(settings.band_ghz), reduction_curve(design, settings)
    more_hz, more_db = (design.best_between.get(key, []) for key in ("freq_hz", "reduction_db"))
    if settings.has_conditions:
        more_db = np.minimum(more_db, np.interp(more_hz, freq_hz, curve))
    elif design.is_checked:
        freq_hz, curve = freq_hz[::BOARD_STEP], curve[::BOARD_STEP]
    freq_hz, order = np.unique(np.r_[freq_hz, more_hz], return_index=True)
    return freq_hz, np.r_[curve, more_db][order]


def bandwidths_of(design: VerifiedDesign, settings: DesignSettings) -> list[dict[str, Any]]:
    """`bandwidths` of the curve whose worst is the design's ranking figure.

    A chessboard, an angle or a corner is solved in the study's band alone, where its bands are cut.
    """
    if "bandwidths" in design.assessment and not _is_band_alone(design, settings):
        return design.assessment["bandwidths"]
    return bandwidths(*_ranking_curve(design, settings))


def assessment(design: VerifiedDesign, settings: DesignSettings) -> dict[str, Any]:
    """In the types of JSON. Angles are by local periodicity, at draft accuracy.

    So are the bandwidths beyond the band, which only a design that is ranked by that model gets.
    """
    cells, stack, freq_hz = whole_cell(design.codes), design.stack, band_hz(settings.band_ghz)

    def reduction_db(sweep_hz: np.ndarray, wave: Wave = NORMAL) -> np.ndarray:
        solved = [solve_cell(cell, sweep_hz, stack, "draft", wave).gamma for cell in cells]
        return in_db(np.mean(solved, axis=0))

    def wide_bandwidths() -> list[dict[str, Any]]:
        """Inside the band, the curve is the very one that ranks the design."""
        higher = min(_WIDER[1], MAX_WAVELENGTHS / period_in_wavelengths(stack, freq_hz))
        wide_hz = np.linspace(_WIDER[0] * freq_hz[0], higher * freq_hz[-1], _WIDE_POINTS)
        wide_db, below, above = reduction_db(wide_hz), wide_hz < freq_hz[0], wide_hz > freq_hz[-1]
        inner_hz, inner_db = _ranking_curve(design, settings)
        return bandwidths(
            np.r_[wide_hz[below], inner_hz, wide_hz[above]],
            np.r_[wide_db[below], inner_db, wide_db[above]],
        )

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
        **({} if _is_band_alone(design, settings) else {"bandwidths": wide_bandwidths()}),
        "angles": {"theta_deg": [0, *angles], **oblique},
        "tolerance": tolerance.analyse(
            cells, stack, freq_hz[::BOARD_STEP], design.specular, settings.tolerances
        ),
    }
