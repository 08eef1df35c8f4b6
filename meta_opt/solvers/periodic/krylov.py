"""The currents on the films at four frequencies, by preconditioned COCG in single precision.

The system is complex symmetric, once an oblique wave's rooftops are paired by `grid.partners`.
Current loops see little more than the film's resistance, while currents that leave charge see a
reactance hundreds of times larger, so the preconditioner splits the two exactly (through the
film's own Laplacian) and inverts each with its own impedance.
"""

import numpy as np

from meta_opt.solvers.periodic import laplacian
from meta_opt.solvers.periodic.network import Network
from meta_opt.solvers.periodic.tables import Block
from meta_opt.solvers.periodic.transforms import CHARGE, transform
from meta_opt.solvers.simd import (
    FREQUENCIES,
    conj_times,
    inner,
    kernel,
    load,
    reciprocal,
    store,
    times,
    times_j,
    zero,
)

# Single precision splits loops from charges to about 1e-5, which bounds their usable contrast.
_SMALLEST_LOOP = 1e-4
_SIXTH = np.float32(1 / 6)


@inner
def _transform_all(block: Block, adjoint: bool, source: np.ndarray, target: np.ndarray) -> None:
    for sheet in range(len(source)):
        for axis in range(2):
            transform(block.plans, axis, adjoint, source[sheet, axis], target[sheet, axis])


@inner
def _apply(
    block: Block, network: Network, current: np.ndarray, modes: np.ndarray, field: np.ndarray
) -> None:
    """field = A current. With one film, the scratch `modes` may be `field` itself."""
    sheets, _, rows, columns, _ = current.shape
    area, films, z = rows * columns, len(block.impedance), block.impedance
    difference_y, difference_x = block.difference_y, block.difference_x
    _transform_all(block, False, current, modes)
    for sheet in range(sheets):
        film, own, out = sheet % films, load(network.sheet, sheet), 2 * area * sheet
        for apart in range(films):
            other = (film + apart) % films
            source, table = out + 2 * area * (other - film), 3 * area * (film * films + other)
            for y in range(rows):
                dy = load(difference_y, y)
                own_y = own - own * (dy * dy * _SIXTH)
                for x in range(columns):
                    at, dx = y * columns + x, load(difference_x, x)
                    jx, jy = load(modes, source + at), load(modes, source + area + at)
                    potential = times(load(z, table + 2 * area + at), dy * jy - dx * jx)
                    zx, zy = load(z, table + at), load(z, table + area + at)
                    ex, ey = zero(z) - dx * potential, dy * potential
                    if apart:
                        ex, ey = ex + load(field, out + at), ey + load(field, out + area + at)
                    else:
                        zx, zy = zx + own - own * (dx * dx * _SIXTH), zy + own_y
                    store(field, out + at, ex + times(zx, jx))
                    store(field, out + area + at, ey + times(zy, jy))
    _transform_all(block, True, field, field)
    g, series = network.conductance.reshape(-1), network.series.reshape(-1)
    for at in range(len(g)):
        value = load(current, at)
        added = series[at].real * value + series[at].imag * times_j(value)
        store(field, at, load(field, at) * np.float32(g[at] > 0) + added)


@inner
def _add_gradient(g: np.ndarray, potential: np.ndarray, scale: float, current: np.ndarray) -> None:
    """current += scale g D^T potential, where D is the divergence."""
    sheets, rows, columns, _ = potential.shape
    area, sign = rows * columns, np.float32(scale)
    for sheet in range(sheets):
        for y in range(rows):
            row = sheet * area + y * columns
            above = row - columns if y else row + area - columns
            left = load(potential, row + columns - 1)
            for x in range(columns):
                here, at = load(potential, row + x), np.uint64(row + sheet * area + x)
                store(current, at, load(current, at) + sign * g[at] * (left - here))
                at, left = at + np.uint64(area), here
                step = load(potential, above + x) - here
                store(current, at, load(current, at) + sign * g[at] * step)


