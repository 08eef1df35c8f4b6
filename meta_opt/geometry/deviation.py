"""A stack and its etching, as they may differ from their nominal values."""

from typing import Any, NamedTuple

import numpy as np

from meta_opt.geometry.metals import Metal
from meta_opt.geometry.stack import Dielectric, Film, Stack


class Deviation(NamedTuple):
    """From the nominal, as shares. A sequence gives each film or dielectric its own."""

    sheet: Any = 0.0
    """Of the films' impedances. A named metal and the backing keep theirs."""
    etch_mm: float = 0.0
    """How far every edge is drawn back."""
    thickness: Any = 0.0
    eps_r: Any = 0.0

    def of(self, stack: Stack) -> Stack:
        if not any(map(np.any, self)):
            return stack
        count = len(stack.dielectrics)
        sheets = iter(np.broadcast_to(self.sheet, len(stack.films_ohms)).tolist())
        sizes = zip(*(np.broadcast_to(each, count).tolist() for each in self[2:]), strict=True)

        def changed(layer: Dielectric | Film | Metal) -> Dielectric | Film | Metal:
            if isinstance(layer, Metal):
                next(sheets)
                return layer
            if isinstance(layer, Film):
                return layer.model_copy(
                    update={"sheet_ohms": layer.sheet_ohms * (1 + next(sheets))}
                )
            thicker, denser = next(sizes)
            thickness_mm, eps_r = layer.thickness_mm * (1 + thicker), layer.eps_r * (1 + denser)
            return layer.model_copy(update={"thickness_mm": thickness_mm, "eps_r": max(1, eps_r)})

        return stack.model_copy(update={"layers": tuple(map(changed, stack.layers))})
