"""A panel of given cells, and the model that says what it reflects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import Stack
from meta_opt.problems.worst_in_band import BOARD, CELLS, Band, search_band
from meta_opt.progress import Progress, quietly
from meta_opt.solvers import panel as far
from meta_opt.solvers.finite.far_field import FarField
from meta_opt.solvers.finite.panel import FinitePanel
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.orders import Orders
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.polarisation import passive, total

_SAME_LOBE = 5e-4  # in amplitude


class PanelReflection(NamedTuple):
    specular: np.ndarray
    """The panel's, over a metal plate's: ``(co or cross, n_freq)``."""
    cells: np.ndarray
    """Each cell's, in an endless array of its own kind: ``(kinds, co or cross, n_freq)``."""
    orders: list[Orders]
    """The endless chessboard's diffraction orders, if they were asked for."""


@dataclass(frozen=True, eq=False)
class PanelModel:
    """A panel under one wave: by local periodicity, or as a full-wave endless chessboard.

    The lobes and patterns of both are by local periodicity, at normal incidence.
    """

    cells: Sequence[np.ndarray]
    stack: Stack
    panel: Panel
    is_endless: bool = False
    accuracy: Accuracy = "standard"
    wave: Wave = NORMAL
    progress: Progress = quietly

    def __post_init__(self) -> None:
        self.panel.check_cells(len(self.cells))
        if self.is_endless and not (self.panel.is_chessboard and len(self.cells) == 2):
            raise InputError(
                "--endless and --orders solve a chessboard, and this panel is none; use --full-wave"
            )

    @property
    def name(self) -> str:
        return "full-wave chessboard, endless" if self.is_endless else "local periodicity"

    def local(self, freq_hz: np.ndarray) -> np.ndarray:
        """`PanelReflection.cells`."""
        return reflect_cells(
            self.cells, freq_hz, self.stack, self.accuracy, self.wave, self.progress
        )

    def solve(self, freq_hz: np.ndarray, with_orders: bool = False) -> PanelReflection:
        """The panel at these frequencies. Raises as `solve_board` does."""
        stack, accuracy, wave, progress = self.stack, self.accuracy, self.wave, self.progress
        if not self.is_endless:
            cells = self.local(freq_hz)
            return PanelReflection(far.mean_gamma(self.panel, cells), cells, [])
        (first, second), size = self.cells, self.panel.supercell
        board = solve_board(
            first, second, freq_hz, stack, size, accuracy, wave, with_orders, progress=progress
        )
        # An odd number of supercells has one more of the first kind.
        surplus = far.mean_gamma(self.panel, board.cells) - board.cells.mean(axis=0)
        return PanelReflection(passive(board.reflection + surplus), board.cells, board.orders)

    def band(self, freq_hz: np.ndarray, solved: PanelReflection) -> Band:
        """The specular reflection at those frequencies, and wherever it may be worse between."""
        effort = BOARD if self.is_endless else CELLS
        return search_band(lambda hz: self.solve(hz).specular, freq_hz, solved.specular, effort)

    def lobes(self, freq_hz: np.ndarray) -> far.PolarisedLobes | None:
        """The largest full-wave lobes, if this model has them."""
        return None

    def bistatic_m2(self, freq_hz: np.ndarray, directions_deg: np.ndarray) -> np.ndarray:
        """The RCS toward (theta, phi) ``(..., 2)``: ``(n_freq, ..., co or cross)``."""
        rcs_m2 = [
            [far.bistatic_m2(self.panel, part, hz, directions_deg) for part in both]
            for both, hz in zip(self.local(freq_hz).T, freq_hz, strict=True)
        ]
        return np.moveaxis(np.array(rcs_m2), 1, -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class FinitePanelModel(PanelModel):
    """The panel as it is built, full-wave. Its methods raise as `FinitePanel` does."""

    band_hz: np.ndarray
    """Frequencies that span all that will be asked for."""

    @cached_property
    def solver(self) -> FinitePanel:
        given = (self.cells, self.panel, self.band_hz, self.stack, self.accuracy, self.wave)
        return FinitePanel(*given, progress=self.progress)

    @property
    def name(self) -> str:
        return "full-wave finite panel"

    def solve(self, freq_hz: np.ndarray, with_orders: bool = False) -> PanelReflection:
        return PanelReflection(self.solver.specular(freq_hz), self.local(freq_hz), [])

    def band(self, freq_hz: np.ndarray, solved: PanelReflection) -> Band:
        return search_band(self.solver.specular, freq_hz, solved.specular, BOARD)

    def lobes(self, freq_hz: np.ndarray) -> far.PolarisedLobes:
        found = self.solver.far_fields(freq_hz, FarField.largest_lobe)
        directions_deg, amplitudes = map(np.array, zip(*found, strict=True))
        # Between solved frequencies the two are interpolated apart, and must still agree.
        specular = self.solver.specular(freq_hz).T * np.cos(np.radians(self.wave.theta_deg))
        is_specular = total(amplitudes.T) < total(specular.T) + _SAME_LOBE
        directions_deg[is_specular] = self.wave.theta_deg, self.wave.phi_deg % 360
        amplitudes[is_specular] = specular[is_specular]
        return far.PolarisedLobes(directions_deg, self._in_m2(freq_hz, amplitudes))

    def bistatic_m2(self, freq_hz: np.ndarray, directions_deg: np.ndarray) -> np.ndarray:
        found = self.solver.far_fields(freq_hz, lambda field: field.amplitudes(directions_deg))
        return self._in_m2(freq_hz, np.array(found))

    def monostatic_m2(self, freq_hz: np.ndarray, directions_deg: np.ndarray) -> np.ndarray:
        """For radars at (theta, phi) ``(..., 2)``: ``(n_freq, ..., TM or TE, co or cross)``."""
        directions = directions_deg.reshape(-1, 2)
        waves = [
            Wave.coming_from(theta, phi, is_te)
            for theta, phi in directions
            for is_te in (False, True)
        ]
        rcs_m2 = self._in_m2(freq_hz, self.solver.monostatic(freq_hz, waves))
        return rcs_m2.reshape(len(freq_hz), *directions_deg.shape[:-1], 2, 2)

    def _in_m2(self, freq_hz: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        return (abs(amplitudes.T) ** 2 * far.plate_m2(self.panel, freq_hz)).T
