"""One cell in openEMS, on one thread. Run by `cell_solver.py` with the system's Python.

    /usr/bin/python3 benchmarks/openems_cell.py PATTERN.txt STEPS_PER_MM OUT.csv

The default stack, as a quarter cell between electric and magnetic walls.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

np.float = float  # noqa: NPY001  (Debian's openEMS still uses this name)
from CSXCAD import ContinuousStructure  # noqa: E402
from openEMS import openEMS  # noqa: E402

C0, EPS0 = 299_792_458.0, 8.8541878128e-12
FREQ_HZ = np.linspace(0.25e9, 20e9, 80)
HALF_MM, SPACER_MM, PROBES_MM, SOURCE_MM, TOP_MM = 4.0, 3.5, (6.0, 9.0), 11.0, 13.0
STEPS_MM = 670.6  # time steps times the mesh step, as in the reference runs: about 1.2 ns here


def graded(step_mm: float) -> np.ndarray:
    """Heights above the film: cells grow from `step_mm` to four times that."""
    sizes = [step_mm]
    while sum(sizes) < SPACER_MM:
        sizes.append(min(1.15 * sizes[-1], 4 * step_mm))
    return np.r_[0, np.cumsum(sizes)] * SPACER_MM / sum(sizes)


def build(pattern: np.ndarray, step_mm: float) -> openEMS:
    solver = openEMS(NrTS=round(STEPS_MM / step_mm), EndCriteria=0)
    solver.SetGaussExcite(11e9, 11e9)
    solver.SetBoundaryCond(["PEC", "PEC", "PMC", "PMC", "PEC", "MUR"])
    model = ContinuousStructure()
    solver.SetCSX(model)
    grid = model.GetGrid()
    grid.SetDeltaUnit(1e-3)
    lines, heights = np.linspace(0, HALF_MM, round(HALF_MM / step_mm) + 1), graded(step_mm)
    grid.SetLines("x", lines)
    # A magnetic wall lies midway between the two outermost lines.
    straddle = np.array([-0.5, 0.5]) * step_mm
    grid.SetLines("y", np.r_[straddle, lines[1:-1], HALF_MM + straddle])
    air = np.arange(SPACER_MM + 0.5, TOP_MM + 0.1, 0.5)
    grid.SetLines("z", np.r_[-heights[:0:-1], heights, air])

    low, high = -step_mm, HALF_MM + step_mm
    spacer = model.AddMaterial("spacer", epsilon=3.0, kappa=2 * np.pi * 10e9 * EPS0 * 3.0 * 0.001)
    spacer.AddBox([low, low, -SPACER_MM], [high, high, SPACER_MM])
    thickness_mm = heights[1]
    reach_mm = 0.4 * thickness_mm  # takes in one plane of the mesh, and no vertical edge
    film = model.AddMaterial("film", epsilon=3.0, kappa=float(1 / (100 * thickness_mm * 1e-3)))
    pixel_mm, n = 2 * HALF_MM / len(pattern), len(pattern) // 2
    for y, row in enumerate(pattern[:n, :n]):
        for left, right in np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2):
            start = [left * pixel_mm, y * pixel_mm, -reach_mm]
            film.AddBox(start, [right * pixel_mm, (y + 1) * pixel_mm, reach_mm], priority=1)
    source = model.AddExcitation("source", exc_type=0, exc_val=[1, 0, 0])
    source.AddBox([low, low, SOURCE_MM - 0.1], [high, high, SOURCE_MM + 0.1])
    for k, z in enumerate(PROBES_MM):  # at the null of the first higher mode
        model.AddProbe(f"probe{k}", p_type=0).AddBox([0, HALF_MM / 2, z], [HALF_MM, HALF_MM / 2, z])
    return solver


def main(pattern_file: str, steps_per_mm: str, out: str) -> None:
    pattern = np.array(
        [[c == "1" for c in line] for line in Path(pattern_file).read_text().split()]
    )
    solver = build(pattern, 1 / float(steps_per_mm))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start = time.perf_counter()
        solver.Run(folder, numThreads=1)
        seconds = time.perf_counter() - start
        records = [np.loadtxt(f"{folder}/probe{k}", comments="%") for k in range(2)]
    near, far = (
        np.exp(-2j * np.pi * np.outer(FREQ_HZ, each[:, 0])) @ each[:, 1] for each in records
    )
    # Each probe sees e^{+jkz} + Γ e^{-jkz}, with z measured from the top of the stack.
    a, b = (np.exp(2j * np.pi * FREQ_HZ / C0 * (z - SPACER_MM) * 1e-3) for z in PROBES_MM)
    gamma = (far * a - near * b) / (near / b - far / a)
    np.savetxt(out, np.column_stack([gamma.real, gamma.imag, np.full(80, seconds)]), delimiter=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
