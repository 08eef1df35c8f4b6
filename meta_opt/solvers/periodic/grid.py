"""The pixels that are solved: along each axis a whole period, or half of it between two mirrors.

Mirrors need an incident field along x, and a pattern and a wave that they leave unchanged. Every
field is stored as ``(y, x, 4)`` complex64, for four frequencies. Rooftop i joins pixels i - 1 and
i, and indices wrap round. A mirrored axis has one more place than pixels: the rooftop on its far
mirror, and a spare pixel that stands for both mirrors.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np


class Axis(NamedTuple):
    period: int
    """In pixels."""
    is_mirrored: bool

    @property
    def pixels(self) -> int:
        return self.period // 2 if self.is_mirrored else self.period

    @property
    def side(self) -> int:
        """The places of a stored field: rooftops, or modes."""
        return self.pixels + self.is_mirrored

    @property
    def modes(self) -> np.ndarray:
        places = np.arange(self.side)
        return np.where(places > self.period // 2, places - self.period, places)

    @property
    def edge_shares(self) -> np.ndarray:
        """The share of each edge that is solved: half on a mirror."""
        return np.r_[0.5, np.ones(self.side - 2), 0.5] if self.is_mirrored else np.ones(self.side)

    @property
    def mode_norms(self) -> np.ndarray:
        """What makes the modes orthonormal."""
        return np.sqrt((1 + self.is_mirrored) * self.edge_shares / self.pixels)

    def difference(self, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """d = 2 sin(k h / 2) for each mode's k = 2 pi m + `shift`: ``(side, ...)``."""
        return 2 * np.sin(np.add.outer(2 * np.pi * self.modes, shift) / (2 * self.period))

    def pixel_at(self, places: np.ndarray) -> np.ndarray:
        """The solved pixel that each pixel of the endless array is a copy of."""
        places = places % self.period
        return np.minimum(places, self.period - 1 - places) if self.is_mirrored else places


class Grid(NamedTuple):
    y: Axis
    x: Axis

    @classmethod
    def of(cls, period: int, mirrors: tuple[bool, bool] = (True, True)) -> Grid:
        return cls(Axis(period, mirrors[0]), Axis(period, mirrors[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.y.side, self.x.side

    @property
    def is_quarter(self) -> bool:
        return self.y.is_mirrored and self.x.is_mirrored

    def reversed(self, pattern: np.ndarray) -> np.ndarray:
        """`pattern` ``(..., y, x)`` turned round along each axis that has no mirror."""
        return np.flip(pattern, tuple(k - 2 for k, axis in enumerate(self) if not axis.is_mirrored))


@lru_cache(maxsize=16)
def shares(grid: Grid) -> np.ndarray:
    """Each rooftop's share of the solved part, ``(2, y, x)``; zero where none can be."""
    rows, columns = (np.arange(axis.side) < axis.pixels for axis in grid)
    across = [np.outer(rows, grid.x.edge_shares), np.outer(grid.y.edge_shares == 1, columns)]
    return np.array(across, np.float32)


@lru_cache(maxsize=16)
def partners(grid: Grid, films: int, copies: int, is_oblique: bool) -> tuple[np.ndarray, float]:
    """The reordering R of the rooftops for which R A is symmetric, and the sign that Jy takes.

    Reciprocity pairs an oblique wave with the opposite one, which is the same wave on the reversed
    pattern. A pattern that differs from its reverse is solved with it, as a second copy.
    """
    places = np.arange(copies * films * 2 * grid.y.side * grid.x.side, dtype=np.uint32)
    if not is_oblique:
        return places, 1.0
    places = grid.reversed(places.reshape(copies, films, 2, *grid.shape)[::-1]).copy()
    for along, axis in enumerate((grid.x, grid.y)):
        if not axis.is_mirrored:
            places[:, :, along] = np.roll(places[:, :, along], 1, axis=-1 - along)
    return places.ravel(), -1.0 if grid.y.is_mirrored != grid.x.is_mirrored else 1.0
