"""The time of a study of whole designs, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.design_settings import RIM
from meta_opt.problems.refinement.descent import rule_pixels
from meta_opt.study.cells.estimate import search_stages, verifier_stages
from meta_opt.study.design.settings import PairStudy, StackStudy
from meta_opt.study.estimates import Stage, on_all_cores, solve_seconds

_CIRCUIT, _STEP, _FINISH, _BOARD, _ASSESSMENT, _EXPORT = 0.15, 0.08, 35, 110, 50, 60
_WHOLE_CELL, _STRIPES = 10, 24
_FINITE = 1200  # a panel of 48 x 48 cells; half of that does not depend on its size


def stages(study: PairStudy | StackStudy) -> Iterator[Stage]:
    return _stack(study) if isinstance(study, StackStudy) else _pair(study)


def _pair(study: Any) -> Iterator[Stage]:
    yield from search_stages(study, study.cell_count)
    yield from _refinement(study, study.stack.with_film(float(np.median(study.films))), 1)


def _stack(study: Any) -> Iterator[Stage]:
    yield Stage(
        "Searching", len(study.films) * study.search.evaluations * _CIRCUIT * solve_seconds()
    )
    stack = DEFAULT_STACK.model_copy(update={"period_mm": study.period_mm})
    yield from _refinement(study, stack, float(np.mean(study.films)))


def _conditions_cost(study: Any) -> float:
    """Of all that its criteria solve, beside one mirror-symmetric cell at normal incidence."""
    criteria = study.criteria
    each_cost = (1 if each.is_plain else 4 for each in criteria.conditions)
    return sum(each_cost) * (1 if criteria.symmetry.is_quarter else _WHOLE_CELL)


def _refinement(study: Any, stack: Stack, films: float) -> Iterator[Stage]:
    polish, goals, cells = study.polish, len(study.goals), study.cell_count
    area = max(1, rule_pixels(stack.side_mm, study.min_feature_mm) / 20) ** 2
    size = area * films**2 * _conditions_cost(study)
    drawn = 1 if study.is_one_pattern else cells
    starts = sum(each.random_starts or study.starts_for(each) for each in study.goals)
    starts = bool(polish.rounds) * starts + max(polish.rounds - 1, 0) * sum(
        map(study.starts_for, study.goals)
    )
    stripes = _STRIPES * max(1, len(study.supercells)) * bool(study.board_rounds) * (drawn > 1)
    yield on_all_cores("Polishing", starts, (polish.steps * drawn * _STEP + stripes) * size, stack)
    yield on_all_cores("Finishing", 2 * goals * bool(polish.rounds), _FINISH * cells * size, stack)
    if count := goals * (study.board_rounds * study.full_wave.designs + (RIM in study.round_names)):
        panel = study.panel
        size = (panel.supercell / 6) ** 2
        finite = _FINITE * (1 + size * panel.rows * panel.columns / 64) / 2
        each = finite if study.is_finite else _BOARD * size
        yield on_all_cores("Chessboards", count, each * area * films)
    reported = goals + goals // 2 * study.reports_front
    yield on_all_cores(
        "Assessing and reporting", reported, _ASSESSMENT * cells * films**2 + 2 * _EXPORT
    )
    yield from verifier_stages(study, reported, cells)
