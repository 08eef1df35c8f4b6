import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from surfaces import CUTS

from meta_opt.geometry.grading import Grading, plate
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh, vector_areas
from meta_opt.solvers.surface import linear
from meta_opt.solvers.surface.directions import on_cuts, unit_vectors
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.solvers.vacuum import ETA0_OHM

FREQ_HZ, INCIDENCE = 300e6, (50.0, 20.0)
FLAT = plate((0.5, 0.4), Grading(largest_mm=60, edge_mm=10))
LAYERS = [{"thickness_mm": 5, "eps_r": 3}]
MIXED = {"film": Material(sheet_ohms=0, layers=LAYERS), "bare": Material(layers=LAYERS)}


def bent(height_m=0.08):
    x, y, _ = FLAT.vertices_m.T
    is_bare = FLAT.corners_m.mean(axis=1) @ [1, 0.5, 0] > 0.02
    vertices = np.c_[x, y, height_m * np.sin(6 * x + 1) * np.cos(5 * y)]
    return Mesh(vertices, FLAT.triangles, tuple(MIXED), is_bare)


def relative(one, other):
    return abs(one - other).max() / abs(other).max()


def cross_sections(currents):
    """Extinction by the optical theorem, and scattering by integration, for V and H."""
    cosines, weights = np.polynomial.legendre.leggauss(16)
    everywhere = currents.far_field(
        on_cuts(np.arange(32) * 360 / 32, np.degrees(np.arccos(cosines)))
    )
    scattering = np.einsum("ptik,t->i", abs(everywhere) ** 2, weights) / 64
    forward = currents.far_field((180 - INCIDENCE[0], INCIDENCE[1] + 180)).diagonal() * [1, -1]
    return -np.sqrt(4 * np.pi) * forward.imag / (2 * np.pi * FREQ_HZ / 299_792_458), scattering


@pytest.mark.parametrize(
    ("materials", "tolerance"),
    # The normal current's kernel is smoothed, which its radiation feels a little.
    [(METAL, 1e-4), (Material(sheet_ohms=200j), 1e-4), (MIXED, 1e-3), (MIXED["bare"], 1e-2)],
)
def test_a_lossless_sheet_scatters_all_that_it_takes(materials, tolerance):
    extinction, scattering = cross_sections(
        SheetSolver(bent(), FREQ_HZ, materials).solve(INCIDENCE)
    )
    np.testing.assert_allclose(extinction, scattering, rtol=tolerance)


def test_a_resistive_sheet_turns_the_rest_into_heat():
    mesh = bent()
    currents = SheetSolver(mesh, FREQ_HZ, Material(sheet_ohms=80 + 30j)).solve(INCIDENCE)
    extinction, scattering = cross_sections(currents)
    areas = np.linalg.norm(vector_areas(mesh.corners_m), axis=1)
    heat = 80 * ETA0_OHM * areas @ currents.density() ** 2
    assert (heat > 0.3 * extinction).all()
    np.testing.assert_allclose(extinction, scattering + heat, rtol=1e-4)


def test_source_and_receiver_can_change_places():
    solver, there = SheetSolver(bent(), FREQ_HZ, MIXED), (120.0, 250.0)
    out, back = solver.solve(INCIDENCE).far_field(there), solver.solve(there).far_field(INCIDENCE)
    assert relative(out, back.T) < 1e-4 < relative(out, back)


def test_monostatic_is_bistatic_toward_the_source():
    moved = Mesh(bent().vertices_m + np.array([3, 1, 2]), FLAT.triangles)
    solver, directions = SheetSolver(moved, FREQ_HZ), CUTS[1, ::2]
    one_by_one = np.array([solver.solve(each).far_field(each) for each in directions[::15]])
    assert relative(solver.monostatic(directions)[::15], one_by_one) < 1e-4


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1))
def test_neither_numbering_nor_winding_nor_place_matters(seed):
    rng, mesh = np.random.default_rng(seed), bent()
    turn, shift = rng.uniform(0, 360), rng.uniform(-100, 100, 3)
    rotation = Rotation.from_euler("z", turn, degrees=True)
    numbers, order = rng.permutation(len(mesh.vertices_m)), rng.permutation(len(mesh.triangles))
    vertices = (rotation.apply(mesh.vertices_m) + shift)[np.argsort(numbers)]
    triangles = rng.permuted(numbers[mesh.triangles[order]], axis=1)
    other = SheetSolver(Mesh(vertices, triangles, mesh.names, mesh.material[order]), FREQ_HZ, MIXED)
    seen, lit = CUTS + np.array([0, turn]), np.add(INCIDENCE, [0, turn])
    path = (unit_vectors(seen)[..., 0, :] + unit_vectors(lit)[0]) @ shift
    phase = np.exp(2j * np.pi * FREQ_HZ / 299_792_458 * path)[..., None, None]
    first, second = SheetSolver(mesh, FREQ_HZ, MIXED).solve(INCIDENCE), other.solve(lit)
    assert relative(second.far_field(seen), first.far_field(CUTS) * phase) < 1e-3
    assert relative(second.density(), first.density()[order]) < 1e-2


def test_a_conductor_a_nanometre_thick_is_a_film():
    """They differ only at the rim, where the layer has a wall."""
    layer = {"thickness_mm": 1e-6, "eps_r": 1, "conductivity_s_per_m": 1e7}
    thin, film = (
        SheetSolver(bent(), FREQ_HZ, each).solve(INCIDENCE).far_field(CUTS)
        for each in (Material(layers=[layer]), Material(sheet_ohms=100))
    )
    assert relative(thin, film) < 0.01


@pytest.mark.slow
def test_single_precision_agrees_with_double():
    single, double = (
        SheetSolver(bent(), FREQ_HZ, MIXED, is_double).solve(INCIDENCE).far_field(CUTS)
        for is_double in (False, True)
    )
    assert 0 < relative(single, double) < 2e-5


@pytest.mark.parametrize("steps", [30, 1])
def test_bending_a_solved_mesh_equals_solving_the_bent_one(monkeypatch, steps):
    """With one step allowed, it falls back on factorising, and must keep its first factors."""
    monkeypatch.setattr(linear, "_MOST_STEPS", steps)
    film = Material(sheet_ohms=20)
    solver = SheetSolver(FLAT, FREQ_HZ, film)
    flat = solver.monostatic(CUTS[0, ::20])
    for height_m in (0.15, 0.02):
        fresh = SheetSolver(bent(height_m), FREQ_HZ, film).solve(INCIDENCE).far_field(CUTS)
        reused = solver.solve(INCIDENCE, bent(height_m).vertices_m).far_field(CUTS)
        assert relative(reused, fresh) < 1e-4
    assert relative(solver.monostatic(CUTS[0, ::20]), flat) < 1e-5


@given(st.integers(1, 40), st.integers(0, 1000), st.sampled_from([2, 3]))
def test_the_factors_solve_a_matrix_that_needs_pivots(size, seed, sides):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(size, size, 2)) @ [1, 1j]
    matrix = half + half.T - 1.99 * np.diag(half.diagonal())
    right, factors = (
        matrix @ (x := half[:, :1] * np.arange(1, sides + 1)),
        linear.Factors(np.tril(matrix)),
    )
    np.testing.assert_allclose(factors.solve(right), x, atol=1e-8)
    factors.move_up()
    factors.matrix[np.tril_indices(size)] = np.nan
    np.testing.assert_allclose(factors.solve(right), x, atol=1e-8)
