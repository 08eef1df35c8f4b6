import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_opt.errors import InputError
from meta_opt.geometry.grading import Grading
from meta_opt.geometry.materials import Material
from meta_opt.geometry.mesh import number_edges, side_lengths, vector_areas
from meta_opt.geometry.nurbs import Surface
from meta_opt.geometry.sheets import Sheet
from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.settings import validated
from meta_opt.solvers.surface.checks import check_connections


def shipped(name, *changes):
    return SheetRecipe.find(name, [f"dataset.sheet.{each}" for each in changes]).dataset.sheet


def areas(mesh):
    return np.bincount(mesh.material, vector_areas(mesh.corners_m)[:, 2])


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.tuples(st.integers(1, 4), st.integers(1, 4)))
def test_any_surface_is_geomdls_and_keeps_its_layout(seed, degree):
    rng = np.random.default_rng(seed)
    counts = (np.add(degree, 1) + rng.integers(0, 3, 2)).tolist()
    inner = (np.sort(rng.uniform(2.5, 6.5, n - p - 1)) for n, p in zip(counts, degree, strict=True))
    knots = [[2] * (p + 1) + [*each] + [7] * (p + 1) for p, each in zip(degree, inner, strict=True)]
    weights = rng.uniform(0.7, 1.4, counts).tolist()
    surface = Surface(control_points=counts, degree=degree, knots=knots, weights=weights)
    heights, places = rng.normal(size=surface.heights), np.r_[rng.random((6, 2)), np.eye(2)]
    uv = surface.over(places)
    theirs = np.array(surface.geomdl((0.6, 2.0), heights).evaluate_list(uv.tolist()))
    np.testing.assert_allclose(theirs[:, 2], surface.basis(uv) @ heights, atol=1e-9)
    np.testing.assert_allclose(theirs[:, :2], (places - 0.5) * (0.6, 2.0), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "film_m2", "whole_m2", "heights"),
    [
        ("flexible-crosses", 30 * (2 * 0.18 * 0.04 - 0.04**2), 1.2, 44),
        ("flexible-loops", 48 * (0.08 * 0.16 - 0.04 * 0.12), 0.96, 35),
    ],
)
def test_the_examples_have_the_published_layouts(name, film_m2, whole_m2, heights):
    bendable = shipped(name).meshed()
    np.testing.assert_allclose(areas(bendable.flat), [film_m2, whole_m2 - film_m2])
    check_connections(bendable.flat)
    edges = len(number_edges(bendable.flat.triangles)[1])
    assert len(bendable.flat.vertices_m) - edges + len(bendable.flat.triangles) == 1
    assert np.linalg.matrix_rank(bendable.basis) == heights
    assert shipped(f"{name}-published") == shipped(name)


def test_heights_on_a_plane_tilt_the_sheet():
    sheet = shipped("flexible-crosses", "substrate=[]")
    mesh = sheet.meshed().bent((sheet.surface.net - 0.5) * sheet.size_m @ [0.02, -0.01])
    np.testing.assert_allclose(mesh.vertices_m @ [0.02, -0.01, -1], 0, atol=1e-12)
    assert areas(mesh) == pytest.approx([30 * 0.0128])


def test_splitting_cuts_each_triangle_into_similar_ones():
    own, split = (shipped("flexible-loops", "cells=[1, 1]").meshed(k).flat for k in (1, 3))
    check_connections(split)
    np.testing.assert_allclose(areas(split), areas(own))
    for side in range(3):
        large, small = (np.sort(np.sort(side_lengths(m.corners_m))[:, side]) for m in (own, split))
        np.testing.assert_allclose(3 * small, large.repeat(9))


def test_strips_line_the_film_side_of_an_edge():
    grading = Grading(largest_mm=50, edge_mm=2, strips=2, growth=3)
    edges, film = np.array([0, 0.1, 0.14, 0.146]), np.array([[0], [1], [0]])
    lines = [0, 50, 100, 102, 108, 132, 138, 140, 146]
    np.testing.assert_allclose(1e3 * grading.lines_m(edges, film), lines)
    both = grading.model_copy(update={"both_sides": True}).lines_m(edges, film)
    np.testing.assert_allclose(1e3 * both, [0, 46, 92, 98, *lines[2:-1], 142, 146])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("patches.0.size_m=[180, 40]", "outside its cell"),
        ("patches.0.cut_out_m=[0.2, 0.01]", "smaller than size_m"),
        ("surface.degree=[4, 3]", "4 needs 5 control points"),
        ("surface.knots=[[0, 1], [0, 1]]", "needs 8 knots"),
        ("surface.weights=[[1, 1]]", "4 rows of 11"),
        ("heights_m=[0.05, 0]", r"must be \[low, high\]"),
        ("sheet_ohms=-3", "no negative real part"),
        ("mesh.largest_mm=0.5", "over 200,000 triangles"),
    ],
)
def test_a_faulty_sheet_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        shipped("flexible-crosses", change).meshed()


@pytest.mark.parametrize(
    "text", ["30+40j", "30 + j40", "30+40i", "(30+40J)", "3e1+j*4e1", 30 + 40j]
)
def test_an_impedance_as_engineers_write_it(text):
    material = validated(Material, {"sheet_ohms": text})
    assert Material.model_validate_json(material.model_dump_json()).sheet_ohms == 30 + 40j


def test_a_sheet_is_saved_whole(tmp_path):
    sheet = shipped("flexible-loops", "sheet_ohms=5-j2")
    (tmp_path / "sheet.yaml").write_text(sheet.to_yaml())
    assert Sheet.load(tmp_path / "sheet.yaml") == sheet
