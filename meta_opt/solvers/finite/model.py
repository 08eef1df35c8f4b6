"""A panel cut into unknowns, for all frequencies of a band."""

import math
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.solvers.finite.basis import Map, Size, principal_currents
from meta_opt.solvers.finite.drawing import Drawing
from meta_opt.solvers.finite.lateral import Side
from meta_opt.solvers.finite.neighbours import Neighbours
from meta_opt.solvers.finite.spreading import USED_SHARE, Split, Spreading
from meta_opt.solvers.finite.vertical import Column
from meta_opt.solvers.periodic import layers

MAX_POINTS, MAX_LAYER_UNKNOWNS = 1280, 120
"""Of the coarse grid along a side, and of the elements through the stack."""
_GAP = (
    8.5  # from the long waves to the short, over a period. Less lets the short ones reach further
)
_LEAST_RADIANS = 300  # of the highest long wave across a panel; see `Model.rim_error`
_MOST_RADIANS = 32  # across a cell


def split_for(drawing: Drawing, freq_hz: np.ndarray) -> Split:
    """Where to part the long waves from the short.

    Raises:
        InputError: The panel is too large or too thick.
    """
    stack, (rows, columns), (y, x) = drawing.stack, drawing.kinds.shape, drawing.grid()
    index = max([1, *(abs(layers.permittivity(each)) for each in stack.dielectrics)]) ** 0.5
    slowest = float(layers.wavenumber(stack, freq_hz).max() * index)
    periods, shorter = np.array([y.length, x.length]), min(y.length, x.length)
    for_rim = min(_LEAST_RADIANS / min(rows * y.length, columns), _MOST_RADIANS / shorter)
    points = np.ceil(max(slowest + _GAP / shorter, for_rim) * periods / (USED_SHARE * np.pi))
    split = Split(slowest, float(min(points / periods) * USED_SHARE * np.pi * (1 - 1e-9)))
    if (most := max(points * (rows, columns))) > MAX_POINTS:
        raise InputError(
            f"a panel of {rows} x {columns} cells is too large to solve whole up to "
            f"{freq_hz.max() / 1e9:g} GHz: it needs {most:.0f} points a side, and the limit is "
            f"{MAX_POINTS}. Use fewer cells, or --endless for a chessboard"
        )
    if Column.layer_unknowns(stack, split.highest_k) > MAX_LAYER_UNKNOWNS:
        raise InputError(
            f"a stack of {stack.thickness_mm:g} mm in {len(stack.dielectrics)} layers is too thick "
            "for its period to solve as a finite panel. Use --endless for a chessboard"
        )
    return split


class Model(NamedTuple):
    drawing: Drawing
    split: Split
    neighbours: Neighbours
    spreading: Spreading

    @classmethod
    def of(cls, drawing: Drawing, freq_hz: np.ndarray, size: Size, each: Map = map) -> Model:
        """The arguments are those of `principal_currents`. Raises as `split_for` does."""
        split, k0 = split_for(drawing, freq_hz), layers.wavenumber(drawing.stack, freq_hz)
        basis = principal_currents(drawing, freq_hz, size, each)
        neighbours = Neighbours(drawing, basis, split, k0, each)
        spreading = Spreading(drawing, neighbours.basis, neighbours.order, split)
        return cls(drawing, split, neighbours, spreading)

    @property
    def sides(self) -> tuple[Side, Side]:
        """Along x, and along y."""
        return self.spreading.x.side, self.spreading.y.side

    @property
    def area(self) -> float:
        return math.prod(side.length for side in self.sides)

    @property
    def rim_error(self) -> float:
        """About how far an amplitude is off, since the walls answer to the long waves alone."""
        return 1 / (self.split.highest_k * min(side.length for side in self.sides))

    def column(self, freq_hz: float) -> Column:
        return Column(self.drawing.stack, freq_hz, self.split.highest_k)

    def density(self, coefficients: np.ndarray, most_pixels: int) -> np.ndarray:
        """The current's amplitude on each film, as an RMS over blocks of pixels if it must be.

        Returns:
            Times eta0, for a unit wave: ``(films, y, x)``, with y rising.
        """
        basis, (rows, columns) = self.neighbours.basis, self.drawing.kinds.shape
        stretch = self.drawing.grid().stretch ** np.array([0.5, -0.5])[:, None, None]
        variants, cells = self.drawing.variants[2], np.argsort(self.neighbours.order)
        tall, wide = basis.shape[-2:]
        step = math.ceil(max(rows * tall, columns * wide) / most_pixels)
        starts = [np.arange(0, size, step) for size in (tall, columns * wide)]
        strips = []
        for kinds, places in zip(variants, cells.reshape(rows, columns), strict=True):
            pairs = zip(kinds, coefficients[places], strict=True)
            strip = np.concatenate([np.tensordot(c, basis[k], 1) for k, c in pairs], axis=-1)
            squares = abs(strip * stretch) ** 2
            sums = np.stack([squares.sum(axis=1), np.ones_like(squares[:, 0])])
            sums = np.add.reduceat(np.add.reduceat(sums, starts[0], axis=2), starts[1], axis=3)
            strips.append(np.sqrt(sums[0] / sums[1]))
        return np.concatenate(strips, axis=1)
