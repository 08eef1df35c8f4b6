"""Arranging supercells so that the panel's largest lobe, in any direction, is lowest."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from meta_opt.geometry.panel import alternating
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import Objective, Search, Space, as_columns, as_rows
from meta_opt.problems.searchable import SearchProblem
from meta_opt.study.coding.lobes import LobeModel
from meta_opt.study.coding.settings import CodingSettings

POINTS = 121
"""Evenly spaced frequencies at which the cells are solved. Resonances between them add more."""
CHESSBOARD, SEARCHED = ORIGINS = ("chessboard", "searched")
_TABU, _OFFERS = 7, 3
_MOVES = 250_000_000  # the moves' budget is in values of the field


class Coded(NamedTuple):
    coding: np.ndarray
    lobe_db: np.ndarray
    """How far the largest lobe lies under metal's, at each frequency; and first, at each bend."""
    specular_db: np.ndarray
    origin: str

    @property
    def figures(self) -> dict[str, float]:
        return {
            "lobe_reduction_db": float(self.lobe_db.min()),
            "rcs_reduction_db": float(self.specular_db.min()),
            "share_of_ones": float((self.coding == 1).mean()),
        }


def coding_space(settings: CodingSettings, kinds: int) -> Space:
    """A point is the matrix, row by row."""
    places = np.ndindex(settings.panel.rows, settings.panel.columns)
    names = tuple(f"row{y + 1}_{x + 1}" for y, x in places)
    choices = dict.fromkeys(names, tuple(range(kinds)))
    return Space(names, np.zeros(len(names)), np.full(len(names), float(kinds)), choices)


class CodingProblem(SearchProblem):
    """The search looks at fewer directions and frequencies than its finalists are measured at."""

    source = "array factor"
    objectives: tuple[Objective, ...] = (Objective("lobe_reduction_db", True),)
    rounds: tuple[str, ...] = ("measure",)

    def __init__(self, settings: CodingSettings, kinds: int, lobes: LobeModel) -> None:
        self._settings, self._kinds, self._lobes = settings, kinds, lobes
        self.space = coding_space(settings, kinds)
        # Codes run in order of phase, so the one halfway along is opposite to 0.
        self._board = alternating(settings.panel.rows, settings.panel.columns) * (kinds // 2)

    def _codings(self, x: np.ndarray) -> np.ndarray:
        return x.clip(0, self._kinds - 1).astype(np.int8).reshape(-1, *self._board.shape)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return in_db(self._lobes.peaks(self._codings(x)))[:, None].astype(float)

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[Coded]
    ) -> list[Callable[[], list[Coded]]]:
        codings = self._codings(search.x)
        first = np.sort(np.unique(codings, axis=0, return_index=True)[1])
        best = codings[first[: self._settings.candidates]]
        return [partial(self._measured, self._board, CHESSBOARD)] + [
            partial(self._improved, coding) for coding in best
        ]

    def _improved(self, coding: np.ndarray) -> list[Coded]:
        """Tabu search: always take the best change of one supercell, but none just changed.

        Each step offers every supercell up to three other cells. More than that take turns.
        """
        size, kinds = coding.size, self._kinds
        offers = min(_OFFERS, kinds - 1)
        each_one = np.eye(size, dtype=np.int8).reshape(-1, 1, size)
        steps = min(4 * size * (kinds - 1), _MOVES // (size * offers * self._lobes.samples))
        best, lowest, recent = coding, self._lobes.peaks(coding[None])[0], list[int]()
        for step in range(steps):
            shifts = 1 + (step * offers + np.arange(offers)[:, None]) % (kinds - 1)
            changed = ((coding.ravel() + each_one * shifts) % kinds).reshape(-1, *coding.shape)
            peaks = self._lobes.peaks(changed).reshape(size, offers)
            peaks[recent[-min(_TABU, size - 1) :]] = np.inf
            coding = changed[peaks.argmin()]
            recent.append(int(peaks.argmin()) // offers)
            if peaks.min() < lowest:
                best, lowest = coding, peaks.min()
        return self._measured(best, SEARCHED)

    def _measured(self, coding: np.ndarray, origin: str) -> list[Coded]:
        coding = coding.astype(np.int8)
        return [Coded(coding, *self._lobes.measure(coding), origin)]

    def pack(self, designs: Sequence[Coded]) -> dict[str, np.ndarray]:
        return as_columns(designs, Coded._fields)

    @staticmethod
    def unpack(arrays: Mapping[str, np.ndarray]) -> list[Coded]:
        return [Coded(*row) for row in as_rows(arrays, Coded._fields)]
