"""The short waves: each cell's impedances with itself and its eight neighbours.

They are the cell solver's tables less the long waves. What is left is smooth in k, so it dies out
within a period, and smooth in k0, so a few tables serve the whole sweep.
"""

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

from meta_opt.errors import InputError
from meta_opt.solvers.finite.basis import Map
from meta_opt.solvers.finite.drawing import Drawing
from meta_opt.solvers.finite.rim import SHEET
from meta_opt.solvers.finite.spreading import Split
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.periodic import aliases, layers
from meta_opt.solvers.periodic.iteration.network import rooftops
from meta_opt.solvers.simd import WIDTH, load, spread, store, times_j, zero
from meta_opt.workers.memory import available_bytes

_NODES = 4  # in k0^2
_STEPS = np.array([(0, 0), (0, 1), (1, -1), (1, 0), (1, 1)])  # the other four are their reverses
_TAPER = 0.2  # of the period
_BYTES_A_ROOFTOP = 300  # of each current, while two threads transform it on nine cells
_RIDGE = 1e-5  # lets a basis hold currents that are nothing


def _short(drawing: Drawing, split: Split, k0: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The short waves' Z_TE and (Z_TM - Z_TE) / k^2: ``(tables, films, films, 2, len(k))``.

    The tables are the real and then the imaginary parts of k0 Z at each k0, and the damping sheet.
    """
    share, beyond = split.long_share(k), np.maximum(k, split.slowest_k * 1.001)
    te, tm = layers.mode_impedances(drawing.stack, beyond, k0[:, None]) * k0[:, None] * (1 - share)
    values = np.moveaxis(np.stack([te, (tm - te) / beyond**2], axis=-2), 2, 0)
    sheet = np.eye(len(te))[..., None, None] * np.stack([SHEET * share, 0 * share])
    return np.concatenate([values.real, values.imag, [sheet]])


def _tables(drawing: Drawing, split: Split, k0: np.ndarray) -> np.ndarray:
    """Lx, Ly and P on three periods: ``(tables, films, films, 3, y, half of x)``.

    They are those of `_short`, and then each film's overlap.
    """
    grid, stack, films = drawing.grid(3), drawing.stack.repeated(3), drawing.cells.shape[1]
    ky, kx = grid.y.wavenumbers()[:, None], grid.x.wavenumbers()
    k, dy, dx = np.hypot(ky, kx) / 3, grid.y.difference(ky), grid.x.difference(kx)
    is_near, edges = k < split.highest_k, drawing.edges.factors(dy[:, 0], dx)
    far = aliases.far_sums(stack, grid, 3 * k0, np.zeros((2, len(k0))), is_near)
    far *= np.c_[3 * k0**2, 3 * k0**2, k0**0 / 3][:, None, None, :, None, None] * edges
    overlap = np.broadcast_arrays((1 - dx**2 / 6) * grid.stretch, (1 - dy**2 / 6) / grid.stretch, 0)
    overlaps = [np.multiply.outer(np.diag(each), overlap) for each in np.eye(films)]
    tables = np.concatenate([far.real, far.imag, 0 * far[:1].real, overlaps])

    k, shapes = k[is_near], aliases.shapes(grid, ky, kx)[:, is_near]
    shapes[2] /= 9 * grid.x.step * grid.y.step
    near = _short(drawing, split, k0, k)
    # The edge correction joins in as the long waves leave.
    shapes *= 1 + (edges[:, is_near] - 1) * (1 - split.long_share(k))
    tables[: len(near), ..., is_near] += near[:, :, :, [0, 0, 1]] * shapes
    y, x = (np.clip((1 - abs(axis.modes) * 3 / axis.period) / _TAPER, 0, 1) for axis in grid)
    taper = np.outer(np.sin(np.pi / 2 * y) ** 2, np.sin(np.pi / 2 * x) ** 2)
    kernels = fft.irfft2(tables[..., : len(kx) // 2 + 1], grid.shape)
    return fft.rfft2(kernels * taper).real.astype(np.float32)


def _reactions(currents: np.ndarray, tables: np.ndarray, each: Map) -> np.ndarray:
    """Of currents on one cell, with all of them one of `_STEPS` away: ``(tables, 5, n, n)``."""
    count, films, _, rows, columns = currents.shape
    modes = fft.rfft2(currents, (3 * rows, 3 * columns))
    turns = (fft.rfftfreq(3 * columns), fft.fftfreq(3 * rows)[:, None])
    slopes = np.array(np.broadcast_arrays(*(np.expm1(2j * np.pi * t) for t in turns)), "c8")
    charge = (modes * slopes).sum(axis=2, keepdims=True)
    is_used = currents.any(axis=0).ravel()
    tests = currents.reshape(count, -1)[:, is_used]

    def of_table(table: np.ndarray) -> np.ndarray:
        field = sum(table[:, film, :2] * modes[:, None, film] for film in range(films))
        field += (
            sum(table[:, film, 2:] * charge[:, None, film] for film in range(films)) * slopes.conj()
        )
        blocks = fft.irfft2(field, (3 * rows, 3 * columns), overwrite_x=True)
        blocks = blocks.reshape(count, films, 2, 3, rows, 3, columns)
        windows = (blocks[:, :, :, -y, :, -x].reshape(count, -1)[:, is_used] for y, x in _STEPS)
        return np.array([tests @ window.T for window in windows])

    return np.array([*each(of_table, tables)])


def _check_memory(needed_bytes: float) -> None:
    if needed_bytes > (free := available_bytes()):
        raise InputError(
            f"these cells need {needed_bytes / 1e9:.3g} GB of memory as a finite panel, and "
            f"{free / 1e9:.3g} GB is free; use fewer kinds, larger pixels, or draft accuracy"
        )


class Neighbours:
    """The blocks between the variants of cell that are neighbours, over a sweep.

    Args:
        drawing: The panel.
        basis: Of each kind of cell: ``(kinds, count, films, 2, y, x)``.
        split: Which waves are short.
        k0: The sweep's wavenumbers.
        each: A `map` to do the work with.

    Raises:
        InputError: They need more memory than is free.
    """

    def __init__(
        self, drawing: Drawing, basis: np.ndarray, split: Split, k0: np.ndarray, each: Map = map
    ) -> None:
        kinds, is_cut, variants = drawing.variants
        self.basis = basis[kinds] * ~is_cut[:, None]
        """Of each variant."""
        self.order = np.argsort(variants, axis=None, kind="stable")
        """Where in the panel each cell is."""
        self._link(variants)

        low, high = (k0.min() ** 2, k0.max() ** 2 * (1 + 1e-3))
        nodes = chebyshev.chebpts1(1 + round((_NODES - 1) * np.sqrt(1 - low / high) + 0.4))
        self._span = low, high
        self._fit = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
        tables = _tables(drawing, split, np.sqrt(low + (high - low) * (nodes + 1) / 2))

        # A variant is its kind less some rooftops on the border, so those are currents too.
        currents, mixes, size = list[np.ndarray](), {}, basis.shape[1]
        for kind, own in enumerate(basis):
            places, first = np.flatnonzero(is_cut[kinds == kind].any(axis=0)), len(currents)
            lone = np.arange(own[0].size) == places[:, None]
            currents += [*own, *lone.astype(np.float32).reshape(-1, *own.shape[1:])]
            for variant in np.flatnonzero(kinds == kind):
                cut = (own * is_cut[variant]).reshape(size, -1)[:, places]
                mixes[variant] = slice(first, len(currents)), np.c_[np.eye(size, dtype="f4"), -cut]
        grid, numbers = drawing.grid(), 9 * len(currents) ** 2 + 2 * len(self._pairs) * size**2
        _check_memory(
            4 * len(tables) * numbers + _BYTES_A_ROOFTOP * np.size(currents[0]) * len(currents)
        )
        reactions = _reactions(np.array(currents), tables, each)
        reactions = np.concatenate([reactions, reactions[:, 1:].mT], axis=1)
        blocks = np.array(
            [
                mixes[own][1]
                @ reactions[:, step, mixes[own][0], mixes[other][0]]
                @ mixes[other][1].T
                for step, own, other in self._pairs
            ]
        ).swapaxes(0, 1)
        blocks[-basis.shape[2] :, : len(kinds)] += self._corners(drawing, kinds)
        self._blocks = np.ascontiguousarray(blocks * np.float32(grid.x.step * grid.y.step))

    def _link(self, variants: np.ndarray) -> None:
        number = np.argsort(self.order).reshape(variants.shape)
        framed = np.pad(number, 1, constant_values=-1)
        rows, columns = np.unravel_index(self.order, variants.shape)
        steps = np.vstack([_STEPS, -_STEPS[1:]])
        others = framed[rows[:, None] + 1 + steps[:, 0], columns[:, None] + 1 + steps[:, 1]]
        variant, is_there = variants.ravel()[self.order], others >= 0
        keys = np.stack(np.broadcast_arrays(np.arange(9), variant[:, None], variant[others]), -1)
        self._pairs, blocks = np.unique(keys[is_there], axis=0, return_inverse=True)
        links, cells = np.full((len(others), 9, 2), -1), np.arange(len(others))
        links[is_there] = np.c_[others[is_there], blocks]
        links[:, 0, 0] += len(cells)  # its coefficients before the sweep, and then its drive
        drives = np.c_[cells + 2 * len(cells), len(self._pairs) + variant]
        self._links = np.hstack([links, drives[:, None]])
        self._turns = np.argsort(rows % 2 * 2 + (rows + columns) % 2, kind="stable")

    def _corners(self, drawing: Drawing, kinds: np.ndarray) -> np.ndarray:
        """What inner corners take off each film's overlap: ``(films, variants, count, count)``."""
        _, along_both = rooftops(drawing.cells.astype(np.float32), drawing.grid(), drawing.edges)
        added = np.stack(along_both, axis=2)[kinds]
        flat = np.moveaxis(self.basis, 2, 0).reshape(added.shape[1], *self.basis.shape[:2], -1)
        return flat * added.swapaxes(0, 1).reshape(*flat.shape[:2], 1, -1) @ flat.mT

    def at(self, k0: float, sheets: np.ndarray, count: int) -> Relaxation:
        """At a wavenumber and the films' impedances over eta0, for the first `count` currents."""
        (low, high), variants, size = self._span, len(self.basis), self.basis.shape[1]
        place = 2 * (k0**2 - low) / (high - low) - 1
        nodes = chebyshev.chebvander(place, len(self._fit) - 1)[0] @ self._fit / k0
        weights = np.r_[nodes, 1j * nodes, 0, sheets].astype(np.complex64)
        real, imag = np.tensordot([weights.real, weights.imag], self._blocks, 1)
        blocks, own = (real + 1j * imag)[:, :count, :count], np.eye(count, dtype=np.float32)
        blocks[:variants] += _RIDGE * own
        # The damping sheet stands for the long waves' answer. It steers the sweep, and no more.
        sheet = self._blocks[2 * len(nodes), :variants, :count, :count]
        inverses = np.linalg.inv(blocks[:variants] + sheet)
        blocks = np.concatenate([-inverses[self._pairs[:, 1]] @ blocks, inverses])
        blocks[:variants] += own
        blocks = np.pad(blocks, ((0, 0), (0, size - count), (0, size - count)))
        blocks = blocks.reshape(len(blocks), -1, WIDTH, size).swapaxes(2, 3)
        return Relaxation(self._links, self._turns, np.ascontiguousarray(blocks))


class Relaxation:
    """A Gauss-Seidel sweep over the cells, in four colours."""

    def __init__(self, links: np.ndarray, turns: np.ndarray, blocks: np.ndarray) -> None:
        self._arrays = links, turns, blocks

    def __call__(self, coefficients: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """The `coefficients` ``(cells, count)`` after each cell has answered its `drive`."""
        both = np.concatenate([coefficients, coefficients, drive], dtype=np.complex64)
        _relax(*self._arrays, both.view(np.float32))
        return both[: len(drive)]


@kernel
def _relax(links: np.ndarray, turns: np.ndarray, blocks: np.ndarray, values: np.ndarray) -> None:
    _, chunks, size, _ = blocks.shape
    for cell in turns:
        for chunk in range(chunks):
            real0, real1, imag0, imag1 = zero(values), zero(values), zero(values), zero(values)
            for link in range(10):
                source, block = 2 * size * links[cell, link, 0], links[cell, link, 1]
                first = 2 * size * (block * chunks + chunk)
                for k in range(0, 2 * size if block >= 0 else 0, 2):
                    low, high = load(blocks, first + k), load(blocks, first + k + 1)
                    real, imag = spread(values, source + k), spread(values, source + k + 1)
                    real0, real1 = real0 + low * real, real1 + high * real
                    imag0, imag1 = imag0 + low * imag, imag1 + high * imag
            store(values, 2 * (cell * chunks + chunk), real0 + times_j(imag0))
            store(values, 2 * (cell * chunks + chunk) + 1, real1 + times_j(imag1))
