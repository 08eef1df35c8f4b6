"""The surface solver's accuracy, and the speed of what is built on it.

python benchmarks/flexible.py references | convergence | correction | extremes | sizes | predictions
"""

import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.formats.targets import read_shape
from meta_opt.geometry.grading import Grading, plate
from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.problems.spaces.shapes import solve_shape
from meta_opt.solvers.surface.directions import on_cuts, total_dbsm
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.study.sheets.mesh_error import affordable_splits, edge_weights, extrapolated

CUTS = on_cuts(np.array([0, 90]), np.arange(181))
MESHES = {
    "flexible-crosses": (
        "{largest_mm: 70, strips: 0}",
        "{largest_mm: 70, edge_mm: 3}",
        None,
        "{largest_mm: 40, edge_mm: 0.8, strips: 2, growth: 4}",
        "{largest_mm: 25, edge_mm: 0.8, strips: 2, growth: 4}",
    ),
    "flexible-loops": (
        "{largest_mm: 70, strips: 0}",
        None,
        "{largest_mm: 70, edge_mm: 4, both_sides: true}",
        "{largest_mm: 25, edge_mm: 0.8, strips: 2, growth: 4, both_sides: true}",
    ),
}
"""None is the shipped one."""
SMALL = {"flexible-crosses": "[2, 2]", "flexible-loops": "[2, 1]"}
MOST_TRIANGLES = 16_000
VARIANTS = {
    "crosses": ("flexible-crosses",),
    "loops": ("flexible-loops",),
    "crosses, 700 MHz, near resonance": ("flexible-crosses", "mhz=700"),
    "crosses, lit from 50, 30": ("flexible-crosses", "incidence_deg=[50, 30]"),
    "loops, lit from 50, 30 at 450 MHz": ("flexible-loops", "incidence_deg=[50, 30]", "mhz=450"),
    "loops of metal, no substrate": ("flexible-loops", "sheet.sheet_ohms=0", "sheet.substrate=[]"),
    "crosses joined into a grid": (
        "flexible-crosses",
        "sheet.patches=[{size_m: [0.2, 0.04]}, {size_m: [0.04, 0.2]}]",
    ),
    "crosses with no edge strips": ("flexible-crosses", "sheet.mesh={largest_mm: 70, strips: 0}"),
}
OTHER_MESH = "sheet.mesh={largest_mm: 60, edge_mm: 5}"
"""The start of a sequence of meshes that has none in common with the correction's."""


def references() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    import surfaces

    for case in surfaces.BEMPP_CASES:
        print(f"bempp, {case[2]}: {surfaces.bempp_difference(*case):.4f} dB at most")
    if not surfaces.AUSTIN.is_dir():
        sys.exit(f"The Austin RCS Benchmark Suite is not in {surfaces.AUSTIN}")
    runs = {"I.A.s2.f6": [surfaces.austin_sphere(400), surfaces.austin_sphere(1200)]}
    for case in surfaces.AUSTIN_PLATES:
        runs[case] = [surfaces.austin_plate(case), surfaces.austin_plate(case, 15, 10, 2)]
    for case, results in runs.items():
        print(
            case, *(f"{n:,} unknowns: V {v:.3f}, H {h:.3f} dB" for n, (v, h) in results), sep="  "
        )


def convergence(*names: str) -> None:
    """One random shape. Meshes that are too large for the whole sheet run on a few cells alone."""
    for name in names or MESHES:
        for cells in (None, SMALL[name]):
            rows = []
            for mesh in MESHES[name]:
                changes = {"mesh": mesh, "cells": cells}
                overrides = [f"dataset.sheet.{key}={v}" for key, v in changes.items() if v]
                sheet = SheetRecipe.find(name, overrides).dataset.sheet
                bendable = sheet.meshed()
                if len(bendable.flat.triangles) > MOST_TRIANGLES:
                    continue
                bent = bendable.bent(sheet.random_shapes(1, np.random.default_rng(0)))
                solver = SheetSolver(bendable.flat, 300e6, sheet.materials)
                flat = total_dbsm(solver.solve().far_field(CUTS))
                rcs = total_dbsm(solver.solve(vertices_m=bent.vertices_m).far_field(CUTS))
                rows.append((mesh or "as shipped", solver.unknowns, rcs, rcs - flat))
            print(f"{name}, {'cells ' + cells if cells else 'whole'}, against the last mesh:")
            for mesh, unknowns, rcs, bending in rows:
                apart = np.sqrt(np.square(rcs - rows[-1][2]).mean())
                print(
                    f"  {unknowns:6,} unknowns, back V {rcs[0, 0, 0]:.2f}, H {rcs[0, 0, 1]:.2f} "
                    f"dBsm; RMS {apart:.2f} dB; median in the change from flat "
                    f"{np.median(abs(bending - rows[-1][3])):.3f} dB; {mesh}",
                    flush=True,
                )


def recipe_with(name: str, *changes: str) -> SheetData:
    return SheetRecipe.find(name, [f"dataset.{each}" for each in changes]).dataset


