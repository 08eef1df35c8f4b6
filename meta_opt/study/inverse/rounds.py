"""The solver's rounds of an inverse design: which targets still need which job."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from meta_opt.problems.base import Objective, Search, as_columns, as_rows
from meta_opt.problems.objectives.targets import Target
from meta_opt.study.inverse import jobs
from meta_opt.study.inverse.jobs import VerifiedCell
from meta_opt.study.inverse.settings import InverseSettings


def unpack_cells(arrays: Mapping[str, np.ndarray]) -> list[VerifiedCell]:
    """The cells of one stored batch. Before there were constraints, a batch had no `excess`."""
    filled = {"excess": np.zeros((len(arrays["code"]), 0)), **arrays}
    return [VerifiedCell(*row) for row in as_rows(filled, VerifiedCell._fields)]


class InverseRounds:
    """Solves each target's candidates, and improves those that fall short.

    Args:
        settings: The study's.
        targets: What each cell must reflect.
        candidates: Gives a target's unsolved cells, from its number and the search.
        seed: Of the pixel searches.
    """

    objectives: tuple[Objective, ...] = (Objective("mse", False),)
    rounds: tuple[str, ...] = ("decoded", "polished", "redrawn")

    def __init__(
        self,
        settings: InverseSettings,
        targets: Sequence[Target],
        candidates: Callable[[int, Search], list[VerifiedCell]],
        seed: int,
    ) -> None:
        self._settings, self._targets = settings, targets
        self._candidates, self._seed = candidates, seed

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[VerifiedCell]
    ) -> list[Callable[[], list[VerifiedCell]]]:
        name, settings = self.rounds[round_number], self._settings
        if name == "decoded":
            return [
                partial(jobs.verify, settings, target, candidates)
                for number, target in enumerate(self._targets)
                if (candidates := self._candidates(number, search))
            ]
        job, effort, share = {
            "polished": (jobs.polish, settings.polish.flips, jobs.ENOUGH),
            "redrawn": (jobs.redraw, settings.polish.steps, 1),
        }[name]
        solved: list[list[VerifiedCell]] = [[] for _ in self._targets]
        for cell in earlier:
            if not cell.failure:
                solved[cell.target].append(cell)
        planned: list[Callable[[], list[VerifiedCell]]] = []
        for number, (target, cells) in enumerate(zip(self._targets, solved, strict=True)):
            cells.sort(key=lambda cell: cell.shortfall(target))
            if effort and cells and not cells[0].reaches(target, share * settings.tolerance_mse):
                decoded = [cell for cell in cells if cell.origin == "decoded"]
                planned.append(partial(job, settings, target, decoded, [self._seed, number]))
        return planned

    def pack(self, designs: Sequence[VerifiedCell]) -> dict[str, np.ndarray]:
        return as_columns(designs, VerifiedCell._fields)

    def unpack(self, arrays: Mapping[str, np.ndarray]) -> list[VerifiedCell]:
        return unpack_cells(arrays)
