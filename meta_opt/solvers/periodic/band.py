"""The tables at some frequencies, laid out in blocks of four for the kernels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic.iteration.modes import Impedances
from meta_opt.solvers.periodic.layers import Ports
from meta_opt.solvers.periodic.tables import Keeping, Tables
from meta_opt.solvers.simd import FREQUENCIES

_LOOP_MODE = 8  # the mode whose inductance is typical of a loop of current
_KEPT_PARTS = 32


class Port(NamedTuple):
    """A specular wave of one polarisation, on the lit side of the stack or behind it."""

    is_te: bool
    is_behind: bool = False


def in_blocks(values: np.ndarray) -> np.ndarray:
    """``(..., n_freq)`` as ``(blocks, ..., 4)``. The last frequency fills the last block."""
    count = values.shape[-1]
    if count == FREQUENCIES:
        return np.ascontiguousarray(values)[None]
    blocks = values.take(np.arange(count + -count % FREQUENCIES), axis=-1, mode="clip")
    blocks = blocks.reshape(-1, blocks.shape[-1] // FREQUENCIES, FREQUENCIES).swapaxes(0, 1)
    return np.ascontiguousarray(blocks).reshape(len(blocks), *values.shape[:-1], FREQUENCIES)


class _Values(NamedTuple):
    """What changes with frequency, which is each one's last axis."""

    weights: np.ndarray
    difference_y: np.ndarray
    difference_x: np.ndarray
    near: np.ndarray
    typical: np.ndarray
    coupling: np.ndarray
    bare: np.ndarray

    @classmethod
    def of(cls, tables: Tables, k0: np.ndarray) -> _Values:
        shifts, grid = tables.shifts(k0), tables.grid
        loop, inductance, elastance = tables.kept(_typical) @ tables.monomials(k0, tables.powers).T
        typical = 1j * np.stack([abs(loop * k0), -abs(elastance / k0 + inductance * k0)], 1)
        bare, coupling = Ports.of(tables.stack, np.hypot(*shifts), k0)
        sy, sx = grid.y.pulse(shifts[0]), grid.x.pulse(shifts[1])
        shapes = sx * sy * np.stack([sx * grid.stretch**0.5, sy / grid.stretch**0.5])
        fields = np.array([tables.wave._replace(is_te=te).field for te in (True, False)])
        coupling = coupling[..., None, :] * fields[:, None, None, :, None] * shapes
        return cls(*_far(tables, k0), tables.near(k0), typical.astype(np.complex64), coupling, bare)


class Band(Keeping):
    """Some of a sweep's frequencies, or wavenumbers that stand close to them.

    Args:
        tables: Of the whole sweep.
        places: Each frequency's place in the sweep.
        k0: Its wavenumber.
        values: The tables there, if they are known.
    """

    def __init__(
        self, tables: Tables, places: np.ndarray, k0: np.ndarray, values: _Values | None = None
    ) -> None:
        self.tables, self.places, self.k0 = tables, places, k0
        self._values = values or _Values.of(tables, k0)
        self._parts: dict[bytes, Band] = {}

    def some(self, places: np.ndarray) -> Band:
        """Of a band of the whole sweep: the band of these of its frequencies."""
        if (part := self._parts.get(key := places.tobytes())) is None:
            if len(self._parts) >= _KEPT_PARTS:
                self._parts.clear()
            values = _Values(*(each.take(places, axis=-1) for each in self._values))
            part = self._parts[key] = Band(self.tables, places, self.k0[places], values)
        return part

    def coupling(self, ports: tuple[Port, ...]) -> np.ndarray:
        """Of each port to Jx and Jy on each film: ``(blocks, ports, 2 films, 4)``."""
        return self.kept(Band._coupling, ports)

    def _coupling(self, ports: tuple[Port, ...]) -> np.ndarray:
        rows = [self._values.coupling[int(not te), int(behind)] for te, behind in ports]
        return in_blocks(np.reshape(rows, (len(ports), -1, len(self.k0))))

    def bare(self, leaving: Port, incident: Port) -> np.ndarray:
        """What passes from a port on the lit side to any port, with no film: ``(n_freq,)``."""
        is_alike = leaving.is_te == incident.is_te
        return self._values.bare[int(not leaving.is_te), int(leaving.is_behind)] * is_alike

    @cached_property
    def impedances(self) -> Impedances:
        """Of every mode."""
        return _impedances(self.tables, *self._values[:4])

    @cached_property
    def near_impedances(self) -> Impedances:
        """Of the near modes as a grid of their own, less their aliases."""
        tables, whole = self.tables, self.impedances
        return whole._replace(
            rows=len(tables.near_rows),
            columns=len(tables.near_columns),
            powers=0,
            near_place=np.arange(whole.near_count, dtype=np.int32),
            difference_y=whole.difference_y.take(tables.near_rows, axis=1),
            difference_x=whole.difference_x.take(tables.near_columns, axis=1),
        )

    @cached_property
    def typical(self) -> np.ndarray:
        """The reactance of a typical loop, and of one rooftop: ``(blocks, films, 2, 4)``."""
        return in_blocks(self._values.typical)


def whole_band(tables: Tables) -> Band:
    """All of the sweep."""
    return Band(tables, np.arange(len(tables.k0)), tables.k0)


def far_impedances(tables: Tables, k0: np.ndarray, scale: np.ndarray) -> Impedances:
    """The far tables alone at these wavenumbers, each times a scale."""
    weights, *differences = _far(tables, k0)
    none = np.zeros((0, 0, 0, 0, len(k0)), np.complex64)
    return _impedances(tables, weights * scale.astype(np.float32), *differences, none)


def _far(tables: Tables, k0: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The far tables' weights, dy and dx. Each d is in both the real and the imaginary part."""
    weights = np.stack([k0, 1 / k0])[:, None] * tables.monomials(k0, tables.powers).T
    dy, dx = (
        (axis.difference(axis.wavenumbers(shift)) * (1 + 1j)).astype(np.complex64)
        for axis, shift in zip(tables.grid, tables.shifts(k0), strict=True)
    )
    return (weights[:, :, None] * np.array([[1], [1j]])).astype(np.complex64), dy, dx


def _impedances(tables: Tables, *values: np.ndarray) -> Impedances:
    (weights, dy, dx, near), grid = map(in_blocks, values), tables.grid
    far, places = tables.far.view(np.float32).ravel(), tables.near_place.ravel()
    sizes = (tables.films, *tables.near_place.shape, tables.powers, near.shape[3])
    return Impedances(*sizes, grid.stretch, far, weights, places, near, dy, dx)


def _typical(tables: Tables) -> np.ndarray:
    """The polynomials of a loop's L, and of a rooftop's L and P: ``(3, films, powers)``."""
    own, dx = tables.far[range(tables.films), range(tables.films)], tables.differences[1]
    row = min(tables.grid.y.period // 2, max(len(tables.near_rows), _LOOP_MODE))
    charge = own[..., 2, :] * dx[:, None] ** 2
    return np.array([own[:, row, 0, 0], own[..., 0, :].mean((1, 2)), charge.mean((1, 2))])
