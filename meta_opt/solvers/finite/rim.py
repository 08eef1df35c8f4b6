"""The bare panel for long waves: a column of its stack, with the `air` all round.

The column stands on the panel's outline, and goes up and down without end. Its field is a series
of `lateral` times `vertical` modes. Currents on its four `walls` join it to the air, which takes in
the end of the layers, the edge of the ground, and every wave that crosses the panel.

Each film's plane holds a uniform resistive sheet, which damps the column's resonances. `system`
takes that sheet's current away again.

A current or a field on the films is ``(TM or TE, films, y modes, x modes)``.
"""

import numpy as np
from scipy import linalg

from meta_opt.solvers.finite.air import Air
from meta_opt.solvers.finite.lateral import Side
from meta_opt.solvers.finite.vertical import TE, TM, Column, Modes
from meta_opt.solvers.finite.walls import HANDS, WallModes, own_impedance
from meta_opt.solvers.kernels import kernel
from meta_opt.solvers.simd import (
    COMPLEX_WIDTH,
    load,
    reciprocal,
    spread,
    store,
    times,
    times_j,
    zero,
)

SHEET = 0.35
"""The damping sheet's resistance, over eta0."""


class _Pair:
    """Two opposite walls, seen from inside the column.

    Args:
        across, along: The sides of the panel that cross them, and that run along them.
        hand: Their entry of `HANDS`.
        modes: Of the damped column.
        column: Its elements.
    """

    def __init__(self, across: Side, along: Side, hand: int, modes: Modes, column: Column) -> None:
        self._across, self._along, self._modes, self._k0 = across, along, modes, column.k0
        k, self.shapes = along.wall_k, WallModes(modes, along.wall_k)
        self.traces = np.array([across.trace, hand * across.trace * across.k], np.float32)
        """What a mode across takes of a current on the walls: ``(TM or TE, even or odd, mode)``."""
        self._across_squares = np.repeat(across.k**2, COMPLEX_WIDTH).astype(np.complex64)
        self._poles = (k**2 - modes.squares[:, None]).astype(np.complex64)
        self._on_films = modes.tangential[column.films].astype(np.complex64)
        squares = across.k[..., None] ** 2 + k**2
        toward = np.broadcast_arrays(across.trace[..., None] * k, self.traces[TE, ..., None])
        self._local = (toward / np.where(squares > 0, squares, 1))[:, None].astype(np.float32)
        self._local_shapes = -self._on_films * (modes.polarisation == TE)

    def matrices(self) -> np.ndarray:
        """Their own impedance, for each parity and each mode along them."""
        own = own_impedance(self._modes, self._across.k, self._across.trace, self._along.wall_k)
        return self.shapes.matrices(1j * self._k0 * own)

    def exchange(
        self, sources: np.ndarray, own: np.ndarray, other: np.ndarray, other_traces: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What passes between these walls and the films, and to these walls from the other two.

        Args:
            sources: The films' currents times |k|: ``(TM or TE, films, across, along)``, for the
                modes along that the walls have.
            own, other: `WallModes.of` the currents on these walls, and on the other two.
            other_traces: The other walls' `traces`.

        Returns:
            Minus the field on the films over |k|, shaped as `sources`; and minus that on the walls.
        """
        across, along, modes = self._across, self._along, self._modes
        polarisation, traces = modes.polarisation, self.traces.reshape(2, 1, -1, 1)
        crossing = np.zeros((len(other), 2, *across.k.shape), np.complex64)
        crossing[..., : across.on_walls] = other.reshape(len(other), 2, 2, -1)
        crossing *= self.traces[polarisation, None]
        grouped = (sources * traces).reshape(*sources.shape[:3], -1, COMPLEX_WIDTH)
        grouped = np.ascontiguousarray(grouped.swapaxes(2, 3))
        field, crossed = np.zeros_like(grouped), np.empty_like(own)
        from_films = np.empty((len(self._on_films), *own.shape), np.complex64)
        _exchange(
            self._across_squares,
            self._poles,
            polarisation,
            grouped,
            own * self._on_films[:, :, None, None],
            crossing.view(np.float32),
            field,
            from_films,
            crossed,
        )
        crossed *= other_traces[polarisation, :, : along.on_walls].reshape(len(own), 1, -1)
        crossed += (from_films * self._on_films[:, :, None, None]).sum(axis=0)
        on_films = field.swapaxes(2, 3).reshape(sources.shape) * traces

        # The modes' local term joins a wall to the films' current along it.
        by_parity = (*sources.shape[:2], *across.k.shape, -1)
        along_wall = (sources.reshape(by_parity) * self._local).sum(axis=(0, 3))
        crossed += np.tensordot(self._local_shapes, along_wall, (0, 0))
        local = self._local * np.tensordot(self._local_shapes, own, 1)[:, :, None]
        on_films += local.reshape(sources.shape)
        return 1j * self._k0 * on_films, self.shapes.field(1j * self._k0 * crossed)


@kernel
def _exchange(
    across_squares: np.ndarray,
    poles: np.ndarray,
    polarisation: np.ndarray,
    sources: np.ndarray,
    own: np.ndarray,
    crossing: np.ndarray,
    field: np.ndarray,
    from_films: np.ndarray,
    crossed: np.ndarray,
) -> None:
    """Three sums with the kernel 1 / (k across^2 + pole), which is cheaper to make than to keep."""
    (_, films, groups, size, _), modes = sources.shape, len(poles)
    for film in range(films):
        for group in range(groups):
            for mode in range(modes):
                pole = load(poles, mode * groups + group)
                first = ((polarisation[mode] * films + film) * groups + group) * size
                other = 2 * (2 * mode + 2 * group // groups) * size
                for parity in range(2):
                    at = (2 * mode + parity) * groups + group
                    drive = load(own, 2 * film * modes * groups + at)
                    total, real, imag = zero(field), zero(field), zero(field)
                    for m in range(parity * size // 2, (parity + 1) * size // 2):
                        green = reciprocal(pole + load(across_squares, m))
                        total += times(green, load(sources, first + m))
                        store(field, first + m, load(field, first + m) + times(green, drive))
                        real += green * spread(crossing, other + 2 * m)
                        imag += green * spread(crossing, other + 2 * m + 1)
                    store(from_films, 2 * film * modes * groups + at, total)
                    store(crossed, at, real + times_j(imag))


class Rim:
    """The damped column, its walls and the air, at one frequency.

    Lists hold the walls that x crosses, and then those that y crosses.

    Args:
        y, x: The panel's sides.
        column: Its elements in z.
    """

    def __init__(self, y: Side, x: Side, column: Column) -> None:
        modes, self.air = column.layers(1 / SHEET), Air((y, x), column)
        self._pairs = (_Pair(x, y, HANDS[0], modes, column), _Pair(y, x, HANDS[1], modes, column))
        self.admittances: list[np.ndarray] = []
        """Of each mode of a pair of walls, with the column and the strips of air."""
        self.scales: list[np.ndarray] = []
        """These make the square of a wall's current about its energy."""
        is_square = np.array_equal(y.k, x.k)
        for walls, pair in enumerate(self._pairs[: 2 - is_square]):
            own = pair.matrices() + self.air.strip_matrices(walls)
            self.admittances += [linalg.inv(own, check_finite=False)] * (1 + is_square)
            self.scales += [np.sqrt(abs(own.diagonal(axis1=-1, axis2=-2)))] * (1 + is_square)
        squares = np.add.outer(y.k.ravel() ** 2, x.k.ravel() ** 2)
        self._k = np.sqrt(squares).astype(np.float32)
        self._along = [
            np.flatnonzero(np.indices(side.k.shape)[1] < side.on_walls) for side in (y, x)
        ]
        self.impedance = _film_impedance(modes, column, squares).astype(np.complex64)
        """Of each lateral mode between magnetic walls: ``(TM or TE, films, films, y, x)``."""

    def fields(
        self, sources: np.ndarray, currents: list[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Minus the field on the films, and minus its jump at the walls, of currents on them all.

        What a mode of the walls gives itself is left out, since its admittance has that.
        """
        on_films = (self.impedance * sources[:, None]).sum(axis=2)
        on_walls = self.air.fields(currents, with_strips=False)
        amplitudes = [pair.shapes.of(j) for pair, j in zip(self._pairs, currents, strict=True)]
        for own, (pair, along) in enumerate(zip(self._pairs, self._along, strict=True)):
            k, driving, driven = (each if own else each.mT for each in (self._k, sources, on_films))
            k, other = k[:, along], self._pairs[1 - own]
            field, on_wall = pair.exchange(
                driving[..., along] * k, amplitudes[own], amplitudes[1 - own], other.traces
            )
            driven[..., along] += field * k
            on_walls[own] += on_wall
        return on_films, on_walls


def _film_impedance(modes: Modes, column: Column, squares: np.ndarray) -> np.ndarray:
    values, places = np.unique(squares.round(9), return_inverse=True)
    shapes, parts = modes.tangential[column.films], []
    for polarisation in (TM, TE):
        own = modes.polarisation == polarisation
        products = shapes[:, None, own] * shapes[:, own]
        parts.append(products @ (values / (values - modes.squares[own, None])))
    local = modes.local[np.ix_(column.films, column.films)]
    return (1j * column.k0 * (np.array(parts) + local[..., None]))[..., places]
