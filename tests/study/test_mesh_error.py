import numpy as np
import pytest

from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.problems.spaces.shapes import solve_shape
from meta_opt.solvers.surface.directions import total_dbsm
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.study.sheets.mesh_error import affordable_splits, edge_weights, extrapolated


def shipped(name, *changes):
    return SheetRecipe.find(name, [f"dataset.sheet.{each}" for each in changes]).dataset


def test_extrapolation_is_exact_for_a_polynomial_in_the_size():
    splits = np.array([1, 2, 3])
    values = np.outer(5 - 2 / splits + 7 / splits**2, [1, 1j])
    np.testing.assert_allclose(extrapolated(values, splits), [5, 5j])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flexible-crosses", "flexible-loops"])
def test_a_corrected_shape_agrees_with_other_meshes_refined(name):
    small = ("cells=[2, 1]", "surface.control_points=[4, 4]")
    data, other = shipped(name, *small), shipped(name, *small, "mesh={largest_mm: 60, edge_mm: 5}")
    heights = data.sheet.random_shapes(1, np.random.default_rng(1))[0]
    a, b, c = (
        SheetSolver(each.flat, 300e6, other.sheet.materials)
        .solve(vertices_m=each.bent(heights).vertices_m)
        .far_field(data.cut_directions_deg)
        for each in map(other.sheet.meshed, (1, 2, 3))
    )
    limit = total_dbsm((a - 8 * b + 9 * c) / 2)
    (solved,) = solve_shape(data, edge_weights(data, affordable_splits(data)), "", heights, limit)
    is_strong = limit > limit.max() - 20
    assert (limit - total_dbsm(solved.field_m))[is_strong].min() > 0.15
    assert abs(limit - total_dbsm(solved.converged_m))[is_strong].max() < 0.1


@pytest.mark.parametrize(
    ("change", "splits"),
    [
        ("cells=[20, 20]", 3),
        ("mesh.largest_mm=10", 2),
        ("mesh.largest_mm=5", 1),
        ("patches=[{size_m: [0.1999, 0.04]}]", 1),
    ],
)
def test_a_cell_is_refined_only_as_far_as_it_can_be_solved(change, splits):
    assert affordable_splits(shipped("flexible-crosses", change)) == splits
