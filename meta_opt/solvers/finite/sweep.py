"""One wave at many frequencies: solve some, and interpolate wherever a check allows it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from meta_opt.solvers.finite.basis import Map
from meta_opt.solvers.finite.far_field import FarField
from meta_opt.solvers.finite.model import Model
from meta_opt.solvers.finite.system import Solution, System
from meta_opt.solvers.periodic.layers import Wave

_NEAREST = 6  # solved frequencies that an interpolation uses
_LEAST_SHARE = 0.2  # of an interval, that a check must lie from both of its ends
_UNCHECKED = np.full(2, np.inf)


class Effort(NamedTuple):
    residual: float
    """Of the iteration."""
    miss: float
    """How far an amplitude may miss its interpolation, for both halves of an interval to pass."""
    widest: float
    """The widest interval that can pass, as a share of the highest frequency."""


class Sweep:
    """The solutions of a model under one wave. Those of all earlier calls are kept and used."""

    def __init__(self, model: Model, wave: Wave, effort: Effort) -> None:
        self._model, self._wave, self._effort = model, wave, effort
        self._solved: dict[float, tuple[Solution, np.ndarray]] = {}
        self._misses: dict[float, np.ndarray] = {}
        """Of the check that made each interval, by its lower end: specular, and in any lobe."""

    def add(self, freq_hz: float, solution: Solution) -> np.ndarray:
        """Keep a solution, and return its specular reflection."""
        specular = self.specular_of(freq_hz, solution)
        self._solved[freq_hz] = solution, specular
        return specular

    def cover(
        self, freq_hz: np.ndarray, with_lobes: bool, each: Map, advance: Callable[[int], None]
    ) -> None:
        """Solve until all of these frequencies are known, and tell `advance` how many more are.

        Raises:
            ConvergenceError: The iteration does not converge.
        """
        wanted, done = np.unique(freq_hz), 0
        while len(unknown := wanted[~self.is_known(wanted, with_lobes)]):
            advance(len(wanted) - len(unknown) - done)
            jobs, done = self._next(unknown), len(wanted) - len(unknown)
            for (low, high, own), (solution, specular, miss) in zip(
                jobs, [*each(lambda job: self._solve(job[2], advance), jobs)], strict=True
            ):
                self._solved[own], done = (solution, specular), done + 1
                is_central = min(own - low, high - own) >= _LEAST_SHARE * (high - low)
                is_narrow = high - low <= 1.001 * self._effort.widest * max(self._solved)
                miss = miss if is_central and is_narrow else self._misses.get(low, _UNCHECKED)
                self._misses[low] = self._misses[own] = miss
        advance(len(wanted) - done)

    def solution(self, freq_hz: float) -> Solution:
        """At a frequency that is covered."""
        nodes, weights = self._weights(freq_hz)
        parts = zip(*(self._solved[node][0] for node in nodes), strict=True)
        return Solution(*(np.tensordot(weights.astype(np.float32), each, 1) for each in parts))

    def specular(self, freq_hz: float) -> np.ndarray:
        """Likewise: ``(co or cross,)``."""
        nodes, weights = self._weights(freq_hz)
        return weights @ [self._solved[node][1] for node in nodes]

    def is_known(self, freq_hz: np.ndarray, with_lobes: bool) -> np.ndarray:
        """Whether each frequency is solved, or lies where interpolation passed its check.

        The specular reflection alone is far smoother than the currents, which the lobes need.
        """
        nodes = np.array([-np.inf, *sorted(self._solved)])
        below = nodes[nodes.searchsorted(freq_hz, "right") - 1]
        misses = np.array([self._misses.get(each, _UNCHECKED) for each in below])
        return (below == freq_hz) | (misses[:, : 1 + with_lobes].max(axis=1) <= self._effort.miss)

    def _next(self, unknown: np.ndarray) -> list[tuple[float, float, float]]:
        """Each interval's ends, and the frequency nearest its middle; outside, the furthest."""
        nodes, jobs = np.array([-np.inf, *sorted(self._solved), np.inf]), []
        above = nodes.searchsorted(unknown)
        for place in np.unique(above):
            (low, high), inside = nodes[place - 1 : place + 1], unknown[above == place]
            middle = inside[0] if place == 1 else min((low + high) / 2, inside[-1])
            jobs.append((low, high, inside[abs(inside - middle).argmin()]))
        return jobs

    def _solve(
        self, freq_hz: float, advance: Callable[[int], None]
    ) -> tuple[Solution, np.ndarray, np.ndarray]:
        """The solution, its specular reflection, and how far the interpolation missed it."""
        model, is_inside = self._model, min(self._solved, default=np.inf) < freq_hz
        guess = self.solution(freq_hz) if is_inside and freq_hz < max(self._solved) else None
        solution = System(model, freq_hz).solve(self._wave, self._effort.residual, guess)
        specular, miss = self.specular_of(freq_hz, solution), _UNCHECKED
        if guess:
            modes = model.spreading.to_modes(solution.cells - guess.cells)
            in_any_lobe = abs(modes[..., model.spreading.k < model.column(freq_hz).k0]).max(
                initial=0
            )
            in_specular = abs(specular - self.specular(freq_hz)).max()
            miss = np.array([in_specular, in_any_lobe / (2 * model.area**0.5)])
        advance(1)
        return solution, specular, miss

    def specular_of(self, freq_hz: float, solution: Solution) -> np.ndarray:
        """Of any solution under this wave."""
        offsets = np.zeros((len(self._model.drawing.cells), 2))
        return FarField(self._model, freq_hz, self._wave, solution, offsets).specular()

    def _weights(self, freq_hz: float) -> tuple[np.ndarray, np.ndarray]:
        """Some solved frequencies on both sides, and their weights in a cubic spline."""
        if freq_hz in self._solved:
            return np.array([freq_hz]), np.ones(1)
        nodes = np.array(sorted(self._solved))
        first = np.clip(
            nodes.searchsorted(freq_hz) - _NEAREST // 2, 0, max(len(nodes) - _NEAREST, 0)
        )
        nodes = nodes[first : first + _NEAREST]
        return nodes, CubicSpline(nodes, np.eye(len(nodes)))(freq_hz)
