"""What every layout file draws: cells in a panel, as seen from the lit side, in millimetres.

The origin is the lower left corner, and a pattern's first row is at the top.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import gdstk
import numpy as np
from scipy import ndimage

from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.geometry.outlines import rectangles
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import as_cells

_MOST_VERTICES = 1000  # Gerber allows 5,000 in one aperture


class Layout(NamedTuple):
    cells: Sequence[np.ndarray]
    """One for each code, each ``(films, rows, columns)``."""
    panel: Panel

    @classmethod
    def of(cls, cells: Sequence[np.ndarray], panel: Panel) -> Layout:
        """A cell of one film may be ``(rows, columns)``. A lone cell fills the whole panel."""
        films = [as_cells(each).reshape(-1, *np.shape(each)[-2:]) for each in cells]
        panel = panel._replace(coding=panel.coding * int(len(films) > 1))
        panel.check_cells(len(films))
        return cls(films, panel)

    @classmethod
    def of_cell(cls, cell: np.ndarray, period_mm: Period, supercell: int = 1) -> Layout:
        return cls.of([cell], Panel(np.zeros((1, 1), int), supercell, period_mm))

    @property
    def is_one_cell(self) -> bool:
        return self.panel.coding.size == self.panel.supercell == 1

    def supercells(self) -> Iterator[tuple[int, float, float]]:
        """Each one's kind of cell, and the x and y of its lower left corner."""
        pitch = self.panel.supercell_lattice
        for (y, x), kind in np.ndenumerate(self.panel.coding[::-1]):
            yield int(kind), x * pitch.x_mm, y * pitch.y_mm

    def within_supercell(self) -> list[tuple[float, float]]:
        """The corners of its cells."""
        lattice, steps = self.panel.lattice, range(self.panel.supercell)
        return [(x * lattice.x_mm, y * lattice.y_mm) for x in steps for y in steps]


def boxes(pattern: np.ndarray, size: int, first_row: int = 0) -> list[gdstk.Polygon]:
    """Some rows of a pattern of `size` rows, as rectangles in units of one pixel."""
    return [
        gdstk.rectangle((left, size - first_row - bottom), (right, size - first_row - top))
        for left, top, right, bottom in rectangles(pattern)
    ]


def outlines(pattern: np.ndarray, period_mm: Period) -> list[np.ndarray]:
    """One film as few abutting polygons ``(vertices, 2)``, none with a hole or a cut line.

    The film is parted along the top of each hole.
    """
    return _outlines(pattern.astype(bool).tobytes(), len(pattern), Lattice.of(period_mm))


@lru_cache(maxsize=8)
def _outlines(pixels: bytes, size: int, lattice: Lattice) -> list[np.ndarray]:
    """Kept, since a cell is drawn alone, in its supercell and in the panel, in each format."""
    pattern = np.frombuffer(pixels, bool).reshape(size, -1)
    holes = ndimage.find_objects(ndimage.label(np.pad(~pattern, 1, constant_values=True))[0])[1:]
    cuts = sorted({0, size, *(rows.start - 1 for rows, _ in holes)})
    return [
        np.asarray(piece.points) * lattice.pixel_mm(*pattern.shape)
        for top, bottom in itertools.pairwise(cuts)
        for whole in gdstk.boolean(boxes(pattern[top:bottom], size, top), [], "or")
        for piece in whole.fracture(_MOST_VERTICES)
    ]
