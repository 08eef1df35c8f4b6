"""The finite panel's speed, and the checks that are too long for the tests.

    python benchmarks/finite_panel.py film | area | copper | openems | measured

`openems` needs Debian's python3-openems.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_opt import FinitePanel, Panel, Stack, Wave
from meta_opt.formats.patterns import read_cell, read_coding
from meta_opt.geometry.panel import alternating
from meta_opt.problems.bandwidth import bandwidths, in_db, in_words
from meta_opt.solvers.polarisation import total

ROOT = Path(__file__).parents[1]
KEPT, CASES = ROOT / "studies" / "designs" / "published_stack", ROOT / "tests" / "data" / "panel"
FREQ_HZ = np.linspace(6e9, 18e9, 121)


def read_pair(folder: Path) -> tuple[list[np.ndarray], Stack]:
    stack = Stack.load(folder / "stack.yaml")
    return [read_cell(folder / f"cell{k}.txt", stack) for k in (0, 1)], stack


def timed(name: str, cells: list, panel: Panel, freq_hz: np.ndarray, stack: Stack, **more) -> float:
    start, cpu_start = time.perf_counter(), time.process_time()
    solver = FinitePanel(cells, panel, freq_hz, stack, **more)
    worst_db = in_db(total(solver.specular(freq_hz))).min()
    seconds, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{name}: {seconds:.1f} s, {cpu_s:.1f} of CPU, {peak_gb:.1f} GB so far; "
        f"{worst_db:.2f} dB, good to {solver.change:.4f}",
        flush=True,
    )
    return cpu_s


def film(sides: tuple[int, ...] = (8,)) -> None:
    cells, stack = read_pair(KEPT)
    FinitePanel(cells, Panel.of(alternating(2, 2), 2), [9e9], stack, "draft")  # loads the kernels
    for side in sides:
        timed(f"{48 * side} mm of film", cells, Panel.of(alternating(side, side)), FREQ_HZ, stack)


def copper() -> None:
    """The reference's patches and stack, scaled from a period of 10 mm to 8."""
    cells, stack = read_pair(CASES / "copper")
    stack = stack.replace(
        period_mm=8,
        layers=[{"material": "copper"}, stack.layers[1].model_copy(update={"thickness_mm": 2.4})],
    )
    timed("384 mm of copper", cells, Panel.of(alternating()), FREQ_HZ, stack)


def openems() -> None:
    cells, stack = read_pair(folder := CASES / "film100")
    case = json.loads((folder / "case.json").read_text())
    panel = Panel.of(read_coding(folder / "coding.txt", 2), case["supercell"])
    freq_hz = np.linspace(*case["ghz"]) * 1e9
    FinitePanel(cells, panel, freq_hz[:1], stack, "draft")
    ours = timed("film100, one core", cells, panel, freq_hz, stack, threads=1)
    with tempfile.TemporaryDirectory() as work:
        script, start = Path(__file__).with_name("openems_panel.py"), time.perf_counter()
        words = ["/usr/bin/python3", script, folder, "0.5", Path(work, "out.npz")]
        subprocess.run(words, check=True, capture_output=True)
        theirs = time.perf_counter() - start
    print(f"openEMS on a step of 0.5 mm: {theirs:.0f} s, {theirs / ours:.0f} times as long")


def measured() -> None:
    """Zhao et al.'s patches, on 1/8 mm pixels. We lack their coding, so three are tried."""
    patch, rng = np.pad(np.ones((59, 76), bool), ((10, 11), (2, 2))), np.random.default_rng(0)
    layers = [{"material": "copper"}, {"thickness_mm": 3, "eps_r": 2.65, "tan_delta": 0.002}]
    stack, freq_hz = Stack(period_mm=10, layers=layers), np.linspace(4.8e9, 7.6e9, 15)
    codings = [alternating(6, 6), *(rng.permutation(36).reshape(6, 6) % 2 for _ in range(2))]
    for number, coding in enumerate(codings):
        solver = FinitePanel([patch, patch.T], Panel.of(coding, 4, 10), freq_hz, stack, "draft")
        for is_te in (False, True)[: 1 + bool(number)]:
            reduction_db = in_db(total(solver.specular(freq_hz, Wave(is_te=is_te))))
            print(number, "xy"[is_te], in_words(bandwidths(freq_hz, reduction_db)), flush=True)


if __name__ == "__main__":
    jobs = {"film": film, "area": lambda: film((8, 16))}
    jobs |= {each.__name__: each for each in (copper, openems, measured)}
    for job in sys.argv[1:]:
        jobs[job]()
