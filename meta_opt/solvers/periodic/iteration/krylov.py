"""The currents on the films at four frequencies, by preconditioned COCG in single precision.

The system is complex symmetric, once an oblique wave's rooftops are paired by `grid.partners`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.kernels import inner, kernel
from meta_opt.solvers.periodic.iteration.modes import Impedances, multiply
from meta_opt.solvers.periodic.iteration.network import Network
from meta_opt.solvers.periodic.iteration.preconditioner import (
    Preconditioner,
    Scratch,
    divide,
    join,
    less_guided,
    split,
)
from meta_opt.solvers.periodic.iteration.transforms import (
    CURRENT,
    Plan,
    line_scratch,
    transform_fields,
)
from meta_opt.solvers.simd import (
    FREQUENCIES,
    ahead,
    aligned,
    load,
    pointers,
    store,
    times,
    times_j,
    zero,
)

RESTARTS = (70, 120, 240, 500, 1000, 2000)
_RHO, _LAST_RHO, _CURVATURE, _LENGTH, _ACTIVE = range(2, 7)  # rows of the scratch's scalars


class Workspace(NamedTuple):
    """What `iterate` needs of a pattern on a grid, at any frequencies."""

    plans: tuple[Plan, Plan]
    network: Network
    pixels: int
    fields: np.ndarray
    """The direction of search, and two more fields."""
    scratch: Scratch

    @classmethod
    def of(cls, plans: tuple[Plan, Plan], network: Network, pixels: int) -> Workspace:
        size = network.conductance.size
        room = aligned((9 * size // 2 + _ACTIVE + 2,), None)
        fields, potential, unknowns = room[: 3 * size], room[3 * size :], room[7 * size // 2 :]
        scratch = Scratch(potential, unknowns, line_scratch(plans), room[-_ACTIVE - 1 :])
        return cls(plans, network, pixels * network.factor.copies, fields, scratch)


@inner
def _apply(
    work: Workspace, z: Impedances, sheet: Any, current: Any, modes: Any, field: Any
) -> None:
    """field = A current. With one film, the scratch `modes` may be `field` itself."""
    network, size = work.network, 2 * z.films * z.rows * z.columns
    transform_fields(
        work.plans, CURRENT, 2 * network.sheets, False, current, modes, work.scratch.lines
    )
    for copy in range(network.factor.copies):
        multiply(z, 0, sheet, ahead(modes, copy * size), ahead(field, copy * size))
    transform_fields(
        work.plans, CURRENT, 2 * network.sheets, True, field, field, work.scratch.lines
    )
    for at in range(size * network.factor.copies):
        value, series = load(current, at), network.series[at]
        added = series.real * value + series.imag * times_j(value)
        store(field, at, load(field, at) * np.float32(network.conductance[at] > 0) + added)


@inner
def _dot(network: Network, area: int, a: Any, b: Any) -> Any:
    """a^T R b, with no conjugate."""
    total = zero(a)
    for part in range(2 * network.sheets):
        some = zero(a)
        for at in range(part * area, (part + 1) * area):
            some += times(load(a, at), load(b, network.partner[at]))
        total += some * (network.twist if part & 1 else 1.0)
    return total


@inner
def _ratio(scalars: Any, below: int) -> Any:
    """Rho over another row, in double precision; zero for a frequency that rests."""
    for lane in range(FREQUENCIES):
        divisor = np.complex128(scalars[below * FREQUENCIES + lane])
        size = divisor.real * divisor.real + divisor.imag * divisor.imag
        scale = scalars[_ACTIVE * FREQUENCIES + lane].real / size if size > 0 else 0.0
        value = scalars[_RHO * FREQUENCIES + lane] * divisor.conjugate() * scale
        scalars[_LENGTH * FREQUENCIES + lane] = value
    return load(scalars, _LENGTH)


@kernel
def iterate(
    workspace: Workspace,
    impedances: Impedances,
    preconditioner: Preconditioner,
    sheets: np.ndarray,
    drives: np.ndarray,
    currents: np.ndarray,
    residuals: np.ndarray,
    tolerances: np.ndarray,
    has_start: bool,
    limit: int,
) -> int:
    """Improve the currents ``(sheets, 2, y, x, 4)`` in place, and leave their residuals.

    The films' impedances `sheets` are ``(films, 4)``, and `drives` are ``(2 films, 4)``, or a
    row for each rooftop. It stops when each frequency's estimated error in the reaction is within
    its tolerance, and returns the iterations taken: above `limit` on failure. Without a start, the
    currents must be zero.
    """
    work, z, inverse, sheet = pointers((workspace, impedances, preconditioner, sheets))
    drive, current, residual, allowed = pointers((drives, currents, residuals, tolerances))
    plans, network, scratch, scalars = work.plans, work.network, work.scratch, work.scratch.scalars
    area, g = z.rows * z.columns, network.conductance
    size, is_binary = 2 * network.sheets * area, network.factor.size > 0
    direction, field = work.fields, ahead(work.fields, size)
    modes = ahead(field, size * (z.films > 1 or inverse.guided_count > 0))

    is_uniform = len(drives) == 2 * z.films
    if has_start:
        _apply(work, z, sheet, current, modes, field)
    for part in range(2 * network.sheets):
        for at in range(part * area, (part + 1) * area):
            value = load(drive, part % (2 * z.films) if is_uniform else at)
            value *= np.float32(1) / g[at] if g[at] > 0 else np.float32(0)
            store(residual, at, value - load(field, at) if has_start else value)

    store(scalars, _LAST_RHO, zero(scalars))
    for taken in range(limit + 1):
        if not is_binary:
            divide(size, inverse, residual, field, scalars)
        for again in range(is_binary * (1 + (inverse.guided_count > 0))):
            if again:
                join(plans, network, inverse, field, scratch)
                less_guided(plans, network.sheets, inverse, residual, field, modes, scratch.lines)
            split(plans, network, inverse, modes if again else residual, field, scratch)
        is_finished = True
        for lane in range(FREQUENCIES):
            error = (abs(scalars[lane]) + abs(scalars[FREQUENCIES + lane])) / work.pixels
            is_finished &= error <= allowed[lane]
            # A frequency far past its tolerance rests, lest rounding noise steer it.
            at = _ACTIVE * FREQUENCIES + lane
            scalars[at] = 1.0 * (
                error > 1e-3 * allowed[lane] and (not taken or scalars[at].real > 0)
            )
        if is_finished:
            return taken
        if taken == limit:
            break
        if is_binary:
            join(plans, network, inverse, field, scratch)
        store(scalars, _RHO, _dot(network, area, residual, field))
        beta = _ratio(scalars, _LAST_RHO)
        store(scalars, _LAST_RHO, load(scalars, _RHO))
        for at in range(size):
            step = load(field, at)
            store(direction, at, step + times(beta, load(direction, at)) if taken else step)
        _apply(work, z, sheet, direction, modes, field)
        store(scalars, _CURVATURE, _dot(network, area, direction, field))
        alpha = _ratio(scalars, _CURVATURE)
        for at in range(size):
            store(current, at, load(current, at) + times(alpha, load(direction, at)))
            store(residual, at, load(residual, at) - times(alpha, load(field, at)))
    return limit + 1


def restarted(
    run: Callable[[bool, int], int], has_start: bool, freq_hz: np.ndarray, is_guided: bool = False
) -> int:
    """`run` the iteration to ever higher limits, each from the true residual, until it converges.

    Returns:
        The iterations taken.

    Raises:
        ConvergenceError: Naming the frequencies, if the last limit is passed too.
    """
    total = 0
    for limit in RESTARTS[2 * is_guided :]:  # guided waves need longer runs
        taken = run(has_start or total > 0, limit)
        total += min(taken, limit)
        if taken <= limit:
            return total
    ghz = ", ".join(f"{each / 1e9:g}" for each in np.unique(freq_hz))
    raise ConvergenceError(f"the cell solver did not converge in {total:,} iterations at {ghz} GHz")
