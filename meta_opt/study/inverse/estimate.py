"""The time of an inverse design, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import read_targets
from meta_opt.study.cells.estimate import search_stages, verifier_stages
from meta_opt.study.estimates import Stage, on_all_cores

_SOLVES_A_TARGET = 400  # that take as long as the usual polish of one target
_WHOLE_CELL = 10  # times the cost of a quarter


def stages(study: Any) -> Iterator[Stage]:
    count = len(read_targets(study.target, study.stack))
    yield from search_stages(study, 1, count)
    solves = _SOLVES_A_TARGET * (0.05 + study.polish.flips / 2000)
    solves *= len(Constraints(study).sampling(np.zeros(0)).conditions)
    solves *= 1 if study.cell_symmetry.is_quarter else _WHOLE_CELL
    yield on_all_cores("Polishing", count, solves, study.stack)
    yield from verifier_stages(study, count, 1)
