"""A panel of given cells under one wave, in any of some shapes."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from meta_opt.errors import AccuracyWarning, InputError
from meta_opt.geometry.bends import Severity, Shape
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import as_cells, is_centred, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.bent import optics
from meta_opt.solvers.bent.limits import MAX_SAMPLES, check_severity, checked_lit_side
from meta_opt.solvers.bent.table import ReflectionTable, solve_table
from meta_opt.solvers.periodic.layers import NORMAL, Wave, checked_frequencies, grating_onset_hz
from meta_opt.solvers.periodic.settings import MAX_THETA_DEG, Accuracy
from meta_opt.solvers.surface.directions import unit_vectors
from meta_opt.solvers.vacuum import C0_M_PER_S

_LEAST_TABLE_DEG = 1.0


class BentField(NamedTuple):
    """Far fields in metres, whose squared sizes are RCS in square metres.

    Each is ``(*directions, TE or TM, co or cross, n_freq)``, for both incident polarisations.
    """

    panel_m: np.ndarray
    metal_m: np.ndarray
    """Of a metal sheet of the same shape."""

    @property
    def parts_m2(self) -> np.ndarray:
        """The RCS of both in each polarisation: the fields' squares, along a new first axis."""
        return np.square(np.abs(self))

    @property
    def rcs_m2(self) -> np.ndarray:
        """The panel's total RCS, ``(*directions, TE or TM, n_freq)``."""
        return self.parts_m2[0].sum(axis=-2)

    @property
    def metal_m2(self) -> np.ndarray:
        """The metal sheet's, likewise."""
        return self.parts_m2[1].sum(axis=-2)


class BentPanel:
    """A coded panel by physical optics, with each cell reflecting at its own angle of incidence.

    The cells are solved over angle when a shape first needs that, and later shapes reuse it.

    Args:
        cells: A whole cell for each code.
        stack: Their layers.
        panel: Their arrangement, when flat.
        freq_hz: The frequencies.
        wave: Its direction. Both polarisations are solved.
        accuracy: Of the cells' reflection.
        progress: Is told of the cells' angles as they are solved.

    Raises:
        InputError: For a code with no cell, or frequencies or an angle that cannot be solved.
    """

    def __init__(
        self,
        cells: Sequence[np.ndarray] | np.ndarray,
        stack: Stack,
        panel: Panel,
        freq_hz: np.ndarray,
        wave: Wave = NORMAL,
        accuracy: Accuracy = "standard",
        progress: Progress = quietly,
    ) -> None:
        self.cells = [as_cells(each) for each in cells]
        self.stack, self.panel, self.wave = stack, panel, wave
        self.freq_hz = checked_frequencies(freq_hz, stack, wave)
        panel.check_cells(len(cells))
        if panel.lattice != stack.lattice:
            raise InputError(f"the panel must have the stack's period, {stack.lattice.in_words()}")
        if not self.freq_hz.min() > 0:
            raise InputError("a bent panel needs frequencies above zero")
        if len(cells) * len(self.freq_hz) > MAX_SAMPLES:
            raise InputError(f"cells times frequencies may be {MAX_SAMPLES:,} at most when bent")
        self._accuracy, self._progress = accuracy, progress
        self._needed: tuple[float, set[float | None]] = (_LEAST_TABLE_DEG, set())

    @property
    def wavelength_mm(self) -> float:
        """The shortest."""
        return C0_M_PER_S / self.freq_hz.max() * 1e3

    @property
    def k_per_m(self) -> torch.Tensor:
        return torch.tensor(2 * np.pi / C0_M_PER_S * self.freq_hz).float()

    def admit(self, severity: Severity) -> None:
        """Prepare for shapes up to `severity`. Raises `InputError` if the model cannot take them.

        It solves nothing. Admit all shapes first, and one table serves them all.
        """
        wave, plane = self.wave, severity.plane_deg
        check_severity(severity, self.freq_hz.min(), wave.theta_deg, self.stack.transmits)
        if plane is not None and wave.slant[int(plane == 0)]:  # it comes from outside that plane
            plane = None
        theta_deg, planes = self._needed
        steepest = min(wave.theta_deg + severity.slope_deg, MAX_THETA_DEG)
        planes = {plane} if planes <= {plane} else {None}
        needed = max(theta_deg, steepest), planes
        if needed != self._needed:
            self._needed = needed
            vars(self).pop("table", None)

    @cached_property
    def table(self) -> ReflectionTable:
        """The cells' reflection at the angles of the shapes admitted so far."""
        (theta_deg, planes), stack = self._needed, self.stack
        plane = next(iter(planes), None)
        # An order that returns to the source leaves at the onset of grazing incidence, over sin.
        onset_hz = grating_onset_hz(stack, 90, all(map(is_centred, self.cells)))
        if self.freq_hz.max() > (back_hz := onset_hz / np.sin(np.radians(theta_deg))):
            warnings.warn(
                f"above {back_hz / 1e9:.4g} GHz the steepest cells can send a grating lobe back to "
                "the source, which the bent panel's RCS leaves out",
                AccuracyWarning,
                stacklevel=2,
            )
        return solve_table(
            self.cells, stack, self.freq_hz, theta_deg, plane, self._accuracy, self._progress
        )

    def solve(self, shape: Shape, directions_deg: np.ndarray | None = None) -> BentField:
        """The far fields of the panel in one shape, and of a metal sheet of that shape.

        Args:
            shape: A `Cylinder` or a `NurbsShape`.
            directions_deg: Where they are seen from, as (theta, phi) ``(..., 2)`` with theta from
                -90 to 90. By default it is back toward the source, with no axis for directions.

        Raises:
            InputError: For a shape outside the model, or a direction behind the panel.
        """
        self.admit(shape.severity(self.panel.size_mm))
        corners_m = shape.corners_m(self.panel, self.wavelength_mm)
        field = self.field(torch.from_numpy(corners_m), directions_deg)
        return BentField(*field.numpy().astype(complex))

    def field(self, corners_m: torch.Tensor, directions_deg: np.ndarray | None) -> torch.Tensor:
        """`solve` for an admitted shape's corners, with a gradient: ``(panel or metal, ...)``."""
        toward = optics.source_of(self.wave) if directions_deg is None else _toward(directions_deg)
        coding, facets = self.panel.coding[::-1], optics.Facets.of(corners_m)
        rows, columns = (np.subtract(corners_m.shape[:2], 1) // coding.shape).tolist()
        codes = torch.tensor(subdivide(coding, (rows, columns)).ravel().astype(int))
        sheets = optics.currents(facets, codes, self.table, self.wave)
        field = optics.radiated(facets, sheets, self.wave, self.k_per_m, toward.reshape(1, -1, 3))
        field = torch.stack([field[..., 0, :], field[..., 1, :].flip(-1)], dim=-2).movedim(1, -1)
        return field.reshape(2, *toward.shape[:-1], 2, 2, -1)


def _toward(directions_deg: np.ndarray) -> torch.Tensor:
    return torch.tensor(unit_vectors(checked_lit_side(directions_deg))[..., 0, :]).float()
