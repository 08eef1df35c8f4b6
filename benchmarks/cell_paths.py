"""Each path of the cell solver beside an earlier checkout's, on one core, at standard accuracy.

    git worktree add ../earlier 8d9f3d7
    python benchmarks/cell_paths.py ../earlier [--seed N] [CASE ...]

Without a seed, the cells are new on every run. Both checkouts solve the same ones.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

FREQ_HZ = np.linspace(0.25e9, 20e9, 80)
COPPER_OHMS = 0.03
CELLS = 12
_Y, _X = abs(np.mgrid[:80, :80] - 39.5)
_OUT, _IN = np.maximum(_Y, _X), np.minimum(_Y, _X)


def patch(rng: np.random.Generator) -> np.ndarray:
    return (rng.integers(16, 39) > _X) & (rng.integers(16, 39) > _Y)


def loop(rng: np.random.Generator) -> np.ndarray:
    side = rng.integers(22, 39)
    return (side > _OUT) & (side - rng.integers(2, 10) < _OUT)


def jerusalem_cross(rng: np.random.Generator) -> np.ndarray:
    length, arm, cap = rng.integers((28, 1, 8), (39, 5, 20))
    return (length > _OUT) & ((arm > _IN) | ((length - 2 * arm < _OUT) & (cap > _IN)))


def without_contacts(cell: np.ndarray) -> np.ndarray:
    """Fills the four pixels round each place where two touch at a corner alone."""
    while True:
        a, b, c, d = (np.roll(cell, step, (0, 1)) for step in np.ndindex(2, 2))
        if not (contacts := (a == d) & (b == c) & (a != b)).any():
            return cell
        for step in np.ndindex(2, 2):
            cell = cell | np.roll(contacts, np.negative(step), (0, 1))


def mirrored(quarter: np.ndarray) -> np.ndarray:
    return np.pad(quarter, (0, len(quarter)), "symmetric")


def pixels(rng: np.random.Generator) -> np.ndarray:
    """16 to 32 random pixels a side."""
    half = rng.choice([8, 10, 12, 16])
    noise = rng.standard_normal((half, half))
    return without_contacts(mirrored(noise + noise.T > 0.5))


def field(rng: np.random.Generator, has_mirrors: bool = True) -> np.ndarray:
    """A smooth random shape on 80 pixels."""
    noise = rng.standard_normal((80, 80))
    noise = mirrored((noise + noise.T)[:40, :40]) if has_mirrors else noise
    smooth = ndimage.gaussian_filter(noise, rng.uniform(2, 5), mode="wrap")
    return without_contacts(smooth > np.quantile(smooth, rng.uniform(0.3, 0.7)))


class Case(NamedTuple):
    draw: Callable[[np.random.Generator], np.ndarray]
    sheet_ohms: float
    wave: tuple[float, float, bool] = (0, 0, False)
    count: int = CELLS


any_field = partial(field, has_mirrors=False)
CASES = {
    "copper patches": Case(patch, COPPER_OHMS),
    "copper loops": Case(loop, COPPER_OHMS),
    "copper Jerusalem crosses": Case(jerusalem_cross, COPPER_OHMS),
    "copper pixels": Case(pixels, COPPER_OHMS),
    "40° TM, mirror plane": Case(field, 100, (40, 0, False)),
    "40° TE, mirror plane": Case(field, 25, (40, 0, True)),
    "no symmetry": Case(any_field, 100),
    "no symmetry, 40°": Case(any_field, 100, (40, 25, False)),
    "mirrored film, normal": Case(field, 100, count=100),
}


def solve_cases(out: Path, seed: int, names: list[str]) -> None:
    """With whichever meta_opt is on the path: save each case's Γ, CPU seconds and warnings."""
    from meta_opt.errors import ConvergenceError
    from meta_opt.geometry.stack import DEFAULT_STACK
    from meta_opt.solvers.periodic.cell import solve_cells
    from meta_opt.solvers.periodic.layers import Wave

    def solve(cell: np.ndarray, case: Case) -> tuple[np.ndarray, float, bool]:
        stack, start = DEFAULT_STACK.with_film(case.sheet_ohms), time.process_time()
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                gamma = solve_cells(cell, FREQ_HZ, stack, threads=1, wave=Wave(*case.wave))
            except ConvergenceError:
                gamma = FREQ_HZ * np.nan
        return gamma, time.process_time() - start, bool(caught) or np.isnan(gamma).any()

    # A period of several wavelengths compiles the kernels that only a hard cell would call for.
    solve_cells(patch(np.random.default_rng(0)), [60e9], accuracy="draft")
    found = {}
    for name in names:
        case, rng = CASES[name], np.random.default_rng([seed, list(CASES).index(name)])
        solve(case.draw(rng), case)  # makes the tables that a batch shares
        results = [solve(case.draw(rng), case) for _ in range(case.count)]
        for key, values in zip(("gamma", "s", "short"), zip(*results, strict=True), strict=True):
            found[f"{name} {key}"] = np.array(values)
    np.savez(out, **found)


def in_checkout(root: Path, seed: int, names: list[str]) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        out, one = Path(folder, "out.npz"), {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(root)}
        words = [sys.executable, __file__, str(out), *names, "--seed", str(seed), "--solve"]
        subprocess.run(words, env=os.environ | one, check=True)
        return dict(np.load(out))


def show(names: list[str], earlier: dict[str, np.ndarray], now: dict[str, np.ndarray]) -> None:
    print("| Cells | Earlier, ms | Now, ms | Ratio | Short of accuracy | Median and largest ΔΓ |")
    print("|---" * 6 + "|")
    for name in names:
        before, after = (1e3 * each[f"{name} s"].mean() for each in (earlier, now))
        short = " and ".join(str(each[f"{name} short"].sum()) for each in (earlier, now))
        change = abs(now[f"{name} gamma"] - earlier[f"{name} gamma"]).max(axis=1)
        print(
            f"| {name} | {before:.1f} | {after:.1f} | {before / after:.1f} | {short} of "
            f"{len(change)} | {np.nanmedian(change):.4f}, {np.nanmax(change):.4f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=np.random.default_rng().integers(2**31))
    parser.add_argument("--solve", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.solve:
        solve_cases(given.earlier, given.seed, given.cases)
    else:
        print(f"Seed {given.seed}\n")
        roots = (given.earlier.resolve(), Path(__file__).resolve().parent.parent)
        show(given.cases, *(in_checkout(each, given.seed, given.cases) for each in roots))
