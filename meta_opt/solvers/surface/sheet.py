"""Scattering by a curved sheet of metal, resistive film and thin dielectric."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from unicodedata import normalize

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh, areas_of, number_edges, side_lengths
from meta_opt.geometry.seams import join_seams
from meta_opt.solvers.simd import WIDTH
from meta_opt.solvers.surface.checks import (
    check_connections,
    check_memory,
    check_triangles,
    free_bytes,
)
from meta_opt.solvers.surface.directions import (
    HIGHEST_MHZ,
    LOWEST_MHZ,
    checked_directions,
    unit_vectors,
)
from meta_opt.solvers.surface.fill import fill_edges
from meta_opt.solvers.surface.film_edges import edge_matrix
from meta_opt.solvers.surface.impedance import UNIT_OHM, sheet_of
from meta_opt.solvers.surface.mirrors import Mirrors, mirrors_of
from meta_opt.solvers.surface.normal import Clusters, clusters_of, dipoles_of, fill_dipoles
from meta_opt.solvers.surface.radiation import Sources, side_moments, sources_of
from meta_opt.solvers.surface.system import System
from meta_opt.solvers.surface.topology import Topology, topology_of
from meta_opt.solvers.vacuum import C0_M_PER_S

Materials = Material | Mapping[str, Material]
"""For all of a mesh, or by the names of its materials."""

_SINGLE_FROM = 1e-3
"""In wavelengths. Around a smaller triangle, single precision would lose a loop of current."""
_LOWEST_WALL = 1e-5  # of the mesh's size, so that rounding does not flatten it
_BYTES_A_TRIANGLE = 8000
_MIRRORS_FROM = 2000  # unknowns; a smaller matrix is factorised about as quickly as it is filled
_WAVES = 128  # that are solved together


@dataclass(frozen=True, eq=False)
class Currents:
    """On one shape, lit by one wave of 1 V/m in each polarisation."""

    _solver: SheetSolver
    _corners: np.ndarray
    _sources: Sources
    _unknowns: np.ndarray
    """Without the phase of the wave at the solver's origin, and times the matrix's unit."""
    _incoming: np.ndarray

    def far_field(self, directions_deg: Any) -> np.ndarray:
        """``(..., V or H, theta or phi)`` in metres, for directions ``(..., 2)``.

        It is sqrt(4 pi) r e^{jkr} E, so its squared size is the RCS in square metres. Phase is
        referred to the origin.
        """
        frames = unit_vectors(directions := checked_directions(directions_deg)).reshape(-1, 3, 3)
        field = self._sources.radiated(self._unknowns, frames)
        field *= self._solver.far_factor(frames[:, 0] + self._incoming)[:, None, None]
        return field.reshape(*directions.shape[:-1], 2, 2)

    def density(self) -> np.ndarray:
        """The RMS over each triangle of the tangential current's amplitude, in A/m.

        ``(triangles, V or H)``, in the mesh's order.
        """
        count = len(self._corners)
        moments = (self._sources.moments @ self._unknowns)[: 9 * count].reshape(count, 9, 2)
        area = areas_of(self._corners)[:, None]
        density = np.sqrt(3 * np.square(abs(moments)).sum(axis=1)) / area / abs(UNIT_OHM)
        return density[np.argsort(self._solver.topology.order)[: len(self._solver.mesh.triangles)]]

    def edge_change(self) -> Currents:
        """The change in these currents as the films grow at their edges, up to a constant factor.

        Nearly all of a mesh's error has this form. It is to first order, and by the factors of the
        mesh as given, so it costs no fill.
        """
        return replace(self, _unknowns=self._solver.edge_change(self._corners, self._unknowns))


class SheetSolver:
    """One mesh at one frequency, as it is or bent. Not safe across threads.

    It keeps the factorised matrix of the mesh as given, which serves every incidence, and
    preconditions every other shape.

    Args:
        mesh: The surface. Its seams are joined, and its vertices keep their numbers.
        freq_hz: The frequency.
        materials: One material for all of the mesh, or one for each of its names. Metal by default.
        is_double: Solve in double precision, even where single would do.

    Raises:
        InputError: For a mesh that is too coarse, degenerate, has a hairline gap that cannot be
            joined, or needs more memory than this process may take.
    """

    def __init__(
        self,
        mesh: Mesh,
        freq_hz: float,
        materials: Materials | None = None,
        is_double: bool = False,
    ) -> None:
        if not LOWEST_MHZ <= freq_hz / 1e6 <= HIGHEST_MHZ:
            raise InputError(f"the frequency must be from 1 kHz to 10 THz, got {freq_hz:g} Hz")
        self._wavelength_m = C0_M_PER_S / freq_hz
        if materials is None and len(mesh.names) > 1:
            raise InputError(f"give the mesh's materials, which are {', '.join(mesh.names)}")
        materials = METAL if materials is None else materials
        sheets = [sheet_of(_named(materials, name), self._wavelength_m) for name in mesh.names]
        check_triangles(mesh.corners_m, self._wavelength_m)
        self.mesh = mesh = join_seams(mesh)
        check_connections(mesh)
        smallest = side_lengths(mesh.corners_m).max(axis=1).min() / self._wavelength_m
        self._dtype = np.dtype(complex if is_double or smallest < _SINGLE_FROM else np.complex64)
        self._reserve(int((number_edges(mesh.triangles)[1] == 2).sum()), 0)  # at least
        self._origin_m = (mesh.corners_m.min(axis=(0, 1)) + mesh.corners_m.max(axis=(0, 1))) / 2
        *values, wall = (np.array(each)[mesh.material] for each in zip(*sheets, strict=True))
        lowest_m = _LOWEST_WALL * np.ptp(mesh.corners_m, axis=(0, 1)).max() * (wall > 0)
        self.topology = topology_of(mesh, np.maximum(wall * self._wavelength_m, lowest_m))
        self._ohms, *across = map(self.topology.ordered, values)
        self._is_film = self.topology.ordered(wall == 0)
        self._corners = self._corners_of(mesh.vertices_m)
        self._clusters = clusters_of(self._corners, self.topology, *across)
        self._reserve(
            self.topology.edges + self._clusters.members.shape[0], len(self.topology.near)
        )
        self._mirrors = self._useful_mirrors()

    def _reserve(self, unknowns: int, near: int) -> None:
        """Estimate the most memory that it will hold, and refuse if that is not free."""
        numbers = unknowns**2 + 9 * WIDTH * near // 2  # the matrix, and the near pairs' real table
        rest = _BYTES_A_TRIANGLE * len(self.mesh.triangles)
        self.unknowns, self.memory_bytes = unknowns, self._dtype.itemsize * numbers + rest
        check_memory(unknowns, self.memory_bytes)

    def _useful_mirrors(self) -> Mirrors | None:
        """The mesh's mirrors, if it is large enough to gain by them and their blocks fit."""
        if self.unknowns < _MIRRORS_FROM:
            return None
        if not (mirrors := mirrors_of(self._corners, self.topology, self._ohms)):
            return None
        classes, sets = mirrors.images.shape
        numbers = classes * sets**2 + (self.unknowns - self.topology.edges) ** 2
        if (needed := self.memory_bytes + self._dtype.itemsize * numbers) > free_bytes():
            return None
        self.memory_bytes = needed
        return mirrors

    @cached_property
    def _system(self) -> System:
        fill = partial(_fill, self.topology, self._clusters, self._ohms)
        return System(self.unknowns, self._dtype, fill, self._corners, self._mirrors)

    def solve(self, incidence_deg: Any = (0, 0), vertices_m: np.ndarray | None = None) -> Currents:
        """Lit from (theta, phi). `vertices_m` bends the mesh, and is far quicker than a new one."""
        frames, corners = unit_vectors(checked_directions(incidence_deg)), self._corners
        if frames.shape != (3, 3):
            raise InputError("the incidence is one direction, (theta, phi) in degrees")
        if vertices_m is not None:
            corners = self._corners_of(self.check_bent(vertices_m).vertices_m)
        sources = self._sources_of(corners)
        sides = sources.excitation(frames[None])[:, 0].astype(complex)
        return Currents(self, corners, sources, self._system.solve(corners, sides), frames[0])

    def edge_change(self, corners: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """The unknowns of `Currents.edge_change`."""
        matrix = edge_matrix(corners, self.topology, self._is_film, self.unknowns)
        return self._system.factors().solve(matrix @ unknowns)

    def check_bent(self, vertices_m: np.ndarray) -> Mesh:
        if np.shape(vertices_m) != (shape := self.mesh.vertices_m.shape):
            raise InputError(f"a bent mesh needs vertices of the shape {shape}")
        bent = Mesh(vertices_m, self.mesh.triangles)
        check_triangles(bent.corners_m, self._wavelength_m)
        return bent

    def monostatic(self, directions_deg: Any) -> np.ndarray:
        """The `far_field` back toward the source, for waves from the directions ``(..., 2)``."""
        frames = unit_vectors(directions := checked_directions(directions_deg)).reshape(-1, 3, 3)
        sources, factors = self._sources_of(self._corners), self._system.whole_factors()
        reactions = []
        for first in range(0, len(frames), _WAVES):
            sides = sources.excitation(frames[first : first + _WAVES])
            unknowns = factors.solve(sides.reshape(len(sides), -1)).reshape(sides.shape)
            reactions.append(np.einsum("nwi,nwo->wio", unknowns, sides, dtype=complex))
        field = np.concatenate(reactions) * self.far_factor(2 * frames[:, 0])[:, None, None]
        return field.reshape(*directions.shape[:-1], 2, 2)

    def far_factor(self, both_ways: np.ndarray) -> np.ndarray:
        """From the radiation integral to the far field, given r-hat out plus r-hat in."""
        phase = np.exp(2j * np.pi / self._wavelength_m * both_ways @ self._origin_m)
        return -np.sqrt(4 * np.pi) * self._wavelength_m * phase

    def _corners_of(self, vertices_m: np.ndarray) -> np.ndarray:
        """Rounded once, so that every kernel sees the same triangles."""
        vertices_m = self.topology.walls.with_vertices(vertices_m, self.topology.sheet)
        vertices = ((vertices_m - self._origin_m) / self._wavelength_m).astype(self._dtype).real
        return vertices.astype(float)[self.topology.triangles]

    def _sources_of(self, corners: np.ndarray) -> Sources:
        dipoles = dipoles_of(corners, self._clusters)
        return sources_of(corners, self.topology, dipoles, np.zeros(0, self._dtype).real.dtype.type)


def _fill(
    topology: Topology,
    clusters: Clusters,
    ohms: np.ndarray,
    matrix: np.ndarray,
    corners: np.ndarray,
) -> None:
    fill_edges(matrix, corners, topology)
    if len(matrix) > topology.edges:
        fill_dipoles(matrix, corners, topology, clusters)
    if ohms.any():  # the Gram matrix, for which the three points are exact
        moments = side_moments(corners, topology).reshape(-1, 9, 3)
        weight = 3 * ohms / UNIT_OHM / areas_of(corners)
        gram = moments.transpose(0, 2, 1) @ moments * weight[:, None, None]
        rows, columns = np.broadcast_arrays(topology.unknown[..., None], topology.unknown[:, None])
        kept = (columns <= rows) & (rows < topology.edges)
        np.add.at(matrix, (rows[kept], columns[kept]), gram[kept].astype(matrix.dtype))


def _named(materials: Materials, name: str) -> Material:
    if isinstance(materials, Material):
        return materials
    in_any_case = {normalize("NFC", key.casefold()): each for key, each in materials.items()}
    if found := materials.get(name) or in_any_case.get(normalize("NFC", name.casefold())):
        return found
    part = f"the mesh's material '{name}'" if name else "the faces before any usemtl line, or ''"
    raise InputError(f"nothing is given for {part}; the materials are: {', '.join(materials)}")