@inner
def _divergence(current: np.ndarray, potential: np.ndarray) -> None:
    sheets, rows, columns, _ = potential.shape
    area = rows * columns
    for sheet in range(sheets):
        for y in range(rows):
            row = 2 * sheet * area + y * columns
            below = row + area + columns if y < rows - 1 else row + columns
            right = load(current, row)
            for x in range(columns - 1, -1, -1):
                left = load(current, row + x)
                down = load(current, below + x) - load(current, row + area + x)
                store(potential, row - sheet * area + x, right - left + down)
                right = left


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
    area, g = block.laplacian.size, network.conductance.reshape(-1)
    for at in range(len(g)):
        store(step, at, g[at] * load(residual, at))
    _divergence(step, potential)
    laplacian.solve(network.factor, potential)
    _add_gradient(g, potential, -1.0, step)

    all_loops = charges = zero(step)
    for sheet in range(len(step)):
        first, loops = 2 * area * sheet, zero(step)
        loop_inverse = load(inverses, first + area)
        for at in range(first, first + 2 * area):
            value = load(step, at)
            loops += conj_times(value, value)
            store(step, at, times(loop_inverse, value))
        all_loops += times(load(inverses, first + area + 1), loops)
        transform(block.plans, CHARGE, False, potential[sheet], potential[sheet])
        for at in range(area):
            value = load(potential, sheet * area + at)
            charge = times(load(inverses, first + at), value)
            charges += conj_times(value, charge)
            store(potential, sheet * area + at, charge)
    store(energy, 0, all_loops)
    store(energy, 1, charges)


@inner
def _add_charges(block: Block, network: Network, charge: np.ndarray, step: np.ndarray) -> None:
    """Add to `step` the loop-free current that leaves the given modes of charge."""
    for sheet in range(len(charge)):
        transform(block.plans, CHARGE, True, charge[sheet], charge[sheet])
    laplacian.solve(network.factor, charge)
    _add_gradient(network.conductance.reshape(-1), charge, 1.0, step)


