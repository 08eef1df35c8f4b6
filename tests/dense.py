"""A plain moment method: the whole cell, direct Floquet sums, and a dense solve."""

import numpy as np

from meta_opt.solvers.periodic import layers
from meta_opt.solvers.vacuum import ETA0_OHM


def dense_reflection(cell, stack, freq_hz, theta_deg=0, phi_deg=0, aliases=24):
    """The (TE, TM) matrix of a whole cell ``(films, N, N)`` whose rows rise along y."""
    size, k0, phi = cell.shape[-1], layers.wavenumber(stack, np.array(freq_hz)), np.radians(phi_deg)
    along, middle = k0 * np.sin(np.radians(theta_deg)) + 1e-9, aliases * size
    modes = 2 * np.pi * np.arange(-middle, middle + 1)
    kx, ky = np.meshgrid(modes + along * np.cos(phi), modes + along * np.sin(phi))
    k = np.hypot(kx, ky)
    te, tm = layers.mode_impedances(stack, k, k0)
    sx, sy = np.sinc(kx / (2 * np.pi * size)), np.sinc(ky / (2 * np.pi * size))
    # Spectra of rooftops centred on each pixel's left and lower edge, for waves e^{-jkx}.
    shape = [sx * sx * sy * np.exp(-0.5j * kx / size), sx * sy * sy * np.exp(-0.5j * ky / size)]
    unit = [kx / k, ky / k]
    sets = [(film, a) for film in range(len(cell)) for a in (0, 1)]
    places = {
        (film, a): np.argwhere(cell[film] & np.roll(cell[film], 1, 1 - a)) for film, a in sets
    }
    waves = np.exp(-1j * np.outer(np.arange(size), modes) / size)

    def block(row, column):
        (film, a), (other, b) = row, column
        impedance = (tm - te)[film, other] * unit[a] * unit[b] + te[film, other] * (a == b)
        kernel = waves @ (shape[a].conj() * impedance * shape[b]) @ waves.T / size**2
        if row == column:  # the rooftops' exact overlaps
            turn = np.exp(1j * (kx, ky)[a][middle, middle] / size * np.array([-1, 0, 1]))
            overlap = kernel if a == 0 else kernel.T
            overlap[0, [-1, 0, 1]] += stack.films_ohms[film] / ETA0_OHM * turn * [1, 4, 1] / 6
        apart = (places[row][:, None] - places[column]) % size
        return kernel[apart[..., 0], apart[..., 1]]

    bare, coupling = layers.Ports.of(stack, np.array(along), k0)
    fields = np.array([[-np.sin(phi), np.cos(phi)], [np.cos(phi), np.sin(phi)]])
    into, out = (
        np.concatenate(
            [
                np.tile(coupling[:, 0, film] * fields[:, a] * spectra[a], (len(places[film, a]), 1))
                for film, a in sets
            ]
        )
        for spectra in (np.conj(shape)[:, middle, middle], np.array(shape)[:, middle, middle])
    )
    matrix = np.block([[block(row, column) for column in sets] for row in sets])
    return np.diag(bare[:, 0]) - out.T @ np.linalg.solve(matrix, into) / size**2
