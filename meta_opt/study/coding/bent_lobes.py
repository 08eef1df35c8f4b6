"""The largest lobe of many arrangements of the same cells, on each of some cylinders.

The axis is y, so every row of supercells has the same shape. The field is then that of one row,
for each column and kind of cell, times a phase for the row's place.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.geometry.bends import Cylinder
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import spread
from meta_opt.solvers import panel as far
from meta_opt.solvers.bent import optics
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.periodic.layers import NORMAL

_SEARCH_POINTS = 7
_SEARCHED, _MEASURED = 2, 4  # directions from one null of the flat plate's pattern to the next
_VALUES = 2**19  # in one pass, which bounds memory
_MOST_SHARES = 30_000_000  # that the search holds


def check_size(model: BentPanel, bends: int) -> None:
    """Raises `InputError` if the search's fields would take too much memory."""
    across = 2 * model.panel.size_mm[0] / model.wavelength_mm
    each = 4 * _SEARCHED**2 * _SEARCH_POINTS * across * model.panel.coding.size
    if (share := bends * len(model.cells) * each / _MOST_SHARES) > 1:
        raise InputError(
            f"the search is {share:.2g} times too large; take fewer bends, cells or supercells"
        )


class BentLobes:
    """By physical optics, in the worse polarisation, against metal on the same cylinder."""

    def __init__(self, model: BentPanel, shapes: Sequence[Cylinder]) -> None:
        self._panel, self._freq_hz, self._table = model.panel, model.freq_hz, model.table
        self._k_per_m, row = model.k_per_m, model.panel._replace(coding=model.panel.coding[:1])
        self._rows_m = [each.corners_m(row, model.wavelength_mm) for each in shapes]
        searched = spread(len(self._freq_hz), _SEARCH_POINTS).tolist()
        self._searched = np.concatenate([*self._shares(searched, _SEARCHED)], axis=-1)
        self.samples = self._searched[:, 0].size

    def _row_phases(self, oversampling: int) -> np.ndarray:
        """``(v, rows)``, with the rows as a coding has them."""
        rows = len(self._panel.coding)
        places = (rows - 1) / 2 - np.arange(rows)
        return np.exp(1j * np.outer(far.first_zone(rows, oversampling), places), dtype=np.complex64)

    def _shares(self, frequencies: Sequence[int], oversampling: int) -> Iterator[np.ndarray]:
        """For each cylinder and frequency, one row's fields over the peak of the whole metal sheet.

        They are ``(v, columns x kinds, received, incident, u)``.
        """
        (rows, columns), kinds = self._panel.coding.shape, len(self._table.values)
        of_all_rows = self._row_phases(oversampling).sum(axis=1)[:, None, None, None]
        for corners_m in self._rows_m:
            facets = optics.Facets.of(corners_m)
            places = torch.arange(len(facets.centres_m))
            filled = [
                optics.currents(facets, 0 * places + k, self._table, NORMAL) for k in range(kinds)
            ]
            sheets = [*(panel for panel, _ in filled), filled[0][1]]
            for f in frequencies:
                turn_x, turn_y = far.turn_rad(self._panel, self._freq_hz[f])
                half = math.ceil(oversampling * columns * turn_x / (2 * np.pi))
                angles = np.arcsin(np.linspace(-1, 1, 2 * half + 1))
                v = far.first_zone(rows, oversampling)[:, None] / turn_y
                level = np.sqrt((1 - v**2).clip(min=0))
                toward = np.dstack([level * np.sin(angles), v + 0 * angles, level * np.cos(angles)])
                fields = np.array(
                    [
                        optics.radiated(
                            optics.Facets(*(each[some] for each in facets)),
                            [each[some, f : f + 1] for each in sheets],
                            NORMAL,
                            self._k_per_m[f : f + 1],
                            torch.tensor(toward).float().reshape(1, -1, 3),
                        ).numpy()
                        for some in places.reshape(columns, -1)
                    ]
                ).reshape(columns, kinds + 1, *toward.shape[:2], 2, 2)
                fields[:, :, abs(v[:, 0]) > 1] = 0
                metal = np.linalg.norm(fields[:, -1].sum(axis=0) * of_all_rows, axis=-1)
                shares = fields[:, :-1] / metal.max(axis=(0, 1))[:, None]
                yield shares.transpose(2, 0, 1, 5, 4, 3).reshape(len(v), -1, 2, 2, len(angles))

    def _levels(self, codings: np.ndarray, shares: np.ndarray, oversampling: int) -> np.ndarray:
        """The amplitudes ``(v, codings, incident x u)``."""
        filled = codings[..., None] == np.arange(len(self._table.values))
        filled = filled.reshape(*codings.shape[:2], -1).astype(np.complex64)
        weights = np.ascontiguousarray((self._row_phases(oversampling) @ filled).swapaxes(0, 1))
        power = np.square(abs(weights @ shares.reshape(*shares.shape[:2], -1)))
        return np.sqrt(np.add(*np.split(power, 2, axis=-1)))

    def peaks(self, codings: np.ndarray) -> np.ndarray:
        parts = np.array_split(codings, 1 + len(codings) // max(16, _VALUES // self.samples))
        levels = (self._levels(each, self._searched, _SEARCHED) for each in parts)
        return np.concatenate([each.max(axis=(0, 2)) for each in levels])

    def measure(self, coding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both are ``(cylinders, n_freq)``."""
        found = []
        for shares in self._shares(range(len(self._freq_hz)), _MEASURED):
            levels = self._levels(coding[None], shares, _MEASURED).reshape(len(shares), 2, -1)
            found.append([levels.max(), levels[len(levels) // 2, :, levels.shape[2] // 2].max()])
        lobe_db, specular_db = in_db(np.transpose(found)).reshape(2, len(self._rows_m), -1)
        return lobe_db, specular_db
