"""A seam is joined or named, and never solved in silence as a slit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import DATA, in_process

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.obj import read_obj, write_obj
from meta_opt.geometry.grading import grid_triangles
from meta_opt.geometry.mesh import Mesh, number_edges
from meta_opt.geometry.seams import join_seams
from meta_opt.geometry.sheets import Sheet
from meta_opt.solvers.surface.sheet import SheetSolver

pytestmark = pytest.mark.filterwarnings("error::meta_opt.errors.InputWarning")


def patch(x=(0, 0.4), y=(0, 0.4), rows=4, place=lambda x, y: (x, y, 0 * x)):
    points, triangles = grid_triangles(np.linspace(*x, 5), np.linspace(*y, rows + 1))
    return Mesh(np.column_stack(place(*points.T)), triangles)


def together(a, b):
    triangles = np.r_[a.triangles, b.triangles + len(a.vertices_m)]
    return Mesh(np.r_[a.vertices_m, b.vertices_m], triangles)


def halves(gap_m, rows=4):
    return together(patch(x=(-0.4, 0)), patch(x=(gap_m, 0.4), rows=rows))


def unknowns(mesh):
    return SheetSolver(mesh, 100e6).unknowns


def curved(x, y):
    return x, 0.3 * np.sin(y / 0.3), 0.3 * np.cos(y / 0.3)


WHOLE, APART = 84, 80  # edges inside two patches of 4 x 4 squares, with and without the seam


@pytest.mark.parametrize("name", ["seam0", "seam1nm", "seam10um"])
def test_a_plate_in_two_halves_gives_the_whole_plates_rcs(name):
    mesh = DATA / "faults" / "physics" / f"{name}.obj"
    run = in_process("target", "solve", mesh, "--mhz", 130, "--theta", 0, "--phi", 0)
    assert float(run.stdout.splitlines()[1].split(",")[2]) == pytest.approx(9.18, abs=0.005)


@pytest.mark.parametrize("gap_m", [0, 1e-9, 2e-5, -2e-5])
def test_a_mesh_made_in_python_is_joined_and_can_be_bent(gap_m):
    mesh = halves(gap_m)
    bent = mesh.vertices_m + np.outer(mesh.vertices_m[:, 0] ** 2, [0, 0, 0.5])
    whole = Mesh(bent, join_seams(halves(0)).triangles)
    solver = SheetSolver(mesh, 100e6)
    assert solver.unknowns == WHOLE
    ours, theirs = solver.solve(vertices_m=bent), SheetSolver(whole, 100e6).solve()
    np.testing.assert_allclose(ours.far_field([0, 0]), theirs.far_field([0, 0]), atol=1e-3)


@pytest.mark.parametrize("degrees", [3, 90, 170])
def test_a_fold_is_joined(degrees):
    along, up = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    flap = patch(place=lambda x, y: (x * along, y, x * up + 1e-5))
    assert unknowns(together(patch(), flap)) == WHOLE


@given(st.integers(0, 2**32), st.floats(-4, 2))
def test_loose_triangles_with_rounded_corners_become_one_sheet(seed, log_scale):
    rng, sheet = np.random.default_rng(seed), patch(place=curved)
    corners = sheet.corners_m.reshape(-1, 3) + rng.uniform(-5e-6, 5e-6, (96, 3))
    corners = Rotation.from_rotvec(rng.normal(size=3)).apply(corners) * 10**log_scale
    joined = join_seams(Mesh(corners, rng.permuted(np.arange(96).reshape(-1, 3), axis=1)))
    assert np.bincount(number_edges(joined.triangles)[1]).tolist() == [0, 16, 40]


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (halves(1e-4), r"gap of 0.1 mm at \(0"),
        (halves(-5e-4), "gap of 0.5 mm"),
        (halves(2e-5, rows=3), "gap of 0.02 mm"),
        (halves(2e-4, rows=8), "gap of 0.2 mm"),
        (halves(0, rows=3), "not conforming.* gap of 0 mm"),
        (together(patch(x=(-0.4, 0), place=curved), patch(rows=8, place=curved)), "gap of 4.1"),
        (together(patch(x=(-0.4, 0), place=curved), patch(rows=7, place=curved)), "gap of"),
        (together(patch(), patch(place=lambda x, y: (0 * x + 0.13, y, x + 1e-4))), "gap of 0.1"),
        (together(patch(), patch(place=lambda x, y: (0 * x + 0.2, y, x + 2e-5))), "gap of 0.02"),
    ],
)
def test_a_seam_that_cannot_be_joined_is_named(mesh, message):
    with pytest.raises(InputError, match=message):
        unknowns(mesh)


def test_a_narrow_slot_is_solved_and_pointed_out():
    with pytest.warns(InputWarning, match="gap of 2 mm .* solved as a slot"):
        assert unknowns(halves(2e-3)) == APART


@pytest.mark.parametrize(
    "mesh",
    [
        halves(0.01),
        together(patch(), patch(place=lambda x, y: (x, y, 0 * x + 3e-5))),  # two layers
        together(patch(), patch(x=(-0.4, 0), y=(-0.4, 0))),  # corner to corner
        together(patch(), patch(place=lambda x, y: (-x - 0.1 * y, y, 0 * x))),  # a tapered slot
    ],
)
def test_designed_gaps_stay(mesh):
    assert unknowns(mesh) == APART


def test_a_sheets_own_gaps_stay_however_narrow(tmp_path):
    surface = {"control_points": [3, 3], "degree": [2, 2]}
    patches, grading = [{"size_m": [0.19998, 0.19998]}], {"strips": 0, "largest_mm": 100}
    given = {"cells": [2, 1], "cell_m": [0.2, 0.2], "heights_m": [0, 0.01], "surface": surface}
    mesh = Sheet(**given, patches=patches, mesh=grading).meshed().bent(np.zeros(9))
    write_obj(tmp_path / "a.obj", mesh)
    assert unknowns(mesh) == unknowns(read_obj(tmp_path / "a.obj")) == 16
    assert unknowns(replace(mesh, has_designed_gaps=False)) == 18
