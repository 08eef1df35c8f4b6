"""The shapes of a bent panel's lit face. Flat, it is centred on the origin and faces +z."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from meta_opt.errors import InputError
from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.nurbs import Surface
from meta_opt.geometry.panel import Panel
from meta_opt.settings import Number, OneOrMore

MAX_FACETS, MAX_CONTROL_POINTS, MAX_RADII = 100_000, 32, 200
_MAX_BASIS = 50_000_000  # corners times control points
_LEAST_FACETS = 48  # along a side that bends
_HEADINGS = np.linspace(0, np.pi, 24, endpoint=False)


def _radius(value: Any) -> Any:
    if (text := str(value).strip().lower()) in ("flat", "inf", ".inf"):
        return "flat"
    try:
        if 0 < abs(float(text)) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ValueError("must be a radius in mm, negative if concave, or flat")


Radius = Annotated[Number | Literal["flat"], BeforeValidator(_radius)]
Radii = Annotated[tuple[Radius, ...], Field(min_length=1, max_length=MAX_RADII), OneOrMore]
"""As a study file or an option gives them."""


class Severity(NamedTuple):
    """How far a shape, or any of a family of shapes, is from flat."""

    radius_mm: float
    """The tightest radius of curvature."""
    slope_deg: float
    """The largest angle between the face's normal and z."""
    is_convex: bool = False
    """Whether it is a convex cylinder, which neither stretches nor reflects onto itself."""
    plane_deg: float | None = None
    """The azimuth of a plane that holds every normal, if there is one."""


@dataclass(frozen=True)
class Cylinder:
    """The panel wrapped on a cylinder, with no stretch. Its centre stays at the origin.

    Args:
        radius_mm: Of the lit face. Positive is convex, negative is concave, and infinite is flat.
        axis: The direction that stays straight.

    Raises:
        InputError: For a radius of zero, or another axis.
    """

    radius_mm: float = math.inf
    axis: Literal["x", "y"] = "y"

    def __post_init__(self) -> None:
        if not abs(self.radius_mm) > 0:
            raise InputError(f"a bend's radius must be a length, or flat, got {self.radius_mm:g}")
        if self.axis not in ("x", "y"):
            raise InputError(f"a cylinder's axis must be x or y, got {self.axis!r}")

    @classmethod
    def of(cls, radius: Radius, axis: Literal["x", "y"] = "y") -> Cylinder:
        """From a radius in mm, or the word ``flat``."""
        return cls(math.inf if radius == "flat" else radius, axis)

    def __str__(self) -> str:
        return f"radius {self.radius_mm:g} mm" if math.isfinite(self.radius_mm) else "flat"

    def severity(self, size_mm: Lattice) -> Severity:
        """Raises `InputError` if a panel of that size would overlap itself."""
        arc_mm, radius_mm = size_mm[self.axis == "x"], abs(self.radius_mm)
        if arc_mm > 2 * math.pi * radius_mm * (1 + 1e-9):
            raise InputError(
                f"a panel of {arc_mm:g} mm would overlap itself on a radius of {radius_mm:g} mm"
            )
        slope_deg = math.degrees(arc_mm / radius_mm / 2)
        return Severity(radius_mm, slope_deg, self.radius_mm > 0, 90.0 * (self.axis == "x"))

    def corners_m(self, panel: Panel, wavelength_mm: float) -> np.ndarray:
        """The corners ``(rising y, rising x, xyz)`` of flat facets, each within one supercell."""
        across = int(self.axis == "x")
        facets = list(panel.coding.shape[::-1])
        if math.isfinite(self.radius_mm):
            facets[across] = _facets(panel, across, wavelength_mm / 4)
        corners = _flat_m(panel.size_mm, *facets)
        arc, curvature = corners[..., across].copy(), 1e3 / self.radius_mm
        corners[..., across] *= np.sinc(arc * curvature / np.pi)
        corners[..., 2] = -curvature * (arc * np.sinc(arc * curvature / (2 * np.pi))) ** 2 / 2
        return corners


