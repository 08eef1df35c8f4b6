"""Each solver against this machine's rate of matrix multiplication, on one core and on two.

python benchmarks/hardware.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CELLS, SAMPLES = 300, 3_200


def best_s(job, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def multiplying() -> tuple[float, float]:
    """The seconds and the operations of the job, as each of these gives them."""
    a = np.ones((3000, 3000), np.float32)
    return best_s(lambda: a @ a), 2 * len(a) ** 3


def cells(side: int, count: int) -> tuple[float, float]:
    """Only the iteration's transforms are counted, and not the sparse solves."""
    from meta_opt.geometry.generators import Family, PatternSettings, random_codes
    from meta_opt.geometry.patterns import whole_cell
    from meta_opt.solvers.periodic.cell import solve_cells
    from meta_opt.solvers.periodic.iteration import krylov

    family = Family(sigma_pixels=(side / 40, side / 10))
    settings = PatternSettings(code_pixels=side // 2, families=[family])
    drawn = whole_cell(random_codes(settings, 8, count, np.random.default_rng(0))[0])
    freq_hz, iterate, operations = np.linspace(0.25e9, 20e9, 80), krylov.iterate, []

    def counting(*arguments):
        taken, n, has_start = iterate(*arguments), arguments[0].plans[0].length, arguments[-2]
        # An FFT of n points is counted as 5 n log2 n, for 2 n lines and four frequencies.
        operations.append((6 * taken + 1 + 4 * has_start) * 40 * n * n * np.log2(n))
        return taken

    krylov.iterate = counting
    solve_cells(drawn, freq_hz)
    krylov.iterate = iterate
    return best_s(lambda: solve_cells(drawn, freq_hz)), sum(operations)


def sheet(largest_mm: float) -> tuple[float, float]:
    """Only the factorisation is counted: n^3 / 6 complex products and sums."""
    from meta_opt.geometry.grading import Grading, plate
    from meta_opt.geometry.mesh import Mesh
    from meta_opt.solvers.surface.sheet import SheetSolver

    mesh = plate((1, 1), Grading(largest_mm=largest_mm))
    x, y, _ = mesh.vertices_m.T  # bent unevenly, so that no mirror saves a part of the work
    mesh = Mesh(np.c_[x, y, 0.02 * (x + 2 * y) ** 3], mesh.triangles)
    seconds = best_s(lambda: SheetSolver(mesh, 3e8).solve(), 2)
    return seconds, 8 * SheetSolver(mesh, 3e8).unknowns ** 3 / 6


def dataset() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        line = f"dataset generate default --count {SAMPLES} --out {folder}/a.h5"
        words = [Path(sys.executable).with_name("meta-opt"), *line.split()]
        return best_s(lambda: subprocess.run(words, check=True, capture_output=True), 1), 0


JOBS = {
    "Multiplying matrices, single precision": multiplying,
    "Cells of 80 x 80 pixels": lambda: cells(80, CELLS),
    "Cells of 160 x 160 pixels": lambda: cells(160, CELLS // 5),
    "A plate of 1,500 unknowns": lambda: sheet(48),
    "A plate of 8,000 unknowns": lambda: sheet(20),
    f"`dataset generate`, {SAMPLES:,} cells": dataset,
}


def on_cores(name: str, count: int) -> tuple[float, float]:
    cores = sorted(os.sched_getaffinity(0))[:count]
    done = subprocess.run(
        [sys.executable, __file__, name],
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(print(json.dumps(JOBS[sys.argv[1]]())))
    print(
        "| Job | One core | GFLOP/s | Of the multiplying rate | Two cores over one |\n"
        + "|---" * 5
        + "|"
    )
    peak = 0.0
    for name in JOBS:
        (one_s, operations), (two_s, _) = on_cores(name, 1), on_cores(name, 2)
        peak = peak or operations / one_s
        rates = (
            f"{operations / one_s / 1e9:.0f} | {operations / one_s / peak:.0%}"
            if operations
            else "|"
        )
        print(f"| {name} | {one_s:.3g} s | {rates} | {one_s / two_s:.2f} |", flush=True)
