"""The quick solves that guide a polish: on a coarse grid, under each condition of the objective."""

import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import P4M, Symmetry
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.response import Condition, Sampling
from meta_opt.solvers.periodic.gradient import GreyCells
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.network import on_grid
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import near_modes, tables_for

_GREY_TOLERANCE = 4e-4  # a descent ends no better on a tighter one


def conditions_of(settings: DesignSettings) -> tuple[Condition, ...]:
    """The nominal first. A p4m cell takes TE in one plane as it does in the other."""
    found = [Condition()]
    for theta in settings.angles_deg:
        found += [Condition(Wave(theta, 90, True)), Condition(Wave(theta, 0, False))]
    if (limits := settings.tolerances).optimise:
        # Etching raises a line's resistance, and thicker and denser layers both lower the band.
        for sheet, size in itertools.product((0.01, -0.01), repeat=2):
            deviation = Deviation(
                sheet * limits.sheet_percent,
                100 * sheet * limits.etch_mm,
                size * limits.thickness_percent,
                size * limits.eps_r_percent,
            )
            found.append(Condition(deviation=deviation))
    return tuple(found)


class CoarseSolver(NamedTuple):
    """Each condition's Γ follows the last one's, along the axis of frequency."""

    stack: Stack
    sampling: Sampling
    symmetry: Symmetry = P4M
    least_pixels: int = 20
    """Along a quarter's side."""

    def _factor(self, n: int) -> int:
        return math.ceil(max(self.least_pixels, near_modes(self.stack, self.sampling.freq_hz)) / n)

    def solve(self, codes: np.ndarray) -> np.ndarray:
        """Γ ``(batch, ...)`` of quarters ``(batch, n, n)`` or ``(batch, films, n, n)``."""
        n, parts = codes.shape[-1], []
        for wave, deviation in self.sampling.conditions:
            stack, factor = deviation.of(self.stack), self._factor(n)
            tables = tables_for(
                stack, self.sampling.freq_hz, 2 * n, factor, wave, None, deviation.etch_mm
            )
            patterns = on_grid(codes.reshape(len(codes), -1, n, n), tables.grid)
            solve = partial(sweep, tables, films_ohms=stack.films_ohms, tolerance=1e-3)
            if (threads := torch.get_num_threads()) == 1:  # a worker, with one core
                parts.append([solve(each)[0] for each in patterns])
                continue
            with ThreadPoolExecutor(threads) as pool:
                parts.append([gamma for gamma, _ in pool.map(solve, patterns)])
        return np.concatenate(parts, axis=-1)

    def grey(self, films_ohms: np.ndarray, n: int) -> Callable[[torch.Tensor], torch.Tensor]:
        """The same for grey quarters, each with its own films ``(batch, films)``."""
        solvers = [
            GreyCells(
                deviation.of(self.stack),
                self.sampling.freq_hz,
                films_ohms * (1 + np.asarray(deviation.sheet)),
                n,
                self._factor(n),
                _GREY_TOLERANCE,
                wave,
                deviation.etch_mm,
            )
            for wave, deviation in self.sampling.conditions
        ]
        return lambda density: torch.cat([each(density) for each in solvers], dim=-1)
