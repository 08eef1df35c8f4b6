"""The currents that some ports drive on one pattern and grid, four frequencies at a time."""

from collections.abc import Sequence

import numpy as np

from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.periodic.band import Band, Port
from meta_opt.solvers.periodic.grid import partners
from meta_opt.solvers.periodic.iteration import krylov
from meta_opt.solvers.periodic.iteration.guided import GuidedModes
from meta_opt.solvers.periodic.iteration.modes import Impedances
from meta_opt.solvers.periodic.iteration.network import binary_network
from meta_opt.solvers.periodic.iteration.preconditioner import Preconditioner, kept_preconditioner
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import ahead, aligned, load, pointers, store
from meta_opt.solvers.vacuum import per_eta0

_LOW_LOSS_OHMS = 10.0
_GUIDED_WAVELENGTHS = 2  # in a shorter period, the few guided modes mostly cost less than a cure


def damping_ohms(films_ohms: Sequence[complex] | np.ndarray) -> float:
    """By how much the least lossy film's resistance exceeds its reactance."""
    return float((np.real(films_ohms) - abs(np.imag(films_ohms))).min())


def is_low_loss(films_ohms: Sequence[complex] | np.ndarray) -> bool:
    """Whether some film, such as copper, damps so little that it can resonate sharply."""
    return damping_ohms(films_ohms) < _LOW_LOSS_OHMS


