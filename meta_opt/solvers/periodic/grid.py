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
    length: float = 1.0
    """The period, in units of the period along x."""

    @property
    def step(self) -> float:
        """A pixel's side h, in the same units."""
        return self.length / self.period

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

    def wavenumbers(self, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """Each mode's k, moved by `shift`: ``(side, ...)``."""
        return np.add.outer(2 * np.pi / self.length * self.modes, shift)

    def difference(self, k: np.ndarray) -> np.ndarray:
        """d = 2 sin(k h / 2), which a difference between neighbours multiplies a mode by."""
        return 2 * np.sin(k * (self.step / 2))

    def pulse(self, k: np.ndarray) -> np.ndarray:
        """The spectrum of one pixel, sinc(k h / 2)."""
        return np.sinc(k * (self.step / (2 * np.pi)))

    def pixel_at(self, places: np.ndarray) -> np.ndarray:
        """The solved pixel that each pixel of the endless array is a copy of."""
        places = places % self.period
        return np.minimum(places, self.period - 1 - places) if self.is_mirrored else places


class Grid(NamedTuple):
    y: Axis
    x: Axis

    @classmethod
    def of(
        cls,
        period: int | tuple[int, int],
        mirrors: tuple[bool, bool] = (True, True),
        height: float = 1.0,
    ) -> Grid:
        """Of `period` pixels a side, or (rows, columns), on a cell `height` times its width."""
        rows, columns = period if isinstance(period, tuple) else (period, period)
        return cls(Axis(rows, mirrors[0], height), Axis(columns, mirrors[1]))

    @property
    def stretch(self) -> float:
        """A pixel's width over its height.

        Jx is stored over the root of it and Jy times that root, so that the charge is their plain
        divergence. Impedances along x are then times `stretch`, and those along y over it.
        """
        return self.x.step / self.y.step

    @property
    def pixels(self) -> int:
        """How many are solved."""
        return self.y.pixels * self.x.pixels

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
