"""The time of an inverse design, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

from meta_opt.problems.objectives.targets import read_targets
from meta_opt.study.cells.estimate import search_stages, verifier_stages
from meta_opt.study.estimates import Stage, on_all_cores

_TARGET = 400


def stages(study: Any) -> Iterator[Stage]:
    count = len(read_targets(study.target, study.stack))
    yield from search_stages(study, 1, count)
    yield on_all_cores(
        "Polishing", count, _TARGET * (0.05 + study.polish.flips / 2000), study.stack
    )
    yield from verifier_stages(study, count, 1)
