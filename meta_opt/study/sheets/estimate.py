"""The time of a flexible sheet's study, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

from meta_opt.study.estimates import SHAPE_SOLVES, Stage, on_all_cores, solve_seconds

_SHEET_START = 400


def stages(study: Any) -> Iterator[Stage]:
    count = getattr(study, "solver_shapes", 0) or 2 * study.candidates + 1
    yield Stage("Factorising the flat sheet", _SHEET_START * solve_seconds())
    yield on_all_cores("Solving shapes", count, SHAPE_SOLVES)
