"""A whole panel in openEMS, for the references in tests/data/panel. It needs Debian's Python.

    /usr/bin/python3 benchmarks/openems_panel.py CASE_FOLDER STEP_MM OUT.npz

The cells and the coding have both mirrors, so a quarter is solved. The wave is normal, with E along
x. The saved field is over a metal plate's, ``(frequency, theta, phi, 2)``.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

vars(np)["float"] = float  # which openEMS 0.0.35 still uses
C0_MM_PER_S = 299_792_458e3
THETA_DEG, PHI_DEG = np.arange(0, 61, 2.0), np.array([0, 45, 90.0])


def bits(path: Path) -> np.ndarray:
    return np.array([[each == "1" for each in row] for row in path.read_text().split()])


def outward(step: float, freq_hz: np.ndarray) -> np.ndarray:
    """Offsets from the panel: four equal steps, growing ones, and even ones for the absorber."""
    largest, sizes = C0_MM_PER_S / freq_hz[-1] / 14, [step] * 4
    while sum(sizes) < 0.2 * C0_MM_PER_S / freq_hz[0]:
        sizes.append(min(sizes[-1] * 1.3, largest))
    return np.cumsum(sizes + [sizes[-1]] * 9)


def draw(model, layers: list, quarter: np.ndarray, half: float, step: float, mid_hz: float) -> None:
    top = sum(layer.get("thickness_mm", 0) for layer in layers)
    edges = np.r_[-step, np.linspace(0, half, len(quarter) + 1)[1:]]
    for k, layer in enumerate(layers):
        if "sheet_ohms" not in layer:
            kappa = 2 * np.pi * mid_hz * 8.854e-12 * layer["eps_r"] * layer.get("tan_delta", 0)
            slab = model.AddMaterial(f"layer{k}", epsilon=layer["eps_r"], kappa=float(kappa))
            slab.AddBox([-step, -step, top - layer["thickness_mm"]], [half, half, top])
            top -= layer["thickness_mm"]
            continue
        if ohms := layer["sheet_ohms"]:
            eps = ((layers[k - 1]["eps_r"] if k else 1) + layers[k + 1]["eps_r"]) / 2
            film = model.AddMaterial("film", epsilon=eps, kappa=1e3 / ohms / step)
        else:
            film = model.AddMetal("film")
        reach = 0.4 * step * bool(ohms)
        for y, row in enumerate(quarter):
            runs = np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2)
            for left, right in runs:
                start = [edges[left], edges[y], top - reach]
                film.AddBox(start, [edges[right], edges[y + 1], top + reach], priority=1)
    model.AddMetal("ground").AddBox([-step, -step, 0], [half, half, 0], priority=2)


def solve(folder: Path, step: float) -> tuple[np.ndarray, np.ndarray]:
    from CSXCAD import ContinuousStructure
    from openEMS import openEMS

    case = json.loads((folder / "case.json").read_text())
    cells = [np.tile(bits(folder / f"cell{k}.txt"), [case["supercell"]] * 2) for k in (0, 1)]
    coding, freq_hz = bits(folder / "coding.txt"), np.linspace(*case["ghz"]) * 1e9
    whole = np.block([[cells[int(kind)] for kind in row] for row in coding])
    half = len(coding) * case["supercell"] * case["period_mm"] / 2
    height = sum(layer.get("thickness_mm", 0) for layer in case["layers"])

    model, far = ContinuousStructure(), outward(step, freq_hz)
    grid, lines = model.GetGrid(), np.linspace(0, half, round(half / step) + 1)
    heights = np.linspace(0, height, round(height / step) + 1)
    grid.SetDeltaUnit(1e-3)
    grid.SetLines("x", np.r_[lines, half + far])
    grid.SetLines("y", np.r_[-step / 2, step / 2, lines[1:], half + far])
    grid.SetLines("z", np.r_[-far[::-1], heights, height + far])
    middle = len(whole) // 2
    draw(model, case["layers"], whole[middle:, middle:], half, step, freq_hz.mean())
    wave = model.AddExcitation("wave", exc_type=10, exc_val=[1, 0, 0])
    wave.SetPropagationDir([0, 0, -1])
    wave.AddBox([0, -step / 2, -far[1]], [half + far[1], half + far[1], height + far[1]])

    tick = 0.73 / C0_MM_PER_S * step / 3**0.5
    solver = openEMS(NrTS=round(case["nanoseconds"] * 1e-9 / tick), EndCriteria=0)
    solver.SetTimeStep(tick)
    solver.SetGaussExcite(freq_hz.mean(), 0.75 * np.ptp(freq_hz))
    solver.SetBoundaryCond(["PEC", "PML_8", "PMC", "PML_8", "PML_8", "PML_8"])
    solver.SetCSX(model)
    corner = [half + far[4], half + far[4], height + far[4]]
    box = solver.CreateNF2FFBox("far", [0, -step / 2, -far[4]], corner, frequency=freq_hz)
    # openEMS reads the mirrors' places from here in metres, whatever the drawing's unit. The
    # magnetic wall lies half a step inside the mesh, at y = 0.
    box.start = np.multiply(box.start, 1e-3)
    with tempfile.TemporaryDirectory() as work:
        solver.Run(work, numThreads=1)
        result = box.CalcNF2FF(work, freq_hz, THETA_DEG, PHI_DEG, center=[0, 0, height * 1e-3])
        t, signal = np.loadtxt(Path(work, "et")).T
    incident = 2 * (t[1] - t[0]) * np.exp(-2j * np.pi * np.outer(freq_hz, t)) @ signal
    incident *= np.exp(-2j * np.pi * freq_hz * (far[1] + 1e3) / C0_MM_PER_S)  # to the top, and 1 m
    plate = (2 * half) ** 2 * freq_hz / C0_MM_PER_S * 1e-3
    field = np.stack([result.E_theta, result.E_phi], -1)
    return freq_hz, field / (incident * plate)[:, None, None, None]


if __name__ == "__main__":
    out = Path(sys.argv[3]).absolute()
    freq_hz, field = solve(Path(sys.argv[1]), float(sys.argv[2]))
    np.savez(out, freq_hz=freq_hz, theta_deg=THETA_DEG, phi_deg=PHI_DEG, field=field)
