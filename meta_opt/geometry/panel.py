"""A panel: supercells of equal cells, arranged by a matrix of codes."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from meta_opt.errors import InputError
from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.settings import Count, Settings

MAX_SUPERCELL, MAX_SIDE, MAX_KINDS = 64, 256, 16


class Panel(NamedTuple):
    """Supercells of equal cells, arranged by a matrix of codes. `Panel.of` makes one.

    Args:
        coding: Which cell fills each supercell, as seen from the lit side: ``(rows, columns)``.
        supercell: The cells along a supercell's side.
        period_mm: Of the cells: one number, or (x, y).

    Raises:
        InputError: From `Panel.of`, for a code or a size that is out of range.
    """

    coding: np.ndarray
    supercell: int
    period_mm: Period

    @classmethod
    def of(cls, coding: np.ndarray, supercell: int = 6, period_mm: Period = 8.0) -> Panel:
        """A panel from any matrix of codes, from 0 to 15, or of booleans. Raises `InputError`."""
        coding = np.asarray(coding)
        if coding.ndim != 2 or not 0 < min(coding.shape) <= max(coding.shape) <= MAX_SIDE:
            raise InputError(f"a panel has 1 to {MAX_SIDE} supercells a side, got {coding.shape}")
        if not np.isin(coding, range(MAX_KINDS)).all():
            raise InputError(f"a coding matrix holds only whole numbers from 0 to {MAX_KINDS - 1}")
        if not 1 <= supercell <= MAX_SUPERCELL:
            raise InputError(f"a supercell has 1 to {MAX_SUPERCELL} cells a side, got {supercell}")
        return cls(coding.astype(int), supercell, period_mm)

    @property
    def kinds(self) -> int:
        """How many cells the codes call for: the highest code, and one more."""
        return int(self.coding.max()) + 1

    def check_cells(self, count: int) -> None:
        """Raises `InputError` unless every code has one of `count` cells."""
        if self.kinds > count:
            raise InputError(f"the code {self.kinds - 1} has no cell; {codes_in_words(count)}")

    def shares(self, count: int) -> np.ndarray:
        """The part of the panel that each of `count` cells fills."""
        self.check_cells(count)
        return np.bincount(self.coding.ravel(), minlength=count) / self.coding.size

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
        is_alternating = differs.all() or not differs.any()
        return min(self.coding.shape) > 1 and self.kinds == 2 and is_alternating


def codes_in_words(count: int) -> str:
    """The codes of `count` cells, for a message."""
    if count == 1:
        return "one cell has the code 0"
    return f"{count} cells have the codes 0 {'and' if count == 2 else 'to'} {count - 1}"


def alternating(rows: int = 8, columns: int = 8) -> np.ndarray:
    return np.add.outer(np.arange(rows), np.arange(columns)) % 2 == 1


class PanelSettings(Settings):
    supercell: Annotated[Count, Field(le=MAX_SUPERCELL)] = 6
    """Cells along a supercell's side."""
    rows: Annotated[Count, Field(le=MAX_SIDE)] = 8
    columns: Annotated[Count, Field(le=MAX_SIDE)] = 8
    """Of supercells."""

    def chessboard(self, period_mm: Period) -> Panel:
        return Panel.of(alternating(self.rows, self.columns), self.supercell, period_mm)
