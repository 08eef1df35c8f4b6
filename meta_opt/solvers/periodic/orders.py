"""The plane waves that leave a solved cell: every diffraction order, on both sides."""

from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic.band import Band, whole_band
from meta_opt.solvers.periodic.layers import Ports, Wave
from meta_opt.solvers.periodic.sweep import Swept
from meta_opt.solvers.periodic.tables import Tables


class Orders(NamedTuple):
    indices: np.ndarray
    """(m, n) of each order ``(orders, 2)``, which adds 2 pi (m, n) / P to the wave's (kx, ky)."""
    power: np.ndarray
    """Its share of the incident power, reflected and transmitted: ``(n_freq, 2, orders)``."""
    specular: np.ndarray
    """The amplitudes of order (0, 0): ``(n_freq, reflected or transmitted, TE or TM)``."""

    def reflection(self, wave: Wave) -> np.ndarray:
        """The specular reflection of the incident `wave`: ``(n_freq, co or cross)``."""
        return self.specular[:, 0, :: 1 if wave.is_te else -1]

    @property
    def diffracted(self) -> np.ndarray:
        """The power in all other orders, on both sides: ``(n_freq,)``."""
        return self.power[..., self.indices.any(axis=1)].sum(axis=(1, 2))


def has_lobes(tables: Tables) -> bool:
    """Whether any order but the specular one can travel, at some frequency of the sweep."""
    top = tables.k0.max(keepdims=True)
    return bool((np.hypot(*tables.near_wavenumbers(top)) < top).sum() > 1)


def orders_of(swept: Swept, incident: int = 0, band: Band | None = None) -> Orders:
    """The waves that one of the solved ports drives, over the sweep or at a band close to it.

    Only those that leave by a solved port are stationary. The others are good to about the root of
    the sweep's tolerance.
    """
    tables, whole = swept.tables, band or swept.tables.kept(whole_band)
    grid, k0, wave, port = tables.grid, whole.k0, tables.wave, swept.ports[incident]
    ky, kx = tables.near_wavenumbers(k0)
    kept = [np.flatnonzero((abs(each) < k0.max()).any(axis=-1)) for each in (ky, kx)]
    ky, kx, rows, columns = (
        ky[kept[0]],
        kx[kept[1]],
        tables.near_rows[kept[0]],
        tables.near_columns[kept[1]],
    )
    modes = np.zeros((tables.films, 2, len(rows), len(columns), len(k0)), complex)
    for model, own, filled, picked in swept.models(band):
        modes[..., filled] = model.near_modes(own, incident)[:, :, kept[0][:, None], kept[1]][
            ..., picked
        ]

    # Each mode as the Fourier coefficient of a wave that travels along -k.
    sy, sx, root = grid.y.pulse(ky), grid.x.pulse(kx), grid.stretch**0.5
    norms = np.outer(grid.y.mode_norms[rows], grid.x.mode_norms[columns])[..., None]
    scale = sx * sy / (norms * grid.pixels)
    jx, jy = modes[:, 0] * sx * scale * root, -modes[:, 1] * sy * scale / root
    k = np.hypot(ky, kx)
    heading = np.where(k > 0, -(kx + 1j * ky) / np.maximum(k, 1e-300), complex(*wave.heading))
    along = np.stack([jy * heading.real - jx * heading.imag, jx * heading.real + jy * heading.imag])
    waves = -(Ports.of(tables.stack, k, k0).coupling * along[:, None]).sum(axis=2)
    waves[int(not port.is_te), 1, 0, 0] += whole.bare(port._replace(is_behind=True), port)
    for leaving, values in zip(swept.ports, swept.amplitudes(band)[..., incident].T, strict=True):
        waves[int(not leaving.is_te), int(leaving.is_behind), 0, 0] = values

    power, indices = (abs(waves) ** 2).sum(axis=0), []
    for dimension, (axis, places) in enumerate(zip(grid, (rows, columns), strict=True), start=1):
        indices.append(-axis.modes[places])
        if axis.is_mirrored:
            indices[-1] = np.r_[indices[-1], axis.modes[places[1:]]]
            power = power.take(abs(indices[-1]), axis=dimension)
    pairs = np.stack(np.meshgrid(indices[1], indices[0]), axis=-1).reshape(-1, 2)
    power = power.reshape(2, -1, len(k0)).transpose(2, 0, 1)
    return Orders(pairs, power, waves[:, :, 0, 0].T)
