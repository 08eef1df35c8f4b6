"""One meta-opt cell in openEMS (FDTD), at normal incidence with the field along x.

    python THIS_FILE [STEPS_PER_MM] [OUT.csv] [NANOSECONDS]

It needs openEMS's Python interface (on Debian: python3-openems) and nothing of meta-opt. It writes
f_ghz,re,im: the reflection at the top of the stack, for exp(+jwt). The error falls roughly in
proportion to the step, so run two steps and extrapolate. A cell with little loss rings, as does
any near the onset of a grating lobe, and needs more nanoseconds. Each loss tangent, and a named
metal's resistance, is exact at the middle of the sweep alone.
"""

import itertools
import math
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

np.float = float  # noqa: NPY001  (openEMS 0.0.35 still uses this name)
from CSXCAD import ContinuousStructure  # noqa: E402
from openEMS import openEMS  # noqa: E402

# fmt: off
STACK = {'period_mm': 8.0,
 'layers': [{'thickness_mm': 3.5, 'eps_r': 3.0, 'tan_delta': 0.001},
            {'sheet_ohms': 100.0},
            {'thickness_mm': 3.5, 'eps_r': 3.0, 'tan_delta': 0.001}],
 'backing': 'metal'}
# Each film's top left quarter; 1 is film.
QUARTERS = [['11111111111111000000',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111000000',
  '11111111111111000000',
  '11111111111111100000',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111111111111',
  '11111111111110000000',
  '01111100111110000000',
  '01111100011110000000',
  '01111100011110000000',
  '01111100011110000000',
  '01111100011110000000',
  '01111100011110000000']]
FREQ_HZ = np.linspace(*(6000000000.0, 18000000000.0, 241))
# fmt: on

THREADS = 1
MOST_PROBE_ROWS = 48  # each holds a file open
MARGIN_MM = 1e-6  # so that rounding leaves no mesh line just outside a flat or metal box
C0, EPS0 = 299_792_458.0, 8.8541878128e-12
HALVES_MM = np.broadcast_to(STACK["period_mm"], 2) / 2  # along x and y, as are these:
PIXEL_MM = HALVES_MM / [len(QUARTERS[0][0]), len(QUARTERS[0])]
HALF_MM = HALVES_MM.max()
PROBES_MM, SOURCE_MM, AIR_MM = (0.625 * HALF_MM, 1.375 * HALF_MM), 1.875 * HALF_MM, 2.375 * HALF_MM


def graded(length, first, last, largest):
    """Offsets across a layer: cells of exactly `first` and `last` at its ends, larger between."""
    rest = length - first - last
    if rest < 1e-9:
        return np.array([0, first, length])
    for count in itertools.count(1):
        k = np.arange(1, count + 1)
        sizes = np.minimum(np.minimum(first * 1.15**k, last * 1.15 ** k[::-1]), largest)
        if sizes.sum() >= rest:
            return np.cumsum([0, first, *sizes * rest / sizes.sum(), last])


