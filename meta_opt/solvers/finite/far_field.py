"""The far field of a solved panel, by reciprocity with the `plane_waves` on its bare stack.

It has three parts: the endless stack's own currents over the panel's outline, the films' currents,
and the walls'. An *amplitude* is over that of a metal plate seen from straight above, so its square
times 4 pi A^2 / lambda^2 is the RCS.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from meta_opt.solvers.finite.model import Model
from meta_opt.solvers.finite.plane_waves import Directions, PlaneWaves
from meta_opt.solvers.finite.system import Solution
from meta_opt.solvers.finite.vertical import TE, TM
from meta_opt.solvers.periodic.layers import Wave

_CHUNK = 512  # directions
_PEAKS, _FOLLOWED = 12, 2
_STEPS = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])


class FarField:
    """Of one `solution` of a model, at its frequency and under its wave.

    `offsets` ``(kinds, co or cross)`` are added to the cells' specular reflections, as apertures.
    """

    def __init__(
        self, model: Model, freq_hz: float, wave: Wave, solution: Solution, offsets: np.ndarray
    ) -> None:
        self._model, self._wave, self._solution = model, wave, solution
        self._column, self._offsets = model.column(freq_hz), offsets
        self._modes = self._column.layers()
        self._incident = self._waves(Directions.of(wave.theta_deg, wave.phi_deg))
        self._lengths = np.c_[[side.length for side in model.sides]]

    def amplitudes(self, directions_deg: np.ndarray) -> np.ndarray:
        """Toward (theta, phi) ``(..., 2)``: ``(..., co or cross)``, in Ludwig's third sense."""
        flat, wave = np.reshape(directions_deg, (-1, 2)), self._wave
        parts = []
        for theta, phi in (each.T for each in np.array_split(flat, 1 + len(flat) // _CHUNK)):
            waves = self._waves(Directions.of(theta, phi + 180))
            along_theta, along_phi = self._reaction(waves) / (2 * self._model.area)
            turn = np.radians(phi - wave.phi_deg)
            tm = along_theta * np.cos(turn) - along_phi * np.sin(turn)
            te = along_theta * np.sin(turn) + along_phi * np.cos(turn)
            polarised = np.stack([te, tm] if wave.is_te else [tm, te], axis=-1)
            parts.append(polarised + self._apertures(waves, theta))
        return np.concatenate(parts).reshape(np.shape(directions_deg))

    def specular(self) -> np.ndarray:
        """Over a plate's at the same angle, as a cell's reflection is: ``(co or cross,)``."""
        theta_deg, phi_deg, _ = self._wave
        return self.amplitudes(np.array([theta_deg, phi_deg])) / np.cos(np.radians(theta_deg))

    def monostatic(self) -> np.ndarray:
        """The `amplitudes` back toward the source."""
        return self.amplitudes(np.array([self._wave.theta_deg, self._wave.phi_deg + 180]))

    def largest_lobe(self) -> tuple[np.ndarray, np.ndarray]:
        """On the lit side: its (theta, phi) in degrees, and its `amplitudes`."""
        step = np.minimum(np.pi / (self._column.k0 * self._lengths), 0.1)  # half a lobe
        peaks = np.c_[self._wave.slant, self._film_peaks(step)]
        levels = self._levels(peaks)
        for zoom, kept in ((2, _PEAKS // 2), (6, _FOLLOWED)):
            best = np.argsort(-levels)[:kept]
            peaks, levels, near = peaks[:, best], levels[best], step / zoom
            around = self._levels(peaks[:, None] + (near * _STEPS)[..., None]).reshape(2, 2, -1)
            bend = np.maximum(2 * levels - around.sum(axis=1), 1e-12)
            moved = peaks + near * ((around[:, 1] - around[:, 0]) / (2 * bend)).clip(-2, 2)
            peaks, levels = np.c_[peaks, moved], np.r_[levels, self._levels(moved)]
        direction = _angles_deg(peaks[:, levels.argmax()])
        return direction, self.amplitudes(direction)

    def _levels(self, slants: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.amplitudes(_angles_deg(slants)), axis=-1)

    def _film_peaks(self, step: np.ndarray) -> np.ndarray:
        """The (u, v) of the highest lobes of the films' currents, less their specular part."""
        k0, spreading = self._column.k0, self._model.spreading
        u, v = (each * np.arange(-(1 // each), 1 // each + 1) for each in step[:, 0])
        along_y, along_x = spreading.y.waves(-k0 * v)[::-1], spreading.x.waves(-k0 * u)
        back_y, back_x = spreading.waves(-self._incident.k)
        spectrum = along_y @ self._grid @ along_x.mT
        across, down = (
            self._outline(k, k0 * w - self._incident.k[k]) for k, w in enumerate((u, v))
        )
        spectrum -= back_y @ self._grid @ back_x.mT * np.outer(down, across)

        theta_deg = np.linspace(0, 89, 16)
        on_films = abs(self._waves(Directions.of(theta_deg, 0)).on_films[[0, 1], [TM, TE]])
        directions = _angles_deg(np.array(np.meshgrid(u, v)))
        turn, nearest = np.radians(directions[..., 1]), (directions[..., 0] / 6).round().astype(int)
        cos, sin, (x, y) = np.cos(turn), np.sin(turn), spectrum.swapaxes(0, 1)
        weights = np.moveaxis(on_films[:, nearest], -1, 1)
        parts = (np.array([cos * x + sin * y, cos * y - sin * x]) * weights).sum(axis=1)
        level = np.linalg.norm(parts, axis=0) * (np.hypot(u, v[:, None]) <= 1)
        rows, columns = np.nonzero(level == ndimage.maximum_filter(level, 3))
        best = np.argsort(-level[rows, columns])[:_PEAKS]
        return np.array([u[columns[best]], v[rows[best]]])

    def _outline(self, axis: int, k: np.ndarray) -> np.ndarray:
        """The mean of e^{-jkx} along one side."""
        return np.sinc(k * self._lengths[axis] / (2 * np.pi))

    def _waves(self, directions: Directions) -> PlaneWaves:
        return PlaneWaves(self._column, self._modes, directions)

    @cached_property
    def _grid(self) -> np.ndarray:
        return self._model.spreading.to_grid(self._solution.cells)

    def _reaction(self, waves: PlaneWaves) -> np.ndarray:
        """Of waves in free space, with all of the panel's currents: ``(TM or TE, waves)``."""
        model, solution, k = self._model, self._solution, waves.k + self._incident.k
        total = waves.layers_reaction(self._incident)[:, :, TE if self._wave.is_te else TM, 0]
        total *= model.area * self._outline(0, k[0]) * self._outline(1, k[1])
        along_y, along_x = model.spreading.waves(waves.k)
        total += np.einsum("apwf,faw->pw", waves.on_films, (along_y @ self._grid * along_x).sum(-1))
        total += waves.on_walls(model.sides, 0).reaction(solution.x_current, solution.x_field)
        return total + waves.on_walls(model.sides, 1).reaction(solution.y_current, solution.y_field)

    def _apertures(self, waves: PlaneWaves, theta_deg: np.ndarray) -> np.ndarray:
        """The `offsets`, by physical optics: ``(waves, co or cross)``."""
        kinds, factors = self._model.drawing.kinds, []
        for k, length, count in zip(
            waves.k + self._incident.k, self._lengths[:, 0], kinds.shape[::-1], strict=True
        ):
            turn, places = k[:, None] * length / count, np.arange(count) - (count - 1) / 2
            factors.append(np.exp(-1j * turn * places) * np.sinc(turn / (2 * np.pi)) / count)
        fields = (factors[1] @ np.moveaxis(self._offsets[kinds], -1, 0) * factors[0]).sum(axis=-1)
        cosines = np.cos(np.radians(theta_deg)) + np.cos(np.radians(self._wave.theta_deg))
        return (fields * cosines.clip(min=0) / 2).T


def _angles_deg(slants: np.ndarray) -> np.ndarray:
    """(u, v) ``(2, ...)`` as (theta, phi) ``(..., 2)``."""
    u, v = slants
    theta = np.arcsin(np.hypot(u, v).clip(max=1))
    return np.stack([np.degrees(theta), np.degrees(np.arctan2(v, u)) % 360], axis=-1)
