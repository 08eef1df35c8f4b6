"""Plane waves on the bare stack: what drives the panel, and by reciprocity its far field.

Inside the column, the field is that of the endless bare stack plus a rest, and outside it is the
incident wave plus a rest. So the rest jumps at the walls, by what the endless stack scatters.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from meta_opt.solvers.finite.lateral import Side
from meta_opt.solvers.finite.vertical import TE, TM, Column, Modes


class Directions(NamedTuple):
    """Of waves that come in. Each array is ``(waves,)``."""

    sine: np.ndarray
    cosine: np.ndarray
    """Of theta; negative for a wave from behind."""
    heading: np.ndarray
    """The azimuth that it travels toward, in radians."""

    @classmethod
    def of(cls, theta_deg: ArrayLike, heading_deg: ArrayLike) -> Directions:
        theta, heading = np.radians(np.broadcast_arrays(theta_deg, heading_deg)).reshape(2, -1)
        return cls(np.sin(theta), np.cos(theta), heading)

    @property
    def slant(self) -> np.ndarray:
        """(kx, ky) over k0: ``(2, waves)``."""
        return self.sine * np.array([np.cos(self.heading), np.sin(self.heading)])


class Jumps(NamedTuple):
    """What the endless bare stack scatters, on a pair of `walls`."""

    electric: np.ndarray
    magnetic: np.ndarray
    """E, and n x H for the outward n: ``(TM or TE, even or odd, waves, unknown)``."""
    series: np.ndarray
    """The waves' phase along the walls: ``(sin or cos, waves, mode)``."""

    def of_one(self, polarisation: int) -> tuple[np.ndarray, np.ndarray]:
        """Both as fields on the walls, if there is only one wave."""
        unknowns = self.electric.shape[-1]
        along = self.series[(np.arange(unknowns) > unknowns // 2).astype(int), 0].T
        electric, magnetic = (each[polarisation] * along for each in (self.electric, self.magnetic))
        return electric.astype(np.complex64), magnetic.astype(np.complex64)

    def reaction(self, current: np.ndarray, field: np.ndarray) -> np.ndarray:
        """With a current and a field on the walls: ``(TM or TE, waves)``."""
        (sines, cosines), first_normal = self.series, current.shape[-1] // 2 + 1
        both = np.stack([current, field])
        spectra = sines @ both[..., :first_normal], cosines @ both[..., first_normal:]
        current, field = np.concatenate(spectra, axis=-1)
        return (self.electric * current + self.magnetic * field).sum(axis=(1, 3))


class PlaneWaves:
    """Unit waves from some directions. Arrays begin ``(TM or TE, waves)``.

    Args:
        column: The elements in z.
        modes: Its modes with no film.
        directions: Where the waves come from.
    """

    def __init__(self, column: Column, modes: Modes, directions: Directions) -> None:
        sine, cosine, heading = directions
        self._column, k0 = column, column.k0
        self.k = k0 * directions.slant
        phase = np.exp(1j * k0 * np.outer(cosine, column.z))
        strength = np.stack([cosine, np.ones_like(cosine)])[..., None]
        tangential, normal = strength * phase, sine[:, None] * phase

        # The layers' polarisation is the source. The modes take j Ez as their normal field.
        source = k0**2 * (tangential * column.contrast) @ column.at_points
        normal_source = 1j * k0**2 * (normal * column.normal_contrast) @ column.normal_at_points
        k = k0 * sine[:, None]
        amplitudes = k * source @ modes.tangential
        amplitudes[TM] += normal_source @ modes.normal
        amplitudes *= (modes.polarisation == np.c_[[TM, TE]][:, None]) / (k**2 - modes.squares)
        along = k * amplitudes @ modes.tangential.T + source @ modes.local
        upward = -1j * amplitudes @ modes.normal.T

        cos, sin = np.cos(heading), np.sin(heading)
        self._axes = np.array([[cos, -sin], [sin, cos]])[..., None]  # (x or y, TM or TE, waves, 1)
        self._scattered = (self._axes * along, upward)
        normal = np.stack([normal, 0 * normal])
        self._incident = (tangential, normal)
        self._total = (
            tangential + along @ column.at_points.T,
            normal + upward @ column.normal_at_points.T,
        )
        on_films = strength * np.exp(1j * k0 * np.outer(cosine, column.film_z))
        self.on_films = self._axes * (on_films + along[..., column.films])
        """The total field: ``(x or y, TM or TE, waves, films)``."""

    def on_walls(self, sides: tuple[Side, Side], axis: int) -> Jumps:
        """On the walls that this axis crosses, 0 for x. The `sides` are along x and along y."""
        column, (tangential, upward) = self._column, self._scattered
        across, along = tangential[axis], tangential[1 - axis]
        k_across, k_along = self.k[axis, :, None], self.k[1 - axis, :, None]
        magnetic = (
            (k_along * across - k_across * along) @ column.mass,
            1j * across @ column.derivative.T - k_across * upward,
        )
        half = k_across * sides[axis].length / 2
        even_and_odd = np.sqrt(2) * np.array([np.cos(half), 1j * np.sin(half)])
        return Jumps(
            np.concatenate([along, upward], -1)[:, None] * even_and_odd,
            np.concatenate(magnetic, -1)[:, None] * even_and_odd[::-1] / -column.k0,
            sides[1 - axis].series(self.k[1 - axis]).astype(np.complex64),
        )

    def layers_reaction(self, other: PlaneWaves) -> np.ndarray:
        """These waves in free space, with the currents that the `other` waves drive in the layers.

        That is for a unit area of the endless stack: ``(TM or TE, waves, TM or TE, other waves)``.
        """
        column, (tangential, normal) = self._column, self._incident
        theirs = other._axes * other._total[0] * column.contrast
        reaction = np.tensordot(self._axes * tangential, theirs, ([0, 3], [0, 3]))
        reaction += np.tensordot(normal, other._total[1] * column.normal_contrast, (2, 2))
        return 1j * column.k0 * reaction