def build(steps_mm, seconds):
    (half_x, half_y), (step_x, step_y), step_mm = HALVES_MM, steps_mm, min(steps_mm)
    is_open = STACK["backing"] == "open"
    air = {"thickness_mm": AIR_MM, "eps_r": 1.0, "tan_delta": 0.0}
    slabs, films = [air], {}  # from the top down; films by the slab under them
    for layer in [*STACK["layers"], *[air] * is_open]:
        if "sheet_ohms" in layer:
            films[len(slabs)] = layer["sheet_ohms"]
        else:
            slabs.append(layer)
    faces = AIR_MM - np.cumsum([0, *(slab["thickness_mm"] for slab in slabs)])
    # The cells on both sides of each face are equal, and smallest at a film.
    in_air = min(12 * step_mm, 1e3 * C0 / FREQ_HZ[-1] / 40)
    largest = min(4 * step_mm, in_air)
    sizes = [largest] * len(faces)
    for k in range(len(faces)):
        beside = [slab["thickness_mm"] for slab in slabs[max(k - 1, 0) : k + 1]]
        nearest = min(abs(faces[k] - faces[film]) for film in films)
        size = min(step_mm + 0.15 * nearest, largest)
        sizes[k] = min(mm / 2 if mm < 3 * size else size for mm in beside)
    heights = [faces[:1]] + [
        top - graded(slab["thickness_mm"], first, last, in_air if slab is air else largest)[1:]
        for slab, top, first, last in zip(slabs, faces, sizes, sizes[1:], strict=False)
    ]
    heights = np.concatenate(heights)[::-1]

    model = ContinuousStructure()
    grid = model.GetGrid()
    grid.SetDeltaUnit(1e-3)
    grid.SetLines("x", np.linspace(0, half_x, round(half_x / step_x) + 1))
    lines = np.linspace(0, half_y, round(half_y / step_y) + 1)
    straddle = np.array([-0.5, 0.5]) * step_y  # a magnetic wall lies between the last two lines
    y_lines = np.r_[straddle, lines[1:-1], half_y + straddle]
    grid.SetLines("y", y_lines)
    grid.SetLines("z", heights)

    low, high, omega = -max(steps_mm), HALF_MM + max(steps_mm), 2 * np.pi * FREQ_HZ.mean()
    for k, slab in enumerate(slabs):
        kappa = float(omega * EPS0 * slab["eps_r"] * slab["tan_delta"])
        material = model.AddMaterial(f"layer{k}", epsilon=slab["eps_r"], kappa=kappa)
        material.AddBox([low, low, faces[k + 1]], [high, high, faces[k]])
    for (k, ohms), rows in zip(films.items(), QUARTERS, strict=True):
        # A resistive film is one plane of the mesh, with the conductance of the whole sheet.
        if ohms:
            eps_r = (slabs[k - 1]["eps_r"] + slabs[k]["eps_r"]) / 2
            film = model.AddMaterial(f"film{k}", epsilon=eps_r, kappa=float(1e3 / ohms / sizes[k]))
            reach = np.array([0, 0, 0.4 * sizes[k]])
        else:
            film, reach = model.AddMetal(f"film{k}"), np.full(3, MARGIN_MM)
        xs = np.r_[low, np.arange(1, len(rows[0])) * PIXEL_MM[0], high]
        ys = np.r_[low, np.arange(1, len(rows)) * PIXEL_MM[1], high]
        for y, row in enumerate(rows):
            runs = np.diff([pixel == "1" for pixel in row], prepend=False, append=False)
            for left, right in np.flatnonzero(runs).reshape(-1, 2):
                start = np.array([xs[left], ys[y], faces[k]]) - reach
                stop = np.array([xs[right], ys[y + 1], faces[k]]) + reach
                film.AddBox(start, stop, priority=1)

    source, *probes = (heights[abs(heights - z).argmin()] for z in (SOURCE_MM, *PROBES_MM))
    excitation = model.AddExcitation("source", exc_type=0, exc_val=[1, 0, 0])
    excitation.AddBox([low, low, source - MARGIN_MM], [high, high, source + MARGIN_MM])
    # The mean field over a plane is the specular wave alone, whatever other orders there are.
    rows_mm = y_lines[1 : -1 : math.ceil(len(y_lines) / MOST_PROBE_ROWS)]
    widths = np.diff(np.r_[0, (rows_mm[1:] + rows_mm[:-1]) / 2, half_y])
    for (k, z), (row, y) in itertools.product(enumerate(probes), enumerate(rows_mm)):
        model.AddProbe(f"probe{k}_{row}", p_type=0).AddBox([0, y, z], [half_x, y, z])

    # Courant's limit. Along y, the half cell at each magnetic wall raises 1 / step**2 by 1.6.
    step_z = np.diff(heights).min()
    tick = 0.95e-3 / C0 / math.sqrt(1 / step_x**2 + 1.6 / step_y**2 + 1 / step_z**2)
    solver = openEMS(NrTS=round(seconds / tick), EndCriteria=0)
    solver.SetTimeStep(tick)
    solver.SetGaussExcite(0.55 * FREQ_HZ[-1], 0.55 * FREQ_HZ[-1])
    # Mur's boundary is quicker, but absorbs only at normal incidence.
    absorber = "PML_8" if 1e3 * C0 / FREQ_HZ[-1] < 2 * HALF_MM else "MUR"
    solver.SetBoundaryCond(["PEC", "PEC", "PMC", "PMC", absorber if is_open else "PEC", absorber])
    solver.SetCSX(model)
    return solver, probes, widths


def spectrum(folder, probe, widths):
    """Of the mean field over a probe's plane."""
    rows = [np.loadtxt(Path(folder, f"probe{probe}_{k}"), comments="%") for k in range(len(widths))]
    seconds, volts = np.average(rows, axis=0, weights=widths).T
    return np.exp(-2j * np.pi * np.outer(FREQ_HZ, seconds)) @ volts


def main(steps_per_mm=40 / HALF_MM, out="openems.csv", nanoseconds=36e9 / FREQ_HZ[-1]):
    # Edges lie on mesh lines.
    steps_mm = PIXEL_MM / np.maximum(1, np.round(PIXEL_MM * float(steps_per_mm)))
    solver, probes, widths = build(steps_mm, float(nanoseconds) * 1e-9)
    here, start = Path.cwd(), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        solver.Run(os.path.realpath(folder), numThreads=THREADS)  # openEMS fails on a link
        os.chdir(here)  # which openEMS leaves
        near, far = (spectrum(folder, k, widths) for k in range(2))
    # Each probe sees e^{+jkz} + gamma e^{-jkz}, with z measured from the top of the stack.
    a, b = (np.exp(2j * np.pi * FREQ_HZ / C0 * z * 1e-3) for z in probes)
    gamma = (far * a - near * b) / (near / b - far / a)
    table = np.column_stack([FREQ_HZ / 1e9, gamma.real, gamma.imag])
    np.savetxt(out, table, "%.8g", ",", header="f_ghz,re,im", comments="")
    step = " x ".join(dict.fromkeys(f"{each:g}" for each in steps_mm))
    print(f"Wrote {out}, on a step of {step} mm, in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
