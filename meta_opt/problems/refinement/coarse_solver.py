"""The quick solves that guide a polish: on one coarse grid, for all that the objectives need."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import HALF_TURN, P4M, Symmetry
from meta_opt.problems.objectives.response import Channel, Condition, Sampling
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.domain import transposed_stack
from meta_opt.solvers.periodic.gradient import GreyCells
from meta_opt.solvers.periodic.iteration.network import on_grid
from meta_opt.solvers.periodic.layers import Ports, Wave, wavenumber
from meta_opt.solvers.periodic.sweep import Swept, sweep
from meta_opt.solvers.periodic.tables import near_modes, tables_for

_TOLERANCE = 1e-3
_GREY_TOLERANCE = 4e-4  # a descent ends no better on a tighter one
_FEW_PIXELS = 0.02  # of a pattern; one that differs in no more starts from the other's currents


class _Setup(NamedTuple):
    """How one condition is put to the solver."""

    wave: Wave
    """Transposed with the cell, if that `is_transposed`."""
    deviation: Deviation
    is_transposed: bool
    is_mirrored: bool
    """Whether the cell and the wave share a mirror, so that nothing is cross-polarised."""

    @classmethod
    def of(cls, condition: Condition, symmetry: Symmetry) -> _Setup:
        wave, deviation = condition
        transposed = wave._replace(phi_deg=90 - wave.phi_deg)
        if symmetry.is_quarter and any(transposed.mirrors):  # mirrors need the field along x
            return cls(transposed, deviation, True, True)
        return cls(wave, deviation, False, symmetry.is_quarter and any(wave.mirrors))

    def stack(self, nominal: Stack) -> Stack:
        """As the solver is to see it."""
        return self.deviation.of(transposed_stack(nominal) if self.is_transposed else nominal)

    def path(self, channel: Channel) -> tuple[Port, Port]:
        is_te = self.wave.is_te
        return Port(is_te), Port(is_te ^ channel.is_cross, channel.is_transmitted)


_Solved = dict[tuple[_Setup, Channel], torch.Tensor]
"""Amplitudes ``(batch, n_freq)``."""


class CoarseSolver(NamedTuple):
    """Gives cells' vectors, laid out as `sampling` says, from one grid with no refinement."""

    stack: Stack
    sampling: Sampling
    symmetry: Symmetry = P4M
    """Of the cells, which are given as its codes."""
    least_pixels: int = 20
    """Of the grid, along half a period."""

    def solve(self, codes: np.ndarray) -> np.ndarray:
        """The vectors ``(batch, values)`` of binary codes ``(batch, [films,] n, n)``.

        Raises:
            ConvergenceError: The iteration does not converge.
        """
        codes, solved = codes.reshape(len(codes), -1, *codes.shape[-2:]), _Solved()
        for group, rows in self._groups().items():
            amplitudes = self._solve_binary(
                codes, group, [setup.path(each) for setup, each in rows]
            )
            solved.update(zip(rows, torch.from_numpy(amplitudes).unbind(1), strict=True))
        return self._vectors(solved).numpy()

    def grey(self, films_ohms: np.ndarray, n: int) -> Callable[[torch.Tensor], torch.Tensor]:
        """`solve` as a differentiable function of grey codes, with pixels in [0, 1].

        Args:
            films_ohms: Each cell's own films: ``(batch, films)``.
            n: The pixels along a code's side.
        """
        groups = self._groups()
        solvers = {
            group: GreyCells(
                group.stack(self.stack),
                self.sampling.freq_hz,
                films_ohms * (1 + np.asarray(group.deviation.sheet)),
                n,
                self._factor(n),
                _GREY_TOLERANCE,
                group.wave,
                group.deviation.etch_mm,
                self.symmetry.is_quarter,
                [setup.path(channel) for setup, channel in rows],
                HALF_TURN in self.symmetry.operations,
            )
            for group, rows in groups.items()
        }

        def vectors(density: torch.Tensor) -> torch.Tensor:
            solved = _Solved()
            for group, rows in groups.items():
                amplitudes = solvers[group](density.mT if group.is_transposed else density)
                solved.update(zip(rows, amplitudes.chunk(len(rows), dim=1), strict=True))
            return self._vectors(solved)

        return vectors

    def _setups(self) -> list[_Setup]:
        return [_Setup.of(each, self.symmetry) for each in self.sampling.conditions]

    def _groups(self) -> dict[_Setup, list[tuple[_Setup, Channel]]]:
        """What is solved together. Without a mirror, each polarisation serves the other."""
        groups = defaultdict[_Setup, list[tuple[_Setup, Channel]]](list)
        for setup in self._setups():
            either = setup._replace(wave=setup.wave._replace(is_te=False))
            rows = [(setup, channel) for channel in self._solved_channels(setup)]
            groups[setup if setup.is_mirrored else either] += rows
        return groups

    def _factor(self, n: int) -> int:
        least = max(self.least_pixels, near_modes(self.stack, self.sampling.freq_hz))
        return math.ceil(2 * least / self.symmetry.cell_pixels(n))

    def _solved_channels(self, setup: _Setup) -> list[Channel]:
        """Those from which `_vectors` finds all of the sampling's."""
        has_several_films = len(self.stack.films_ohms) > 1
        channels = (
            Channel(is_transmitted and has_several_films, is_cross and not setup.is_mirrored)
            for is_transmitted, is_cross in self.sampling.channels
        )
        return list(dict.fromkeys(channels))

    def _solve_binary(
        self, codes: np.ndarray, setup: _Setup, paths: list[tuple[Port, Port]]
    ) -> np.ndarray:
        """``(batch, paths, n_freq)``."""
        n, is_quarter = codes.shape[-1], self.symmetry.is_quarter
        stack = setup.stack(self.stack)
        tables = tables_for(
            stack,
            self.sampling.freq_hz,
            self.symmetry.cell_pixels(n),
            self._factor(n),
            setup.wave,
            setup.wave.mirrors if is_quarter else (False, False),
            setup.deviation.etch_mm,
        )
        ports = sorted({port for path in paths for port in path}, key=lambda each: each[::-1])
        incident, leaving = ([*map(ports.index, each)] for each in zip(*paths, strict=True))
        ohms = stack.sheet_impedances(self.sampling.freq_hz)

        codes = codes.swapaxes(-1, -2) if setup.is_transposed else codes
        patterns = on_grid(codes, tables.grid, is_quarter)
        leaders, threads = _leaders(patterns), torch.get_num_threads()

        def solve(number: int, like: Swept | None = None) -> Swept:
            return sweep(tables, patterns[number], ohms, _TOLERANCE, ports, like)

        def amplitudes(number: int) -> np.ndarray:
            swept = led[number] if number in led else solve(number, led.get(leaders[number]))
            return swept.amplitudes()[:, leaving, incident].T

        with ThreadPoolExecutor(threads) as pool:
            each = pool.map if threads > 1 else map  # a worker has one core
            first = sorted({leader for number, leader in enumerate(leaders) if leader != number})
            led = dict(zip(first, each(solve, first), strict=True))
            return np.array([*each(amplitudes, range(len(patterns)))])

    def _vectors(self, solved: _Solved) -> torch.Tensor:
        def row(setup: _Setup, channel: Channel) -> torch.Tensor:
            if channel.is_cross and setup.is_mirrored:
                return torch.zeros_like(next(iter(solved.values())))
            if (setup, channel) in solved:
                return solved[setup, channel]
            reflected = solved[setup, channel._replace(is_transmitted=False)]
            return self._transmitted(reflected, setup, channel.is_cross)

        rows = itertools.product(self.sampling.channels, self._setups())
        return torch.cat([row(setup, channel) for channel, setup in rows], dim=-1)

    def _transmitted(self, reflected: torch.Tensor, setup: _Setup, is_cross: bool) -> torch.Tensor:
        """A lone film's mean current radiates to both sides, in a ratio that the layers set."""
        stack = setup.deviation.of(self.stack)
        k0 = wavenumber(stack, self.sampling.freq_hz)
        ports = Ports.of(stack, k0 * np.hypot(*setup.wave.slant), k0)
        bare, coupling = (torch.tensor(each[int(setup.wave.is_te == is_cross)]) for each in ports)
        bare_reflected, bare_transmitted = 0 * bare if is_cross else bare
        return bare_transmitted + (reflected - bare_reflected) * coupling[1, 0] / coupling[0, 0]


def _leaders(patterns: np.ndarray) -> list[int]:
    """For each pattern, the first that differs from it in few pixels and follows no other."""
    leaders = np.full(len(patterns), -1)
    while (is_free := leaders < 0).any():
        first = is_free.argmax()
        differing = (patterns[is_free] != patterns[first]).mean(axis=(1, 2, 3))
        leaders[is_free] = np.where(differing <= _FEW_PIXELS, first, -1)
    return leaders.tolist()
