"""A NURBS surface over a rectangle. The heights of its control points are its shape."""

from typing import Annotated, Any, Self

import numpy as np
from geomdl import NURBS, helpers, knotvector
from pydantic import Field, model_validator

from meta_opt.errors import InputError
from meta_opt.settings import Count, Number, Settings, within

MAX_HEIGHTS = 1024
_NEWTON_STEPS, _PROBE = 40, 1e-7

_Points = Annotated[Count, Field(ge=2)]
_Knots = tuple[Number, ...]


class Surface(Settings):
    """u runs along x and v along y. A shape lists its heights with v fastest."""

    control_points: tuple[_Points, _Points]
    degree: tuple[Count, Count] = (3, 3)
    knots: tuple[_Knots, _Knots] | None = None
    """Clamped at both ends, on any scale. Without them, evenly spaced."""
    weights: tuple[tuple[Annotated[Number, within(0.01, 100, "")], ...], ...] | None = None
    """One row for each u. Without them, all 1."""

    @property
    def heights(self) -> int:
        return self.control_points[0] * self.control_points[1]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.heights > MAX_HEIGHTS:
            raise self.fault("control_points", f"must be {MAX_HEIGHTS:,} in all, at most")
        for axis, (count, degree) in enumerate(zip(self.control_points, self.degree, strict=True)):
            if degree >= count:
                raise self.fault(
                    "degree", f"{degree} needs {degree + 1} control points, not {count}"
                )
            if not self.knots:
                continue
            repeats = np.unique(knots := self.knots[axis], return_counts=True)[1].tolist()
            if len(knots) != count + degree + 1 or list(knots) != sorted(knots):
                raise self.fault(f"knots.{axis}", f"needs {count + degree + 1} knots, in order")
            if {repeats[0], repeats[-1]} != {degree + 1} or max(repeats[1:-1], default=0) > degree:
                raise self.fault(
                    f"knots.{axis}",
                    f"must give each end {degree + 1} times, and no other knot as often",
                )
        rows, columns = self.control_points
        if self.weights is not None and list(map(len, self.weights)) != [columns] * rows:
            raise self.fault("weights", f"needs {rows} rows of {columns}")
        return self

    def _knots(self, axis: int) -> list[float]:
        if self.knots:
            return knotvector.normalize(list(self.knots[axis]))
        return knotvector.generate(self.degree[axis], self.control_points[axis])

    @property
    def _weights(self) -> np.ndarray:
        return np.ravel(self.weights) if self.weights else np.ones(self.heights)

    @property
    def net(self) -> np.ndarray:
        """The control points' places ``(heights, 2)``, from 0 to 1: the Greville abscissae."""
        u, v = (
            np.convolve(self._knots(axis)[1:-1], np.full(degree, 1 / degree), "valid")
            for axis, degree in enumerate(self.degree)
        )
        return np.stack(np.meshgrid(u, v, indexing="ij"), axis=-1).reshape(-1, 2)

    def basis(self, uv: np.ndarray) -> np.ndarray:
        """``(points, heights)``: times the control points, it gives the surface's points."""
        lines = []
        for axis, (count, degree) in enumerate(zip(self.control_points, self.degree, strict=True)):
            (values, inverse), knots = (
                np.unique(uv[:, axis], return_inverse=True),
                self._knots(axis),
            )
            spans = helpers.find_spans(degree, knots, count, values.tolist())
            line = np.zeros((len(values), count))
            functions = helpers.basis_functions(degree, knots, spans, values.tolist())
            np.put_along_axis(line, np.add.outer(spans, range(-degree, 1)), functions, axis=1)
            lines.append(line[inverse])
        weighted = (lines[0][:, :, None] * lines[1][:, None]).reshape(len(uv), -1) * self._weights
        return weighted / weighted.sum(axis=1, keepdims=True)

    def over(self, places: np.ndarray) -> np.ndarray:
        """The (u, v) that lie over `places` ``(points, 2)``, each from 0 to 1.

        They are the places themselves unless the weights differ. So no weight distorts a layout.
        """
        uv, net = places, self.net
        for step in range(_NEWTON_STEPS):
            reached = self.basis(uv) @ net
            if abs(reached - places).max() < 1e-11:
                return uv
            probes = np.where(uv > 0.5, -_PROBE, _PROBE)
            slopes = [
                (self.basis(uv + probes * axis) @ net - reached) / (probes @ axis)[:, None]
                for axis in np.eye(2)
            ]
            move = (np.linalg.pinv(np.stack(slopes, axis=-1)) @ (places - reached)[..., None])[
                ..., 0
            ]
            longest = 0.25 * 0.9**step
            uv = (uv + move.clip(-longest, longest)).clip(0, 1)
        raise InputError("surface.weights differ so much that the sheet folds; bring them closer")

    def geomdl(self, size_m: tuple[float, float], heights_m: np.ndarray) -> Any:
        """One shape as a ``geomdl.NURBS.Surface``, centred on the origin."""
        surface = NURBS.Surface()
        surface.degree_u, surface.degree_v = self.degree
        points = np.c_[(self.net - 0.5) * size_m, heights_m, np.ones(self.heights)]
        surface.set_ctrlpts((points * self._weights[:, None]).tolist(), *self.control_points)
        surface.knotvector_u, surface.knotvector_v = self._knots(0), self._knots(1)
        return surface
