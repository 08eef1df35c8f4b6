"""A preconditioner for cells several wavelengths wide, such as a chessboard.

There, many low modes travel in the layers or nearly resonate, and each costs the plain iteration
several steps. With U picking those modes and Z their impedance, Woodbury's identity adds them
exactly to the preconditioner B:

    (B^-1 + U^H Z U)^-1 = B - B U^H C U B,    C = (1 + Z H)^-1 Z,    H = U B U^H.

B's admittances are made constant on rings of modes. H is then a sum of a few fixed matrices with
weights that depend on frequency, and is built once for a whole sweep.
"""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from meta_opt.solvers.periodic import krylov, layers
from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Block, Tables
from meta_opt.solvers.simd import FREQUENCIES

_REACH = 1.5  # of the largest wavenumber in the layers
_RINGS = 16
_DAMPED = 1 - 0.5j  # turns part of a reactance into loss, lest it resonate with B
_MOST_MODES, _MOST_VALUES = 800, 2**27  # of all sheets; and times the rooftops, for memory


class GuidedModes:
    def __init__(self, tables: Tables, network: Network) -> None:
        self._tables, self._network, grid = tables, network, tables.grid
        my, mx = grid.y.modes[:, None], grid.x.modes
        radius = np.hypot(my, mx)
        reach = _REACH * layers.period_in_wavelengths(tables.stack, tables.freq_hz)
        reach += np.hypot(*tables.shifts).max() / (2 * np.pi)
        is_centred = self._is_centred()
        is_excited = (my + mx) % 2 == 0 if is_centred else radius >= 0
        along_y, along_x = tables.plans
        self._plans = along_y._replace(is_centred=is_centred and grid.is_quarter), along_x
        most = min(_MOST_MODES // len(network.sheet), _MOST_VALUES // network.conductance.size)
        reach = min(reach, np.sort(radius[is_excited])[: most + 1][-1])
        self._modes = np.flatnonzero((radius < reach) & is_excited)
        self._idle = np.flatnonzero((radius < reach) & ~is_excited)

        block = tables.block((0,) * FREQUENCIES)._replace(plans=self._plans)
        level = np.log(block.laplacian.ravel())
        rings = ((level - level.min()) / np.ptp(level) * _RINGS).astype(int)
        _, self._first, self._ring = np.unique(rings, return_index=True, return_inverse=True)
        outside = np.flatnonzero(radius.ravel() >= reach)
        # Inside the reach, the layers are left to Z, and the rings take the first value beyond it.
        self._star_at = np.where(
            radius.ravel()[self._first] >= reach, self._first, outside[level[outside].argmin()]
        )[self._ring]
        fields = np.arange(2 * len(network.sheet))[:, None] * radius.size
        self._places = (fields + self._modes).ravel()
        self._fill = np.maximum((network.conductance > 0).mean(axis=(1, 2, 3)), 0.01)
        self._parts = self._fixed_matrices(block)

    def _is_centred(self) -> bool:
        """Whether half a period along both axes changes nothing. Odd modes are then never lit."""
        film, (rows, columns) = self._network.conductance, self._tables.grid
        for along, each in enumerate(film.swapaxes(0, 1)):
            moved = each
            for dimension, axis in ((1, rows), (2, columns)):
                last = axis.pixels - (along + dimension != 2)
                places = np.arange(axis.side)
                places = last - places if axis.is_mirrored else places - axis.period // 2
                moved = moved.take(places, axis=dimension)
            if not np.array_equal(moved, each):
                return False
        return True

    def _fixed_matrices(self, block: Block) -> np.ndarray:
        """H's part from each ring, and then from loops: ``(sheets, rings + 1, K, K)``."""
        sheets, area = len(self._network.sheet), block.laplacian.size
        places = self._places[: 2 * len(self._modes)]
        kind = np.float32 if self._tables.grid.is_quarter else np.complex64
        order, at_once = self._ring.argsort(kind="stable"), 32 // np.dtype(kind).itemsize
        loops = np.zeros((sheets, len(places), len(places) + at_once), kind)
        charges = np.zeros((sheets, area, len(places) + at_once), kind)
        for first in range(0, len(places), at_once):
            some = places[first : first + at_once]
            unit = np.zeros((sheets, 2 * area, at_once), kind)
            unit[:, some, np.arange(len(some))] = 1
            shape = (*self._network.conductance.shape, FREQUENCIES)
            both = krylov.halves(block, self._network, unit.view(np.complex64).reshape(shape))
            for whole, part, rows in zip((loops, charges), both, (places, order), strict=True):
                part = part.view(kind).reshape(sheets, -1, at_once)
                whole[..., first : first + at_once] = part.take(rows, axis=1)
        rings = np.split(charges[..., : len(places)], np.bincount(self._ring).cumsum()[:-1], axis=1)
        grams = [each.conj().swapaxes(1, 2) @ each for each in rings]
        return np.stack([*grams, loops[..., : len(places)]], axis=1)

    def block(self, indices: tuple[int, ...]) -> Block:
        plain, films, count = self._tables.block(indices), self._tables.films, len(self._modes)
        area = plain.laplacian.size
        impedance = plain.impedance.reshape(films, films, 3, area, FREQUENCIES).copy()
        impedance[..., self._idle, :] = 0
        block = plain._replace(
            impedance=impedance.reshape(plain.impedance.shape),
            star=plain.star.reshape(films, area, -1)
            .take(self._star_at, 1)
            .reshape(plain.star.shape),
            laplacian=plain.laplacian.ravel()[self._first][self._ring].reshape(
                plain.laplacian.shape
            ),
        )
        weights = krylov.inverses(block, self._network, True).reshape(-1, 2 * area, FREQUENCIES)
        weights = weights[:, [*self._first, area]].swapaxes(1, 2)
        flat = self._parts.reshape(*self._parts.shape[:2], -1)
        responses = (weights.real @ flat + 1j * (weights.imag @ flat)).reshape(
            -1, FREQUENCIES, 2 * count, 2 * count
        )

        y, x = np.divmod(self._modes, plain.laplacian.shape[1])
        d = np.stack([-plain.difference_x[x, ::2], plain.difference_y[y, ::2]])
        low = impedance[..., self._modes, :]
        # B takes no account of the impedance of long, thin paths, so Z does.
        wires = (abs(self._network.sheet[:films]) + _DAMPED * plain.loop) / self._fill[:films, None]
        low[range(films), range(films), :2] += wires[:, None, None]
        z = np.einsum("abimf,ij->fmaibj", low[:, :, :2], np.eye(2, dtype=np.float32))
        z = z + np.einsum("abmf,imf,jmf->fmaibj", low[:, :, 2], d, d)
        # Z is block diagonal by mode, and H by sheet.
        size, copies = len(self._places), len(responses) // films
        responses = responses.reshape(copies, films, FREQUENCIES, 2, count, 2, count)
        product = np.einsum("fmaibj,cbfjmkn->fcaimbkn", z, responses)
        dense = np.einsum("fmaibj,mn->faimbjn", z, np.eye(count, dtype=np.float32))
        part = size // copies
        system = product.reshape(FREQUENCIES, copies, part, part) + np.eye(part, dtype=np.float32)
        matrices = np.zeros((size, size, FREQUENCIES), np.complex64)
        for lane, copy in np.ndindex(system.shape[:2]):
            rows = slice(copy * part, (copy + 1) * part)
            factors = lu_factor(system[lane, copy], overwrite_a=True, check_finite=False)
            matrices[rows, rows, lane] = lu_solve(factors, dense[lane].reshape(part, part))
        return block._replace(plans=self._plans, guided_places=self._places, guided=matrices)
