"""A whole finite panel, full-wave, with the test of its own convergence."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from meta_opt.errors import AccuracyWarning, InputError
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import as_films, on_one_grid, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Corners, Stack
from meta_opt.progress import Progress, counter, quietly
from meta_opt.solvers.finite.basis import Map, Size
from meta_opt.solvers.finite.drawing import Drawing
from meta_opt.solvers.finite.far_field import FarField
from meta_opt.solvers.finite.model import Model, split_for
from meta_opt.solvers.finite.sweep import Effort, Sweep
from meta_opt.solvers.finite.system import Solution, System
from meta_opt.solvers.periodic.board import reflection_on_grid
from meta_opt.solvers.periodic.cell import ask_about_corners, evenly_among
from meta_opt.solvers.periodic.domain import Domain, nearly_square
from meta_opt.solvers.periodic.grid_refinement import level_of
from meta_opt.solvers.periodic.iteration.currents import is_low_loss
from meta_opt.solvers.periodic.layers import NORMAL, Wave, checked_frequencies
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.simd import WIDTH
from meta_opt.solvers.vacuum import C0_M_PER_S, ETA0_OHM

MAX_PANEL_FREQUENCIES, MAX_CELL_PIXELS = 2001, 256
_LEAST_PIXELS, _REFINED_PIXELS = 32, 160  # along a cell's side
_LEAST_WAVELENGTHS = 0.25  # along the panel's longer side
_PROBES, _MOST_MODELS = 3, 4
_LOW_LOSS_ALLOWANCE, _LOW_LOSS_WIDEST = 2, 0.006


class _Level(NamedTuple):
    size: Size
    change: float
    """The most that a finer grid or a larger basis may move an amplitude."""
    effort: Effort


_LEVELS = {
    "draft": _Level(Size(64, 2e-2), 5e-2, Effort(1e-2, 2e-2, 0.2)),
    "standard": _Level(Size(96, 1e-2), 1e-2, Effort(3e-3, 5e-3, 0.1)),
    "fine": _Level(Size(192, 1e-3), 4e-3, Effort(1e-3, 2e-3, 0.05)),
}


class SolvedPanel(NamedTuple):
    specular: np.ndarray
    """The reflection over a metal plate's: ``(waves, co or cross, n_freq)``."""
    change: np.ndarray
    """The estimate of its error, which is the same at all frequencies: ``(n_freq,)``."""


def solve_panel(
    cells: Sequence[np.ndarray] | np.ndarray,
    panel: Panel,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    accuracy: Accuracy = "standard",
    waves: Sequence[Wave] = (NORMAL,),
    threads: int | None = None,
    progress: Progress = quietly,
) -> SolvedPanel:
    """The specular reflection of a whole panel under each of some `waves`.

    The other arguments and the errors are those of `FinitePanel`, which also gives patterns.
    """
    solver = FinitePanel(cells, panel, freq_hz, stack, accuracy, waves[0], threads, progress)
    specular = np.array([solver.specular(freq_hz, wave) for wave in waves])
    return SolvedPanel(specular, np.full(specular.shape[-1], solver.change))


