"""The currents on the film at four frequencies, by preconditioned COCG in single precision.

The system is complex symmetric. Current loops see little more than the film's resistance, while
currents that leave charge see a reactance hundreds of times larger, so the preconditioner splits
the two exactly (through the film's own Laplacian) and inverts each with its own impedance.
"""

import numpy as np

from meta_opt.solvers.lanes import (
    FREQUENCIES,
    conj_times,
    inner,
    kernel,
    load,
    reciprocal,
    store,
    times,
    zero,
)
from meta_opt.solvers.periodic import laplacian
from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Block
from meta_opt.solvers.periodic.transforms import CHARGE, transform

# Single precision splits loops from charges to about 1e-5, which bounds their usable contrast.
_SMALLEST_LOOP = 1e-4


@inner
def _apply(block: Block, network: Network, current: np.ndarray, field: np.ndarray) -> None:
    """field = A current."""
    side = current.shape[1]
    area = side * side
    z, d, overlap = block.impedance, block.difference, block.overlap
    for axis in range(2):
        transform(block.halves, axis, False, current[axis], field[axis])
    for y in range(side):
        for x in range(side):
            at = y * side + x
            jx, jy = load(field, at), load(field, area + at)
            potential = times(load(z, 2 * area + at), d[y] * jy - d[x] * jx)
            ex = times(load(z, at), jx) + network.sheet * overlap[x] * jx
            ey = times(load(z, area + at), jy) + network.sheet * overlap[y] * jy
            store(field, at, ex - d[x] * potential)
            store(field, area + at, ey + d[y] * potential)
    for axis in range(2):
        transform(block.halves, axis, True, field[axis], field[axis])
    g, series = network.conductance.reshape(-1), network.series.reshape(-1)
    for at in range(2 * area):
        store(field, at, load(field, at) * np.float32(g[at] > 0) + series[at] * load(current, at))


@inner
def _add_gradient(g: np.ndarray, potential: np.ndarray, scale: float, current: np.ndarray) -> None:
    """current += scale g D^T potential, where D is the divergence."""
    side = potential.shape[0]
    area, sign = side * side, np.float32(scale)
    for at in range(area - side):
        here = load(potential, at)
        left = load(potential, at - 1) if at else zero(potential)
        store(current, at, load(current, at) + sign * g[at] * (left - here))
    for at in range(side, area - side):
        step = load(potential, at - side) - load(potential, at)
        store(current, area + at, load(current, area + at) + sign * g[area + at] * step)


