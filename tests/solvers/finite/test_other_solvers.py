"""The finite panel against openEMS, the surface solver and the endless solvers."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import random_cell

from meta_opt import FinitePanel, Panel, Stack, Wave
from meta_opt.formats.patterns import read_cell, read_coding
from meta_opt.geometry.grading import Grading, plate
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh
from meta_opt.geometry.panel import alternating
from meta_opt.geometry.stack import DEFAULT_STACK, read_stack
from meta_opt.solvers.panel import plate_m2
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.surface.directions import on_cuts
from meta_opt.solvers.surface.sheet import SheetSolver

CASES = Path(__file__).parents[2] / "data" / "panel"
pytestmark = pytest.mark.slow


def amplitudes(solver, hz, directions_deg, wave=None):
    (found,) = solver.far_fields([hz], lambda field: field.amplitudes(directions_deg), wave)
    return np.linalg.norm(found, axis=-1)


@pytest.mark.parametrize("name", ["film100", "film25", "copper"])
def test_whole_panels_match_openems(name):
    folder = CASES / name
    stack, case = read_stack(folder / "stack.yaml"), json.loads((folder / "case.json").read_text())
    cells = [read_cell(folder / f"cell{k}.txt", stack) for k in (0, 1)]
    panel = Panel.of(read_coding(folder / "coding.txt", 2), case["supercell"], stack.period_mm)
    monostatic, bistatic, coarse = (
        np.genfromtxt(folder / f"{each}.csv", delimiter=",", names=True)
        for each in ("monostatic", "bistatic", "coarse")
    )
    solver = FinitePanel(cells, panel, freq_hz := monostatic["f_ghz"] * 1e9, stack)
    ours = np.linalg.norm(solver.specular(freq_hz), axis=0)
    assert (abs(ours - monostatic["amplitude"]) < monostatic["uncertainty"] + 0.02).all()
    for ghz in np.unique(bistatic["f_ghz"]):
        cut, cuts = bistatic[bistatic["f_ghz"] == ghz], coarse[coarse["f_ghz"] == ghz]
        ours = amplitudes(solver, ghz * 1e9, np.c_[cuts["theta_deg"], cuts["phi_deg"]])
        first = cuts["phi_deg"] == 0
        assert (abs(ours[first] - cut["amplitude"]) < cut["uncertainty"] + 0.02).all()
        coarse_error = abs(cuts["amplitude"][first] - cut["amplitude"]).max()
        assert abs(ours - cuts["amplitude"]).max() < coarse_error + 0.02


def patches_over_a_plate(sides_mm, coding, period_mm, height_mm):
    rows, columns = coding.shape
    size_m = (columns * period_mm * 1e-3, rows * period_mm * 1e-3)
    ground = plate(size_m, Grading(largest_mm=3, edge_mm=0.2, strips=2))
    vertices, triangles = [ground.vertices_m - [0, 0, height_mm * 1e-3]], [ground.triangles]
    for (row, column), code in np.ndenumerate(coding):
        grading = Grading(largest_mm=3, edge_mm=0.15, strips=2, growth=4)
        patch = plate((sides_mm[code] * 1e-3,) * 2, grading)
        centre = np.array([column + 0.5 - columns / 2, rows / 2 - row - 0.5, 0]) * period_mm
        triangles.append(patch.triangles + sum(map(len, vertices)))
        vertices.append(patch.vertices_m + centre * 1e-3)
    is_film = np.arange(sum(map(len, triangles))) >= len(ground.triangles)
    return Mesh(np.vstack(vertices), np.vstack(triangles), ("ground", "film"), is_film * 1)


@pytest.mark.parametrize("ohms", [50, 0])
def test_an_air_spaced_panel_matches_the_surface_solver_all_round(ohms):
    coding = np.array([[0, 0, 1, 1, 0], [0, 0, 1, 1, 0], [1, 1, 0, 0, 1], [1, 1, 0, 1, 1]])
    sides_mm, hz, panel = (13, 7), 10e9, Panel.of(coding, 1, 15)
    stack = Stack(period_mm=15, layers=[{"sheet_ohms": ohms}, {"thickness_mm": 4, "eps_r": 1}])
    cells = [np.pad(np.ones((side, side), bool), (15 - side) // 2) for side in sides_mm]
    materials = {"ground": METAL, "film": Material(sheet_ohms=ohms)}
    surface = SheetSolver(patches_over_a_plate(sides_mm, coding, 15, 4), hz, materials)
    solver, seen = (
        FinitePanel(cells, panel, [hz], stack),
        on_cuts(range(0, 360, 45), range(0, 181, 5)),
    )
    for radar in ((0, 0), (40, 0), (50, 210)):
        fields = surface.solve(radar).far_field(seen) / np.sqrt(plate_m2(panel, np.array(hz)))
        for is_te, theirs in enumerate(np.moveaxis(np.linalg.norm(fields, axis=-1), -1, 0)):
            ours = amplitudes(solver, hz, seen, Wave.coming_from(*radar, bool(is_te)))
            assert abs(ours - theirs).max() < 0.02


def without_the_rim(cells, codings, supercell, stack, hz, wave):
    """The rim's share falls as one over the side, so a panel and one twice as wide remove it."""
    small, large = (
        FinitePanel(cells, Panel.of(each, supercell, stack.period_mm), [hz], stack, wave=wave)
        for each in codings
    )
    return (2 * large.specular([hz]) - small.specular([hz]))[:, 0]


def test_ever_larger_chessboards_approach_the_endless_one():
    cells, stack = [random_cell(1, 2, n=20), random_cell(2, 2, n=20)], DEFAULT_STACK.with_film(25)
    board = solve_board(*cells, [11e9], stack, 2)
    limit = without_the_rim(cells, (alternating(8, 8), alternating(16, 16)), 2, stack, 11e9, Wave())
    assert abs(board.gamma - board.local.mean(axis=0)) > 0.02  # so the coupling counts
    assert abs(limit - board.reflection[:, 0]).max() < 0.004


@pytest.mark.parametrize("wave", [Wave(35, 20), Wave(35, 110, True)], ids=str)
def test_ever_larger_panels_of_one_cell_approach_its_reflection(wave):
    cell = np.zeros((2, 8, 8), bool)
    cell[0, 1:7, 1:3] = cell[0, 5:7, 1:7] = cell[1, 2:5] = cell[1, :, 6] = True
    films = [{"sheet_ohms": 40}, {"thickness_mm": 2, "eps_r": 2.5, "tan_delta": 0.05}]
    layers = [*films, {"sheet_ohms": "80+30j"}, {"thickness_mm": 3, "eps_r": 1.2}]
    stack = Stack(period_mm=[9, 7], layers=layers, backing={"sheet_ohms": 30})
    codings = np.zeros((1, 1), int), np.zeros((2, 2), int)
    limit = without_the_rim([cell], codings, 20, stack, 12e9, wave)
    own = reflect_cells([cell], [12e9], stack, wave=wave)[0, :, 0]
    assert abs(own[1]) > 0.05 and abs(limit - own).max() < 0.006
