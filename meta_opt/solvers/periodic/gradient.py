"""The cell solver for grey pixels, differentiable by torch.

A rooftop between pixels whose densities multiply to M gets the extra resistance eta0 (1/M^2 - 1),
so a binary pattern is solved as it is. Grey pixels absorb, so this is a poor guide on copper.

By reciprocity, the derivative of what passes from one port to another, by a rooftop's resistance,
is the product of two currents there: that of the first port, and the partner of that of the second.
So the gradient needs no solve beyond the ports' own.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from meta_opt.geometry.metals import Metal
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.periodic.band import Port, in_blocks, whole_band
from meta_opt.solvers.periodic.grid import shares
from meta_opt.solvers.periodic.iteration import krylov
from meta_opt.solvers.periodic.iteration.currents import is_low_loss
from meta_opt.solvers.periodic.iteration.network import Network, connect, on_grid, rooftops
from meta_opt.solvers.periodic.iteration.preconditioner import Preconditioner
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.tables import tables_for
from meta_opt.solvers.simd import (
    FREQUENCIES,
    aligned,
    in_double,
    load,
    pointers,
    real_part,
    reciprocal,
    spread,
    store,
    times,
    zero,
)
from meta_opt.solvers.vacuum import per_eta0

_LEAST_PRESENCE = 1e-4
_LOW_LOSS_MARGIN = 30  # the estimate of the error misses much of that of the loops


class GreyCells:
    """Amplitudes of a batch of grey cells. Each call starts from the last call's currents.

    Args:
        stack: The period and the layers. Of its films, only a metal's dispersion is used.
        freq_hz: The frequencies.
        sheet_ohms: Each cell's films: ``(batch,)`` or ``(batch, films)``.
        n: The pixels along a side of the arrays that will be given.
        factor: Each of those pixels is cut into so many along each side.
        tolerance: The estimated error in an amplitude at which the iteration stops.
        wave: The incident wave.
        etch_mm: How far every edge is drawn back.
        is_quarter: Whether the arrays are quarters of mirror-symmetric cells, or whole cells.
        paths: For each amplitude, the port on the lit side that is driven, and the port that the
            wave leaves by. Without any, the one amplitude is `wave`'s own reflection. Where a
            quarter and `wave` share a mirror, every port must have `wave`'s polarisation.
        has_half_turn: Whether a half turn leaves every cell unchanged. If not, an oblique wave
            costs twice as much.
    """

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
        is_quarter: bool = True,
        paths: Sequence[tuple[Port, Port]] = (),
        has_half_turn: bool = True,
    ) -> None:
        self._count, self._is_quarter = len(freq_hz), is_quarter
        margin = _LOW_LOSS_MARGIN if is_low_loss(sheet_ohms) else 1
        self._allowed = np.full(FREQUENCIES, tolerance / margin)
        period, mirrors = (2 * n, wave.mirrors) if is_quarter else (n, (False, False))
        self._tables = tables = tables_for(stack, freq_hz, period, factor, wave, mirrors, etch_mm)
        self._copies = 2 if tables.is_oblique and not has_half_turn else 1
        self._films = per_eta0(np.reshape(sheet_ohms, (len(sheet_ohms), tables.films)))
        dispersion = [
            film.impedance(freq_hz) / film.sheet_ohms
            if isinstance(film, Metal)
            else 0 * freq_hz + 1
            for film in stack.films
        ]
        self._sheets = in_blocks((self._films[..., None] * dispersion).astype(np.complex64))
        """``(blocks, batch, films, 4)``."""

        self._share = np.tile(shares(tables.grid), (self._copies * tables.films, 1, 1, 1))
        self._series = np.zeros((len(self._films), *self._share.shape), np.complex64)
        network = connect(tables, self._share, self._share, False)
        work = krylov.Workspace.of(tables.plans, network, tables.grid.pixels)
        self._workspaces = [
            work._replace(network=network._replace(series=each)) for each in self._series
        ]
        whole = tables.kept(whole_band)
        self._bands = [whole.some(each) for each in in_blocks(whole.places)]
        self._paths = paths or [(Port(wave.is_te), Port(wave.is_te))]
        ports = tuple(dict.fromkeys(port for path in self._paths for port in path))
        drives = whole.coupling(ports).astype(np.complex64)
        self._drives = dict(zip(ports, drives.swapaxes(0, 1), strict=True))
        self._currents = {port: aligned((len(self._bands), *self._series.shape)) for port in ports}
        self._residuals = {port: aligned(self._share.shape) for port in ports}
        self._inverse = Preconditioner(aligned(self._share.shape))
        self._bare = torch.tensor(np.array([whole.bare(b, a) for a, b in self._paths]))

    def __call__(self, density: torch.Tensor) -> torch.Tensor:
        """From ``(batch, [films,] n, n)`` in [0, 1] to ``(batch, paths * n_freq)``."""
        density = density.float().reshape(*self._films.shape, *density.shape[-2:])
        pixels = on_grid(density, self._tables.grid, self._is_quarter)
        films = torch.tensor(np.tile(self._films, self._copies)[..., None, None, None])
        if self._copies > 1:
            pixels = torch.cat([pixels, pixels.detach().flip(-2, -1)], dim=1)
        both = rooftops(pixels, self._tables.grid, self._tables.edges)
        present, added = (torch.stack(pair, dim=2) for pair in both)
        films = films.to(torch.complex64 if films.is_complex() else torch.float32)
        series = present.clamp(min=_LEAST_PRESENCE) ** -2 - 1 + films * added
        solved = _Solve.apply(series * torch.from_numpy(self._share), self)
        return (
            self._bare + solved.unflatten(1, (len(self._paths), -1))[..., : self._count]
        ).flatten(1)

    def solve(self, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the reactions ``(batch, paths * n_freq)``, and their slopes by `series`.

        The slopes are ``(paths * blocks, batch, rooftops, 4)``.
        """
        # A weak rooftop's current follows its own resistance, so the start is rescaled to match.
        rescale = (1 + self._series.real) / (1 + series.real)
        self._series[:], inverse = series, self._inverse
        shape = (len(self._paths), len(self._bands), len(series))
        reactions = np.empty((*shape, FREQUENCIES), complex)
        slopes = np.zeros((*shape, self._share.size, FREQUENCIES), np.complex64)
        for block, band in enumerate(self._bands):
            sheets, freq_hz = self._sheets[block], self._tables.freq_hz[band.places]
            diagonals = band.typical[0, :, 1] + sheets.real - 1j * abs(sheets.imag)
            for cell, work in enumerate(self._workspaces):
                _admittances(diagonals[cell], work.network.series, inverse.admittances)
                currents = {port: each[block, cell] for port, each in self._currents.items()}
                for port, current in currents.items():
                    _rescale(current, rescale[cell])
                    arrays = (
                        self._drives[port][block],
                        current,
                        self._residuals[port],
                        self._allowed,
                    )
                    run = partial(
                        krylov.iterate, work, band.impedances, inverse, sheets[cell], *arrays
                    )
                    krylov.restarted(run, True, freq_hz)
                for k, (a, b) in enumerate(self._paths):
                    fields = (self._drives[b][block], currents[a], self._residuals[a], currents[b])
                    out = (reactions[k, block, cell], slopes[k, block, cell])
                    _along_path(work.network, *fields, 1 / self._tables.grid.pixels, *out)
        scattered = -reactions.transpose(2, 0, 1, 3).reshape(len(series), -1)
        return scattered, slopes.reshape(-1, *slopes.shape[2:])


