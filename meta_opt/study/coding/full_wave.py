"""A last round, in which a flat study's best arrangements are solved as whole finite panels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from meta_opt.errors import MetaOptError, reason_for
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import Stack
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import Objective, Search, as_columns, as_rows
from meta_opt.solvers.polarisation import total
from meta_opt.study.coding.problem import Coded, CodingProblem
from meta_opt.study.coding.settings import CodingSettings

FIGURE = "full_wave_lobe_reduction_db"


class Judged(NamedTuple):
    coding: np.ndarray
    lobe_db: np.ndarray
    specular_db: np.ndarray
    """As for `Coded`."""
    failure: str
    """Why the finite panel could not be solved; empty if it was."""

    @property
    def figures(self) -> dict[str, float | str]:
        if self.failure:
            return {"full_wave_failure": self.failure}
        lobe_db, specular_db = float(self.lobe_db.min()), float(self.specular_db.min())
        return {FIGURE: lobe_db, "full_wave_reduction_db": specular_db}


def is_judged(inputs: Mapping[str, np.ndarray]) -> bool:
    """Whether a stored study has this round. One that an earlier release began has not."""
    return bool(inputs.get("is_judged", False))


def unpack(arrays: Mapping[str, np.ndarray]) -> list[Coded | Judged]:
    """A stored batch of either round."""
    if "failure" in arrays:
        return [Judged(*row) for row in as_rows(arrays, Judged._fields)]
    return [*CodingProblem.unpack(arrays)]


def _judge(
    settings: CodingSettings, cells: np.ndarray, stack: Stack, coding: np.ndarray
) -> list[Judged]:
    from meta_opt.solvers.finite.far_field import FarField
    from meta_opt.solvers.finite.panel import FinitePanel

    panel = Panel.of(coding, settings.panel.supercell, stack.period_mm)
    freq_hz, accuracy = settings.full_wave_hz, settings.full_wave.accuracy
    try:
        solver = FinitePanel(cells, panel, freq_hz, stack, accuracy, threads=1)
        lobes = [each for _, each in solver.far_fields(freq_hz, FarField.largest_lobe)]
        specular = solver.specular(freq_hz)
    except MetaOptError as error:
        return [Judged(coding, np.zeros(0), np.zeros(0), reason_for(error))]
    return [Judged(coding, in_db(np.linalg.norm(lobes, axis=1)), in_db(total(specular)), "")]


class JudgedProblem:
    """The rounds of `problem`, and then the chessboard and its finalists, full-wave."""

    objectives: tuple[Objective, ...] = (Objective(FIGURE, True),)
    unpack = staticmethod(unpack)

    def __init__(
        self, problem: CodingProblem, settings: CodingSettings, cells: np.ndarray, stack: Stack
    ) -> None:
        self._problem, self._finalists = problem, settings.full_wave.finalists
        self._judge = partial(_judge, settings, cells, stack)
        self.rounds: tuple[str, ...] = (*problem.rounds, "finite panels")

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[Coded | Judged]
    ) -> list[Callable[[], list[Any]]]:
        if round_number < len(self._problem.rounds):
            return self._problem.plan(round_number, search, [])
        board, *others = (each for each in earlier if isinstance(each, Coded))
        ranked = [board, *sorted(others, key=lambda each: -each.lobe_db.min())]
        unlike = list({each.coding.tobytes(): each.coding for each in ranked}.values())
        return [partial(self._judge, each) for each in unlike[: 1 + self._finalists]]

    def pack(self, designs: Sequence[Coded | Judged]) -> dict[str, np.ndarray]:
        return as_columns(designs, designs[0]._fields)