class Currents:
    """Solves a binary pattern. A current is ``(sheets, 2, y, x, 4)``.

    Args:
        tables: The grid and the sweep.
        pattern: The solved pixels ``(films, y, x)``.
        films_ohms: ``(films, n_freq)``, or ``(films, 1)`` if they are the same at all frequencies.
        ports: The waves that drive it.
    """

    def __init__(
        self, tables: Tables, pattern: np.ndarray, films_ohms: np.ndarray, ports: tuple[Port, ...]
    ) -> None:
        self._tables, self._ports, self.is_low_loss = tables, ports, is_low_loss(films_ohms)
        self.sheets = per_eta0(films_ohms).astype(np.complex64)
        self.network = binary_network(tables, pattern, self.sheets[:, len(self.sheets.T) // 2])
        self._diagonal = _diagonal(tables, pattern, ports)
        self.drives = tables.kept(_drives, ports, bool(self._diagonal))
        """The sums of ports that must be solved for, as weights: ``(drives, ports)``."""
        self._work = krylov.Workspace.of(tables.plans, self.network, tables.grid.pixels)
        self._residual = aligned(self.network.conductance.shape, None)
        self._guided: GuidedModes | None = None
        self.is_guided = tables.wavelengths >= _GUIDED_WAVELENGTHS
        """Whether it takes `GuidedModes`. That begins by itself once the iteration proves slow."""
        self.patience = 0
        """The fewest iterations in one run that prove it so."""

    def improve(
        self, band: Band, drive: int, current: np.ndarray, allowed: np.ndarray, has_start: bool
    ) -> int:
        """Iterate on `current` in place, until each frequency's error is within what is `allowed`.

        Returns:
            The iterations taken.

        Raises:
            ConvergenceError: They do not converge.
        """
        source = (band.coupling(self._ports)[0].T @ self.drives[drive]).T
        return self.driven_by(source, band, current, allowed, has_start)

    def driven_by(
        self,
        field: np.ndarray,
        band: Band,
        current: np.ndarray,
        allowed: np.ndarray,
        has_start: bool,
    ) -> int:
        """As `improve`, for any field: uniform ``(2 films, 4)``, or shaped as a current."""
        sheet = self.sheets.take(band.places, axis=1, mode="clip")
        source = field.astype("c8", "C").reshape(-1, field.shape[-1])
        made: dict[bool, tuple[Impedances, Preconditioner]] = {}

        def run(has_start: bool, limit: int) -> int:
            if self.is_guided not in made:
                made[self.is_guided] = self._operators(band, sheet)
            arrays = (sheet, source, current, self._residual, allowed)
            taken = krylov.iterate(self._work, *made[self.is_guided], *arrays, has_start, limit)
            self.is_guided |= taken > limit >= self.patience
            return taken

        return krylov.restarted(run, has_start, self._tables.freq_hz[band.places], self.is_guided)

    def _operators(self, band: Band, sheet: np.ndarray) -> tuple[Impedances, Preconditioner]:
        if not self.is_guided:
            return band.impedances, kept_preconditioner(band, sheet, self.is_low_loss)
        if not self._guided:
            self._guided = GuidedModes(self._tables, self.network, self.is_low_loss)
            self._work = self._work._replace(plans=self._guided.plans)
        return self._guided.at(band, sheet)

    def add_to(self, current: np.ndarray, other: np.ndarray) -> None:
        """Add a current of any pattern on this grid, or of this pattern on half the grid."""
        if other.shape == current.shape:
            current += other * (self.network.conductance > 0)[..., None]
        else:
            _add_refined(other, current)

    def with_images(self, current: np.ndarray) -> list[np.ndarray]:
        """A solved current, and its image in a diagonal mirror where that saves a drive."""
        if not self._diagonal:
            return [current]
        image = current[:, ::-1].swapaxes(2, 3).reshape(-1, current.shape[-1])
        if self._diagonal < 0:  # which is the other diagonal, and then a half turn
            image = image[partners(self._tables.grid, len(current), 1, True)[0]]
        return [current, image.reshape(current.shape)]


def _diagonal(tables: Tables, pattern: np.ndarray, ports: Sequence[Port]) -> int:
    """The slope of a diagonal that mirrors the cell and swaps its two waves' fields, or zero."""
    if len({each.is_te for each in ports}) < 2 or tables.grid.y != tables.grid.x:
        return 0
    (along_x, along_y), image = tables.wave.slant, pattern.swapaxes(1, 2)
    for slope, mirrored in ((1, image), (-1, image[:, ::-1, ::-1])):
        if abs(along_x - slope * along_y) < 1e-12 and np.array_equal(mirrored, pattern):
            return slope
    return 0


def _drives(tables: Tables, ports: Sequence[Port], has_diagonal: bool) -> np.ndarray:
    """A lone film is driven alike from both sides, and a diagonal mirror turns x into y."""
    needed = [each for each in ports if tables.films > 1 or not each.is_behind]
    if not has_diagonal:
        return np.array([[each == port for each in ports] for port in needed], float)
    along_x = np.array([tables.wave._replace(is_te=each.is_te).field[0] for each in ports])
    sides = sorted({each.is_behind for each in needed})
    return along_x * [[each.is_behind == side for each in ports] for side in sides]


@kernel
def _add_refined(coarse: np.ndarray, fine: np.ndarray) -> None:
    """Each coarse rooftop is linear along its length, and constant across it."""
    (sheets, _, tall, wide, _), rows, columns = coarse.shape, fine.shape[2], fine.shape[3]
    for sheet in range(sheets):
        along_x, target = (
            ahead(pointers(coarse), 2 * sheet * tall * wide),
            2 * sheet * rows * columns,
        )
        along_y = ahead(along_x, tall * wide)
        for y in range(rows):
            line, next_line = (y >> 1) * wide, ((y + 1) >> 1) * wide if y < 2 * tall - 1 else 0
            for x in range(columns):
                low, high = x >> 1, (x + 1) >> 1 if x < 2 * wide - 1 else 0
                jx = load(along_x, line + low) + load(along_x, line + high)
                jy = load(along_y, line + low) + load(along_y, next_line + low)
                at = target + y * columns + x
                store(fine, at, load(fine, at) + 0.5 * jx)
                store(fine, at + rows * columns, load(fine, at + rows * columns) + 0.5 * jy)
