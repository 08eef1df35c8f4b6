"""A whole band from a few solved frequencies, by projection onto the currents found there.

The currents are sought in a `Basis`, and the system is tested with those vectors' `grid.partners`,
which are the currents that the opposite wave drives. So the error in any amplitude between two
solved ports is the product of the errors of their currents.

Less its near modes and its films, k0 times the system is a polynomial in k0. It is projected at a
few wavenumbers, and interpolated. The near modes are projected at every frequency.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from meta_opt.solvers.periodic.band import Band, Port, far_impedances, in_blocks
from meta_opt.solvers.periodic.iteration.fourier import in_lanes
from meta_opt.solvers.periodic.iteration.modes import Impedances
from meta_opt.solvers.periodic.iteration.network import Network
from meta_opt.solvers.periodic.iteration.transforms import CURRENT, transform
from meta_opt.solvers.periodic.reduced import projection
from meta_opt.solvers.periodic.reduced.basis import Basis
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES, WIDTH, aligned

_HALVES = (
    np.eye(WIDTH).reshape(WIDTH, 2, FREQUENCIES).swapaxes(0, 1).astype(np.complex64, order="C")
)
"""Each takes four vectors of a real group into four complex lanes."""
_NOTHING = np.zeros(0)


class _Vectors(NamedTuple):
    """What a model keeps of one group of its basis. Arrays begin with an axis of copies."""

    modes: np.ndarray
    """To test with: ``(copies, groups, films, 2, y, x, 4)``."""
    near: np.ndarray
    near_alone: np.ndarray
    """The near modes of each vector: ``(copies, vectors, films, 2, near rows, near columns)``."""
    means: np.ndarray
    """Each vector's sums over the rooftops: ``(copies, vectors, 2 films)``."""
    at_corners: list[np.ndarray]
    """The vectors, and then their partners, at the first copy's corners: ``(corners, vectors)``."""


