"""A network that predicts the complex far field, and takes decibels last.

Near a null the RCS in decibels is a violent function of the shape, but the field is a gentle one.
Its principal components are a linear map of physical terms, which is solved for directly, plus a
dense network that learns what those leave.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from meta_opt.datasets.shapes import Shapes
from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.networks.sheets.recipe import SheetNetwork
from meta_opt.solvers.surface.directions import FLOOR_DBSM
from meta_opt.solvers.vacuum import C0_M_PER_S

_PLACES_A_SPAN, _NEIGHBOURS = 2, 2
_RIDGE = 1e-4  # in radians squared
_MOST_FOR_MODES = 2000  # shapes


class FieldNetwork(nn.Module):
    level: torch.Tensor
    over_places: torch.Tensor
    pairs: torch.Tensor
    mean_terms: torch.Tensor
    regression: torch.Tensor
    leftover: torch.Tensor
    mean_field: torch.Tensor
    modes: torch.Tensor

    def __init__(self, data: SheetData, settings: SheetNetwork) -> None:
        super().__init__()
        self._data, self._wanted, sheet = data, settings.terms, data.sheet
        self._radians = 2e6 * np.pi * data.mhz / C0_M_PER_S * np.ptp(sheet.heights_m) / 12**0.5
        self._curves = (len(data.phi_deg), len(data.theta_deg), 2)
        rows, columns = sheet.surface.control_points
        counts = _PLACES_A_SPAN * (np.array([rows, columns]) - 1)
        places = (np.indices(counts).reshape(2, -1).T + 0.5) / counts - 0.5
        basis = torch.tensor(sheet.height_basis(places * sheet.size_m), dtype=torch.float32)
        net = np.indices((rows, columns)).reshape(2, -1, 1)
        pairs = np.nonzero(np.triu(abs(net - net.mT).max(axis=0) <= _NEIGHBOURS))
        self.register_buffer("level", basis.mean(dim=0), persistent=False)
        self.register_buffer("over_places", basis.T, persistent=False)
        self.register_buffer("pairs", torch.tensor(np.array(pairs)), persistent=False)
        terms, numbers = self._terms(torch.zeros(1, rows * columns))[0], 4 * math.prod(self._curves)
        for name, shape in {
            "mean_terms": terms.shape,
            "regression": (len(terms), settings.modes),
            "leftover": (settings.modes,),
            "mean_field": (numbers,),
            "modes": (settings.modes, numbers),
        }.items():
            self.register_buffer(name, torch.zeros(shape))
        widths = [rows * columns, *[settings.hidden] * settings.layers]
        self.dense = nn.Sequential(
            *(part for each in pairwise(widths) for part in (nn.Linear(*each), nn.GELU()))
        )
        self.head = nn.Linear(settings.hidden, settings.modes)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def _terms(self, shapes: torch.Tensor) -> torch.Tensor:
        """k times the heights over their mean, since lifting a whole sheet changes no RCS.

        Physical optics gives each place the phase e^{2jkz}, to which cos and sin add the higher
        orders. Products of neighbouring heights stand for slope and curvature.
        """
        heights = self._radians * (shapes - (shapes @ self.level)[:, None])
        terms = [heights]
        if "phase" in self._wanted:
            phase = 2 * heights @ self.over_places
            terms += [phase.cos() - 1, phase.sin() - phase]
        if "products" in self._wanted:
            terms.append(heights[:, self.pairs[0]] * heights[:, self.pairs[1]])
        return torch.cat(terms, dim=1)

    def calibrate(self, taught: Shapes, shapes: torch.Tensor) -> None:
        """The modes and the linear map. The field's phase is referred to the mean height."""
        data, lift = self._data, self._radians * (shapes @ self.level).cpu().numpy()
        rise = np.cos(np.radians(data.theta_deg)) + np.cos(np.radians(data.incidence_deg[0]))
        phase = np.exp(-1j * np.outer(lift, rise)).astype(np.complex64)[:, None, :, None, None]
        field = torch.tensor(taught.field_m[:, : self._curves[0]] * phase, device=shapes.device)
        field = torch.view_as_real(field).permute(0, 4, 5, 1, 2, 3).flatten(1)
        field -= self.mean_field.copy_(field.mean(dim=0))
        some = field[torch.randperm(len(field))[:_MOST_FOR_MODES]].double()
        modes = torch.svd_lowrank(some, min(len(self.modes) + 32, *some.shape))[2].T
        self.modes[: len(modes)] = modes[: len(self.modes)]
        terms, sizes = self._terms(shapes).double(), (field @ self.modes.T).double()
        terms -= self.mean_terms.copy_(terms.mean(dim=0))
        gram = terms.T @ terms
        gram.diagonal().add_(_RIDGE)
        self.regression.copy_(regression := torch.linalg.solve(gram, terms.T @ sizes))
        self.leftover.copy_((sizes - terms @ regression).std(dim=0))

    def forward(self, shapes: torch.Tensor) -> torch.Tensor:
        sizes = (self._terms(shapes) - self.mean_terms) @ self.regression
        sizes = sizes + self.leftover * self.head(self.dense(shapes))
        field = torch.addmm(self.mean_field, sizes, self.modes).view(len(shapes), 4, *self._curves)
        return 10 * (field.square().sum(dim=1) + 10 ** (FLOOR_DBSM / 10)).log10()
