"""A quick estimate of the coupling between unlike cells, from stripes of them.

Nearly all of a chessboard's coupling arises at its seams, and each seam is much like one between
endless stripes as wide as a supercell. Stripes need one row of cells, so both directions together
take a fifteenth of the board's time.
"""

import math

import numpy as np

from meta_opt.geometry.patterns import coarsest, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.sweep import sweep

_LEAST_PIXELS = 32  # along a cell's side
_TOLERANCE, _CELL_TOLERANCE = 3e-2, 1e-3
_CORNERS = 0.7  # cells' worth of each seam that is lost where two seams cross


def stripe_coupling(
    cells: np.ndarray, stack: Stack, supercell: int, freq_hz: np.ndarray, wave: Wave
) -> np.ndarray:
    """About what the coupling adds to a chessboard's co-polarised Γ at normal incidence.

    Args:
        cells: The two whole cells ``(2, films, N, N)``.
        stack: Their period and layers.
        supercell: The cells along a supercell's side.
        freq_hz: The frequencies.
        wave: With the field along x or along y.

    Returns:
        ``(n_freq,)``.

    Raises:
        ConvergenceError: The iteration does not converge.
    """
    if np.array_equal(cells[0], cells[-1]):
        return np.zeros(len(freq_hz), complex)
    cells = coarsest(cells)
    cells = subdivide(cells, 1 + cells.shape[-1] % 2)
    factor = math.ceil(_LEAST_PIXELS / cells.shape[-1])

    def gamma(pattern: np.ndarray, columns: int, rows: int, tolerance: float) -> np.ndarray:
        period_mm = stack.lattice.repeated(columns, rows).period_mm
        domain = Domain.of(pattern, stack.model_copy(update={"period_mm": period_mm}), wave, False)
        return sweep(*domain.refined(freq_hz, factor), tolerance, [Port(domain.wave.is_te)]).gamma

    def stripes(axis: int) -> np.ndarray:
        """With a stripe's middle at the border, which keeps the cells' mirrors."""
        both = np.concatenate(cells.repeat(supercell, axis=0), axis)
        return np.roll(both, -both.shape[axis] // 4, axis)

    local = sum(gamma(each, 1, 1, _CELL_TOLERANCE) for each in cells)
    along_y = gamma(stripes(-1), 2 * supercell, 1, _TOLERANCE)
    along_x = gamma(stripes(-2), 1, 2 * supercell, _TOLERANCE)
    return (along_x + along_y - local) * (1 - _CORNERS / supercell)