@inner
def _split(
    block: Block,
    network: Network,
    inverses: np.ndarray,
    residual: np.ndarray,
    step: np.ndarray,
    potential: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Begin step = B residual, and put the residual's energy in loops and in charges in `energy`.

    `step` gets the loops, and `potential` the charge's modes for `_add_charges`.
    """
    side = residual.shape[1]
    area = side * side
    g = network.conductance.reshape(-1)
    for at in range(2 * area):
        store(step, at, g[at] * load(residual, at))
    for at in range(area - side):
        across = load(step, at + 1) - load(step, at)
        store(potential, at, across + load(step, area + at + side) - load(step, area + at))
    laplacian.solve(network.factor, potential)
    _add_gradient(g, potential, -1.0, step)

    loops = charges = zero(step)
    loop_inverse = load(inverses, area)
    for at in range(2 * area):
        value = load(step, at)
        loops += conj_times(value, value)
        store(step, at, times(loop_inverse, value))
    transform(block.halves, CHARGE, False, potential, potential)
    for at in range(area):
        value = load(potential, at)
        charge = times(load(inverses, at), value)
        charges += conj_times(value, charge)
        store(potential, at, charge)
    store(energy, 0, times(load(inverses, area + 1), loops))
    store(energy, 1, charges)


@inner
def _add_charges(block: Block, network: Network, charge: np.ndarray, step: np.ndarray) -> None:
    """Add to `step` the loop-free current that leaves the given modes of charge."""
    transform(block.halves, CHARGE, True, charge, charge)
    laplacian.solve(network.factor, charge)
    _add_gradient(network.conductance.reshape(-1), charge, 1.0, step)


@inner
def _scale(
    inverses: np.ndarray, residual: np.ndarray, step: np.ndarray, energy: np.ndarray
) -> None:
    """step = residual over the diagonal."""
    total = zero(step)
    for at in range(residual.size // FREQUENCIES):
        value = load(residual, at)
        scaled = times(load(inverses, at), value)
        total += conj_times(value, scaled)
        store(step, at, scaled)
    store(energy, 0, total)


@inner
def _inverses(block: Block, network: Network, is_split: bool) -> np.ndarray:
    """The admittances that `_split` or `_scale` multiplies by."""
    side = len(block.difference)
    area = side * side
    inverses = np.zeros((2 * area, FREQUENCIES), np.complex64)
    for lane in range(FREQUENCIES):
        inverses[area + 2, lane] = 1
    one = load(inverses, area + 2)
    if not is_split:
        series = network.series.reshape(-1)
        for at in range(2 * area):
            resistance = network.sheet + series[at]
            store(inverses, at, reciprocal(load(block.diagonal, 0) + resistance * one))
        return inverses
    d = block.difference
    for y in range(side):
        for x in range(1, side):
            resistance = network.sheet / (d[x] ** 2 + d[y] ** 2)
            at = y * side + x
            store(inverses, at, reciprocal(load(block.star, at) + resistance * one))
    for lane in range(FREQUENCIES):
        loop = network.sheet + block.loop[lane]
        inverses[area, lane] = 1 / (
            loop * max(1, _SMALLEST_LOOP * abs(block.diagonal[lane] / loop))
        )
        inverses[area + 1, lane] = 1 / loop
    return inverses


@inner
def _dot(a: np.ndarray, b: np.ndarray, out: np.ndarray, row: int) -> None:
    """out[row] = a^T b, with no conjugate."""
    total = zero(a)
    for at in range(a.size // FREQUENCIES):
        total += times(load(a, at), load(b, at))
    store(out, row, total)


@kernel
def iterate(
    block: Block, network: Network, current: np.ndarray, tolerance: np.ndarray, limit: int
) -> tuple[int, np.ndarray]:
    """Improve `current` ``(2, n + 1, n + 1, 4)`` in place, for a unit field along x.

    Stops when each frequency's estimated error in the mean current is within `tolerance` ``(4,)``.
    Returns the iterations taken (above `limit` on failure) and the stationary mean current
    2 b^T x - x^T A x, whose error is the square of the current's.
    """
    side = current.shape[1]
    area, pixels = side * side, (side - 1) ** 2
    is_split = len(network.factor.pixel) > 0
    inverses = _inverses(block, network, is_split)
    work = np.zeros((3, 2, side, side, FREQUENCIES), np.complex64)
    residual, direction, field = work[0], work[1], work[2]
    charge = np.zeros((side, side, FREQUENCIES), np.complex64)
    scalars = np.zeros((8, FREQUENCIES), np.complex64)
    rho, last_rho, curvature, length, one = 2, 3, 4, 5, 6  # rows 0 and 1 hold the energies
    for lane in range(FREQUENCIES):
        scalars[one, lane] = 1

    g = network.conductance.reshape(-1)
    if current.any():
        _apply(block, network, current, field)
    for at in range(2 * area):
        drive = 1 / g[at] if at < area and g[at] > 0 else 0.0
        store(residual, at, drive * load(scalars, one) - load(field, at))

    active = np.zeros(FREQUENCIES, np.bool_)
    taken = 0
    while True:
        if is_split:
            _split(block, network, inverses, residual, field, charge, scalars)
        else:
            _scale(inverses, residual, field, scalars)
        unfinished = False
        for lane in range(FREQUENCIES):
            error = (abs(scalars[0, lane]) + abs(scalars[1, lane])) / pixels
            unfinished |= not error <= tolerance[lane]
            # A frequency far past its tolerance rests, lest rounding noise steer it.
            active[lane] = error > 1e-3 * tolerance[lane] and (taken == 0 or active[lane])
        if not unfinished:
            break
        taken += 1
        if taken > limit:
            break
        if is_split:
            _add_charges(block, network, charge, field)
        _dot(residual, field, scalars, rho)
        for lane in range(FREQUENCIES):
            usable = active[lane] and scalars[last_rho, lane] != 0
            scalars[length, lane] = scalars[rho, lane] / scalars[last_rho, lane] if usable else 0
            scalars[last_rho, lane] = scalars[rho, lane]
        beta = load(scalars, length)
        for at in range(2 * area):
            store(direction, at, load(field, at) + times(beta, load(direction, at)))
        _apply(block, network, direction, field)
        _dot(direction, field, scalars, curvature)
        for lane in range(FREQUENCIES):
            usable = active[lane] and scalars[curvature, lane] != 0
            scalars[length, lane] = scalars[rho, lane] / scalars[curvature, lane] if usable else 0
        alpha = load(scalars, length)
        for at in range(2 * area):
            store(current, at, load(current, at) + times(alpha, load(direction, at)))
            store(residual, at, load(residual, at) - times(alpha, load(field, at)))

    # Summed in double precision, since a long single-precision sum drifts by 1e-4.
    mean = np.zeros(FREQUENCIES, np.complex128)
    x, r = current.reshape(-1, FREQUENCIES), residual.reshape(-1, FREQUENCIES)
    for at in range(2 * area):
        if g[at] > 0:
            drive = 1 / g[at] if at < area else 0.0
            for lane in range(FREQUENCIES):
                mean[lane] += x[at, lane] * (r[at, lane] + drive)
    for lane in range(FREQUENCIES):
        mean[lane] *= 1 / pixels
    return taken, mean
