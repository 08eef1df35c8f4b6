"""Derive the edge shift and fit the other constants of `meta_opt/solvers/periodic/edges.py`.

The reference is the uncorrected solver, extrapolated from grids 2, 4 and 8 times finer. The errors
printed last are on patterns that the fit did not see.
"""

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import least_squares

from meta_opt.geometry import generators, rules
from meta_opt.geometry.patterns import subdivide
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.edges import AS_DRAWN, NO_CORRECTION, SUBDIVIDED, EdgeCorrection
from meta_opt.solvers.periodic.grid import Grid
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import Tables

FREQ_HZ = np.array([6e9, 10e9, 14e9, 18e9])
Cases = list[tuple[np.ndarray, float]]


def edge_shift() -> float:
    angle = (np.arange(4000) + 0.5) * np.pi / 4000
    aliases = angle[:, None] + 2 * np.pi * np.arange(-500, 500)
    kernel = (np.sinc(aliases / (2 * np.pi)) ** 2 / abs(aliases)).sum(axis=1)
    chord = 2 * np.sin(angle / 2)
    return float(0.25 + np.mean(np.log(chord * kernel) / chord**2))


def draw(seed: int, each: int) -> Cases:
    rng = np.random.default_rng(seed)
    cases = []
    for ohms in (0.01, 10, 25, 50, 100, 500):
        for n in (20, 40):
            for sigma in (0, 1, 2, 4, None, None) * each:
                if sigma is None:
                    code = generators.shapes_code(rng, n)
                else:
                    code = generators.field_code(rng, n, rng.uniform(0.2, 0.8), sigma * n / 40)
                cases.append((rules.repair(code, 1), ohms))
    return cases


def solve(cases: Cases, edges: EdgeCorrection, factor: int = 1) -> np.ndarray:
    tables = {n: Tables(DEFAULT_STACK, FREQ_HZ, Grid.of(2 * n * factor), edges) for n in (20, 40)}
    return np.array(
        [
            sweep(
                tables[len(code)], subdivide(code[None], factor), [ohms], 1e-4, [Port(False)]
            ).gamma
            for code, ohms in cases
        ]
    )


def reference(cases: Cases) -> np.ndarray:
    jobs = (delayed(solve)(cases, NO_CORRECTION, factor) for factor in (8, 4, 2))
    eight, four, two = Parallel(n_jobs=-1)(jobs)
    first, second = 2 * four - two, 2 * eight - four
    return second + (second - first) / (2 ** (4 / 3) - 1)


def fit(cases: Cases, truth: np.ndarray, factor: int) -> np.ndarray:
    shift = edge_shift()

    def misfit(free: np.ndarray) -> np.ndarray:
        return (solve(cases, EdgeCorrection(shift, *free), factor) - truth).view(float).ravel()

    def slopes(free: np.ndarray) -> np.ndarray:
        here = misfit(free)
        return np.array([(misfit(free + step) - here) / 0.01 for step in 0.01 * np.eye(3)]).T

    found = least_squares(misfit, [-0.5, 1, 0.05], slopes, loss="soft_l1", f_scale=1e-3, max_nfev=8)
    return np.round([shift, *found.x], 5)


def main() -> None:
    cases = draw(seed=1, each=3)
    truth = reference(cases)
    fitted = Parallel(n_jobs=2)(delayed(fit)(cases, truth, factor) for factor in (1, 2))
    for found, shipped in zip(fitted, (AS_DRAWN, SUBDIVIDED), strict=True):
        print("fitted", found, "shipped", np.array(shipped), flush=True)

    cases = draw(seed=2, each=2)
    truth = reference(cases)
    errors = {
        "plain": abs(solve(cases, NO_CORRECTION) - truth),
        "corrected": abs(solve(cases, AS_DRAWN) - truth),
        "corrected, half the pixel": abs(solve(cases, SUBDIVIDED, 2) - truth),
    }
    print("median / largest error in Γ:", ", ".join(errors))
    groups = np.array([(len(code), ohms) for code, ohms in cases])
    for group in np.unique(groups, axis=0):
        worst = [error[(groups == group).all(axis=1)].max(axis=1) for error in errors.values()]
        figures = "   ".join(f"{np.median(each):.4f} / {each.max():.4f}" for each in worst)
        print(f"n = {group[0]:g}, {group[1]:6g} Ω/sq   {figures}")


if __name__ == "__main__":
    main()
