"""Conforming triangle meshes on a grid whose lines crowd toward a film's edges."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from meta_opt.errors import InputError
from meta_opt.geometry.mesh import MAX_TRIANGLES, Mesh
from meta_opt.settings import Number, Settings, Whole, within

_LEAST_MIDDLE = 1.5  # what strips leave between them, in widths of the last strip


class Grading(Settings):
    """Charge gathers at a film's edge, so narrow strips of triangles run along it."""

    largest_mm: Annotated[Number, within(1e-3, 1e6, "mm")] = 70.0
    """The most that neighbouring lines are apart."""
    edge_mm: Annotated[Number, within(1e-4, 1e6, "mm")] = 3.0
    """The first strip's width."""
    strips: Annotated[Whole, Field(ge=0, le=12)] = 1
    """As many of them as fit."""
    growth: Annotated[Number, within(1, 10, "")] = 3.0
    """From one strip's width to the next."""
    both_sides: bool = False
    """Also on the bare side of an edge, which matters on a thick substrate."""

    def lines_m(self, edges_m: np.ndarray, film: np.ndarray) -> np.ndarray:
        """Along one axis, with a line at each of `edges_m`.

        `film` says for each gap between them, and each stretch of the other axis, if it is covered.
        """
        steps = np.diff(np.pad(film.astype(int), ((1, 1), (0, 0))), axis=0)
        begins, ends = steps.max(axis=1) > 0, steps.min(axis=1) < 0
        if self.both_sides:
            begins = ends = begins | ends
        check_count(np.ptp(edges_m) * 1e3 / self.largest_mm)
        gaps = zip(edges_m[:-1], edges_m[1:], begins[:-1], ends[1:], strict=True)
        return np.concatenate([*(self._across(*gap) for gap in gaps), edges_m[-1:]])

    def _across(self, start: float, stop: float, at_start: bool, at_stop: bool) -> np.ndarray:
        widths = 1e-3 * self.edge_mm * self.growth ** np.arange(self.strips)
        taken = (int(at_start) + int(at_stop)) * widths.cumsum() + _LEAST_MIDDLE * widths
        reach = np.r_[
            0, widths[(taken <= stop - start) & (widths < 1e-3 * self.largest_mm)].cumsum()
        ]
        low, high = (
            start + (reach if at_start else reach[:1]),
            stop - (reach if at_stop else reach[:1]),
        )
        parts = math.ceil((high[-1] - low[-1]) * 1e3 / self.largest_mm - 1e-6)
        return np.r_[low[:-1], np.linspace(low[-1], high[-1], parts + 1), high[-2::-1]][:-1]


def plate(size_m: tuple[float, float], grading: Grading) -> Mesh:
    """A flat rectangle about the origin, graded toward its rim."""
    x, y = (grading.lines_m(np.array([-side, side]) / 2, np.ones((1, 1))) for side in size_m)
    places, triangles = grid_triangles(x, y)
    return Mesh(np.pad(places, ((0, 0), (0, 1))), triangles)


def check_count(triangles: float) -> None:
    if triangles > MAX_TRIANGLES:
        raise InputError(f"the mesh would have over {MAX_TRIANGLES:,} triangles; make it coarser")


def grid_triangles(x: np.ndarray, y: np.ndarray, splits: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Points ``(count, 2)`` and triangles, two a rectangle.

    Diagonals alternate, so an even count of rectangles keeps a mirror symmetry. `splits` cuts
    every side into that many parts, and so every triangle into its square of similar ones.
    """
    check_count(2 * (len(x) - 1) * (len(y) - 1) * splits**2)
    x, y = (_split(lines, splits) for lines in (x, y))
    index = np.arange(len(x) * len(y)).reshape(len(x), len(y))
    around = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    is_odd = (np.indices(around.shape[:2]) // splits).sum(axis=0) % 2 == 1
    around[is_odd] = np.roll(around[is_odd], 1, axis=-1)
    points = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    return points, around[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _split(lines: np.ndarray, parts: int) -> np.ndarray:
    places = np.arange((len(lines) - 1) * parts + 1) / parts
    return np.interp(places, np.arange(len(lines)), lines)