def refined_dbsm(data: SheetData, shapes: np.ndarray, splits: list[int]) -> np.ndarray:
    """Each shape solved whole with every side cut into each of `splits` parts, and extrapolated."""
    fields = []
    for parts in splits:
        bendable = data.sheet.meshed(parts)
        solver = SheetSolver(bendable.flat, data.mhz * 1e6, data.sheet.materials)
        solved = (solver.solve(data.incidence_deg, bendable.bent(h).vertices_m) for h in shapes)
        fields.append([each.far_field(data.cut_directions_deg) for each in solved])
    return total_dbsm(extrapolated(np.array(fields), np.array(splits)))


def print_errors(label: str, data: SheetData, shapes: np.ndarray, reference: np.ndarray) -> None:
    weights = edge_weights(data, affordable_splits(data))
    solved = [solve_shape(data, weights, "", each, np.zeros(0))[0] for each in shapes]
    below = reference.max(axis=(1, 2), keepdims=True) - reference
    for kind in ("field_m", "converged_m"):
        error = abs(total_dbsm(np.array([getattr(each, kind) for each in solved])) - reference)
        largest = (f"{db} dB {error[below < db].max():.3f}" for db in (10, 20, 30))
        print(
            f"{label}, {kind}: median {np.median(error):.3f} dB; within 0.1 dB "
            f"{(error < 0.1).mean():.1%}; largest down to {', '.join(largest)}",
            flush=True,
        )


def correction() -> None:
    """The correction of the mesh, on two random shapes of 3 x 2 cells."""
    for label, (name, *changes) in VARIANTS.items():
        small = ("sheet.cells=[3, 2]", "sheet.surface.control_points=[4, 4]", *changes)
        data = recipe_with(name, *small)
        shapes = data.sheet.random_shapes(2, np.random.default_rng(100))
        reference = refined_dbsm(recipe_with(name, *small, OTHER_MESH), shapes, [1, 2, 3])
        print_errors(label, data, shapes, reference)


def extremes(*names: str) -> None:
    """The bundled worst case and two random shapes, beside the whole sheet refined. Needs 25 GB."""
    from meta_opt import Study, run_study
    from meta_opt.problems.sector import sector_problem

    for name in names or MESHES:
        data, study = recipe_with(name), Study.find("flexible_worst_case.yaml", [f"model={name}"])
        with tempfile.TemporaryDirectory() as folder:
            designs = run_study(study, folder)["designs"]
            files = (Path(folder, each["path"], "shape.csv") for each in designs)
            found = [read_shape(each, data.sheet.surface) for each in files]
        shapes = np.r_[found, data.sheet.random_shapes(2, np.random.default_rng(100))]
        reference = refined_dbsm(data, shapes, [1, 2])
        levels = sector_problem(model=name, sector=study.sector).level_dbsm(reference)
        for design, level in zip(designs, levels, strict=False):
            print(
                f"{name}, {design['role']}: {design['sector_dbsm']:.3f} dBsm reported, "
                f"{design['mesh_sector_dbsm']:.3f} on the model's mesh, {level:.3f} refined"
            )
        print_errors(name, data, shapes, reference)


def sizes() -> None:
    """Square metal plates, on all cores."""
    SheetSolver(plate((0.3, 0.3), Grading()), 300e6).solve().far_field(CUTS)
    for side_m in (0.5, 2, 4, 6):
        mesh, marks = (
            plate((side_m, side_m), Grading(largest_mm=100, edge_mm=25)),
            [time.perf_counter()],
        )
        solver = SheetSolver(mesh, 300e6)
        solver.solve().far_field(CUTS)
        marks.append(time.perf_counter())
        solver.monostatic(CUTS)
        marks.append(time.perf_counter())
        x, y, _ = mesh.vertices_m.T
        bent = (np.c_[x, y, z * np.sin(3 * x) * np.cos(2 * y)] for z in (0.05, -0.05))
        again = min(timeit.timeit(partial(solver.solve, vertices_m=v), number=1) for v in bent)
        first, sweep = np.diff(marks)
        print(
            f"{solver.unknowns:6,} unknowns, {solver.memory_bytes / 1e9:.2f} GB: {first:.3f} s; "
            f"362 monostatic angles {sweep:.3f} s; another shape {again:.3f} s",
            flush=True,
        )


def predictions() -> None:
    from meta_opt.networks.sheets.model import load_sheet_model
    from meta_opt.problems.sector import sector_problem

    for name in ("flexible-crosses", "flexible-loops", "flexible-crosses-published"):
        model = load_sheet_model(name)
        shapes = model.recipe.dataset.sheet.random_shapes(100_000, np.random.default_rng())
        one = min(timeit.repeat(partial(model.predict, shapes[0]), number=1, repeat=20))
        many = timeit.timeit(partial(model.predict, shapes), number=1)
        print(f"{name}: one shape {1e3 * one:.2f} ms, 100,000 in {many:.2f} s", flush=True)

    import optuna

    from meta_opt.optimisers.plugins import OptunaObjective

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    objective = OptunaObjective(sector_problem(sector={"theta_deg": [25, 35]}))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    seconds = timeit.timeit(partial(study.optimize, objective, 300), number=1)
    print(f"Through study.optimize, with the random sampler: {300 / seconds:.0f} trials a second")


if __name__ == "__main__":
    jobs = {
        each.__name__: each
        for each in (references, convergence, correction, extremes, sizes, predictions)
    }
    if sys.argv[1:2] not in [[name] for name in jobs]:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
