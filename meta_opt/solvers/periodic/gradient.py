"""The cell solver for grey pixels, differentiable by torch.

A rooftop between pixels whose densities multiply to M gets the extra resistance eta0 (1/M^2 - 1),
so a binary pattern is solved as it is. The reaction is stationary, so its derivative by that
resistance is minus the square of the rooftop's current: the gradient needs no second solve.
Grey pixels absorb, so this is a poor guide on copper.

What passes from a port a to another port b follows from three reactions Q, since the system is
reciprocal: it is (Q(a + b) - Q(a) - Q(b)) / 2. The currents of a + b are the sum of those of a and
b, so they need no iteration, and the slope is the product of the two ports' currents.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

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
_ANY_ERROR = 1e30  # a tolerance at which the currents are taken as they are


class Port(NamedTuple):
    """A specular wave of one polarisation, on the lit side of the stack or behind it."""

    is_te: bool
    is_behind: bool = False


class GreyCells:
    """Amplitudes of a batch of grey cells. Each call starts from the last call's currents.

    At oblique incidence, the cells must be unchanged by a half turn.

    Args:
        stack: The period and the layers. Its films' impedances are not used.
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
    ) -> None:
        self._count, self._tolerance, self._is_quarter = len(freq_hz), tolerance, is_quarter
        padded = np.pad(freq_hz, (0, -len(freq_hz) % FREQUENCIES), "edge")
        period, mirrors = (2 * n, wave.mirrors) if is_quarter else (n, (False, False))
        self._tables = tables = tables_for(stack, padded, period, factor, wave, mirrors, etch_mm)
        self._sheets = per_eta0(np.reshape(sheet_ohms, (len(sheet_ohms), tables.films)))
        self._share = np.tile(shares(tables.grid), (tables.films, 1, 1, 1))
        self._network = connect(tables, self._share, self._share, self._sheets[0], False)
        self._blocks = list(map(tuple, np.arange(len(padded)).reshape(-1, FREQUENCIES).tolist()))

        self._paths = paths or [(Port(wave.is_te), Port(wave.is_te))]
        alone = dict.fromkeys(frozenset([port]) for path in self._paths for port in path)
        self._drives = {
            ports: np.sum([tables.coupling(*each) for each in ports], axis=0)
            for ports in (*alone, *map(frozenset, self._paths))
        }
        """For each port, and then for each two that a path joins, driven together."""
        shape = (len(self._blocks), len(self._sheets), *self._share.shape, FREQUENCIES)
        self._currents = {port: np.zeros(shape, np.complex64) for (port,) in alone}
        self._series = np.zeros((len(self._sheets), *self._share.shape), np.float32)
        bare = [
            tables.ports.bare[int(not a.is_te), int(b.is_behind)] * (a.is_te == b.is_te)
            for a, b in self._paths
        ]
        self._bare = torch.tensor(np.array(bare))

    def __call__(self, density: torch.Tensor) -> torch.Tensor:
        """From ``(batch, [films,] n, n)`` in [0, 1] to ``(batch, paths * n_freq)``."""
        density = density.float().reshape(*self._sheets.shape, *density.shape[-2:])
        both = rooftops(on_grid(density, self._tables.grid, self._is_quarter), self._tables)
        present, added = (torch.stack(pair, dim=2) for pair in both)
        sheets = torch.tensor(self._sheets[..., None, None, None])
        sheets = sheets.to(torch.complex64 if sheets.is_complex() else torch.float32)
        series = present.clamp(min=_LEAST_PRESENCE) ** -2 - 1 + sheets * added
        solved = _Solve.apply(series * torch.from_numpy(self._share), self)
        by_ports = dict(zip(self._drives, solved.chunk(len(self._drives), dim=1), strict=True))

        def scattered(a: Port, b: Port) -> torch.Tensor:
            together, first, second = (by_ports[frozenset(each)] for each in ([a, b], [a], [b]))
            return together if a == b else (together - first - second) / 2

        amplitudes = self._bare + torch.stack([scattered(*each) for each in self._paths], dim=1)
        return amplitudes[..., : self._count].flatten(1)

    def solve(self, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the reactions ``(batch, drives * n_freq)``, and their slopes by `series`.

        The slopes are ``(drives * blocks, batch, rooftops, 4)``.
        """
        # A weak rooftop's current follows its own resistance, so the start is rescaled to match.
        rescale = ((1 + self._series) / (1 + series.real)).ravel()
        self._series, tables, series = series.real, self._tables, series.astype("c8", order="C")
        shape = (len(self._drives) * len(self._blocks), len(series))
        reactions = np.zeros((*shape, FREQUENCIES), complex)
        slopes = np.empty((*shape, self._share.size, FREQUENCIES), np.complex64)
        cells = (self._network, series, in_lanes(self._sheets))
        outputs = zip(reactions, slopes, strict=True)
        for ports, drive in self._drives.items():
            for number, indices in enumerate(self._blocks):
                currents, *others = (self._currents[each][number] for each in ports)
                if others:
                    currents, tolerance = currents + others[0], _ANY_ERROR
                else:
                    _rescale(currents, rescale)
                    tolerance = self._tolerance
                chosen = list(indices)
                block = tables.block(indices)._replace(drive=drive[..., chosen].astype("c8", "C"))
                iterate = partial(_iterate_all, block, *cells, currents, *next(outputs), tolerance)
                restarted(iterate, tables.freq_hz[chosen])
        return -np.concatenate(reactions, axis=1), slopes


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
