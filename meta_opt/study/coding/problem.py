"""Arranging a pair's supercells so that the panel's largest lobe, in any direction, is lowest."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import BIT, Objective, Search, Space, as_columns, as_rows
from meta_opt.problems.searchable import SearchProblem
from meta_opt.solvers import panel as far
from meta_opt.solvers.polarisation import polarised, total
from meta_opt.study.coding.settings import CodingSettings

POINTS = 121
"""Evenly spaced frequencies at which the pair is solved. Resonances between them add more."""
CHESSBOARD, SEARCHED = ORIGINS = ("chessboard", "searched")
_SEARCH_POINTS = 16
_VALUES = 2**21  # in one pass, which bounds memory
_TABU, _MOVES = 7, 4_000_000_000  # the moves' budget is in values of the field


class Coded(NamedTuple):
    coding: np.ndarray
    lobe_db: np.ndarray
    """How far the largest lobe lies under the plate's peak, at each frequency."""
    specular_db: np.ndarray
    origin: str

    @property
    def figures(self) -> dict[str, float]:
        return {
            "lobe_reduction_db": float(self.lobe_db.min()),
            "rcs_reduction_db": float(self.specular_db.min()),
            "share_of_ones": float(self.coding.mean()),
        }


class CodingProblem(SearchProblem):
    """A point is the matrix, row by row. The search looks at fewer directions and frequencies."""

    source = "array factor"
    objectives: tuple[Objective, ...] = (Objective("lobe_reduction_db", True),)
    rounds: tuple[str, ...] = ("measure",)

    def __init__(
        self, settings: CodingSettings, period_mm: float, freq_hz: np.ndarray, gamma: np.ndarray
    ) -> None:
        """`gamma` is both cells' reflection at `freq_hz`: ``(2, co or cross, n_freq)``."""
        gamma = polarised(gamma, 1)
        self._settings, self._freq_hz, self._gamma = settings, freq_hz, gamma
        self._board = settings.panel.chessboard(period_mm)
        rows, columns = self._board.coding.shape
        names = tuple(f"row{y + 1}_{x + 1}" for y in range(rows) for x in range(columns))
        self.space = Space(
            names, np.zeros(len(names)), np.full(len(names), 2.0), dict.fromkeys(names, BIT)
        )
        down, across = far.first_zone(rows), far.first_zone(columns)
        self._down = far.along_axis(rows, down).astype(np.complex64)
        self._across = far.along_axis(columns, across).astype(np.complex64)
        self._plate = np.outer(self._down.sum(axis=1), self._across.sum(axis=1)).real
        even_hz = np.linspace(freq_hz[0], freq_hz[-1], _SEARCH_POINTS)
        searched = abs(freq_hz - even_hz[:, None]).argmin(axis=1)
        turn_x, turn_y = far.turn_rad(self._board, freq_hz[searched])[..., None, None]
        weight = far.obliquity(across / turn_x, down[:, None] / turn_y)
        some = gamma[:, : 1 + gamma[:, 1].any(), searched, None, None]
        self._constant = (some[0] * self._plate * weight).astype(np.complex64)
        self._slope = ((some[1] - some[0]) * weight).astype(np.complex64)

    def _peaks(self, codings: np.ndarray) -> np.ndarray:
        peaks = []
        for some in np.array_split(codings, 1 + len(codings) * self._slope.size // _VALUES):
            ones = self._down @ some[:, ::-1].astype(np.complex64) @ self._across.T
            parts = abs(self._constant + self._slope * ones[:, None, None]).swapaxes(0, 1)
            peaks.append(reduce(np.hypot, parts).max(axis=(1, 2, 3)))
        return np.concatenate(peaks)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return in_db(self._peaks((x >= 1).reshape(-1, *self._board.coding.shape)))[:, None].astype(
            float
        )

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[Coded]
    ) -> list[Callable[[], list[Coded]]]:
        codings = (search.x >= 1).reshape(-1, *self._board.coding.shape)
        first = np.sort(np.unique(codings, axis=0, return_index=True)[1])
        best = codings[first[: self._settings.candidates]]
        return [partial(self._measured, self._board.coding, CHESSBOARD)] + [
            partial(self._improved, coding) for coding in best
        ]

    def _improved(self, coding: np.ndarray) -> list[Coded]:
        """Tabu search: always take the best flip of one supercell, but none just made."""
        flips = np.eye(coding.size, dtype=bool).reshape(-1, *coding.shape)
        best, lowest, recent = coding, self._peaks(coding[None])[0], list[int]()
        for _ in range(min(4 * coding.size, _MOVES // (16 * coding.size * self._slope.size))):
            peaks = self._peaks(coding ^ flips)
            peaks[recent[-min(_TABU, coding.size - 1) :]] = np.inf
            recent.append(int(peaks.argmin()))
            coding = coding ^ flips[recent[-1]]
            if peaks[recent[-1]] < lowest:
                best, lowest = coding, peaks[recent[-1]]
        return self._measured(best, SEARCHED)

    def _measured(self, coding: np.ndarray, origin: str) -> list[Coded]:
        panel: Panel = self._board._replace(coding=coding)
        lobes = far.largest_lobes(panel, self._gamma, self._freq_hz)
        lobe_db = in_db(np.sqrt(lobes.rcs_m2 / far.plate_m2(panel, self._freq_hz)))
        return [Coded(coding, lobe_db, in_db(total(far.mean_gamma(panel, self._gamma))), origin)]

    def pack(self, designs: Sequence[Coded]) -> dict[str, np.ndarray]:
        return as_columns(designs, Coded._fields)

    @staticmethod
    def unpack(arrays: Mapping[str, np.ndarray]) -> list[Coded]:
        return [Coded(*row) for row in as_rows(arrays, Coded._fields)]
