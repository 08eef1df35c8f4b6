"""The time of a study of coding sequences, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

from meta_opt.study.estimates import Stage, solve_seconds

_ARRANGEMENT = 0.02


def stages(study: Any) -> Iterator[Stage]:
    size = study.panel.rows * study.panel.columns / 64
    yield Stage(
        "Arranging",
        (study.search.evaluations * _ARRANGEMENT + 30 * study.candidates) * size * solve_seconds(),
    )
