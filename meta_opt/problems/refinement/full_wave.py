"""The model that judges a pair: its finite panel, or else its endless chessboard."""

import warnings
from functools import cached_property

import numpy as np

from meta_opt.errors import AccuracyWarning
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.solvers.finite.panel import FinitePanel
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL

_BOARD_PIXELS = 512  # along a side; a copper board on finer grids takes hours


class FullWave:
    """A pair's chessboard at normal incidence, by its study's model and on one core."""

    def __init__(self, pair: VerifiedDesign) -> None:
        self._pair = pair
        self._cells = pair.cells if pair.codes.shape[1] > 1 else pair.cells[:, 0]
        self._stack = pair.stack.with_corners(pair.stack.corners or "open")  # a study cannot ask
        self.change = 0.0
        """The largest estimate of its error so far. It gives no warning of that."""

    def solve(self, wave: int, freq_hz: np.ndarray) -> np.ndarray:
        """The reflection ``(co or cross, n_freq)``, with the field along x (0) or y (1).

        Raises:
            MetaOptError: The chessboard is past a limit, or its solve does not converge.
        """
        incident, (first, second) = (NORMAL, ALONG_Y)[wave], self._cells
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            if self._pair.settings.is_finite:
                self.change = self._finite.change
                return self._finite.specular(freq_hz, incident)
            given = (freq_hz, self._stack, self._pair.panel.supercell)
            board = solve_board(
                first, second, *given, wave=incident, threads=1, max_pixels=_BOARD_PIXELS
            )
        self.change = max(self.change, float(board.grid_change.max()))
        return board.reflection

    def solve_all(self, freq_hz: np.ndarray) -> np.ndarray:
        """`solve` for each field that the pair's symmetry tells apart."""
        return np.array([self.solve(wave, freq_hz) for wave in range(len(self._pair.normal_rows))])

    @cached_property
    def _finite(self) -> FinitePanel:
        panel, freq_hz = self._pair.panel.chessboard(self._stack.period_mm), self._pair.freq_hz
        return FinitePanel(self._cells, panel, freq_hz, self._stack, threads=1)