@kernel
def halves(block: Block, network: Network, modes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The modes of the loops and of the charge that `_split` finds in a field of these modes."""
    loops, charge = np.empty_like(modes), np.empty_like(modes[:, 0].copy())
    ones = np.ones((modes.size // FREQUENCIES, FREQUENCIES), np.complex64)
    _transform_all(block, True, modes, modes)
    _split(block, network, ones, modes, loops, charge, ones[:2].copy())
    _transform_all(block, False, loops, loops)
    return loops, charge


@inner
def _less_guided(block: Block, residual: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
    """out = residual - U^H C U step. `step` is overwritten."""
    places, size = block.guided_places, out.size // FREQUENCIES
    _transform_all(block, False, step, step)
    for at in range(size):
        store(out, at, zero(out))
    for i in range(len(places)):
        total = zero(out)
        for j in range(len(places)):
            total += times(load(block.guided, i * len(places) + j), load(step, places[j]))
        store(out, places[i], total)
    _transform_all(block, True, out, out)
    for at in range(size):
        store(out, at, load(residual, at) - load(out, at))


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


@kernel
def inverses(block: Block, network: Network, is_split: bool) -> np.ndarray:
    """The admittances that `_split` or `_scale` multiplies by.

    A reactive film is given the sign of the reactance beside it, so that none of them resonates.
    """
    area, squares = block.laplacian.size, block.laplacian.reshape(-1)
    series = network.series.reshape(-1)
    out = np.zeros((len(series), FREQUENCIES), np.complex64)
    scratch = np.ones((2, FREQUENCIES), np.complex64)
    one = load(scratch, 1)
    for sheet in range(len(network.sheet)):
        film, first, own = sheet % len(block.loop), 2 * area * sheet, network.sheet[sheet, 0]
        for lane in range(FREQUENCIES):
            scratch[0, lane] = complex(own.real, -abs(own.imag))
        capacitive = load(scratch, 0)
        if not is_split:
            diagonal = load(block.diagonal, film) + capacitive
            for at in range(first, first + 2 * area):
                store(out, at, reciprocal(diagonal + series[at].real * one))
            continue
        for at in range(area):
            total = load(block.star, film * area + at) + capacitive * (1 / squares[at])
            store(out, first + at, reciprocal(total))
        for lane in range(FREQUENCIES):
            loop = complex(own.real, abs(own.imag)) + block.loop[film, lane]
            contrast = max(1, _SMALLEST_LOOP * abs(block.diagonal[film, lane] / loop))
            out[first + area, lane] = 1 / (loop * contrast)
            out[first + area + 1, lane] = 1 / loop
    return out


@inner
def _dot(network: Network, a: np.ndarray, b: np.ndarray, out: np.ndarray, row: int) -> None:
    """out[row] = a^T R b, with no conjugate."""
    area, partner, total = a.shape[2] * a.shape[3], network.partner, zero(a)
    for part in range(2 * len(a)):
        some = zero(a)
        for at in range(np.uint64(part * area), np.uint64((part + 1) * area)):
            some += times(load(a, at), load(b, partner[at]))
        total += some * (network.twist if part % 2 else 1.0)
    store(out, row, total)


@kernel
def iterate(
    block: Block, network: Network, current: np.ndarray, tolerance: float, limit: int
) -> tuple[int, np.ndarray]:
    """Improve `current` ``(sheets, 2, y, x, 4)`` in place.

    Stops when each frequency's estimated error in the reaction b^T x is within `tolerance`.
    Returns the iterations taken (above `limit` on failure) and the stationary reaction
    2 b^T x - x^T A x, whose error is the square of the current's.
    """
    sheets, _, rows, columns, _ = current.shape
    area, films, size = rows * columns, len(block.drive), 2 * sheets * rows * columns
    pixels = block.pixels * (sheets // films)
    is_split = len(network.factor.pixel) > 0
    admittances = inverses(block, network, is_split)
    is_guided = len(block.guided) > 0
    work = np.zeros(
        (3 + (films > 1 or is_guided), sheets, 2, rows, columns, FREQUENCIES), np.complex64
    )
    residual, direction, field, modes = work[0], work[1], work[2], work[-1]
    charge = np.zeros((sheets, rows, columns, FREQUENCIES), np.complex64)
    scalars = np.zeros((8, FREQUENCIES), np.complex64)
    rho, last_rho, curvature, length = 2, 3, 4, 5  # rows 0 and 1 hold the energies

    g = network.conductance.reshape(-1)
    if current.any():
        _apply(block, network, current, modes, field)
    for part in range(2 * sheets):
        drive = load(block.drive, part % (2 * films))
        for at in range(part * area, (part + 1) * area):
            share = 1 / g[at] if g[at] > 0 else 0.0
            store(residual, at, share * drive - load(field, at))

    active = np.zeros(FREQUENCIES, np.bool_)
    taken = 0
    while True:
        if is_split:
            _split(block, network, admittances, residual, field, charge, scalars)
        else:
            _scale(admittances, residual, field, scalars)
        if is_guided:
            _add_charges(block, network, charge, field)
            _less_guided(block, residual, field, modes)
            _split(block, network, admittances, modes, field, charge, scalars)
        unfinished = False
        for lane in range(FREQUENCIES):
            error = (abs(scalars[0, lane]) + abs(scalars[1, lane])) / pixels
            unfinished |= not error <= tolerance
            # A frequency far past its tolerance rests, lest rounding noise steer it.
            active[lane] = error > 1e-3 * tolerance and (taken == 0 or active[lane])
        if not unfinished:
            break
        taken += 1
        if taken > limit:
            break
        if is_split:
            _add_charges(block, network, charge, field)
        _dot(network, residual, field, scalars, rho)
        for lane in range(FREQUENCIES):
            usable = active[lane] and scalars[last_rho, lane] != 0
            scalars[length, lane] = scalars[rho, lane] / scalars[last_rho, lane] if usable else 0
            scalars[last_rho, lane] = scalars[rho, lane]
        beta = load(scalars, length)
        for at in range(size):
            store(direction, at, load(field, at) + times(beta, load(direction, at)))
        _apply(block, network, direction, modes, field)
        _dot(network, direction, field, scalars, curvature)
        for lane in range(FREQUENCIES):
            usable = active[lane] and scalars[curvature, lane] != 0
            scalars[length, lane] = scalars[rho, lane] / scalars[curvature, lane] if usable else 0
        alpha = load(scalars, length)
        for at in range(size):
            store(current, at, load(current, at) + times(alpha, load(direction, at)))
            store(residual, at, load(residual, at) - times(alpha, load(field, at)))

    # b^T x is summed in double precision, since a long single-precision sum drifts by 1e-4.
    _dot(network, current, residual, scalars, rho)
    reaction, x = np.zeros(FREQUENCIES, np.complex128), current.reshape(-1, FREQUENCIES)
    drives = block.drive.reshape(-1, FREQUENCIES)
    for part in range(2 * sheets):
        total = np.zeros(FREQUENCIES, np.complex128)
        for at in range(part * area, (part + 1) * area):
            if g[at] > 0:
                for lane in range(FREQUENCIES):
                    total[lane] += x[at, lane] * (1 / g[at])
        for lane in range(FREQUENCIES):
            reaction[lane] += total[lane] * drives[part % (2 * films), lane]
    for lane in range(FREQUENCIES):
        reaction[lane] = (reaction[lane] + scalars[rho, lane]) * (1 / pixels)
    return taken, reaction
