"""Time the surface solver beside bempp-cl, warm and on one thread.

    python benchmarks/bempp_plate.py

It needs `pip install bempp-cl pyopencl` and `apt-get install pocl-opencl-icd`. bempp's time leaves
out its grid, spaces and right-hand sides. Ours includes all that, and the checks of the mesh.
Ours is in single precision on these meshes, so only bempp's single precision gives a ratio.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", POCL_MAX_PTHREAD_COUNT="1")

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import bempp_cl.api as bempp
import numpy as np
from scipy.linalg import lu_factor, lu_solve

from meta_opt.formats.obj import read_obj
from meta_opt.geometry.mesh import Mesh
from meta_opt.solvers.surface.directions import on_cuts, total_dbsm, unit_vectors
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.solvers.vacuum import C0_M_PER_S

MESHES = Path(__file__).resolve().parents[1] / "tests" / "data" / "bempp"
FREQ_HZ, CUTS = 300e6, on_cuts(np.array([0, 90]), np.arange(181))
K = 2 * np.pi * FREQ_HZ / C0_M_PER_S


def lit(axis: int) -> Callable:
    @bempp.complex_callable
    def trace(x, normal, domain, result):
        field = np.zeros(3, np.complex128)
        field[axis] = np.exp(-1j * K * x[2])
        result[:] = np.cross(field, normal)

    return trace


def by_bempp(mesh: Mesh, precision: str) -> Callable[[], np.ndarray]:
    grid = bempp.Grid(mesh.vertices_m.T, mesh.triangles.T)
    rwg, snc = (bempp.function_space(grid, kind, 0) for kind in ("RWG", "SNC"))
    waves = (bempp.GridFunction(rwg, fun=lit(axis), dual_space=snc) for axis in (0, 1))
    sides = np.transpose([each.projections(snc) for each in waves])
    outward = unit_vectors(CUTS)[..., 0, :].reshape(-1, 3).T
    options = {"device_interface": "opencl", "precision": precision}

    def solve() -> np.ndarray:
        operator = bempp.operators.boundary.maxwell.electric_field(rwg, rwg, snc, K, **options)
        matrix = operator.weak_form().to_dense()
        currents = lu_solve(lu_factor(matrix, check_finite=False), sides.astype(matrix.dtype))
        far = bempp.operators.far_field.maxwell.electric_field(rwg, outward, K, **options)
        fields = [far * bempp.GridFunction(rwg, coefficients=each) for each in currents.T]
        return total_dbsm(np.sqrt(4 * np.pi) * np.transpose(fields, (2, 0, 1))).reshape(2, -1, 2)

    return solve


def timed(job: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """The median of five, after one to warm up."""
    result, seconds = job(), []
    for _ in range(5):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for file in ("bent.obj", "bent_fine.obj"):
        mesh = read_obj(MESHES / file)
        our_s, ours = timed(
            lambda m=mesh: total_dbsm(SheetSolver(m, FREQ_HZ).solve().far_field(CUTS))
        )
        print(f"{SheetSolver(mesh, FREQ_HZ).unknowns:,} unknowns: ours takes {our_s:.3f} s")
        for precision in ("single", "double"):
            their_s, theirs = timed(by_bempp(mesh, precision))
            apart = abs(ours - theirs)[theirs > theirs.max(axis=(0, 1)) - 40].max()
            ratio = f", {their_s / our_s:.1f} times as long" if precision == "single" else ""
            print(
                f"  bempp in {precision}: {their_s:.2f} s{ratio}; {apart:.4f} dB apart", flush=True
            )
