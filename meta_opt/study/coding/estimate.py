"""The time of a study of coding sequences, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

from meta_opt.study.estimates import Stage, on_all_cores, solve_seconds

_ARRANGEMENT, _BENT_TABLE, _BENT_MEASURE = 0.02, 150, 80
_FINITE_PANEL = 600


def stages(study: Any) -> Iterator[Stage]:
    size = study.panel.rows * study.panel.columns / 64
    if bends := len(study.cylinders):
        solves = _BENT_TABLE + _BENT_MEASURE * bends * (study.candidates + 1) * size
        yield Stage("Bending", solves * solve_seconds())
    yield Stage(
        "Arranging",
        (study.search.evaluations * _ARRANGEMENT * max(1, bends) + 30 * study.candidates)
        * size
        * solve_seconds(),
    )
    if study.has_finalists:
        solves = _FINITE_PANEL * size * (study.panel.supercell / 6) ** 2
        yield on_all_cores("Finite panels", 1 + study.full_wave.finalists, solves)
