import numpy as np
import pytest
from surfaces import CUTS

from meta_opt.geometry.grading import grid_triangles
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh
from meta_opt.solvers.surface import linear, sheet
from meta_opt.solvers.surface.sheet import SheetSolver

FREQ_HZ, INCIDENCE = 300e6, (50.0, 20.0)
LAYERS = [{"thickness_mm": 5, "eps_r": 3}]
MIXED = {"film": Material(sheet_ohms=10, layers=LAYERS), "bare": Material(layers=LAYERS)}


def plate(height=lambda x, y: 0 * x, is_bare=lambda x, y: abs(x) > 0.1):
    """With two mirrors, unless the arguments break them. It is not centred on the origin."""
    places, triangles = grid_triangles(np.linspace(-0.2, 0.2, 9), np.linspace(-0.15, 0.15, 7))
    vertices = np.c_[places, height(*places.T)] + (1, 2, 3)
    return Mesh(vertices, triangles, tuple(MIXED), is_bare(*places[triangles].mean(axis=1).T))


def cushion():
    """Closed, with three mirrors: a plate that bulges upward, joined at its rim to its image."""
    top = plate(lambda x, y: 0.1 * np.cos(np.pi * x / 0.4) * np.cos(np.pi * y / 0.3))
    vertices = np.r_[top.vertices_m, top.vertices_m * (1, 1, -1) + (0, 0, 6)]
    return Mesh(vertices, np.r_[top.triangles, top.triangles + len(top.vertices_m)])


def solvers(monkeypatch, mesh, materials, freq_hz=FREQ_HZ):
    """One that factorises the whole matrix, and one that uses any mirrors."""
    whole = SheetSolver(mesh, freq_hz, materials)
    monkeypatch.setattr(sheet, "_MIRRORS_FROM", 0)
    return whole, SheetSolver(mesh, freq_hz, materials)


def assert_alike(one, other, vertices_m=None):
    fields = [each.solve(INCIDENCE, vertices_m).far_field(CUTS) for each in (one, other)]
    np.testing.assert_allclose(*fields, rtol=0, atol=3e-5 * abs(fields[0]).max())


@pytest.mark.parametrize(
    ("mesh", "materials", "classes"),
    [
        (plate(), MIXED, 4),
        (plate(lambda x, y: x * x - y * y), MIXED, 4),
        (plate(lambda x, y: x * x + y**3), METAL, 2),
        (plate(is_bare=lambda x, y: x > 0.1), MIXED, 2),
        (plate(lambda x, y: x * y), METAL, 1),
        (cushion(), METAL, 8),
    ],
)
def test_the_blocks_give_the_whole_matrixs_answer(monkeypatch, mesh, materials, classes):
    whole, mirrored = solvers(monkeypatch, mesh, materials)
    whole.solve()
    sizes, factorise = [], linear.Factors.__init__
    monkeypatch.setattr(
        linear.Factors, "__init__", lambda *args: sizes.append(len(args[1])) or factorise(*args)
    )
    monkeypatch.setattr(linear, "_MOST_STEPS", 5)  # so poor blocks would end in the whole matrix
    assert_alike(whole, mirrored)
    assert 1 <= classes * sizes[0] / whole.topology.edges < 1.3
    assert (whole.unknowns in sizes) == (classes == 1)


@pytest.mark.parametrize("steps", [30, 1])
def test_shapes_and_sweeps_may_come_in_any_order(monkeypatch, steps):
    """With one step allowed, each shape falls back on its own factors."""
    whole, mirrored = solvers(monkeypatch, plate(), MIXED)
    monkeypatch.setattr(linear, "_MOST_STEPS", steps)
    bent = plate(lambda x, y: 0.05 * np.sin(6 * x + 1) * np.cos(5 * y + 2)).vertices_m
    for vertices_m in (bent, None, None, bent):
        assert_alike(whole, mirrored, vertices_m)
    np.testing.assert_allclose(*(each.monostatic(CUTS[0]) for each in (whole, mirrored)), atol=1e-5)
    assert_alike(whole, mirrored, bent)


def test_a_mesh_that_only_just_fits_is_solved_without_its_mirrors(monkeypatch):
    whole, mirrored = solvers(monkeypatch, plate(), METAL)
    monkeypatch.setattr(sheet, "free_bytes", lambda: whole.memory_bytes)
    assert SheetSolver(plate(), FREQ_HZ, METAL).memory_bytes == whole.memory_bytes
    assert mirrored.memory_bytes > whole.memory_bytes


@pytest.mark.slow
@pytest.mark.parametrize("freq_hz", [30e6, 3e6, 0.3e6])
def test_a_tiny_target_keeps_its_loops_of_current(monkeypatch, freq_hz):
    """There the blocks' slight errors in the charge can outweigh a loop's whole impedance."""
    assert_alike(*solvers(monkeypatch, plate(), METAL, freq_hz))
