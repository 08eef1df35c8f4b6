"""A start for the iteration on any grid: polynomials through the nearest solved frequencies."""

import numpy as np

from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES

_POINTS = 6
# Far below a solved frequency, the charge of its current meets so high a reactance that single
# precision cannot remove it again. There the iteration starts from no current.
_LOWEST_SHARE = 0.01


class InterpolatedModel:
    def __init__(self, tables: Tables, network: Network) -> None:
        self._freq_hz, self._shape = tables.freq_hz, network.conductance.shape
        self._solved: dict[float, np.ndarray] = {}
        self.blocks = 0

    def add(self, indices: tuple[int, ...], current: np.ndarray) -> None:
        self.blocks += 1
        for lane, index in enumerate(indices):
            self._solved[self._freq_hz[index]] = current[..., lane].copy()

    def currents(self, indices: tuple[int, ...]) -> np.ndarray:
        """The current ``(sheets, 2, y, x, 4)`` at four of the frequencies."""
        total = np.zeros((FREQUENCIES, *self._shape), np.complex64)
        known = np.array(list(self._solved))
        for lane, freq_hz in enumerate(self._freq_hz[list(indices)]):
            if not len(known) or freq_hz < _LOWEST_SHARE * known.min():
                continue
            # Beyond the solved band, a polynomial is worse than the nearest current.
            is_inside = known.min() <= freq_hz <= known.max()
            nodes = known[abs(known - freq_hz).argsort()[: _POINTS if is_inside else 1]]
            for node in nodes:
                others = nodes[nodes != node]
                weight = np.prod((freq_hz - others) / (node - others))
                total[lane] += np.float32(weight) * self._solved[node]
        return np.ascontiguousarray(np.moveaxis(total, 0, -1))
