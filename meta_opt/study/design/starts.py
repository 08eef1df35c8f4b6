"""What the searches of design studies share: their cheap criteria, and random starts."""

import numpy as np

from meta_opt.geometry import generators, rules
from meta_opt.problems.design_settings import DesignSettings, Tolerances
from meta_opt.problems.objectives.criteria import Criteria
from meta_opt.problems.refinement.descent import rule_pixels


def search_criteria(settings: DesignSettings) -> Criteria:
    """The study's criteria, less `angles_deg` and the tolerances, which no cheap model can see."""
    return settings.model_copy(update={"angles_deg": (), "tolerances": Tolerances()}).criteria


def random_start(
    settings: DesignSettings,
    period_mm: float,
    films: int,
    rng: np.random.Generator,
    is_alike: bool = False,
) -> np.ndarray:
    """Random codes ``(cells, films, n, n)`` of the study's symmetry that keep its feature rule.

    With `is_alike`, a pair's cells are the same.
    """
    symmetry, quarter = settings.cell_symmetry, rule_pixels(period_mm, settings.min_feature_mm)
    side = symmetry.code_pixels(2 * quarter)
    unlike = 1 if is_alike else settings.cell_count
    codes = [
        generators.field_code(
            rng, side, rng.uniform(0.25, 0.7), rng.uniform(0.1, 0.25) * quarter, symmetry
        )
        for _ in range(unlike * films)
    ]
    return rules.repair_together(
        np.resize(codes, (settings.cell_count, films, side, side)), 1, symmetry
    )
