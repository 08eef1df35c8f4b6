"""The least part of a cell that must be solved for one wave, on the largest pixels that draw it."""

from typing import NamedTuple

import numpy as np

from meta_opt.geometry.corners import bridged
from meta_opt.geometry.patterns import MAX_PIXELS, coarsest, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import LEFT_RIGHT, TOP_BOTTOM, TRANSPOSE
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.tables import Tables, tables_for


class Domain(NamedTuple):
    pattern: np.ndarray
    """The solved pixels ``(films, y, x)``."""
    period: int
    mirrors: tuple[bool, bool]
    wave: Wave
    """If the cell `is_transposed`, so is its wave."""
    is_transposed: bool

    @classmethod
    def of(cls, cell: np.ndarray, wave: Wave, is_coarsened: bool = True) -> Domain:
        """Of a whole cell ``(films, N, N)``, whose first row is the furthest along y."""
        cell = TOP_BOTTOM(coarsest(cell) if is_coarsened else cell)
        crossed = wave._replace(phi_deg=90 - wave.phi_deg)
        is_transposed = any(_mirrors(TRANSPOSE(cell), crossed))
        if is_transposed:  # mirrors need the field along x
            cell, wave = TRANSPOSE(cell), crossed
        mirrors = _mirrors(cell, wave)
        if cell.shape[-1] % 2:  # a mirror must lie between pixels
            if 2 * cell.shape[-1] > MAX_PIXELS and not all(mirrors):
                mirrors = (False, False)
            else:
                cell = subdivide(cell, 2)
        period = cell.shape[-1]
        rows, columns = (period // 2 if each else period for each in mirrors)
        return cls(cell[:, :rows, :columns], period, mirrors, wave, is_transposed)

    @property
    def is_mirrored(self) -> bool:
        """Whether the cell and the wave share a mirror. Nothing is then cross-polarised."""
        return any(self.mirrors)

    @property
    def pixels(self) -> int:
        """The most solved pixels along an axis."""
        return max(self.pattern.shape[1:])

    def refined(self, stack: Stack, freq_hz: np.ndarray, factor: int) -> tuple[Tables, np.ndarray]:
        tables = tables_for(stack, freq_hz, self.period, factor, self.wave, self.mirrors)
        return tables, subdivide(self.pattern, factor)

    def bridged(self, factor: int) -> np.ndarray:
        """The pixels of `refined`, with the four round each corner contact filled."""
        whole = pattern = subdivide(self.pattern, factor)
        for axis, is_mirrored in zip((1, 2), self.mirrors, strict=True):
            whole = np.concatenate([whole, np.flip(whole, axis)], axis) if is_mirrored else whole
        return bridged(whole)[:, : pattern.shape[1], : pattern.shape[2]]


def _mirrors(cell: np.ndarray, wave: Wave) -> tuple[bool, bool]:
    """Whether the cell and the wave share a mirror across y, and one across x."""
    across_y, across_x = wave.mirrors
    return across_y and TOP_BOTTOM.keeps(cell), across_x and LEFT_RIGHT.keeps(cell)