class FinitePanel:
    """A panel in free space, whose layers and backing end at its rim.

    Making one tests its convergence at three frequencies, and refines it until they settle. If
    they do not, an `AccuracyWarning` says how far they moved. The methods then take any
    frequencies of the band, and keep what they solve.

    Args:
        cells: A whole cell for each code, ``(N, N)`` or ``(films, N, N)``. Their pixels may differ.
        panel: Their arrangement.
        freq_hz: Frequencies that span the band.
        stack: The cells' period and the layers.
        accuracy: ``draft``, ``standard`` or ``fine``.
        wave: The wave to test it under, and the methods' default.
        threads: How many solves run at once; by default, one on each core.
        progress: Is told of each stage.

    Raises:
        InputError: The panel is past a limit, or depends on corner contacts that the stack leaves
            unsaid.
        ConvergenceError: An iteration does not converge. The methods can raise it too.
    """

    def __init__(
        self,
        cells: Sequence[np.ndarray] | np.ndarray,
        panel: Panel,
        freq_hz: np.ndarray,
        stack: Stack = DEFAULT_STACK,
        accuracy: Accuracy = "standard",
        wave: Wave = NORMAL,
        threads: int | None = None,
        progress: Progress = quietly,
    ) -> None:
        level_of(accuracy)
        panel.check_cells(len(cells))
        self._freq_hz = freq_hz = _checked(freq_hz, panel, stack, wave)
        self._stack, self._accuracy, self._wave = stack, accuracy, wave
        self._threads, self._progress = threads or cpu_count(), progress
        used, kinds = np.unique(panel.coding, return_inverse=True)
        self._given = [cells[code] for code in used]
        self._kinds = subdivide(kinds, panel.supercell)
        self._cells = _on_pixels(self._given, stack)
        self._is_low_loss, level = is_low_loss(stack.films_ohms), _LEVELS[accuracy]
        if self._is_low_loss:  # it reflects several times as much, and can resonate sharply
            effort = Effort(3 * level.effort.residual, level.effort.miss, _LOW_LOSS_WIDEST)
            size = level.size._replace(missed=level.size.missed / 30, least=3 * WIDTH)
            level = _Level(size, level.change * _LOW_LOSS_ALLOWANCE, effort)
        self._level, self._factor = level, math.ceil(_LEAST_PIXELS / max(self._cells.shape[-2:]))
        split_for(self._drawing(stack), freq_hz)
        self._sweeps: dict[Wave, Sweep] = {}
        with self._pool() as each:
            self._ask_about_corners(each)
            self.change = max(self._settle(each), self._model.rim_error)
            """The estimate of the error in an amplitude."""
        if self.change > level.change:
            message = (
                f"the finite panel's amplitude is good to {self.change:.2g} only ({accuracy} "
                f"aims for {level.change:g}); it has very few cells, a sharp resonance, or pixels "
                "that touch at a corner"
            )
            warnings.warn(message, AccuracyWarning, stacklevel=2)

    def specular(self, freq_hz: np.ndarray, wave: Wave | None = None) -> np.ndarray:
        """The reflection over a metal plate's at the same angle: ``(co or cross, n_freq)``."""
        freq_hz, sweep = self._covered(freq_hz, wave := wave or self._wave, with_lobes=False)
        offsets = self._offsets(freq_hz, wave)[self._model.drawing.kinds].mean(axis=(0, 1))
        return np.array([*map(sweep.specular, freq_hz)]).T + offsets

    def far_fields[Value](
        self, freq_hz: np.ndarray, read: Callable[[FarField], Value], wave: Wave | None = None
    ) -> list[Value]:
        """What `read` gives of the `FarField` at each frequency."""
        freq_hz, sweep = self._covered(freq_hz, wave := wave or self._wave)
        progress = self._progress if len(freq_hz) > 1 else quietly
        advance = counter(progress, "Finite panel, far field", len(freq_hz))

        def at(hz: float, offsets: np.ndarray) -> Value:
            value = read(FarField(self._model, hz, wave, sweep.solution(hz), offsets))
            advance(1)
            return value

        offsets = np.moveaxis(self._offsets(freq_hz, wave), -1, 0)
        with self._pool() as each:
            return [*each(at, freq_hz, offsets)]

    def monostatic(self, freq_hz: np.ndarray, waves: Sequence[Wave]) -> np.ndarray:
        """The amplitude back toward each wave's source: ``(n_freq, waves, co or cross)``."""
        for wave in waves:
            freq_hz = self._in_band(freq_hz, wave)
        advance = counter(self._progress, "Finite panel, angles", len(freq_hz) * len(waves))

        def back(system: System, hz: float, wave: Wave) -> np.ndarray:
            solution = system.solve(wave, self._level.effort.residual)
            offsets = self._offsets(np.array([hz]), wave)[..., 0]
            advance(1)
            return FarField(self._model, hz, wave, solution, offsets).monostatic()

        with self._pool() as each:
            jobs = (partial(back, System(self._model, hz), hz) for hz in freq_hz)
            return np.array([[*each(job, waves)] for job in jobs])

    def currents(self, freq_hz: float, wave: Wave | None = None, pixels: int = 1024) -> np.ndarray:
        """The amplitude of each film's current, in A/m for a wave of 1 V/m.

        Returns:
            ``(films, rows, columns)`` as seen from the lit side, about `pixels` a side at most.
        """
        (hz,), sweep = self._covered(np.array([freq_hz]), wave or self._wave)
        return self._model.density(sweep.solution(hz).cells, pixels)[:, ::-1] / ETA0_OHM

    @contextmanager
    def _pool(self) -> Iterator[Map]:
        pool = ThreadPoolExecutor(self._threads)
        try:
            with threadpool_limits(1, "blas"):
                yield pool.map if self._threads > 1 else map
        finally:
            pool.shutdown(cancel_futures=True)

    def _in_band(self, freq_hz: np.ndarray, wave: Wave) -> np.ndarray:
        freq_hz, band = checked_frequencies(freq_hz, self._stack, wave), self._freq_hz
        if freq_hz.min() < band.min() * (1 - 1e-9) or freq_hz.max() > band.max() * (1 + 1e-9):
            raise InputError(
                f"this panel was set up for {band.min() / 1e9:g} to {band.max() / 1e9:g} GHz"
            )
        return freq_hz

    def _covered(
        self, freq_hz: np.ndarray, wave: Wave, with_lobes: bool = True
    ) -> tuple[np.ndarray, Sweep]:
        freq_hz = self._in_band(freq_hz, wave)
        sweep = self._sweeps.setdefault(wave, Sweep(self._model, wave, self._level.effort))
        if not sweep.is_known(freq_hz, with_lobes).all():
            advance = counter(self._progress, "Finite panel", len(set(freq_hz)))
            with self._pool() as each:
                sweep.cover(freq_hz, with_lobes, each, advance)
        return freq_hz, sweep

    def _drawing(self, stack: Stack) -> Drawing:
        return Drawing.of(self._cells, self._kinds, stack, self._factor)

    def _offsets(self, freq_hz: np.ndarray, wave: Wave) -> np.ndarray:
        """Each kind's converged reflection, less that on this grid: ``(kinds, 2, n_freq)``.

        A film of low loss has none, since a cell's sharp resonances are not the panel's.
        """
        sources = self._model.drawing.sources
        if self._is_low_loss:
            return np.zeros((len(sources), 2, len(freq_hz)))
        domains = (Domain.of(cell, self._stack, wave, False) for cell in self._cells)
        on_grid = [reflection_on_grid(each, freq_hz, self._factor, 1e-4)[0] for each in domains]
        accuracy: Accuracy = "fine" if self._accuracy == "fine" else "standard"
        return (reflect_cells(self._given, freq_hz, self._stack, accuracy, wave) - on_grid)[sources]

    def _ask_about_corners(self, each: Map) -> None:
        def quickly(corners: Corners, some_hz: np.ndarray) -> np.ndarray:
            level, drawing = _LEVELS["draft"], self._drawing(self._stack.with_corners(corners))
            model = Model.of(drawing, some_hz, level.size, each)
            sweep = Sweep(model, self._wave, self._level.effort)
            sweep.cover(some_hz, False, each, lambda _: None)
            return np.array([*map(sweep.specular, some_hz)])

        if self._stack.corners is None and self._drawing(self._stack).has_corner_contacts:
            ask_about_corners(quickly, evenly_among(self._freq_hz, 2 * _PROBES), "in the panel")

    def _settle(self, each: Map) -> float:
        """Refine the grid and the basis until the probes settle. Returns their last change."""
        level, probes_hz = self._level, evenly_among(self._freq_hz, _PROBES)
        size, coarser = level.size, None
        for number in range(_MOST_MODELS):
            pixels = max(self._cells.shape[-2:]) * self._factor
            advance = counter(self._progress, f"Finite panel, {pixels} pixels a cell", _PROBES + 1)
            self._model = Model.of(self._drawing(self._stack), self._freq_hz, size, each)
            advance(1)
            sweep = self._sweeps[self._wave] = Sweep(self._model, self._wave, level.effort)
            solutions, fewer = zip(*each(partial(self._probe, advance), probes_hz), strict=True)
            values = np.array([*map(sweep.add, probes_hz, solutions, strict=True)])
            smaller = [*map(sweep.specular_of, probes_hz, fewer, strict=True)]
            basis_change = abs(values - smaller).max()
            advance(_PROBES - len(probes_hz))
            offsets = self._offsets(probes_hz, self._wave)
            values += offsets[self._model.drawing.kinds].mean(axis=(0, 1)).T
            if coarser is not None:
                grid_change = abs(values - coarser).max()
            elif self._accuracy == "draft" or not (self._is_low_loss or self._accuracy == "fine"):
                grid_change = abs(offsets).max() / 2  # what correcting the cells alone may leave
            else:
                grid_change = np.inf
            is_coarse = grid_change > level.change and 2 * pixels <= _REFINED_PIXELS
            if number + 1 == _MOST_MODELS or not (is_coarse or basis_change > level.change):
                break
            if is_coarse:
                self._factor, coarser = 2 * self._factor, values
            if basis_change > level.change:
                count = self._model.neighbours.basis.shape[1]
                size = Size(2 * size.samples, size.missed / 4, count + WIDTH)
        return float(max(basis_change, grid_change if np.isfinite(grid_change) else 0))

    def _probe(self, advance: Callable[[int], None], freq_hz: float) -> tuple[Solution, Solution]:
        """The solution, and that on a smaller basis."""
        system, residual = System(self._model, freq_hz), self._level.effort.residual
        solution = system.solve(self._wave, residual)
        fewer = system.with_fewer_currents().solve(self._wave, residual, solution)
        advance(1)
        return solution, fewer


