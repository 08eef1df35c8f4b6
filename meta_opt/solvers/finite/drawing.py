"""A panel's cells on one grid of pixels, and the rooftops that their neighbours leave them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meta_opt.geometry.corners import bridged, corner_contacts
from meta_opt.geometry.patterns import subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.edges import AS_DRAWN, SUBDIVIDED, EdgeCorrection
from meta_opt.solvers.periodic.grid import Grid


@dataclass(frozen=True, eq=False)
class Drawing:
    """In all arrays y rises. A cell owns the rooftops on its left and lower borders."""

    cells: np.ndarray
    """``(kinds, films, y, x)``."""
    kinds: np.ndarray
    """Of each cell of the panel: ``(rows, columns)``."""
    stack: Stack
    edges: EdgeCorrection
    sources: np.ndarray
    """The given cell that each kind was drawn from."""

    @classmethod
    def of(cls, cells: np.ndarray, kinds: np.ndarray, stack: Stack, factor: int) -> Drawing:
        """Of cells and their kinds as seen from the lit side, with each pixel cut by `factor`.

        A joined corner changes the four cells round it, so it can make further kinds.
        """
        cells, edges = subdivide(cells, factor)[..., ::-1, :], (SUBDIVIDED, AS_DRAWN)[factor == 1]
        drawn = cls(cells, kinds[::-1], stack, edges, np.arange(len(cells)))
        if stack.corners != "joined":
            return drawn
        met, places = drawn._neighbourhoods
        joined = np.array([bridged(drawn._with_margin(each))[:, 2:-2, 2:-2] for each in met])
        keys = np.c_[met[:, 1, 1], np.packbits(joined.reshape(len(met), -1), axis=1)]
        _, first, kind = np.unique(keys, True, True, axis=0)
        return cls(joined[first], kind[places], stack, edges, met[first, 1, 1])

    @property
    def has_corner_contacts(self) -> bool:
        return any(
            corner_contacts(self._with_margin(each)).any() for each in self._neighbourhoods[0]
        )

    @cached_property
    def _neighbourhoods(self) -> tuple[np.ndarray, np.ndarray]:
        """The unlike blocks of 3 x 3 kinds, and which is round each cell."""
        blocks = sliding_window_view(self.framed, (3, 3)).reshape(-1, 3, 3)
        met, places = np.unique(blocks, axis=0, return_inverse=True)
        return met, places.reshape(self.kinds.shape)

    def _with_margin(self, block: np.ndarray) -> np.ndarray:
        """The middle cell of a block, inside a pixel of its neighbours and then an empty one."""
        rows, columns = self.cells.shape[-2:]
        inside = self.pixels_of(block)[:, rows - 1 : 2 * rows + 1, columns - 1 : 2 * columns + 1]
        return np.pad(inside, ((0, 0), (1, 1), (1, 1)))

    def pixels_of(self, block: np.ndarray) -> np.ndarray:
        """Of a matrix of kinds, which may include the empty one: ``(films, y, x)``."""
        return np.block([list(row) for row in self.with_empty[block]])

    def grid(self, cells: int = 1) -> Grid:
        """Of a block of so many cells a side, in units of that block's width."""
        (rows, columns), (x_mm, y_mm) = self.cells.shape[-2:], self.stack.lattice
        return Grid.of((cells * rows, cells * columns), (False, False), y_mm / x_mm)

    @cached_property
    def with_empty(self) -> np.ndarray:
        """`cells`, and then an empty one."""
        return np.concatenate([self.cells, np.zeros_like(self.cells[:1])])

    @cached_property
    def framed(self) -> np.ndarray:
        """`kinds`, inside a frame of that empty kind."""
        return np.pad(self.kinds, 1, constant_values=len(self.cells))

    @cached_property
    def variants(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cells of one kind whose neighbours touch them alike are one variant.

        Returns:
            Each variant's kind; which of its rooftops would lead to no film beyond the border, as
            ``(variants, films, 2, y, x)``; and the variant of each cell of the panel.
        """
        around = np.stack([self.kinds, self.framed[1:-1, :-2], self.framed[:-2, 1:-1]], axis=-1)
        met, places = np.unique(around.reshape(-1, 3), axis=0, return_inverse=True)
        own, left, lower = (self.with_empty[each] for each in met.T)
        is_cut = np.zeros((*own.shape[:2], 2, *own.shape[2:]), bool)
        is_cut[:, :, 0, :, 0] = own[..., 0] & ~left[..., -1]
        is_cut[:, :, 1, 0] = own[:, :, 0] & ~lower[:, :, -1]
        keys = np.c_[
            met[:, 0], np.c_[is_cut[:, :, 0, :, 0], is_cut[:, :, 1, 0]].reshape(len(met), -1)
        ]
        _, first, variant = np.unique(keys, True, True, axis=0)
        return met[first, 0], is_cut[first], variant[places].reshape(self.kinds.shape)
