"""A study's one curve for each shape, and the search for the extreme shapes."""

import math

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.problems.searchable import SearchProblem
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.panel import plate_m2
from meta_opt.solvers.surface.directions import on_cuts
from meta_opt.study.bent.settings import BentStudy, BentWorstCaseStudy

_POLARISATIONS = {"h": [0], "v": [1], "both": [0, 1]}
_MOST_PHASES = 40_000_000  # that one gradient keeps


class Observer:
    """The RCS over a study's sector, or else back at the source in the worse polarisation."""

    def __init__(self, study: BentStudy, model: BentPanel) -> None:
        self.study, self.model, sector = study, model, study.sector
        self._lit = _POLARISATIONS[sector.polarisation if sector else "both"]
        self._is_mean = sector is not None and sector.measure == "mean"
        self.directions_deg = None
        if sector:
            low, high = sector.theta_deg
            lobe_deg = math.degrees(model.wavelength_mm / max(model.panel.size_mm))
            thetas = np.linspace(low, high, 1 + math.ceil(3 * (high - low) / lobe_deg))
            self.directions_deg = on_cuts(sector.phi_deg or (0, 90), thetas).reshape(-1, 2)

    def corners_m(self, point: np.ndarray) -> torch.Tensor:
        shape = self.study.shape_at(point)
        return torch.from_numpy(shape.corners_m(self.model.panel, self.model.wavelength_mm))

    def parts_m2(self, corners_m: torch.Tensor) -> torch.Tensor:
        """``(panel or metal, co or cross, n_freq)``. A peak's parts are those at that peak."""
        field = self.model.field(corners_m, self.directions_deg)[..., self._lit, :, :]
        parts = (field.real**2 + field.imag**2).flatten(1, -3)
        if self._is_mean:
            return parts.mean(dim=1)
        return parts.take_along_dim(parts.sum(2, keepdim=True).argmax(1, keepdim=True), 1)[:, 0]

    def at(self, points: np.ndarray) -> np.ndarray:
        """`parts_m2` of each of some shapes, which the model has admitted."""
        return np.array([self.parts_m2(self.corners_m(each)).numpy() for each in points])


class ExtremeSearch(SearchProblem):
    """The heights, scored by how far the RCS lies under the flat plate's peak, at its worst."""

    source = "physical optics"

    def __init__(self, study: BentWorstCaseStudy, observer: Observer, aim: str) -> None:
        self.space, self._observer, model = study.space, observer, observer.model
        self.objectives = (study.objective._replace(maximise=aim == "lowest"),)
        self._plate_m2 = torch.tensor(plate_m2(model.panel, model.freq_hz))
        self._basis = study.shape_at(study.flat).basis(model.panel, model.wavelength_mm)
        directions = 1 if observer.directions_deg is None else len(observer.directions_deg)
        if (phases := directions * len(model.freq_hz) * self._basis[..., 0].size) > _MOST_PHASES:
            raise InputError(
                f"the search is {phases / _MOST_PHASES:.2g} times too large; take a narrower "
                "sector, fewer frequencies or a smaller panel"
            )

    def _reduction_db(self, corners_m: torch.Tensor) -> torch.Tensor:
        rcs_m2 = self._observer.parts_m2(corners_m)[0].sum(dim=0)
        return -10 * (rcs_m2 / self._plate_m2 + 1e-20).amax().log10()

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.array([[self._reduction_db(self._observer.corners_m(each)).item()] for each in x])

    def gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = [], []
        for each in x:
            corners_m = self._observer.corners_m(each).requires_grad_()
            (by_corner,) = torch.autograd.grad(value := self._reduction_db(corners_m), corners_m)
            values.append([value.item()])
            slopes.append(np.tensordot(by_corner[..., 2].numpy(), self._basis))
        return np.array(values), np.array(slopes)
