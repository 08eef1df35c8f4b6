"""Time the cell solver on fresh patterns; with --openems, beside Debian's openEMS.

    python benchmarks/cell_solver.py [--openems]

openEMS needs `apt-get install openems python3-openems`, and a few minutes.
"""

import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from meta_opt.errors import AccuracyWarning
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.generators import Family, PatternSettings, random_codes
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.solvers.periodic.cell import solve_cells

HERE = Path(__file__).parent
FREQ_HZ = np.linspace(0.25e9, 20e9, 80)
RNG = np.random.default_rng()  # new patterns on every run


def draw(count: int, settings: PatternSettings) -> np.ndarray:
    return whole_cell(random_codes(settings, 8, count, RNG)[0])


def family(code_pixels: int = 40, **keys: object) -> PatternSettings:
    return PatternSettings(code_pixels=code_pixels, families=[Family(**keys)])


def timed(job: Callable[[np.ndarray], np.ndarray], cells: np.ndarray) -> tuple[float, np.ndarray]:
    """Milliseconds a cell, once the stack's tables exist, and the result."""
    job(cells[:2])
    start = time.perf_counter()
    result = job(cells)
    return 1e3 * (time.perf_counter() - start) / len(cells), result


def solver(
    accuracy: str, ohms: float = 100, freq_hz: np.ndarray = FREQ_HZ, threads: int = 1
) -> Callable:
    return lambda cells: solve_cells(
        cells, freq_hz, DEFAULT_STACK.with_film(ohms), accuracy, threads
    )


def by_pattern() -> None:
    print("One core, 80 frequencies. Error: median / largest over cells, against fine.")
    print(
        f"{'patterns':26}{'Ω/sq':>6}{'draft ms':>10}{'standard ms':>13}"
        f"{'draft error':>20}{'standard error':>20}"
    )
    mix = Recipe.find("default").dataset.patterns
    rows = [("training mix", mix, ohms) for ohms in (10, 25, 100, 1000)]
    rows += [(f"fields, σ {s}", family(sigma_pixels=(s, s)), 100) for s in (1, 4)]
    rows += [("per-pixel noise", family(kind="noise"), 100)]
    for name, settings, ohms in rows:
        cells = draw(200, settings)
        times, spectra = zip(
            *(timed(solver(level, ohms), cells) for level in ("draft", "standard")), strict=True
        )
        fine = solver("fine", ohms, threads=2)(cells[:40])
        errors = [abs(each[:40] - fine).max(axis=1) for each in spectra]
        columns = "".join(f"{np.median(each):11.4f} / {each.max():.4f}" for each in errors)
        print(f"{name:26}{ohms:6g}{times[0]:10.2f}{times[1]:13.1f}{columns}", flush=True)
    cells = draw(10, mix)
    draft, standard = (timed(solver(level, 0.03), cells)[0] for level in ("draft", "standard"))
    print(f"{'training mix, copper':26}{0.03:6g}{draft:10.2f}{standard:13.1f}")


def by_size() -> None:
    print("\nstandard, fields at 100 Ω/sq")
    for pixels, count, threads in [
        (20, 80, 1),
        (80, 5, 1),
        (80, 80, 1),
        (80, 80, 2),
        (80, 1001, 1),
        (320, 80, 1),
    ]:
        sigma = 4 * pixels / 80
        cells = draw(200 if pixels <= 80 else 8, family(pixels // 2, sigma_pixels=(sigma, sigma)))
        each = timed(solver("standard", 100, np.linspace(0.25e9, 20e9, count), threads), cells)[0]
        print(
            f"{pixels:4} × {pixels:<4}{count:6} frequencies, {threads} core: {each:8.1f} ms a cell",
            flush=True,
        )
    model = load_model()
    cells = draw(2000, family())
    each = timed(lambda cells: model.predict(cells, FREQ_HZ), cells[model.is_familiar(cells)])[0]
    print(f"The default surrogate, on all cores: {each:.2f} ms a cell")


def in_openems(
    cell: np.ndarray, stack: Stack, freq_hz: np.ndarray, *options: float
) -> tuple[np.ndarray, float]:
    """Γ and the seconds it took, by the script that `cell export` writes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cell.py").write_text(openems_script(cell, stack, freq_hz))
        words = ["/usr/bin/python3", "cell.py", str(options[0]), "out.csv", *map(str, options[1:])]
        said = subprocess.run(words, check=True, capture_output=True, cwd=folder, text=True).stdout
        gamma = np.loadtxt(Path(folder, "out.csv"), delimiter=",", skiprows=1) @ [0, 1, 1j]
    return gamma, float(re.findall(r"Wrote .* in (.*) s", said)[0])


def beside_openems() -> None:
    print("\nOne core each; openEMS on a 1/24 mm mesh. Errors are against openEMS at zero step.")
    for name in ("patch", "loop", "cross"):
        pattern = HERE.parent.resolve() / "tests" / "data" / "openems" / f"{name}.txt"
        reference = np.loadtxt(pattern.with_suffix(".csv"), delimiter=",", skiprows=1) @ [
            0,
            1,
            1j,
            0,
        ]
        theirs, seconds = in_openems(read_pattern(pattern), DEFAULT_STACK, FREQ_HZ, 24, 1.2)
        ours, gamma = timed(solver("standard"), np.array([read_pattern(pattern)] * 50))
        print(
            f"{name:6} openEMS {seconds:5.1f} s, error {abs(theirs - reference).max():.4f};"
            f" standard {ours:4.1f} ms, error {abs(gamma - reference).max():.4f};"
            f" {1e3 * seconds / ours:,.0f} times faster",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", AccuracyWarning)  # the table gives the errors
    by_pattern()
    by_size()
    if "--openems" in sys.argv:
        beside_openems()
