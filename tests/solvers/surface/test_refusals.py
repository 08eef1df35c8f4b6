import numpy as np
import pytest

from meta_opt.errors import InputError
from meta_opt.geometry.grading import Grading, plate
from meta_opt.geometry.materials import Material
from meta_opt.geometry.mesh import Mesh
from meta_opt.solvers.surface import checks
from meta_opt.solvers.surface.sheet import SheetSolver

SQUARE = [[0, 0, 0], [0.1, 0, 0], [0.1, 0.1, 0], [0, 0.1, 0]]
HALVES = [[0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize(
    ("more_vertices", "more_triangles", "cause"),
    [
        ([[0.05, 0, 0]], [[0, 4, 1]], r"degenerate: the triangle at \(0.05, 0, 0\) m has no area"),
        ([], [[2, 1, 0]], "given twice"),
        ([[0.05, 0.05, 0.1]], [[0, 2, 4]], "3 triangles meet"),
        ([[0.15, 0, 0], [0.2, 0, 0], [0.2, 0.1, 0]], [[4, 5, 6]], "shares no edge"),
        ([[0.1, 0.05, 0], [0.2, 0.05, 0]], [[1, 5, 4], [4, 5, 2]], "not conforming"),
        ([[0.5, 0, 0]], [[1, 4, 2]], "too coarse.* 0.413 wavelengths"),
    ],
)
def test_a_faulty_mesh_is_refused_with_the_cause(more_vertices, more_triangles, cause):
    with pytest.raises(InputError, match=cause):
        SheetSolver(Mesh(SQUARE + more_vertices, HALVES + more_triangles), 300e6)


def test_millimetres_taken_for_metres_get_a_hint():
    with pytest.raises(InputError, match="in metres"):
        SheetSolver(Mesh(np.multiply(SQUARE, 1e3), HALVES), 300e6)


def test_a_bend_that_stretches_the_mesh_too_far_is_refused():
    with pytest.raises(InputError, match="too coarse"):
        SheetSolver(Mesh(SQUARE, HALVES), 300e6).solve(
            vertices_m=np.array([*SQUARE[:3], [0, 0.1, 1]])
        )


def test_a_mesh_that_would_not_fit_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(checks, "free_bytes", lambda: 2e9)
    with pytest.raises(InputError, match=r"119,600 unknowns need 115 GB of memory, and 2 GB"):
        SheetSolver(plate((2, 2), Grading(largest_mm=10, strips=0)), 300e6)


@pytest.mark.parametrize(
    "layer",
    [
        {"thickness_mm": 80, "eps_r": 3},
        {"thickness_mm": 0.035, "eps_r": 1, "conductivity_s_per_m": 5.8e7},
    ],
)
def test_a_layer_that_is_not_thin_is_refused(layer):
    with pytest.raises(InputError, match="of a wavelength thick"):
        SheetSolver(Mesh(SQUARE, HALVES), 300e6, Material(layers=[layer]))


def test_materials_are_found_in_any_case_and_never_guessed():
    mesh = Mesh(SQUARE, HALVES, ("Copper", "film"), [0, 1])
    materials = {"copper": Material(sheet_ohms=0), "FILM": Material(sheet_ohms=50)}
    assert SheetSolver(mesh, 300e6, materials).unknowns == 1
    with pytest.raises(InputError, match="give the mesh's materials"):
        SheetSolver(mesh, 300e6)
    with pytest.raises(InputError, match="material 'film'"):
        SheetSolver(mesh, 300e6, {"copper": materials["copper"]})
