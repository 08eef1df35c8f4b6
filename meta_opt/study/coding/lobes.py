"""The largest lobe of many arrangements of the same cells, on a flat panel."""

from functools import reduce
from typing import Protocol

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.problems.bandwidth import in_db
from meta_opt.solvers import panel as far
from meta_opt.solvers.polarisation import polarised, total

_SEARCH_POINTS = 16
_VALUES = 2**21  # in one pass, which bounds memory


class LobeModel(Protocol):
    samples: int
    """The values of the field that `peaks` takes for one arrangement."""

    def peaks(self, codings: np.ndarray) -> np.ndarray:
        """The largest lobe's amplitude over metal's, at some directions and frequencies."""

    def measure(self, coding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the largest lobe, and the monostatic RCS, lie under metal's: dB by frequency."""


class FlatLobes:
    """By local periodicity. `gamma` is each cell's reflection: ``(kinds, co or cross, n_freq)``."""

    def __init__(self, panel: Panel, freq_hz: np.ndarray, gamma: np.ndarray) -> None:
        self._panel, self._freq_hz, self._gamma = panel, freq_hz, polarised(gamma, 1)
        rows, columns = panel.coding.shape
        down, across = far.first_zone(rows), far.first_zone(columns)
        self._down = far.along_axis(rows, down).astype(np.complex64)
        self._across = far.along_axis(columns, across).astype(np.complex64)
        plate = np.outer(self._down.sum(axis=1), self._across.sum(axis=1)).real
        even_hz = np.linspace(freq_hz[0], freq_hz[-1], _SEARCH_POINTS)
        searched = abs(freq_hz - even_hz[:, None]).argmin(axis=1)
        turn_x, turn_y = far.turn_rad(panel, freq_hz[searched])[..., None, None]
        weight = far.obliquity(across / turn_x, down[:, None] / turn_y)
        some = self._gamma[:, : 1 + self._gamma[:, 1].any(), searched, None, None]
        self._constant = (some[0] * plate * weight).astype(np.complex64)
        self._slopes = ((some[1:] - some[0]) * weight).astype(np.complex64)
        self.samples = self._constant.size

    def peaks(self, codings: np.ndarray) -> np.ndarray:
        peaks = []
        for some in np.array_split(codings, 1 + len(codings) * self.samples // _VALUES):
            field = self._constant
            for kind, slope in enumerate(self._slopes, start=1):
                filled = self._down @ (some[:, ::-1] == kind).astype(np.complex64) @ self._across.T
                field = field + slope * filled[:, None, None]
            peaks.append(reduce(np.hypot, abs(field).swapaxes(0, 1)).max(axis=(1, 2, 3)))
        return np.concatenate(peaks)

    def measure(self, coding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        panel = self._panel._replace(coding=coding)
        lobes = far.largest_lobes(panel, self._gamma, self._freq_hz)
        lobe_db = in_db(np.sqrt(lobes.rcs_m2 / far.plate_m2(panel, self._freq_hz)))
        return lobe_db, in_db(total(far.mean_gamma(panel, self._gamma)))
