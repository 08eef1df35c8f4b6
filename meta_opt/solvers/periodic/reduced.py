"""A whole sweep from a few solved frequencies: Galerkin projection in double precision.

The real and imaginary parts of the solved currents span the basis. A real basis keeps the reduced
system reciprocal and passive, and its mean current stationary.
"""

import itertools

import numpy as np

from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.periodic.transforms import Plan, transform
from meta_opt.solvers.simd import FREQUENCIES, WIDTH, kernel, load, store, zero

# Directions weaker than this, in energy, are single-precision noise.
_RANK_TOLERANCE = 1e-11
_TERMS_IN_CACHE = 96


class ReducedModel:
    """The currents of one cell on a quarter grid, at every frequency of the tables."""

    def __init__(self, tables: Tables, network: Network) -> None:
        self._tables, self._sheets = tables, network.sheet[:, 0]
        self._corners = np.flatnonzero(network.series != 0)
        self._series = network.series.ravel()[self._corners, None].astype(complex)
        self._currents: list[np.ndarray] = []
        self._spectra: list[np.ndarray] = []
        self._far = np.zeros((tables.films, tables.real_terms[0].shape[2], 0, 0))
        self._coefficients = np.zeros((len(tables.freq_hz), 0), complex)
        self.reaction = np.zeros(len(tables.freq_hz), complex)

    @property
    def blocks(self) -> int:
        return len(self._currents)

    def add(self, indices: tuple[int, ...], current: np.ndarray) -> None:
        """Extend the basis by four solved currents, and solve the sweep again."""
        tables, (terms, weights) = self._tables, self._tables.real_terms
        spectrum = _spectrum(tables.plans, tables.differences[0], current)
        self._currents.append(current)
        self._spectra.append(spectrum)
        size = WIDTH * len(self._spectra)
        far = np.zeros((*self._far.shape[:2], size, size))
        far[..., :-WIDTH, :-WIDTH] = self._far
        for start, other in zip(range(0, size, WIDTH), self._spectra, strict=True):
            part = far[..., start : start + WIDTH, -WIDTH:]
            for a, b in itertools.product(range(tables.films), repeat=2):
                part[a] += _reactions(terms[a, b], other[a], spectrum[b])
            far[..., -WIDTH:, start : start + WIDTH] = part.swapaxes(-1, -2)
        self._far = far
        count = tables.near_count
        near = np.concatenate([each[:, :, :count, :count] for each in self._spectra], axis=-1)
        at_corners = np.hstack(
            [each.view(np.float32).reshape(-1, WIDTH)[self._corners] for each in self._currents]
        )
        films = (self._sheets @ far[:, 0].reshape(tables.films, -1)).reshape(size, size)
        self._coefficients, self.reaction = _sweep(
            far.sum(axis=0),
            films + at_corners.T @ (self._series * at_corners),
            near.reshape(tables.films, -1, size),
            weights,
            near[:, 0, 0, 0].T @ tables.drive[:, 0],
            tables.grid.x.pixels,
        )

    def currents(self, indices: tuple[int, ...]) -> np.ndarray:
        """The current ``(films, 2, y, x, 4)`` at four of the frequencies."""
        tables = self._tables
        total = np.zeros((tables.films, 2, *tables.grid.shape, FREQUENCIES), np.complex64)
        mix = self._coefficients[list(indices)].T.astype(np.complex64, order="C")
        for block, current in enumerate(self._currents):
            _combine(current.view(np.float32), mix[WIDTH * block : WIDTH * (block + 1)], total)
        return total