@kernel
def _admittances(diagonals: np.ndarray, all_series: np.ndarray, out: np.ndarray) -> None:
    size, series = all_series.size // len(all_series), pointers(all_series)
    for sheet in range(len(all_series)):
        diagonal = load(diagonals, sheet % len(diagonals))
        one = real_part(zero(out) + 1.0)
        for at in range(sheet * size, (sheet + 1) * size):
            store(out, at, reciprocal(diagonal + series[at].real * one))


@kernel
def _rescale(current: np.ndarray, factors: np.ndarray) -> None:
    for at in range(factors.size):
        store(current, at, load(current, at) * spread(factors, at))


@kernel
def _along_path(
    rooftops: Network,
    coupling: np.ndarray,
    driven: np.ndarray,
    residual: np.ndarray,
    leaving: np.ndarray,
    scale: float,
    reaction: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """The stationary reaction of one port's currents with another port, and its slopes."""
    network, area, total = pointers(rooftops), driven.shape[2] * driven.shape[3], zero(reaction)
    for part in range(len(coupling)):
        sign, mean, rest = (
            scale * (network.twist if part & 1 else 1.0),
            zero(reaction),
            zero(driven),
        )
        for at in range(part * area, (part + 1) * area):
            current, partner = load(driven, at), sign * load(leaving, network.partner[at])
            if network.conductance[at] > 0:
                mean += in_double(current * (np.float32(1) / network.conductance[at]))
            rest += times(partner, load(residual, at))
            store(slopes, at, times(partner, current))
        total += scale * times(in_double(load(coupling, part)), mean) + in_double(rest)
    store(reaction, 0, total)


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, series: torch.Tensor, cells: GreyCells) -> torch.Tensor:
        scattered, ctx.slopes = cells.solve(series.detach().numpy())
        ctx.shape, ctx.is_complex = series.shape, series.is_complex()
        return torch.from_numpy(scattered)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        slopes = torch.view_as_real(torch.from_numpy(ctx.slopes)).flatten(-2)

        def total(weights: torch.Tensor) -> torch.Tensor:
            parts = torch.view_as_real(weights.resolve_conj()).float()
            parts = parts.reshape(len(parts), len(slopes), 1, -1).transpose(0, 1)
            return (parts @ slopes.mT).sum(dim=0).reshape(ctx.shape)

        real = total(upstream)
        return torch.complex(real, total(-1j * upstream)) if ctx.is_complex else real, None
