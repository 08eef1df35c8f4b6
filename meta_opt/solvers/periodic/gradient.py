"""The cell solver for grey pixels, differentiable by torch.

A rooftop between pixels whose densities multiply to M gets the extra resistance eta0 (1/M^2 - 1),
so a binary pattern is solved as it is. The mean current is stationary, so its derivative by that
resistance is minus the square of the rooftop's current: the gradient needs no second solve.
Grey pixels absorb, so this is a poor guide on copper.
"""

from typing import Any

import numpy as np
import torch

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.lanes import FREQUENCIES
from meta_opt.solvers.periodic import laplacian
from meta_opt.solvers.periodic.network import Network, conductances, rooftops, shares
from meta_opt.solvers.periodic.sweep import converge
from meta_opt.solvers.periodic.tables import tables_for
from meta_opt.solvers.vacuum import ETA0_OHM

_LEAST_PRESENCE = 1e-4


class GreyCells:
    """Γ of a batch of grey quarters on one grid. Each call starts from the last call's currents."""

    def __init__(
        self,
        stack: Stack,
        freq_hz: np.ndarray,
        sheet_ohms: np.ndarray,
        n: int,
        factor: int = 1,
        tolerance: float = 1e-5,
    ) -> None:
        """For ``(n, n)`` quarters, each pixel cut into `factor`; one film a quarter."""
        self._count, self._factor = len(freq_hz), factor
        self._tables = tables_for(
            stack, np.pad(freq_hz, (0, -len(freq_hz) % FREQUENCIES), "edge"), n, factor
        )
        self._sheet = np.asarray(sheet_ohms) / ETA0_OHM
        self._share = shares(n * factor)
        self._conductance = conductances(self._share)
        self._no_factor = laplacian.factorise(0 * self._share)
        self._allowed = tolerance / np.maximum(abs(self._tables.specular.coupling), 1e-30)
        self._blocks = np.arange(len(self._allowed)).reshape(-1, FREQUENCIES)
        shape = (len(self._sheet), len(self._blocks), *self._share.shape, FREQUENCIES)
        self._currents = np.zeros(shape, np.complex64)
        self._series = np.zeros((len(self._sheet), *self._share.shape), np.float32)

    def __call__(self, density: torch.Tensor) -> torch.Tensor:
        """``(batch, n, n)`` in [0, 1] to complex ``(batch, n_freq)``."""
        for axis in (1, 2) * (self._factor > 1):
            density = density.repeat_interleave(self._factor, dim=axis)
        present, corners = (torch.stack(pair, dim=1) for pair in rooftops(density.float()))
        relief = torch.tensor(self._sheet * self._tables.edges.corner, dtype=torch.float32)
        series = (
            present.clamp(min=_LEAST_PRESENCE) ** -2 - 1 - relief[:, None, None, None] * corners
        )
        return _Solve.apply(series * torch.from_numpy(self._share), self)[:, : self._count]

    def solve(self, series: np.ndarray) -> np.ndarray:
        # A weak rooftop's current follows its own resistance, so the start is rescaled to match.
        self._currents *= ((1 + self._series) / (1 + series))[:, None, ..., None]
        self._series = series
        mean = np.empty((len(series), len(self._allowed)), complex)
        for cell, currents in enumerate(self._currents):
            network = Network(
                self._conductance, series[cell], float(self._sheet[cell]), self._no_factor
            )
            for block, current in zip(self._blocks, currents, strict=True):
                mean[cell, block] = converge(
                    self._tables, tuple(block.tolist()), network, current, self._allowed[block]
                )[1]
        return self._tables.specular.from_current(mean)

    def slopes(self) -> np.ndarray:
        """dΓ / d(series) at the last solve: ``(batch, blocks, 2, n + 1, n + 1, 4)``."""
        scale = self._tables.specular.coupling[self._blocks] / self._tables.n**2
        return self._currents**2 * scale.astype(np.complex64)[:, None, None, None]


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, series: torch.Tensor, cells: GreyCells) -> torch.Tensor:
        gamma = cells.solve(series.detach().numpy())
        ctx.slopes = cells.slopes()
        return torch.from_numpy(gamma)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        slopes = torch.view_as_real(torch.from_numpy(ctx.slopes))
        parts = (
            torch.view_as_real(upstream.resolve_conj()).float().reshape(*slopes.shape[:2], -1, 1)
        )
        total = (slopes.flatten(2, 4).flatten(-2) @ parts).sum(dim=1)
        return total.reshape(len(slopes), *slopes.shape[2:5]), None
