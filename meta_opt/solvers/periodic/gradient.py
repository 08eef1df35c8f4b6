"""The cell solver for grey pixels, differentiable by torch.

A rooftop between pixels whose densities multiply to M gets the extra resistance eta0 (1/M^2 - 1),
so a binary pattern is solved as it is. The reaction is stationary, so its derivative by that
resistance is minus the square of the rooftop's current: the gradient needs no second solve.
Grey pixels absorb, so this is a poor guide on copper.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic import krylov
from meta_opt.solvers.periodic.fourier import in_lanes
from meta_opt.solvers.periodic.grid import shares
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.network import Network, connect, on_grid, rooftops
from meta_opt.solvers.periodic.sweep import restarted
from meta_opt.solvers.periodic.tables import Block, tables_for
from meta_opt.solvers.simd import FREQUENCIES, kernel, load, store, times
from meta_opt.solvers.vacuum import per_eta0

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
        wave: Wave = NORMAL,
        etch_mm: float = 0.0,
    ) -> None:
        """For ``(n, n)`` quarters, each pixel cut into `factor`.

        `sheet_ohms` is ``(batch,)``, or ``(batch, films)``.
        """
        self._count, self._tolerance = len(freq_hz), tolerance
        padded = np.pad(freq_hz, (0, -len(freq_hz) % FREQUENCIES), "edge")
        self._tables = tables = tables_for(stack, padded, 2 * n, factor, wave, etch_mm=etch_mm)
        self._sheets = per_eta0(np.reshape(sheet_ohms, (len(sheet_ohms), tables.films)))
        self._share = np.tile(shares(tables.grid), (tables.films, 1, 1, 1))
        self._network = connect(tables, self._share, self._share, self._sheets[0], False)
        self._blocks = list(map(tuple, np.arange(len(padded)).reshape(-1, FREQUENCIES).tolist()))
        shape = (len(self._blocks), len(self._sheets), *self._share.shape, FREQUENCIES)
        self._currents = np.zeros(shape, np.complex64)
        self._series = np.zeros((len(self._sheets), *self._share.shape), np.float32)

    def __call__(self, density: torch.Tensor) -> torch.Tensor:
        """``(batch, n, n)`` or ``(batch, films, n, n)`` in [0, 1] to Γ ``(batch, n_freq)``."""
        density = density.float().reshape(*self._sheets.shape, *density.shape[-2:])
        both = rooftops(on_grid(density, self._tables.grid), self._tables)
        present, added = (torch.stack(pair, dim=2) for pair in both)
        sheets = torch.tensor(self._sheets[..., None, None, None])
        sheets = sheets.to(torch.complex64 if sheets.is_complex() else torch.float32)
        series = present.clamp(min=_LEAST_PRESENCE) ** -2 - 1 + sheets * added
        return _Solve.apply(series * torch.from_numpy(self._share), self)[:, : self._count]

    def solve(self, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Γ, and its slopes by the series impedances ``(blocks, batch, rooftops, 4)``."""
        # A weak rooftop's current follows its own resistance, so the start is rescaled to match.
        rescale = ((1 + self._series) / (1 + series.real)).reshape(len(series), -1)
        self._series, tables, series = series.real, self._tables, series.astype("c8", order="C")
        reaction = np.zeros((*self._currents.shape[:2], FREQUENCIES), complex)
        slopes = np.empty((*self._currents.shape[:2], self._share.size, FREQUENCIES), np.complex64)
        cells = (self._network, series, in_lanes(self._sheets))
        for number, indices in enumerate(self._blocks):
            parts = (self._currents[number], reaction[number], slopes[number])
            _rescale(parts[0], rescale.ravel())
            iterate = partial(_iterate_all, tables.block(indices), *cells, *parts, self._tolerance)
            restarted(iterate, tables.freq_hz[list(indices)])
        return tables.bare[0] - np.concatenate(reaction, axis=1), slopes


@kernel
def _rescale(currents: np.ndarray, factors: np.ndarray) -> None:
    for at in range(len(factors)):
        store(currents, at, load(currents, at) * factors[at])


def _iterate_all(
    block: Block,
    shared: Network,
    series: np.ndarray,
    sheets: np.ndarray,
    currents: np.ndarray,
    reactions: np.ndarray,
    slopes: np.ndarray,
    tolerance: float,
    limit: int,
) -> tuple[int, np.ndarray]:
    """`krylov.iterate` for each cell.

    This loop must not be a kernel. It would hold a copy of `iterate` that rounds differently, and
    whichever copy a process loaded first would serve both, so a seed would not repeat its study.
    """
    conductance, _, _, factor, partner, twist = shared
    most = 0
    for cell, current in enumerate(currents):
        network = Network(conductance, series[cell], sheets[cell], factor, partner, twist)
        taken, reactions[cell] = krylov.iterate(block, network, current, tolerance, limit)
        most = max(most, taken)
        _squares(current, partner, twist, 1 / block.pixels, slopes[cell])
    return most, reactions


@kernel
def _squares(
    current: np.ndarray, partner: np.ndarray, twist: float, scale: float, out: np.ndarray
) -> None:
    area = current.shape[2] * current.shape[3]
    for part in range(2 * len(current)):
        sign = scale * (twist if part % 2 else 1.0)
        for at in range(part * area, (part + 1) * area):
            store(out, at, sign * times(load(current, at), load(current, partner[at])))


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, series: torch.Tensor, cells: GreyCells) -> torch.Tensor:
        gamma, ctx.slopes = cells.solve(series.detach().numpy())
        ctx.shape, ctx.is_complex = series.shape, series.is_complex()
        return torch.from_numpy(gamma)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        slopes = torch.view_as_real(torch.from_numpy(ctx.slopes)).flatten(-2)

        def total(weights: torch.Tensor) -> torch.Tensor:
            parts = torch.view_as_real(weights.resolve_conj()).float()
            parts = parts.reshape(len(parts), len(slopes), 1, -1).transpose(0, 1)
            return (parts @ slopes.mT).sum(dim=0).reshape(ctx.shape)

        real = total(upstream)
        return torch.complex(real, total(-1j * upstream)) if ctx.is_complex else real, None
