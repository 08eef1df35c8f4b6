"""The lattice on which a cell repeats, and the lengths that follow from its periods."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

type Period = float | Sequence[float]
"""In mm: the side of a square cell, or the sides along x and y."""


class Lattice(NamedTuple):
    """The periods along x and y."""

    x_mm: float
    y_mm: float

    @classmethod
    def of(cls, period_mm: Period) -> Lattice:
        """The lattice of a pair of periods (x, y), or the square lattice of one."""
        return cls(*period_mm) if isinstance(period_mm, Iterable) else cls(period_mm, period_mm)

    @property
    def is_square(self) -> bool:
        return self.x_mm == self.y_mm

    @property
    def period_mm(self) -> float | tuple[float, float]:
        """As a stack holds it: one number if the lattice is square."""
        return self.x_mm if self.is_square else (self.x_mm, self.y_mm)

    def in_words(self) -> str:
        """Such as ``8 mm``, or ``8 x 6 mm``."""
        return f"{self.x_mm:g} mm" if self.is_square else f"{self.x_mm:g} x {self.y_mm:g} mm"

    @property
    def area_mm2(self) -> float:
        """The area of one cell."""
        return self.x_mm * self.y_mm

    @property
    def unit_mm(self) -> float:
        """The length that the periodic solvers take as 1."""
        return self.x_mm

    def repeated(self, columns: int, rows: int) -> Lattice:
        """The lattice of a block of cells, such as a supercell."""
        return Lattice(columns * self.x_mm, rows * self.y_mm)

    def pixel_mm(self, rows: int, columns: int) -> tuple[float, float]:
        """A pixel's size along x and y, in a whole cell of so many rows and columns."""
        return self.x_mm / columns, self.y_mm / rows

    def pixels_spanning(self, width_mm: float, cell_pixels: int) -> int:
        """The fewest pixels that span `width_mm` along either axis; at least one."""
        return max(1, math.ceil(width_mm / min(self.pixel_mm(cell_pixels, cell_pixels)) - 1e-9))

    def onset_wavelength_mm(self, theta_deg: float = 0.0, is_centred: bool = False) -> float:
        """The longest wavelength with a grating lobe, for a wave `theta_deg` off the normal.

        That is for the worst azimuth. If the pattern `is_centred`, as that of a hexagonal lattice
        is, the orders (m, n) with an odd sum carry nothing, and the first is (1, 1), (2, 0) or
        (0, 2).
        """
        spacing_mm = max(self)
        if is_centred:
            spacing_mm = max(spacing_mm / 2, self.area_mm2 / math.hypot(*self))
        return spacing_mm * (1 + math.sin(math.radians(theta_deg)))
