"""The whole panel at one frequency: its cells, its long waves and its walls.

Let J = S c be the long waves of the cells' coefficients c, E their field, and R the damping sheet.
The unknowns are c, the wave p = R J - E, and the walls' currents j:

    Z c = b + S^T E,    p = R S c - E,    Z_wall j = b_wall + E_wall.

Z is the `neighbours`' impedance. E comes from the damped `rim`, driven by p / R and j. The cells
and the rim are then both passive reflectors of p, so the iteration meets no resonance that the
panel does not have. One Gauss-Seidel sweep over the three preconditions it.
"""

import copy
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, gcrotmk

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.finite.model import Model
from meta_opt.solvers.finite.plane_waves import Directions, PlaneWaves
from meta_opt.solvers.finite.rim import SHEET, Rim
from meta_opt.solvers.finite.vertical import TE, TM
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.simd import WIDTH
from meta_opt.solvers.vacuum import per_eta0

_ROOT = np.float32(SHEET**0.5)
_STEPS, _RESTARTS = 20, 100


class Solution(NamedTuple):
    """The unknowns under one wave. Each is smooth in frequency."""

    cells: np.ndarray
    """c: ``(cells, count)``."""
    waves: np.ndarray
    """p."""
    x_current: np.ndarray
    y_current: np.ndarray
    """j on the walls that x crosses, and on those that y crosses."""
    x_field: np.ndarray
    y_field: np.ndarray
    """The field there, less that of the endless bare stack."""


class System:
    """The equations of a `model` at one frequency. They serve any wave, on any thread."""

    def __init__(self, model: Model, freq_hz: float) -> None:
        self._model, self._freq_hz, self._column = model, freq_hz, model.column(freq_hz)
        self._rim, self._bare = Rim(*model.sides[::-1], self._column), self._column.layers()
        self._sheets = per_eta0(model.drawing.stack.sheet_impedances(np.array([freq_hz])))[:, 0]
        self._count = model.neighbours.basis.shape[1]
        self._relax = model.neighbours.at(self._column.k0, self._sheets, self._count)
        own = np.moveaxis(self._rim.impedance.diagonal(axis1=1, axis2=2), -1, 1) / SHEET
        share = model.spreading.long_share
        # The step in p that would be exact if the cells were one more damping sheet.
        self._step = 1 / ((1 - share) * (1 - own) + share / 2)
        self._echo = (1 - 2 * own) * self._step - 1
        self._shapes = [(model.drawing.kinds.size, self._count), own.shape]
        self._shapes += [each.shape for each in self._rim.scales]
        self._ends = np.cumsum([np.prod(shape) for shape in self._shapes])

    def with_fewer_currents(self) -> System:
        """The same, without the weakest currents of each cell's basis."""
        fewer = copy.copy(self)
        fewer._relax = self._model.neighbours.at(self._column.k0, self._sheets, self._count - WIDTH)
        return fewer

    def solve(self, wave: Wave, tolerance: float, start: Solution | None = None) -> Solution:
        """Under a unit wave, to this relative residual.

        Raises:
            ConvergenceError: The iteration does not converge.
        """
        drive, wall_drives = self._drives(wave)
        size, scales = self._ends[-1], self._rim.scales
        first = self._sweep(np.zeros(size, np.complex64), drive, wall_drives)
        operator = LinearOperator((size, size), lambda x: x - self._sweep(x), dtype=np.complex64)
        guess = start and _joined(
            start.cells, start.waves, start.x_current * scales[0], start.y_current * scales[1]
        )
        state, failed = gcrotmk(operator, first, guess, rtol=tolerance, m=_STEPS, maxiter=_RESTARTS)
        if failed:
            raise ConvergenceError(
                f"the finite panel did not converge at {self._freq_hz / 1e9:g} GHz, where it "
                "resonates too sharply. Move that frequency, or give the layers their loss"
            )
        cells, waves, *currents = self._parts(state)
        fields = (e - b for e, b in zip(self._rim.air.fields(currents), wall_drives, strict=True))
        return Solution(cells, waves, *currents, *fields)

    def _drives(self, wave: Wave) -> tuple[np.ndarray, list[np.ndarray]]:
        """b, and b_wall."""
        spreading, polarisation = self._model.spreading, TE if wave.is_te else TM
        waves = PlaneWaves(self._column, self._bare, Directions.of(wave.theta_deg, wave.phi_deg))
        along_y, along_x = spreading.waves(waves.k)
        on_films = waves.on_films[:, polarisation, 0].T[..., None, None] * (along_y.mT @ along_x)
        jumps = [waves.on_walls(self._model.sides, axis) for axis in (0, 1)]
        electric, magnetic = zip(*(each.of_one(polarisation) for each in jumps), strict=True)
        outside = self._rim.air.fields(list(magnetic))
        return spreading.from_grid(on_films), [*map(np.add, electric, outside, strict=True)]

    def _parts(self, state: np.ndarray) -> list[np.ndarray]:
        """c, p over the root of R, and both j."""
        flat = np.split(state, self._ends[:-1])
        cells, waves, *scaled = map(np.reshape, flat, self._shapes, strict=True)
        return [cells, waves, *map(np.divide, scaled, self._rim.scales, strict=True)]

    def _sweep(
        self, state: np.ndarray, drive: np.ndarray | None = None, wall_drives: list | None = None
    ) -> np.ndarray:
        spreading, rim = self._model.spreading, self._rim
        cells, waves, *currents = self._parts(state)
        minus_field, on_walls = rim.fields(waves / _ROOT, currents)
        mismatch = SHEET * spreading.to_modes(cells) + minus_field - _ROOT * waves
        on_cells = spreading.from_modes(self._echo * mismatch - minus_field)
        if drive is not None and wall_drives:
            on_cells += drive
            on_walls = [*map(np.subtract, on_walls, wall_drives, strict=True)]
        scaled = (
            -scale * np.matvec(admittance, field)
            for scale, admittance, field in zip(rim.scales, rim.admittances, on_walls, strict=True)
        )
        return _joined(self._relax(cells, on_cells), waves + self._step * mismatch / _ROOT, *scaled)


def _joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([each.ravel() for each in parts], dtype=np.complex64)
