"""The chessboard, the solver off its fast path, and the checks of the kept designs.

    python benchmarks/panel.py board | general | kept | layouts | openems

`layouts` needs the tests' libraries, and `openems` Debian's python3-openems.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from cell_solver import draw, family, in_openems

from meta_opt.geometry.panel import alternating
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.problems.bandwidth import in_db
from meta_opt.solvers.periodic import tables
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.iteration import currents, krylov
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.scattering import scatter_wave
from meta_opt.study.coding import read_pair

ROOT = Path(__file__).resolve().parents[1]
KEPT = ("published_stack", "record")


def band(count: int) -> np.ndarray:
    return np.linspace(6e9, 18e9, count) if count > 1 else np.array([18e9])


def seconds(job: Callable[..., Any], *args: Any, **keys: Any) -> float:
    """With no tables kept from before."""
    tables._small.cache_clear()
    tables._large.cache_clear()
    start = time.perf_counter()
    job(*args, **keys)
    return time.perf_counter() - start


def board() -> None:
    print("Seconds on one core, 0.2 mm pixels, at 1, 7 and 121 frequencies; 7 with orders; plain")
    fresh = [draw(2, family(20, sigma_pixels=(1.5, 3))) for _ in range(2)]
    cases = {name: read_pair(name) for name in (*KEPT, "opposite_phase")}
    cases["new fields, 100"] = (fresh[0], DEFAULT_STACK)
    cases["new fields, 25"] = (fresh[1], DEFAULT_STACK.with_film(25))
    solve_board(*fresh[0], band(1), with_orders=True)
    for name, (cells, stack) in cases.items():
        times = [seconds(solve_board, *cells, band(n), stack, threads=1) for n in (1, 7, 121)]
        times.append(seconds(solve_board, *cells, band(7), stack, with_orders=True, threads=1))
        # The baseline: the same iteration with no guided modes.
        with (
            mock.patch.object(currents, "_GUIDED_WAVELENGTHS", np.inf),
            mock.patch.object(krylov, "RESTARTS", (4000,)),
        ):
            times.append(seconds(solve_board, *cells, band(7), stack, threads=1))
        print(f"{name:18}", *(f"{each:7.2f}" for each in times), f"{times[4] / times[1]:6.1f}x")


def general() -> None:
    print("Milliseconds a cell on one core, 80 x 80 pixels, 49 frequencies: draft, standard")
    cells = draw(10, family(sigma_pixels=(3, 6), min_feature_mm=0.2))
    pairs, shifted = cells.reshape(5, 2, 80, 80), np.roll(cells[:5], (7, 11), axis=(1, 2))
    for name, some, stack, wave in (
        ("normal", cells, DEFAULT_STACK, Wave()),
        ("two films", pairs, read_pair("record")[1], Wave()),
        ("45° in a mirror plane", cells, DEFAULT_STACK, Wave(45)),
        ("45°, phi 30°", cells[:5], DEFAULT_STACK, Wave(45, 30)),
        ("no symmetry, normal", shifted, DEFAULT_STACK, Wave()),
        ("no symmetry, 45°", shifted, DEFAULT_STACK, Wave(45, 30)),
    ):
        solve_cells(some[0], band(4), stack, wave=wave)
        times = [
            seconds(solve_cells, some, band(49), stack, level, 1, wave) / len(some)
            for level in ("draft", "standard")
        ]
        times.append(seconds(scatter_wave, some[0], band(49), stack, wave, "standard"))
        print(f"{name:24}", *(f"{1e3 * each:8.0f}" for each in times), "(the last with --all)")


def kept() -> None:
    for name in KEPT:
        cells, stack = read_pair(name)
        for level in ("standard", "fine"):
            solved = solve_board(*cells, band(121), stack, accuracy=level)
            worst = [in_db(each).min() for each in (solved.gamma, solved.local.mean(axis=0))]
            print(f"{name}, {level}: {worst[0]:.2f} dB full-wave, {worst[1]:.2f} local", flush=True)


def layouts() -> None:
    sys.path.append(str(ROOT / "tests"))
    from layouts import NM, db, drawn, keeps_rule, pixels_of, read_film

    corner = db.Region(db.Box(-NM, -NM, 64 * NM, 64 * NM))  # has the rim, seams and a junction

    for name in KEPT:
        cells = read_pair(name)[0]
        for film, both in enumerate(cells.reshape(2, -1, *cells.shape[-2:]).swapaxes(0, 1), 1):
            expected = drawn(both, alternating(), 6)
            for suffix in (".gds", ".dxf", ".gbr"):
                region = read_film(ROOT / "studies/designs" / name / f"layout/panel{suffix}", film)
                wrong = (pixels_of(region, expected.shape, 8 / len(both[0])) != expected).sum()
                print(f"{name} film {film} {suffix}: {wrong} pixels differ;", end=" ")
                print(
                    "keeps" if keeps_rule(region & corner, 0.2) else "BREAKS",
                    "the rule",
                    flush=True,
                )


def openems() -> None:
    for name in KEPT:
        (cell, _), stack = read_pair(name)
        ours, errors = solve_cells(cell, band(49), stack, "fine"), []
        for steps in (5, 10, 20):
            gamma, took = in_openems(cell, stack, band(49), steps)
            errors.append(gamma - ours)
            print(f"{name}, 1/{steps} mm: {abs(errors[-1]).max():.4f} in {took:.0f} s", flush=True)
        print(f"  extrapolated from the last two: {abs(2 * errors[2] - errors[1]).max():.4f}")


if __name__ == "__main__":
    {job.__name__: job for job in (board, general, kept, layouts, openems)}[sys.argv[1]]()
