"""The surface solver's accuracy, and the speed of what is built on it.

python benchmarks/flexible.py references | convergence | sizes | predictions
"""

import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.geometry.grading import Grading, plate
from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.solvers.surface.directions import on_cuts, total_dbsm
from meta_opt.solvers.surface.sheet import SheetSolver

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
        bent = np.c_[x, y, 0.05 * np.sin(3 * x) * np.cos(2 * y)]
        again = min(timeit.repeat(partial(solver.solve, vertices_m=bent), number=1, repeat=2))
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
    jobs = {each.__name__: each for each in (references, convergence, sizes, predictions)}
    if sys.argv[1:2] not in [[name] for name in jobs]:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