def _checked(freq_hz: np.ndarray, panel: Panel, stack: Stack, wave: Wave) -> np.ndarray:
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    if panel.lattice != stack.lattice:
        raise InputError(f"the panel's period is {panel.period_mm}, and the stack's differs")
    if len(freq_hz) > MAX_PANEL_FREQUENCIES:
        raise InputError(f"a finite panel takes at most {MAX_PANEL_FREQUENCIES:,} frequencies")
    lowest_hz = _LEAST_WAVELENGTHS * C0_M_PER_S / (max(panel.size_mm) * 1e-3)
    if freq_hz.min() < lowest_hz:
        raise InputError(
            f"a finite panel must be at least {_LEAST_WAVELENGTHS} wavelengths long, so start "
            f"above {lowest_hz / 1e9:.3g} GHz; or use --endless for a chessboard"
        )
    return freq_hz


def _on_pixels(cells: Sequence[np.ndarray], stack: Stack) -> np.ndarray:
    """On one grid of nearly square pixels, an even number along each side."""
    stacked = on_one_grid([as_films(each, len(stack.films_ohms)) for each in cells])
    stacked = nearly_square(stacked, stack)
    stacked = subdivide(stacked, 1 + any(side % 2 for side in stacked.shape[-2:]))
    if (pixels := max(stacked.shape[-2:])) > MAX_CELL_PIXELS:
        raise InputError(
            f"these cells need {pixels} pixels a side, and a finite panel takes {MAX_CELL_PIXELS}; "
            "draw them on larger pixels"
        )
    return stacked
