"""Corrections for the field singularities at a film's edges and corners.

Plain rooftops converge at first order, for two reasons, and each has a local cure.

*Charge at an edge* (and, on copper, current along it) grows as one over the square root of the
distance. A grid of uniform pixels acts as if the edge lay 0.115 pixels further in: the Wiener-Hopf
factorisation of the aliased 1 / |k| kernel p(t) gives the shift as

    1/4 + mean over t of  log(2 sin(t/2) p(t)) / (4 sin^2(t/2)).

Multiplying the kernel by exp(-b sin^4(k h / 2)) moves the edge back out by b / 8 pixels, and leaves
smooth fields alone. A term in sin^2(kx h / 2) sin^2(ky h / 2) does not move a straight edge, and
serves corners and staircases.

*Current round an inner corner* grows as r^(-1/3), and rooftops overstate its loss. Taking a fixed
fraction of the film's resistance off the two rooftops at the corner removes that error.

Both vanish as the grid is refined. `benchmarks/fit_edges.py` derives the shift, and fits the other
three constants to uncorrected solves on grids up to eight times finer. Corners one pixel apart
disturb each other, so a pattern's own pixels take other constants than subdivided ones.
"""

from typing import NamedTuple

import numpy as np


class EdgeCorrection(NamedTuple):
    shift_pixels: float
    charge_cross: float
    current_cross: float
    corner: float
    etch_pixels: float = 0.0
    """Draws every edge back by a small part of a pixel, in the same way. Only a guide."""

    def factors(self, difference_y: np.ndarray, difference_x: np.ndarray) -> np.ndarray:
        """What multiplies the tables Lx, Ly and P: ``(3, y, x)``."""
        sy, sx = (difference_y[:, None] / 2) ** 2, (difference_x / 2) ** 2
        edge, cross = 8 * (self.shift_pixels - self.etch_pixels), sx * sy
        along_x, along_y = (edge * each**2 + self.current_cross * cross for each in (sy, sx))
        charge = edge * (sx**2 + sy**2) + self.charge_cross * cross
        return np.exp(-np.stack([along_x, along_y, charge]))


AS_DRAWN = EdgeCorrection(0.11505, -0.73, 1.59, 0.055)
SUBDIVIDED = EdgeCorrection(0.11505, -1.07, 1.84, 0.074)
NO_CORRECTION = EdgeCorrection(0, 0, 0, 0)