@dataclass(frozen=True, eq=False)
class NurbsShape:
    """The panel lifted onto a NURBS surface of its own size. Each cell keeps its x and y.

    Args:
        surface: The control net.
        heights_m: Of its points: a row for each along x, or all of them with y fastest.

    Raises:
        InputError: If the heights do not fit the net, or it has over 32 points a side.
    """

    surface: Surface
    heights_m: np.ndarray

    def __post_init__(self) -> None:
        heights, points = np.asarray(self.heights_m, float), self.surface.control_points
        if max(points) > MAX_CONTROL_POINTS:
            raise InputError(f"a panel takes up to {MAX_CONTROL_POINTS} control points a side")
        if heights.shape not in (points, (self.surface.heights,)) or not (abs(heights) < 1e3).all():
            raise InputError("a shape is {} x {} finite heights, in metres".format(*points))
        object.__setattr__(self, "heights_m", heights.ravel())

    def __str__(self) -> str:
        return "NURBS shape"

    def severity(self, size_mm: Lattice, spread_m: float = 0.0) -> Severity:
        """The worst of all shapes whose heights lie within `spread_m` of these.

        The curvature is taken as the second derivative of z, which is never less.
        """
        nx, ny = (max(_LEAST_FACETS, 3 * each) for each in self.surface.control_points)
        basis, (dx, dy) = _basis(self.surface, nx, ny), np.divide(size_mm, (nx, ny)) * 1e-3
        z = (basis @ self.heights_m)[..., None]
        if spread_m:  # every control point may then add its own part, with the worse sign
            z = np.dstack([z, spread_m * basis])
        zy, zx = np.gradient(z, dy, dx, axis=(0, 1), edge_order=2)
        zxx, zyy = np.diff(z[1:-1], 2, axis=1) / dx**2, np.diff(z[:, 1:-1], 2, axis=0) / dy**2
        zxy = (zx[2:, 1:-1] - zx[:-2, 1:-1]) / (2 * dy)
        slope = curvature = 1e-12
        for c, s in zip(np.cos(_HEADINGS), np.sin(_HEADINGS), strict=True):
            slope = max(slope, abs(c * zx + s * zy).sum(axis=-1).max())
            bend = c * c * zxx + 2 * c * s * zxy + s * s * zyy
            curvature = max(curvature, abs(bend).sum(axis=-1).max())
        return Severity(float(1e3 / curvature), math.degrees(math.atan(slope)))

    def basis(self, panel: Panel, wavelength_mm: float) -> np.ndarray:
        """``(rising y, rising x, heights)``: times the heights, it gives each corner's z."""
        return _basis(self.surface, *(_facets(panel, axis, wavelength_mm / 2) for axis in (0, 1)))

    def corners_m(self, panel: Panel, wavelength_mm: float) -> np.ndarray:
        """As for a `Cylinder`."""
        z = self.basis(panel, wavelength_mm) @ self.heights_m
        corners = _flat_m(panel.size_mm, z.shape[1] - 1, z.shape[0] - 1)
        corners[..., 2] = z
        return corners


Shape = Cylinder | NurbsShape


def _facets(panel: Panel, axis: int, longest_mm: float) -> int:
    supercells = panel.coding.shape[1 - axis]
    each = max(panel.supercell_lattice[axis] / longest_mm, _LEAST_FACETS / supercells)
    return supercells * math.ceil(each)


def _flat_m(size_mm: Lattice, nx: int, ny: int) -> np.ndarray:
    if nx * ny > MAX_FACETS:
        raise InputError(
            f"this shape needs {nx * ny:,} facets, and the limit is {MAX_FACETS:,}; "
            "take a smaller panel or a lower frequency"
        )
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, nx + 1), np.linspace(-0.5, 0.5, ny + 1))
    return np.dstack([x * size_mm[0], y * size_mm[1], 0 * x]) * 1e-3


@lru_cache(maxsize=2)
def _basis(surface: Surface, nx: int, ny: int) -> np.ndarray:
    places = _flat_m(Lattice(1e3, 1e3), nx, ny)[..., :2].reshape(-1, 2) + 0.5
    if len(places) * surface.heights > _MAX_BASIS:
        raise InputError(f"a panel this large takes up to {_MAX_BASIS // len(places)} heights")
    return surface.basis(surface.over(places.clip(0, 1))).reshape(ny + 1, nx + 1, -1)