def _nodes(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """Where the far tables, and where the films' overlaps, are projected."""
    far, films = (6, 2) if tables.is_oblique else (3, 1)
    return tables.nodes(far), tables.nodes(films)


def _term_impedances(tables: Tables, film_terms: int) -> Impedances:
    """A block for each term of the model, with the same wavenumber in all its lanes."""
    far, films = _nodes(tables)
    k0, scale = (
        np.r_[far, np.tile(films, film_terms)],
        np.r_[far, np.zeros(len(films) * film_terms)],
    )
    return far_impedances(tables, k0.repeat(FREQUENCIES), scale.repeat(FREQUENCIES))


def _node_weights(band: Band) -> tuple[np.ndarray, np.ndarray]:
    """Lagrange's weights ``(blocks, nodes, 4)``: of the corners and far tables, and of films."""
    tables = band.tables
    far, films = (
        np.linalg.solve(tables.monomials(each, len(each)).T, tables.monomials(band.k0, len(each)).T)
        for each in _nodes(tables)
    )
    return in_blocks(np.vstack([np.ones(len(band.k0), complex), far / band.k0])), in_blocks(films)


def _mean_scales(tables: Tables) -> np.ndarray:
    """What takes mode (0, 0) of Jx and Jy on each film to their sums over the rooftops."""
    return np.tile([1, -1], tables.films) / (
        tables.grid.y.mode_norms[0] * tables.grid.x.mode_norms[0]
    )


class ReducedModel:
    """The currents of one pattern on one grid, over a band.

    Args:
        band: The frequencies that it is to answer for.
        network: The pattern's rooftops.
        sheets: The films' impedances over eta0 at each frequency of the whole sweep, or at all:
            ``(films, n_freq or 1)``.
        ports: The waves that it is driven by, and gives the amplitudes of.
        is_real: Whether its `Basis` is. At normal incidence it must be.
    """

    def __init__(
        self,
        band: Band,
        network: Network,
        sheets: np.ndarray,
        ports: tuple[Port, ...],
        is_real: bool,
    ) -> None:
        self.band, self.ports, self.basis = band, ports, Basis(is_real)
        self._tables, self._network, self.copies = band.tables, network, network.factor.copies
        far, nodes = self._tables.kept(_nodes)
        # Films whose impedances do not change with frequency are part of the polynomial if that is
        # in k0, and else share one term.
        self._sheets, own = sheets, np.zeros((len(far), len(sheets)), complex)
        if sheets.shape[1] > 1:
            films = np.eye(len(sheets))
        elif self._tables.is_oblique:
            films, own = sheets[:, :0].T, far[:, None] * sheets.T
        else:
            films = sheets.T
        self._film_terms = len(films)
        self._term_sheets = in_lanes(np.concatenate([own, films.repeat(len(nodes), axis=0)]))
        self._corners = np.flatnonzero(network.series[: len(sheets)])
        # Testing with a partner's modes is testing with the other copy's, unconjugated.
        sign = 0 if self._tables.grid.is_quarter else 1 if self._tables.is_oblique else -1
        self._project = partial(projection.project, sign)
        self._parts: list[_Vectors] = []
        self._rows, self._kept = 0, list[int]()
        """How many rows a projection has, and those of them that are not of a zero vector."""
        self.size = 0
        """How many vectors it has."""
        self._terms = self._near = self._coefficients = _NOTHING
        """The first two are by column and then row. The first term is the corners'."""

    def add(self, current: np.ndarray) -> None:
        """Extend the basis by four currents ``(sheets, 2, y, x, 4)``."""
        if not (count := self.basis.add(current.reshape(self.copies, -1, *current.shape[1:]))):
            return
        new, trials = self._vectors(self.basis.groups[-1], count)
        self._parts.append(new)
        self._kept += range(self._rows, self._rows + count)
        self._rows += new.modes.shape[1] * (WIDTH if self._tables.grid.is_quarter else FREQUENCIES)
        z = self._tables.kept(_term_impedances, self._film_terms)
        series = self._network.series.reshape(self.copies, -1)[0, self._corners, None]
        far, near = [], []
        # The reversed copy's system is the transpose, so its new columns are the new rows.
        for copy in range(self.copies if self.size else 1):
            tests = [each.modes[-1 - copy] for each in self._parts]
            columns = self._project(z, self._term_sheets, tests, trials[copy])
            columns = columns.swapaxes(2, 3).reshape(len(columns), -1, columns.shape[2])
            ours = series * new.at_corners[copy]
            corners = np.hstack([ours.T @ each.at_corners[-1 - copy] for each in self._parts])
            far.append(np.concatenate([corners[None], columns[:, :count, self._kept]]))
            near.append(self._near_columns(self.band, copy, [new]))
        self._terms = _bordered(self._terms, far[0], far[-1])
        self._near = _bordered(self._near, near[0], near[-1])
        self.size, self._coefficients = self.size + count, _NOTHING

    def _vectors(self, group: np.ndarray, count: int) -> tuple[_Vectors, np.ndarray]:
        """What is kept of a group's first vectors, and their modes."""
        tables, network, (trials, tests) = self._tables, self._network, self._modes(group, count)
        near = tables.near_modes(trials)
        singles = near.reshape(*trials.shape[:2], -1, FREQUENCIES).swapaxes(2, 3)
        singles = singles.reshape(self.copies, -1, *near.shape[2:-1])[:, :count]
        means = singles[..., 0, 0].reshape(self.copies, count, -1) * tables.kept(_mean_scales)
        rooftops = group.reshape(-1, group.shape[-1])[:, :count]
        twist = np.where(self._corners // tables.near_place.size % 2, network.twist, 1)[:, None]
        at_corners = [rooftops[self._corners], twist * rooftops[network.partner[self._corners]]]
        return _Vectors(tests, tables.near_modes(tests), singles, means, at_corners), trials

    def _modes(self, group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of a group's first vectors, in fours: ``(copies, fours, films, 2, y, x, 4)``.

        The second array is to test with. On a quarter grid the modes are real, and it holds eight.
        """
        plans, shape = self._tables.plans, group.shape[1:-1]
        modes = tests = aligned((self.copies, -(-count // FREQUENCIES), *shape), None)
        if self.basis.width == FREQUENCIES:
            transform(plans, CURRENT, False, group, modes)
            return modes, tests
        if is_real := self._tables.grid.is_quarter:
            transform(
                plans,
                CURRENT,
                False,
                group.view(np.complex64),
                tests := aligned((1, 1, *shape), None),
            )
            group = tests.view(np.float32)
        for copy, half in itertools.product(*map(range, modes.shape[:2])):
            projection.combine(group[copy], _HALVES[half], modes[copy, half])
        if not is_real:
            transform(plans, CURRENT, False, modes, modes)
        return modes, tests

    def _near_columns(self, band: Band, copy: int, parts: list[_Vectors]) -> np.ndarray:
        """The near modes' share of these vectors' columns: ``(blocks, column, row, 4)``."""
        z, tests = band.near_impedances, [each.near[-1 - copy] for each in self._parts]
        rights = in_lanes(np.concatenate([each.near_alone[copy] for each in parts]))
        none = np.zeros((len(z.weights), z.films, FREQUENCIES), np.complex64)
        return self._project(z, none, [np.concatenate(tests)], rights).take(self._kept, 2)

    def _sources(self, band: Band, copy: int) -> np.ndarray:
        """Each port's coupling to each vector: ``(blocks, ports, vectors, 4)``."""
        return np.concatenate([each.means[copy] for each in self._parts]) @ band.coupling(
            self.ports
        )

    def coefficients(self, band: Band) -> np.ndarray:
        """What each port drives, in the basis: ``(copies, n_freq, ports, vectors)``."""
        if not self.size:
            return np.zeros((self.copies, len(band.k0), len(self.ports), 0), complex)
        if band is not self.band:
            return self._solved(band, self._near_columns(band, 0, self._parts))
        if self._coefficients is _NOTHING:
            self._coefficients = self._solved(band, self._near)
        return self._coefficients

    def _solved(self, band: Band, near: np.ndarray) -> np.ndarray:
        weights, films = band.kept(_node_weights)
        if self._sheets.shape[1] > 1:
            films = in_blocks(self._sheets[:, band.places])[:, :, None] * films[:, None]
        if self._film_terms:
            weights = np.concatenate([weights, films.reshape(len(films), -1, FREQUENCIES)], axis=1)
        solved = [
            projection.solve(near, self._terms, weights, self._sources(band, -1 - copy), bool(copy))
            for copy in range(self.copies)
        ]
        by_frequency = np.array(solved).transpose(0, 1, 4, 2, 3)
        return by_frequency.reshape(self.copies, -1, len(self.ports), self.size)[:, : len(band.k0)]

    def reactions(self, band: Band) -> np.ndarray:
        """Minus what the films send from port to port: ``(n_freq, leaving, incident)``."""
        if not self.size:
            return np.zeros((len(band.k0), len(self.ports), len(self.ports)), complex)
        sources = (
            self._sources(band, 0).transpose(0, 3, 1, 2).reshape(-1, len(self.ports), self.size)
        )
        return sources[: len(band.k0)] @ self.coefficients(band)[0].mT / self._tables.grid.pixels

    def near_modes(self, band: Band, port: int) -> np.ndarray:
        """Of the currents that a port drives: ``(films, 2, near rows, near columns, n_freq)``."""
        if not self.size:
            return np.zeros(
                (1, 1, *self._tables.near_place[self._tables.near_at].shape, len(band.k0))
            )
        modes = np.concatenate([each.near_alone[0] for each in self._parts])
        return np.tensordot(modes, self.coefficients(band)[0, :, port], (0, 1))

    def currents(self, band: Band, drive: np.ndarray) -> np.ndarray:
        """``(sheets, 2, y, x, 4)`` at four frequencies, for these weights on the ports."""
        total = aligned(self._network.conductance.shape, None if self.size else 0)
        places = np.minimum(self.band.places.searchsorted(band.places), len(self.band.k0) - 1)
        is_known = (self.band.k0[places] == band.k0).all()
        found = self.coefficients(self.band)[:, places] if is_known else self.coefficients(band)
        mix = np.zeros((self.copies, len(self.basis.strengths), FREQUENCIES), np.complex64)
        mix[:, self.basis.strengths > 0], width = (drive @ found).mT, self.basis.width
        for copy, out in enumerate(total.reshape(self.copies, -1, FREQUENCIES)):
            for k, group in enumerate(self.basis.groups):
                projection.combine(group[copy], mix[copy, width * k : width * (k + 1)], out, k > 0)
        return total


def _bordered(matrix: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix` ``(any, column, row, ...)`` with new columns, and new rows given as columns."""
    if matrix is _NOTHING:
        return columns
    old, size = matrix.shape[1], columns.shape[2]
    whole = np.empty((len(matrix), size, *columns.shape[2:]), complex)
    whole[:, :old, :old], whole[:, old:] = matrix, columns
    whole[:, :old, old:] = rows[:, :, :old].swapaxes(1, 2)
    return whole
