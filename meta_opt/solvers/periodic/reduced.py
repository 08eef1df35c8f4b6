"""A whole sweep from a few solved frequencies: Galerkin projection in double precision.

The real and imaginary parts of the solved currents span the basis. A real basis keeps the reduced
system reciprocal and passive, and its mean current stationary.
"""

import numpy as np

from meta_opt.solvers.lanes import FREQUENCIES, WIDTH, kernel, load, store, zero
from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.periodic.transforms import matrices, transform

# Directions weaker than this, in energy, are single-precision noise.
_RANK_TOLERANCE = 1e-11


class ReducedModel:
    """The currents of one pattern on one grid, at every frequency of the tables."""

    def __init__(self, tables: Tables, network: Network) -> None:
        self._tables, self._sheet = tables, network.sheet
        self._corners = np.flatnonzero(network.series)
        self._series = network.series.ravel()[self._corners, None].astype(float)
        self._currents: list[np.ndarray] = []
        self._spectra: list[np.ndarray] = []
        self._far = np.zeros((len(tables.terms), 0, 0))
        self._coefficients = np.zeros((len(tables.freq_hz), 0), complex)
        self.mean_current = np.zeros(len(tables.freq_hz), complex)

    @property
    def blocks(self) -> int:
        return len(self._currents)

    def add(self, current: np.ndarray) -> None:
        """Extend the basis by four solved currents, and solve the sweep again."""
        tables = self._tables
        spectrum = _spectrum(matrices(tables.n), tables.difference, current)
        self._currents.append(current)
        self._spectra.append(spectrum)
        size = WIDTH * len(self._spectra)
        far = np.empty((len(tables.terms), size, size))
        far[:, :-WIDTH, :-WIDTH] = self._far
        for start, other in zip(range(0, size, WIDTH), self._spectra, strict=True):
            part = _reactions(tables.terms, other, spectrum)
            far[:, start : start + WIDTH, -WIDTH:] = part
            far[:, -WIDTH:, start : start + WIDTH] = part.swapaxes(1, 2)
        self._far = far
        count = tables.near_count
        near = np.concatenate([each[:, :count, :count] for each in self._spectra], axis=-1)
        at_corners = np.hstack(
            [each.view(np.float32).reshape(-1, WIDTH)[self._corners] for each in self._currents]
        )
        resistance = self._sheet * far[0] + at_corners.T @ (self._series * at_corners)
        self._coefficients, self.mean_current = _sweep(
            far, resistance, near.reshape(-1, size), tables.weights, tables.n
        )

    def currents(self, indices: tuple[int, ...]) -> np.ndarray:
        """The current ``(2, n + 1, n + 1, 4)`` at four of the frequencies."""
        side = self._tables.n + 1
        total = np.zeros((2, side, side, FREQUENCIES), np.complex64)
        mix = self._coefficients[list(indices)].T.astype(np.complex64, order="C")
        for block, current in enumerate(self._currents):
            _combine(current.view(np.float32), mix[WIDTH * block : WIDTH * (block + 1)], total)
        return total


@kernel
def _spectrum(halves: np.ndarray, difference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Mode amplitudes of Jx, Jy and charge for eight real vectors: ``(3, n + 1, n + 1, 8)``."""
    side = current.shape[1]
    single = np.empty_like(current)
    for axis in range(2):
        transform(halves, axis, False, current[axis], single[axis])
    spectrum = np.empty((3, side, side, WIDTH))
    flat, parts = spectrum.reshape(-1), single.reshape(-1).view(np.float32)
    for at in range(len(parts)):
        flat[at] = parts[at]
    area = side * side
    for y in range(side):
        for x in range(side):
            at = y * side + x
            charge = difference[y] * load(spectrum, area + at) - difference[x] * load(spectrum, at)
            store(spectrum, 2 * area + at, charge)
    return spectrum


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
    far: np.ndarray, resistance: np.ndarray, near: np.ndarray, weights: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the reduced system at every frequency, with frequency as the innermost loop."""
    kept = _independent(far[0])
    size, count = len(kept), weights.shape[1]
    system = np.zeros((size, size + 1, count), np.complex128)  # upper triangle, and b beside it
    parts = weights.view(np.float64)
    for i in range(size):
        a = kept[i]
        for j in range(i, size):
            b, entry = kept[j], system[i, j].view(np.float64)
            for term in range(len(weights)):
                mode = term - len(far)
                value = far[term, a, b] if mode < 0 else near[mode, a] * near[mode, b]
                value = resistance[a, b] if term == 0 else value
                for k in range(len(entry)):
                    entry[k] += value * parts[term, k]
        for f in range(count):
            system[i, size, f] = near[0, a]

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
