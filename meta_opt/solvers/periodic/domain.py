"""The least part of a cell that must be solved for one wave, on the largest pixels that draw it."""

from typing import NamedTuple

import numpy as np

from meta_opt.geometry.corners import bridged
from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.patterns import MAX_PIXELS, coarsest, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import LEFT_RIGHT, TOP_BOTTOM, TRANSPOSE
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.tables import Tables, near_modes, tables_for

_NEAR_VALUES = 2_000_000  # near modes times frequencies in one set of tables


class Domain(NamedTuple):
    pattern: np.ndarray
    """The solved pixels ``(films, y, x)``."""
    period: tuple[int, int]
    """The rows and columns of the whole cell."""
    mirrors: tuple[bool, bool]
    stack: Stack
    wave: Wave
    """If the cell `is_transposed`, so are its lattice and its wave."""
    is_transposed: bool

    @classmethod
    def of(cls, cell: np.ndarray, stack: Stack, wave: Wave, is_coarsened: bool = True) -> Domain:
        """Of a whole cell ``(films, rows, columns)``, whose first row is the furthest along y."""
        if is_coarsened:
            cell = coarsest(cell, not stack.lattice.is_square or cell.shape[-2] != cell.shape[-1])
        cell = TOP_BOTTOM(nearly_square(cell, stack))
        crossed = wave._replace(phi_deg=90 - wave.phi_deg)
        is_transposed = any(_mirrors(TRANSPOSE(cell), crossed))
        if is_transposed:  # mirrors need the field along x
            cell, stack, wave = TRANSPOSE(cell), transposed_stack(stack), crossed
        mirrors = _mirrors(cell, wave)
        if any(side % 2 for side in cell.shape[1:]):  # a mirror must lie between pixels
            if 2 * max(cell.shape[1:]) > MAX_PIXELS and not all(mirrors):
                mirrors = (False, False)
            else:
                cell = subdivide(cell, 2)
        _, rows, columns = cell.shape
        pattern = cell[:, : rows >> mirrors[0], : columns >> mirrors[1]]
        return cls(pattern, (rows, columns), mirrors, stack, wave, is_transposed)

    @property
    def is_mirrored(self) -> bool:
        """Whether the cell and the wave share a mirror. Nothing is then cross-polarised."""
        return any(self.mirrors)

    @property
    def whole(self) -> np.ndarray:
        """The pixels of a whole period."""
        whole = self.pattern
        for axis, is_mirrored in zip((1, 2), self.mirrors, strict=True):
            whole = np.concatenate([whole, np.flip(whole, axis)], axis) if is_mirrored else whole
        return whole

    @property
    def pixels(self) -> int:
        """The most solved pixels along an axis."""
        return max(self.pattern.shape[1:])

    def parts_for(self, freq_hz: np.ndarray) -> float:
        """How many times over a sweep's tables would fill the memory that one set may take."""
        modes = near_modes(self.stack, freq_hz) ** 2 * 2 ** self.mirrors.count(False)
        return modes * len(self.pattern) ** 2 * len(freq_hz) / _NEAR_VALUES

    def refined(self, freq_hz: np.ndarray, factor: int) -> tuple[Tables, np.ndarray, np.ndarray]:
        """The tables, the pixels and the films' impedances, with each pixel cut by `factor`."""
        tables = tables_for(self.stack, freq_hz, self.period, factor, self.wave, self.mirrors)
        return tables, subdivide(self.pattern, factor), self.stack.sheet_impedances(freq_hz)

    def bridged(self, factor: int) -> np.ndarray:
        """The pixels of `refined`, with the four round each corner contact filled."""
        _, rows, columns = self.pattern.shape
        return bridged(subdivide(self.whole, factor))[:, : factor * rows, : factor * columns]


def nearly_square(cells: np.ndarray, stack: Stack) -> np.ndarray:
    """The same cells on nearly square pixels, which the edge correction and preconditioner want."""
    tall = stack.lattice.y_mm / stack.lattice.x_mm * cells.shape[-1] / cells.shape[-2]
    return subdivide(cells, (max(1, round(tall)), max(1, round(1 / tall))))


def transposed_stack(stack: Stack) -> Stack:
    """The same layers, with the periods along x and y exchanged."""
    return stack.model_copy(update={"period_mm": Lattice(*stack.lattice[::-1]).period_mm})


def _mirrors(cell: np.ndarray, wave: Wave) -> tuple[bool, bool]:
    """Whether the cell and the wave share a mirror across y, and one across x."""
    across_y, across_x = wave.mirrors
    return across_y and TOP_BOTTOM.keeps(cell), across_x and LEFT_RIGHT.keeps(cell)
