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

from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.periodic.band import Band
from meta_opt.solvers.periodic.iteration.krylov import Workspace
from meta_opt.solvers.periodic.iteration.modes import Impedances
from meta_opt.solvers.periodic.iteration.network import Network
from meta_opt.solvers.periodic.iteration.preconditioner import Preconditioner, preconditioner, split
from meta_opt.solvers.periodic.iteration.transforms import CURRENT, transform
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES, pointers

_REACH = 1.5  # of the largest wavenumber in the layers
_RINGS = 16
_DAMPED = 1 - 0.5j  # turns part of a reactance into loss, lest it resonate with B
_MOST_MODES, _MOST_VALUES = 800, 2**27  # of all sheets; and times the rooftops, for memory


class GuidedModes:
    """The preconditioner of one pattern. With `has_loop_modes`, loops have rings too."""

    def __init__(self, tables: Tables, network: Network, has_loop_modes: bool) -> None:
        self._tables, self._network, grid = tables, network, tables.grid
        self._has_loop_modes = has_loop_modes
        my, mx = grid.y.modes[:, None], grid.x.modes
        longer = max(1, grid.y.length)
        radius = longer * np.hypot(my / grid.y.length, mx)
        reach = _REACH * tables.wavelengths
        reach += longer * np.hypot(*tables.shifts(tables.k0)).max() / (2 * np.pi)
        is_centred = self._is_centred()
        is_excited = (my + mx) % 2 == 0 if is_centred else radius >= 0
        along_y, along_x = tables.plans
        self.plans = along_y._replace(is_centred=is_centred and grid.is_quarter), along_x
        """Those that the iteration is to use."""
        most = min(_MOST_MODES // network.sheets, _MOST_VALUES // network.conductance.size)
        reach = min(reach, np.sort(radius[is_excited])[: most + 1][-1])
        self._modes = np.flatnonzero((radius < reach) & is_excited)
        self._idle = tables.near_place[(radius < reach) & ~is_excited]

        level = np.log(tables.laplacian.ravel())
        rings = ((level - level.min()) / np.ptp(level) * _RINGS).astype(int)
        _, self._first, self._ring = np.unique(rings, return_index=True, return_inverse=True)
        outside = np.flatnonzero(radius.ravel() >= reach)
        # Inside the reach, the layers are left to Z, and the rings take the first value beyond it.
        self._sources = np.where(
            radius.ravel()[self._first] >= reach, self._first, outside[level[outside].argmin()]
        )[self._ring]
        self._squares = tables.laplacian.ravel()[self._first][self._ring]
        fields = np.arange(2 * network.sheets)[:, None] * radius.size
        self._places = (fields + self._modes).ravel()
        self._fill = np.maximum((network.conductance > 0).mean(axis=(1, 2, 3)), 0.01)
        self._parts = self._fixed_matrices()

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

    def _fixed_matrices(self) -> np.ndarray:
        """H's part from each ring of charge, and then from loops: ``(sheets, parts, K, K)``."""
        tables, sheets, area = self._tables, self._network.sheets, self._ring.size
        places, order = self._places[: 2 * len(self._modes)], self._ring.argsort(kind="stable")
        kind = np.float32 if tables.grid.is_quarter else np.complex64
        at_once, ends = 32 // np.dtype(kind).itemsize, np.bincount(self._ring).cumsum()[:-1]
        loop_rows = np.stack([order, area + order], 1).ravel() if self._has_loop_modes else places
        loops = np.zeros((sheets, len(loop_rows), len(places) + at_once), kind)
        charges = np.zeros((sheets, area, len(places) + at_once), kind)
        work = Workspace.of(self.plans, self._network, 0)
        ones = np.ones((tables.films, 2, *tables.grid.shape, FREQUENCIES), np.complex64)
        unweighted = Preconditioner(ones, ones[:, :, 0, 0].copy(), has_loop_modes=True)
        for first in range(0, len(places), at_once):
            some = places[first : first + at_once]
            unit = np.zeros((sheets, 2 * area, at_once), kind)
            unit[:, some, np.arange(len(some))] = 1
            field = unit.view(np.complex64)
            transform(self.plans, CURRENT, True, field, field)
            _split(work, unweighted, field)
            both = (work.fields[: 2 * sheets * area], work.scratch.potential[: sheets * area])
            for whole, part, rows in zip((loops, charges), both, (loop_rows, order), strict=True):
                part = part.view(kind).reshape(sheets, -1, at_once)
                whole[..., first : first + at_once] = part.take(rows, axis=1)
        loops, rings = loops[..., : len(places)], np.split(charges[..., : len(places)], ends, 1)
        rings += np.split(loops, 2 * ends, 1) if self._has_loop_modes else []
        grams = [each.conj().swapaxes(1, 2) @ each for each in rings]
        return np.stack(grams if self._has_loop_modes else [*grams, loops], axis=1)

    def at(self, band: Band, sheet: np.ndarray) -> tuple[Impedances, Preconditioner]:
        """For four frequencies, at which the films' impedances are `sheet` ``(films, 4)``."""
        plain, films, count = band.impedances, self._tables.films, len(self._modes)
        inverse = preconditioner(band, sheet, self._has_loop_modes, self._sources, self._squares)
        charges, loops = inverse.admittances.reshape(films, 2, -1, FREQUENCIES).swapaxes(0, 1)
        scale = inverse.loop_scales[:, :1]
        loops = scale * loops[:, self._first] if self._has_loop_modes else scale
        weights = np.concatenate([charges[:, self._first], loops], axis=1).swapaxes(1, 2)
        weights = np.tile(weights, (self._network.sheets // films, 1, 1))
        flat = self._parts.reshape(*self._parts.shape[:2], -1)
        responses = (weights.real @ flat + 1j * (weights.imag @ flat)).reshape(
            -1, FREQUENCIES, 2 * count, 2 * count
        )

        y, x = np.divmod(self._modes, plain.columns)
        d = np.stack([-plain.difference_x[0, x], plain.difference_y[0, y]]).real
        low = plain.near[0][:, :, plain.near_place[self._modes]].swapaxes(2, 3)
        # B takes no account of the impedance of long, thin paths, so Z does.
        wires = (abs(sheet) + _DAMPED * band.typical[0, :, 0]) / self._fill[:films, None]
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
        near = plain.near.copy()
        near[:, :, :, self._idle] = 0
        guided = inverse._replace(guided_count=size, guided_places=self._places, guided=matrices)
        return plain._replace(near=near), guided


@kernel
def _split(workspace: Workspace, preconditioner: Preconditioner, field: np.ndarray) -> None:
    """Leave the modes of a field's loops in the workspace's fields, and its charge's in scratch."""
    work, inverse = pointers(workspace), pointers(preconditioner)
    split(work.plans, work.network, inverse, pointers(field), work.fields, work.scratch)
