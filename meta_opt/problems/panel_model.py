"""A panel of given cells, and the model that says what it reflects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import Stack
from meta_opt.problems.worst_in_band import BOARD, CELLS, Band, search_band
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.panel import mean_gamma
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.orders import Orders
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.polarisation import passive


class PanelReflection(NamedTuple):
    specular: np.ndarray
    """The panel's, over a metal plate's: ``(co or cross, n_freq)``."""
    cells: np.ndarray
    """Each cell's, in an endless array of its own kind: ``(kinds, co or cross, n_freq)``."""
    orders: list[Orders]
    """The endless chessboard's diffraction orders, if they were asked for."""


@dataclass(frozen=True, eq=False)
class PanelModel:
    """A panel under one wave: by local periodicity, or as a full-wave endless chessboard."""

    cells: Sequence[np.ndarray]
    stack: Stack
    panel: Panel
    is_full_wave: bool = False
    accuracy: Accuracy = "standard"
    wave: Wave = NORMAL
    progress: Progress = quietly

    def __post_init__(self) -> None:
        self.panel.check_cells(len(self.cells))
        if self.is_full_wave and not (self.panel.is_chessboard and len(self.cells) == 2):
            raise InputError("--full-wave solves a chessboard, and this panel is none")

    @property
    def name(self) -> str:
        return "full-wave chessboard" if self.is_full_wave else "local periodicity"

    def solve(self, freq_hz: np.ndarray, with_orders: bool = False) -> PanelReflection:
        """The panel at these frequencies. Raises as `solve_board` does."""
        stack, accuracy, wave, progress = self.stack, self.accuracy, self.wave, self.progress
        if not self.is_full_wave:
            cells = reflect_cells(self.cells, freq_hz, stack, accuracy, wave, progress)
            return PanelReflection(mean_gamma(self.panel, cells), cells, [])
        (first, second), size = self.cells, self.panel.supercell
        board = solve_board(
            first, second, freq_hz, stack, size, accuracy, wave, with_orders, progress=progress
        )
        # An odd number of supercells has one more of the first kind.
        surplus = mean_gamma(self.panel, board.cells) - board.cells.mean(axis=0)
        return PanelReflection(passive(board.reflection + surplus), board.cells, board.orders)

    def band(self, freq_hz: np.ndarray, solved: PanelReflection) -> Band:
        """The specular reflection at those frequencies, and wherever it may be worse between."""
        effort = BOARD if self.is_full_wave else CELLS
        return search_band(lambda hz: self.solve(hz).specular, freq_hz, solved.specular, effort)
