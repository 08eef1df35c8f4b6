"""A flexible sheet: an array of patches on a substrate, and the shapes that it takes."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from meta_opt.errors import InputError
from meta_opt.geometry.grading import Grading, grid_triangles
from meta_opt.geometry.materials import Material, Ohms, ThinLayer
from meta_opt.geometry.mesh import Mesh
from meta_opt.geometry.nurbs import Surface
from meta_opt.settings import Count, Number, Settings, ascending, within

SUBSTRATE, PATCH = "substrate", "patch"
_DECIMALS = 9  # of a metre; lines that agree so far are one

_Length = Annotated[Number, within(1e-6, 1000, "m")]
_Offset = Annotated[Number, within(-1000, 1000, "m")]
_Cells = Annotated[Count, Field(le=200)]


class Patch(Settings):
    """A rectangle of film in each cell. Those that overlap are one piece."""

    size_m: tuple[_Length, _Length]
    centre_m: tuple[_Offset, _Offset] = (0.0, 0.0)
    """From the cell's centre."""
    cut_out_m: tuple[_Length, _Length] | None = None
    """A hole in its middle."""

    @model_validator(mode="after")
    def _keeps_a_rim(self) -> Self:
        if self.cut_out_m and np.greater_equal(self.cut_out_m, self.size_m).any():
            raise self.fault("cut_out_m", "must be smaller than size_m both ways")
        return self

    def covers(self, places_m: np.ndarray) -> np.ndarray:
        span = 2 * abs(places_m - self.centre_m)
        return (span < self.size_m).all(axis=-1) & (span >= (self.cut_out_m or 0)).any(axis=-1)


class Sheet(Settings):
    """Flat, it is centred on the origin in the plane z = 0."""

    cells: tuple[_Cells, _Cells]
    cell_m: tuple[_Length, _Length]
    patches: Annotated[tuple[Patch, ...], Field(min_length=1, max_length=100)]
    sheet_ohms: Ohms = 0j
    """Of the patches."""
    substrate: Annotated[tuple[ThinLayer, ...], Field(max_length=64)] = ()
    surface: Surface
    heights_m: Annotated[tuple[_Offset, _Offset], AfterValidator(ascending)]
    """A random shape draws each control point's height uniformly from this range."""
    mesh: Grading = Grading()

    @model_validator(mode="after")
    def _fits(self) -> Self:
        for k, patch in enumerate(self.patches):
            if (2 * np.abs(patch.centre_m) + patch.size_m - self.cell_m).round(_DECIMALS).max() > 0:
                raise self.fault(f"patches.{k}", "reaches outside its cell")
        if self.heights_m[0] == self.heights_m[1]:
            raise self.fault("heights_m", "must be a range, or every shape would be the same")
        return self

    @property
    def size_m(self) -> tuple[float, float]:
        return self.cells[0] * self.cell_m[0], self.cells[1] * self.cell_m[1]

    @property
    def materials(self) -> dict[str, Material]:
        patch = {PATCH: Material(sheet_ohms=self.sheet_ohms, layers=self.substrate)}
        return {**patch, SUBSTRATE: Material(layers=self.substrate)} if self.substrate else patch

    def is_covered(self, places_m: np.ndarray) -> np.ndarray:
        """Whether there is film at each of the flat sheet's (x, y)."""
        cell = np.array(self.cell_m)
        in_cell = (places_m + np.divide(self.size_m, 2)) % cell - cell / 2
        return np.any([patch.covers(in_cell) for patch in self.patches], axis=0)

    def random_shapes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(*self.heights_m, (count, self.surface.heights))

    def checked_shapes(self, heights_m: np.ndarray) -> np.ndarray:
        heights, count = np.asarray(heights_m, float), self.surface.heights
        if heights.shape[-1:] != (count,) or not np.isfinite(heights).all():
            rows, columns = self.surface.control_points
            raise InputError(f"a shape is a row of {count} finite heights, {rows} x {columns}")
        return heights

    def height_basis(self, places_m: np.ndarray) -> np.ndarray:
        """``(places, heights)``: times a shape, it gives the sheet's z over each (x, y)."""
        return self.surface.basis(self.surface.over((places_m / self.size_m + 0.5).clip(0, 1)))

    def meshed(self, splits: int = 1) -> Bendable:
        """The sheet's own mesh, or that mesh with every side cut into `splits` parts."""
        edges = [self._edges_m(axis) for axis in (0, 1)]
        middles = np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges), indexing="ij")
        film = self.is_covered(np.stack(middles, axis=-1))
        x, y = map(_halved, map(self.mesh.lines_m, edges, (film, film.T), strict=True))
        places, triangles = grid_triangles(x, y, splits)
        is_bare = ~self.is_covered(places[triangles].mean(axis=1))
        if not self.substrate:
            used, triangles = np.unique(triangles[~is_bare], return_inverse=True)
            places, is_bare = places[used], is_bare[~is_bare]
        level = np.full(len(places), np.mean(self.heights_m))
        mesh = Mesh(
            np.c_[places, level], triangles, tuple(self.materials), is_bare, has_designed_gaps=True
        )
        return Bendable(self, mesh, self.height_basis(places))

    def _edges_m(self, axis: int) -> np.ndarray:
        cells, half = self.cells[axis], self.size_m[axis] / 2
        in_cell = [
            patch.centre_m[axis] + side * size[axis]
            for patch in self.patches
            for size in filter(None, (patch.size_m, patch.cut_out_m))
            for side in (-0.5, 0.5)
        ]
        lines = np.add.outer((np.arange(cells) - (cells - 1) / 2) * self.cell_m[axis], in_cell)
        return np.unique(np.r_[lines.ravel(), -half, half].round(_DECIMALS))


def _halved(lines: np.ndarray) -> np.ndarray:
    """With a line through the middle of a symmetric grid, so that its triangles mirror too."""
    is_needed = len(lines) % 2 == 0 and np.allclose(lines, -lines[::-1], atol=10.0**-_DECIMALS)
    return np.insert(lines, len(lines) // 2, 0) if is_needed else lines


@dataclass(frozen=True, eq=False)
class Bendable:
    """A sheet's mesh, fixed in (u, v), so that bending it is one matrix product."""

    sheet: Sheet
    flat: Mesh
    """At the middle of the range of heights."""
    basis: np.ndarray

    def bent(self, heights_m: np.ndarray) -> Mesh:
        flat, heights = self.flat, self.sheet.checked_shapes(np.ravel(heights_m))
        vertices = np.c_[flat.vertices_m[:, :2], self.basis @ heights]
        return replace(flat, vertices_m=vertices)

    def most_stretched(self) -> Mesh:
        """Of all shapes in the range, the one that gives any triangle the longest side."""
        from scipy import sparse

        low, high = self.sheet.heights_m
        starts, ends = self.flat.triangles.ravel(), np.roll(self.flat.triangles, 1, axis=1).ravel()
        basis, vertices = sparse.csr_array(self.basis), self.flat.vertices_m
        slopes = basis[starts] - basis[ends]
        rise = abs(slopes).sum(axis=1) * (high - low) / 2
        longest = (np.square(vertices[starts] - vertices[ends]).sum(axis=1) + rise**2).argmax()
        return self.bent(np.where(slopes[[longest]].toarray() > 0, high, low))
