"""Drawing and solving shapes of a flexible sheet."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.errors import InputError
from meta_opt.geometry.sheets import Bendable, Sheet

if TYPE_CHECKING:
    from meta_opt.solvers.surface.sheet import Currents, SheetSolver

CHUNK = 10
_ONE_AT_A_TIME = threading.RLock()  # a cluster's worker may have several threads


class Shapes(NamedTuple):
    """Solved shapes, one a row."""

    heights_m: np.ndarray
    field_m: np.ndarray
    """The far field ``(count, stored cuts, theta, V or H, theta or phi)``."""

    def rows(self, which: slice | np.ndarray) -> Shapes:
        return Shapes(*(column[which] for column in self))

    def is_converged(self) -> np.ndarray:
        return np.isfinite(self.field_m).all(axis=(1, 2, 3, 4))

    def converged(self) -> Shapes:
        return self.rows(self.is_converged())


@lru_cache(maxsize=1)
def _prepared(sheet: Sheet, mhz: float) -> tuple[Bendable, SheetSolver]:
    """Kept, since a process's first shape pays for factors that serve all the others."""
    from meta_opt.solvers.surface.sheet import SheetSolver

    bendable = sheet.meshed()
    solver = SheetSolver(bendable.flat, mhz * 1e6, sheet.materials)
    try:
        solver.check_bent(bendable.most_stretched().vertices_m)
    except InputError as error:
        raise InputError(f"in the steepest shape that sheet.heights_m allows, {error}") from None
    return bendable, solver


def most_solvers(data: SheetData) -> int:
    """How many processes have the memory for one. It refuses a mesh that the solver would."""
    from meta_opt.solvers.surface.checks import free_bytes

    return max(1, int(free_bytes() / _prepared(data.sheet, data.mhz)[1].memory_bytes))


def currents_on(data: SheetData, heights_m: np.ndarray) -> Currents:
    with _ONE_AT_A_TIME:
        bendable, solver = _prepared(data.sheet, data.mhz)
        return solver.solve(data.incidence_deg, bendable.bent(heights_m).vertices_m)


def currents_and_edge_change(data: SheetData, heights_m: np.ndarray) -> tuple[Currents, Currents]:
    with _ONE_AT_A_TIME:
        currents = currents_on(data, heights_m)
        return currents, currents.edge_change()


def solve_shapes(data: SheetData, heights_m: np.ndarray) -> Shapes:
    """Shapes ``(count, heights)``, in this process."""
    heights_m = np.atleast_2d(data.sheet.checked_shapes(heights_m))
    fields = [currents_on(data, each).far_field(data.directions_deg) for each in heights_m]
    return Shapes(heights_m, np.array(fields, np.complex64))


def solve_chunk(data: SheetData, stream: int, number: int, count: int) -> Shapes:
    """Chunk `number` of a set of `count` shapes. A larger set starts with the same shapes."""
    heights_m = data.sheet.random_shapes(CHUNK, np.random.default_rng([stream, data.seed, number]))
    return solve_shapes(data, heights_m[: count - number * CHUNK])
