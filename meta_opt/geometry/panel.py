"""A panel: supercells of equal cells, arranged by a matrix of 0 and 1."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from meta_opt.errors import InputError
from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.settings import Count, Settings

MAX_SUPERCELL, MAX_SIDE = 64, 256


class Panel(NamedTuple):
    coding: np.ndarray
    """Which cell fills each supercell, as seen from the lit side: ``(rows, columns)`` booleans."""
    supercell: int
    """Cells along its side."""
    period_mm: Period
    """Of the cells: one number, or (x, y)."""

    @classmethod
    def of(cls, coding: np.ndarray, supercell: int = 6, period_mm: Period = 8.0) -> Panel:
        coding = np.asarray(coding)
        if coding.ndim != 2 or not 0 < min(coding.shape) <= max(coding.shape) <= MAX_SIDE:
            raise InputError(f"a panel has 1 to {MAX_SIDE} supercells a side, got {coding.shape}")
        if not np.isin(coding, (0, 1)).all():
            raise InputError("a coding matrix holds only 0 and 1")
        if not 1 <= supercell <= MAX_SUPERCELL:
            raise InputError(f"a supercell has 1 to {MAX_SUPERCELL} cells a side, got {supercell}")
        return cls(coding.astype(bool), supercell, period_mm)

    @property
    def lattice(self) -> Lattice:
        """The lattice of the cells."""
        return Lattice.of(self.period_mm)

    @property
    def supercell_lattice(self) -> Lattice:
        return self.lattice.repeated(self.supercell, self.supercell)

    @property
    def size_mm(self) -> Lattice:
        """The whole panel's sides, along x and along y."""
        rows, columns = self.coding.shape
        return self.supercell_lattice.repeated(columns, rows)

    @property
    def diagonal_deg(self) -> float:
        """The azimuth of a chessboard's first lobes: 45 degrees on a square lattice."""
        return math.degrees(math.atan2(*self.lattice))

    @property
    def is_chessboard(self) -> bool:
        differs = self.coding != alternating(*self.coding.shape)
        return min(self.coding.shape) > 1 and (differs.all() or not differs.any())


def alternating(rows: int = 8, columns: int = 8) -> np.ndarray:
    return np.add.outer(np.arange(rows), np.arange(columns)) % 2 == 1


class PanelSettings(Settings):
    supercell: Annotated[Count, Field(le=MAX_SUPERCELL)] = 6
    """Cells along a supercell's side."""
    rows: Annotated[Count, Field(le=MAX_SIDE)] = 8
    columns: Annotated[Count, Field(le=MAX_SIDE)] = 8
    """Of supercells."""

    def chessboard(self, period_mm: Period) -> Panel:
        return Panel(alternating(self.rows, self.columns), self.supercell, period_mm)
