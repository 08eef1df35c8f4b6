"""What a reviewer asks of a design that reduces RCS: its bandwidth, angles and tolerances."""

from typing import Any

import numpy as np

from meta_opt.problems import tolerance
from meta_opt.problems.bandwidth import bandwidths, in_db
from meta_opt.problems.objectives.bands import band_hz, in_bands
from meta_opt.problems.refinement.front import term_curve
from meta_opt.problems.refinement.solving import BOARD_STEP
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.solvers.periodic.layers import MAX_WAVELENGTHS, Wave, period_in_wavelengths
from meta_opt.solvers.periodic.scattering import reflect_cell
from meta_opt.solvers.polarisation import total

ANGLES_DEG, ANGLE_POINTS = (15, 30, 45, 60), 61
_WIDER, _WIDE_POINTS = (0.5, 1.4), 112


def _is_band_alone(design: VerifiedDesign) -> bool:
    """Whether its ranking figure is known in its bands only."""
    settings = design.settings
    is_listed = settings.objectives or len(settings.bands) > 1
    return bool(design.is_checked or settings.has_conditions or is_listed)


def _ranking_curve(design: VerifiedDesign) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies that its best model solved in the main bands, and the reduction there."""
    settings = design.settings
    if not (settings.has_conditions or settings.objectives):
        return design.normal_curve(design.is_checked)
    term = settings.criteria.objectives[0]
    freq_hz, curve = term_curve(design, term)
    more_hz, more_db = (design.best_between.get(key, []) for key in ("freq_hz", "reduction_db"))
    if more_hz and term.conditions[0].is_plain:
        more_db = np.minimum(more_db, np.interp(more_hz, freq_hz, curve))
        freq_hz, order = np.unique(np.r_[freq_hz, more_hz], return_index=True)
        curve = np.r_[curve, more_db][order]
    return freq_hz, curve


def bandwidths_of(design: VerifiedDesign) -> list[dict[str, Any]]:
    """`bandwidths` of the curve whose worst is the design's ranking figure.

    A chessboard, an angle or a corner is solved in the study's bands alone, which cut its own.
    """
    if "bandwidths" in design.assessment and not _is_band_alone(design):
        return design.assessment["bandwidths"]
    (freq_hz, curve), widest = _ranking_curve(design), {}
    insides = (in_bands(freq_hz, [band]) for band in design.settings.main_bands)
    found = [each for inside in insides for each in bandwidths(freq_hz[inside], curve[inside])]
    for each in sorted(found, key=lambda each: (each["level_db"], each["fraction"])):
        widest[each["level_db"]] = each
    return list(widest.values())


def assessment(design: VerifiedDesign) -> dict[str, Any]:
    """In the types of JSON. Angles are by local periodicity, at draft accuracy.

    So are the bandwidths beyond the band, which only a design that is ranked by that model gets.
    Where the cell differs along x and y, each figure is the worse of both planes of incidence.
    """
    settings, stack, bands = design.settings, design.stack, design.settings.main_bands
    planes = (0, 90)[: len(design.normal_rows)]

    def reduction_db(freq_hz: np.ndarray, theta: float = 0, is_te: bool = False) -> np.ndarray:
        waves = (Wave(theta, phi, is_te) for phi in planes)
        solved = [
            [reflect_cell(c, freq_hz, stack, "draft", w).gamma.T for c in design.cells]
            for w in waves
        ]
        return in_db(total(np.mean(solved, axis=1))).min(axis=0)

    def wide_bandwidths() -> list[dict[str, Any]]:
        """Inside the band, the curve is the very one that ranks the design."""
        inner_hz, inner_db = _ranking_curve(design)
        higher = min(_WIDER[1], MAX_WAVELENGTHS / period_in_wavelengths(stack, inner_hz))
        wide_hz = np.linspace(_WIDER[0] * inner_hz[0], higher * inner_hz[-1], _WIDE_POINTS)
        wide_db, below, above = reduction_db(wide_hz), wide_hz < inner_hz[0], wide_hz > inner_hz[-1]
        return bandwidths(
            np.r_[wide_hz[below], inner_hz, wide_hz[above]],
            np.r_[wide_db[below], inner_db, wide_db[above]],
        )

    angles = sorted({*ANGLES_DEG, *settings.listed_objectives[0].theta_deg} - {0})
    some_hz = band_hz(bands, ANGLE_POINTS)
    normal = np.interp(some_hz, *design.normal_curve(False))
    oblique = {
        name: np.round(
            [normal, *(reduction_db(some_hz, each, name == "te") for each in angles)], 4
        ).tolist()
        for name in ("te", "tm")
    }
    board_hz = design.freq_hz[::BOARD_STEP]
    inside = in_bands(board_hz, bands)
    return {
        **({} if _is_band_alone(design) else {"bandwidths": wide_bandwidths()}),
        "angles": {"theta_deg": [0, *angles], **oblique},
        "tolerance": tolerance.analyse(
            design.cells,
            stack,
            board_hz[inside],
            design.specular[..., inside],
            settings.tolerances,
            bands,
        ),
    }
