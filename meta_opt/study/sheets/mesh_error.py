"""The far field that a sheet's mesh misses, found on one cell and carried over to the whole.

A whole sheet is too large to refine until it converges. But its mesh's error arises along the
films' edges, which are alike in every cell and every shape. So one flat cell is solved on finer
meshes and extrapolated, which gives the size of the edge correction that makes up the difference.
"""

import math
from collections.abc import Mapping

import numpy as np

from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.errors import InputError
from meta_opt.geometry.sheets import Sheet
from meta_opt.solvers.surface.checks import check_triangles
from meta_opt.solvers.vacuum import C0_M_PER_S

_MOST_SPLITS = 3
_MOST_TRIANGLES = 8000  # of the cell's finest mesh, which then needs about 1.5 GB
_MOST_TRUSTED_DB = 1.0  # the correction is only of first order


def affordable_splits(data: SheetData) -> int:
    """Into how many parts each side of one cell's mesh can be cut. 1 allows no correction."""
    cell = _one_cell(data.sheet)
    splits = min(_MOST_SPLITS, math.isqrt(_MOST_TRIANGLES // len(cell.meshed().flat.triangles)))
    if splits < 2:
        return 1
    try:  # a lone cell's margin is half as wide as the gap between two, and may be too narrow
        check_triangles(cell.meshed(splits).flat.corners_m, C0_M_PER_S / (data.mhz * 1e6))
    except InputError:
        return 1
    return splits


def stored_splits(inputs: Mapping[str, np.ndarray]) -> int:
    """The `affordable_splits` that a study began with. Earlier releases corrected no mesh."""
    return int(inputs.get("splits", 1))


def edge_weights(data: SheetData, splits: int) -> np.ndarray:
    """The multiples of `Currents.edge_change` that correct the mesh, ``(V or H)``.

    Args:
        data: The sheet, the wave, and the directions in which the correction is fitted.
        splits: Of the cell's finest mesh. It is solved with every smaller number too.
    """
    from meta_opt.solvers.surface.sheet import SheetSolver

    if splits == 1:
        return np.zeros(2, complex)
    cell, directions = _one_cell(data.sheet), data.cut_directions_deg
    own, *finer = (
        SheetSolver(cell.meshed(parts).flat, data.mhz * 1e6, cell.materials).solve(
            data.incidence_deg
        )
        for parts in range(1, splits + 1)
    )
    fields = np.array([each.far_field(directions) for each in (own, *finer)])
    missing = extrapolated(fields, np.arange(1, splits + 1)) - fields[0]
    change, summed = own.edge_change().far_field(directions), (0, 1, 3)
    size = np.square(abs(change)).sum(axis=summed)
    return (change.conj() * missing).sum(axis=summed) / np.where(size > 0, size, 1)


def extrapolated(values: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Richardson's limit of `values` ``(meshes, ...)``, as a polynomial in the triangles' size."""
    shares = np.linalg.inv(np.vander(1 / splits, increasing=True))[0]
    return np.tensordot(shares, values, axes=1)


def correction_in_words(median_db: float | None) -> str:
    """For a study whose mesh was corrected by `median_db`, or not at all."""
    if median_db is None:
        return "The solver's figures are for the model's mesh, with no correction of its error."
    words = f"Correcting the model's mesh moves the RCS by a median of {median_db:+.2f} dB."
    if abs(median_db) > _MOST_TRUSTED_DB:
        words += " A mesh so coarse may be as far off again; train a model on a finer one."
    return words


def _one_cell(sheet: Sheet) -> Sheet:
    return sheet.model_copy(update={"cells": (1, 1)})