@kernel
def _spectrum(plans: tuple[Plan, Plan], difference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Mode amplitudes of Jx, Jy and charge for eight real vectors: ``(films, 3, y, x, 8)``."""
    side = current.shape[2]
    area, single = side * side, np.empty_like(current[0])
    spectra = np.empty((len(current), 3, side, side, WIDTH))
    for film in range(len(current)):
        for axis in range(2):
            transform(plans, axis, False, current[film, axis], single[axis])
        spectrum = spectra[film]
        flat, parts = spectrum.reshape(-1), single.reshape(-1).view(np.float32)
        for at in range(len(parts)):
            flat[at] = parts[at]
        for y in range(side):
            for x in range(side):
                at = y * side + x
                jx, jy = load(spectrum, at), load(spectrum, area + at)
                store(spectrum, 2 * area + at, difference[y] * jy - difference[x] * jx)
    return spectra


@kernel
def _reactions(terms: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left^T diag(term) right for each term ``(3, n + 1, n + 1)``, row by row to stay in cache."""
    side = left.shape[1]
    out = np.zeros((len(terms), WIDTH, WIDTH))
    for field in range(3):
        for y in range(side):
            row, at = left[field, y], (field * side + y) * side
            for term in range(len(terms)):
                weight = terms[term, field, y]
                if weight[-1] == 0 and not weight.any():  # each term acts on currents or on charge
                    continue
                for k in range(0, WIDTH, 4):
                    a = b = c = d = zero(out)
                    for x in range(side):
                        value = weight[x] * load(right, at + x)
                        a, b = a + row[x, k] * value, b + row[x, k + 1] * value
                        c, d = c + row[x, k + 2] * value, d + row[x, k + 3] * value
                    sums = (a, b, c, d)
                    for i in range(4):
                        store(out, term * WIDTH + k + i, load(out, term * WIDTH + k + i) + sums[i])
    return out


@kernel
def _combine(basis: np.ndarray, mix: np.ndarray, total: np.ndarray) -> None:
    flat = basis.reshape(-1, WIDTH)
    for at in range(len(flat)):
        value = load(total, at)
        for k in range(WIDTH):
            value += flat[at, k] * load(mix, k)
        store(total, at, value)


@kernel
def _independent(gram: np.ndarray) -> np.ndarray:
    """The basis vectors that a pivoted Cholesky factorisation of their Gram matrix keeps."""
    size = len(gram)
    rest, kept = gram.copy(), np.full(size, 0)
    for rank in range(size):
        best, strongest = -1, _RANK_TOLERANCE
        for i in range(size):
            if rest[i, i] > strongest * gram[i, i]:
                best, strongest = i, rest[i, i] / gram[i, i]
        if best < 0:
            return kept[:rank]
        kept[rank] = best
        column = rest[best].copy()
        for i in range(size):
            for j in range(size):
                rest[i, j] -= column[i] * column[j] / column[best]
    return kept


@kernel
def _sweep(
    far: np.ndarray,
    films: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    drive: np.ndarray,
    n: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the reduced system at every frequency, with frequency as the innermost loop."""
    kept = _independent(far[0])
    size, count, modes = len(kept), weights.shape[1], near.shape[1]
    system = np.zeros((size, size + 1, count), np.complex128)  # upper triangle, and b beside it
    for i in range(size):
        for f in range(count):
            system[i, size, f] = drive[kept[i], f]
            for j in range(i, size):
                system[i, j, f] = films[kept[i], kept[j]]
    parts, entries = weights.view(np.float64), system.view(np.float64)
    for first in range(1, len(weights), _TERMS_IN_CACHE):
        for i in range(size):
            for term in range(first, min(first + _TERMS_IN_CACHE, len(weights))):
                pair, mode = divmod(term - len(far), modes)
                left, right = divmod(pair, len(near))
                for j in range(i, size):
                    a, b = kept[i], kept[j]
                    value = (
                        far[term, a, b] if pair < 0 else near[left, mode, a] * near[right, mode, b]
                    )
                    for k in range(2 * count):
                        entries[i, j, k] += value * parts[term, k]

    mean, ratio = np.zeros(count, np.complex128), np.zeros(count, np.complex128)
    for i in range(size):
        for f in range(count):
            system[i, i, f] = 1 / system[i, i, f]
            mean[f] += system[i, size, f] * system[i, size, f] * system[i, i, f]
        for j in range(i + 1, size):
            for f in range(count):
                ratio[f] = system[i, j, f] * system[i, i, f]
            for k in range(j, size + 1):
                for f in range(count):
                    system[j, k, f] -= ratio[f] * system[i, k, f]
    coefficients = np.zeros((count, far.shape[1]), np.complex128)
    for f in range(count):
        for i in range(size - 1, -1, -1):
            value = n * system[i, size, f]
            for j in range(i + 1, size):
                value -= system[i, j, f] * coefficients[f, kept[j]]
            coefficients[f, kept[i]] = value * system[i, i, f]
    return coefficients, mean
