"""One job of a study of shapes: the solver's verdict on one of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from meta_opt.datasets.shapes import currents_and_edge_change
from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.problems.base import Space, as_rows
from meta_opt.problems.sheet_settings import net_space


class Solved(NamedTuple):
    role: str
    """random, flat, highest or lowest."""
    heights_m: np.ndarray
    predicted_dbsm: np.ndarray
    field_m: np.ndarray
    """The solver's, on the model's mesh and cuts. The prediction is of this."""
    density: np.ndarray
    """On each triangle, in A/m for a wave of 1 V/m."""
    correction_m: np.ndarray
    """What `field_m` lacks of the converged field. Zero in a study with no such correction."""

    @property
    def converged_m(self) -> np.ndarray:
        return self.field_m + self.correction_m


def stored_sheet(inputs: Mapping[str, np.ndarray]) -> SheetData:
    """The dataset recipe among a study's stored inputs."""
    return SheetData.model_validate_json(inputs["dataset"].item())


def heights_space(data: SheetData, heights_m: tuple[float, float] | None) -> Space:
    """The control points' heights, within `heights_m` or else the sheet's own range."""
    return net_space(data.sheet.surface, heights_m or data.sheet.heights_m)


def solve_shape(
    data: SheetData,
    edge_weights: np.ndarray,
    role: str,
    heights_m: np.ndarray,
    predicted_dbsm: np.ndarray,
) -> list[Solved]:
    """`edge_weights` ``(V or H)`` are the multiples of the edge change that correct the mesh."""
    currents, change = currents_and_edge_change(data, heights_m)
    field_m = currents.far_field(data.cut_directions_deg).astype(np.complex64)
    correction_m = change.far_field(data.cut_directions_deg) * edge_weights[:, None]
    density = currents.density().astype(np.float32)
    return [
        Solved(role, heights_m, predicted_dbsm, field_m, density, correction_m.astype(np.complex64))
    ]


def reported_values(arrays: Mapping[str, np.ndarray]) -> list[float]:
    """The objective by which a batch's shapes are ranked: on a converged mesh, if it has that."""
    return arrays.get("converged_dbsm", arrays["values"][:, 0]).tolist()


def unpack_solved(arrays: Mapping[str, np.ndarray]) -> list[Solved]:
    arrays = {"correction_m": np.zeros_like(arrays["field_m"]), **arrays}  # older studies lack it
    return [Solved(*row) for row in as_rows(arrays, Solved._fields)]
