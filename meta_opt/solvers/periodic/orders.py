"""The plane waves that leave a solved cell: every diffraction order, on both sides."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic import aliases
from meta_opt.solvers.periodic.layers import Ports, Wave
from meta_opt.solvers.periodic.sweep import Model, sweep
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.periodic.transforms import transform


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


def solve_orders(
    tables: Tables,
    pattern: np.ndarray,
    films_ohms: Sequence[complex],
    tolerance: float,
    coarse: Model | None = None,
    wanted: np.ndarray | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[Orders, Model]:
    """As `sweep`. Only Γ is stationary: other waves are good to about the root of `tolerance`."""
    grid, k0, wave = tables.grid, tables.k0, tables.wave
    rows, columns = (
        np.flatnonzero(2 * np.pi * abs(axis.modes) < k0.max() + abs(shift).max())
        for axis, shift in zip(grid, tables.shifts, strict=True)
    )
    modes = np.zeros((tables.films, 2, len(rows), len(columns), len(k0)), complex)

    def observe(indices: tuple[int, ...], current: np.ndarray) -> None:
        spectrum = np.empty_like(current[0, 0])
        for film, field in np.ndindex(modes.shape[:2]):
            transform(tables.plans, field, False, current[film, field], spectrum)
            modes[film, field][..., list(indices)] = spectrum[rows[:, None], columns]

    gamma, model = sweep(
        tables, pattern, films_ohms, tolerance, coarse, wanted, observe, advance=advance
    )

    # Each mode as the Fourier coefficient of a wave that travels along -k.
    ky, kx = tables.wavenumbers(rows, columns)
    sy, sx = aliases.pulse(grid.y, ky), aliases.pulse(grid.x, kx)
    norms = np.outer(grid.y.mode_norms[rows], grid.x.mode_norms[columns])[..., None]
    scale = sx * sy / (norms * grid.y.pixels * grid.x.pixels)
    jx, jy = modes[:, 0] * sx * scale, -modes[:, 1] * sy * scale
    k = np.hypot(ky, kx)
    heading = np.where(k > 0, -(kx + 1j * ky) / np.maximum(k, 1e-300), complex(*wave.heading))
    along = np.stack([jy * heading.real - jx * heading.imag, jx * heading.real + jy * heading.imag])
    waves = -(Ports.of(tables.stack, k, k0).coupling * along[:, None]).sum(axis=2)
    own = int(not wave.is_te)
    waves[own, 1, 0, 0] += tables.bare[1]
    waves[own, 0, 0, 0] = gamma

    power, indices = (abs(waves) ** 2).sum(axis=0), []
    for dimension, (axis, places) in enumerate(zip(grid, (rows, columns), strict=True), start=1):
        indices.append(-axis.modes[places])
        if axis.is_mirrored:
            indices[-1] = np.r_[indices[-1], axis.modes[places[1:]]]
            power = power.take(abs(indices[-1]), axis=dimension)
    pairs = np.stack(np.meshgrid(indices[1], indices[0]), axis=-1).reshape(-1, 2)
    power = power.reshape(2, -1, len(k0)).transpose(2, 0, 1)
    return Orders(pairs, power, waves[:, :, 0, 0].T), model
