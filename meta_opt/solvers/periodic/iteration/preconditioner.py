"""An approximate inverse of the system, which treats loops of current apart from charges.

Loops see the film's own impedance and an inductance. Currents that leave charge see a reactance
hundreds of times larger. So the two are split exactly, through the film's Laplacian, and each is
divided by its own impedance: charges mode by mode, and loops too where the film has little loss.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.kernels import inner, kernel
from meta_opt.solvers.periodic.band import Band
from meta_opt.solvers.periodic.iteration import laplacian
from meta_opt.solvers.periodic.iteration.modes import Impedances, impedances_of
from meta_opt.solvers.periodic.iteration.network import Network
from meta_opt.solvers.periodic.iteration.transforms import CHARGE, CURRENT, Plan, transform_fields
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import (
    FREQUENCIES,
    ahead,
    conj_times,
    fabs,
    imaginary_part,
    load,
    pointers,
    real_part,
    reciprocal,
    sqrt,
    squared_size,
    store,
    times,
    zero,
)

# Single precision splits loops from charges to about 1e-5, which bounds their usable contrast.
_SMALLEST_LOOP = 1e-4
_KEPT_MODES = 60_000  # in all the preconditioners that one set of tables keeps


class Preconditioner(NamedTuple):
    """For four frequencies."""

    admittances: np.ndarray
    """Of each mode of charge, and then of loops: ``(films, 2, y, x, 4)``.

    For a grey pattern, which has no Laplacian, those of its rooftops: ``(sheets, 2, y, x, 4)``.
    """
    loop_scales: np.ndarray = np.zeros((0, 2, FREQUENCIES), np.complex64)
    """What multiplies the loops in a step, and in the estimate of the error: ``(films, 2, 4)``."""
    has_loop_modes: bool = False
    """Whether loops take their `admittances`, which costs four more transforms."""
    guided_count: int = 0
    guided_places: np.ndarray = np.zeros(0, int)
    guided: np.ndarray = np.zeros((0, 0, FREQUENCIES), np.complex64)
    """U and C of `guided.GuidedModes`, where it is in use."""


class Scratch(NamedTuple):
    """Room for the kernels to work in."""

    potential: np.ndarray
    unknowns: np.ndarray
    lines: np.ndarray
    scalars: np.ndarray
    """Rows 0 and 1 take the energy of a residual's loops and of its charges."""


def preconditioner(
    band: Band,
    sheet: np.ndarray,
    has_loop_modes: bool,
    sources: np.ndarray | None = None,
    squares: np.ndarray | None = None,
) -> Preconditioner:
    """For a binary pattern, at a band of four frequencies.

    A reactive film is given the sign of the reactance beside it, so that no admittance resonates.

    Args:
        band: The frequencies.
        sheet: The films' impedances over eta0: ``(films, 4)``.
        has_loop_modes: Whether loops are divided mode by mode.
        sources: For each mode, the mode whose impedance it takes; by default its own.
        squares: What stands for each mode's dx^2 + dy^2.
    """
    tables, ((reactance, rooftop),) = band.tables, band.typical.swapaxes(1, 2)
    loop = sheet.real + 1j * abs(sheet.imag) + reactance
    contrast = np.maximum(1, _SMALLEST_LOOP * abs(rooftop / loop))
    scales = 1 / np.hstack([loop * contrast, loop]).reshape(-1, 2, FREQUENCIES)
    admittances = np.empty((tables.films, 2, *tables.grid.shape, FREQUENCIES), np.complex64)
    if sources is None or squares is None:
        sources, squares = np.arange(tables.laplacian.size), tables.laplacian.ravel()
    _admittances(
        band.impedances, sheet, band.typical, sources, squares, has_loop_modes, admittances
    )
    return Preconditioner(admittances, scales.astype(np.complex64), has_loop_modes)


def kept_preconditioner(band: Band, sheet: np.ndarray, has_loop_modes: bool) -> Preconditioner:
    """`preconditioner`, which the cells of a batch share where they solve the same frequencies."""
    return band.tables.kept(_recent)(band, sheet.tobytes(), has_loop_modes)


def _recent(tables: Tables) -> Callable[[Band, bytes, bool], Preconditioner]:
    @lru_cache(_KEPT_MODES // (tables.films * tables.laplacian.size))
    def recent(band: Band, sheet: bytes, has_loop_modes: bool) -> Preconditioner:
        ohms = np.frombuffer(bytearray(sheet), np.complex64).reshape(-1, FREQUENCIES)
        return preconditioner(band, ohms, has_loop_modes)

    return recent


@kernel
def _admittances(
    impedances: Impedances,
    sheets: np.ndarray,
    typical: np.ndarray,
    sources: np.ndarray,
    squares: np.ndarray,
    has_loop_modes: bool,
    out: np.ndarray,
) -> None:
    """Those of loops are relative to a typical loop's."""
    z, source, square, area = (
        pointers(impedances),
        pointers(sources),
        pointers(squares),
        len(sources),
    )
    for film in range(z.films):
        own, least = load(sheets, film), load(typical, 2 * film)
        loss, reactance = real_part(own), imaginary_part(fabs(own))
        for at in range(area):
            zx, zy, charge = impedances_of(z, 0, film * (z.films + 1), source[at])
            loop = imaginary_part(sqrt(squared_size(0.5 * (zx + zy))))
            total = (loss - reactance - loop) * (1 / square[at])
            total -= imaginary_part(sqrt(squared_size(charge)))
            store(out, 2 * film * area + at, reciprocal(total))
            if not has_loop_modes:
                continue
            if z.near_place[source[at]] >= 0:  # the layers can cancel a low mode's inductance
                loop += least
            ratio = times(loss + reactance + least, reciprocal(loss + reactance + loop))
            store(out, (2 * film + 1) * area + at, ratio)


@inner
def _add_gradient(
    network: Network, rows: int, columns: int, potential: Any, sign: float, current: Any
) -> None:
    """current += sign g D^T potential, where D is the divergence."""
    area, g, scale = rows * columns, network.conductance, np.float32(sign)
    for sheet in range(network.sheets):
        for y in range(rows):
            row = sheet * area + y * columns
            above = row - columns if y else row + area - columns
            left = load(potential, row + columns - 1)
            for x in range(columns):
                here, at = load(potential, row + x), row + sheet * area + x
                store(current, at, load(current, at) + scale * g[at] * (left - here))
                at, left = at + area, here
                step = load(potential, above + x) - here
                store(current, at, load(current, at) + scale * g[at] * step)


@inner
def _divergence(
    sheets: int, rows: int, columns: int, current: Any, potential: Any, is_taken_away: bool
) -> None:
    """potential = D current, or else potential -= D current."""
    area = rows * columns
    for sheet in range(sheets):
        for y in range(rows):
            row, out = 2 * sheet * area + y * columns, ahead(potential, sheet * area + y * columns)
            below = row + area + columns if y < rows - 1 else row + columns
            right = load(current, row)
            for x in range(columns - 1, -1, -1):
                left = load(current, row + x)
                value = right - left + load(current, below + x) - load(current, row + area + x)
                store(out, x, load(out, x) - value if is_taken_away else value)
                right = left


@inner
def split(
    plans: tuple[Plan, Plan],
    network: Network,
    inverse: Preconditioner,
    residual: Any,
    step: Any,
    scratch: Scratch,
) -> None:
    """Begin step = B residual, and estimate the residual's energy.

    `step` gets the loops, or their modes; the scratch's potential gets the modes of charge.
    """
    rows, columns, sheets, g = plans[0].side, plans[1].side, network.sheets, network.conductance
    area, potential, films = rows * columns, scratch.potential, sheets // network.factor.copies
    for at in range(2 * sheets * area):
        store(step, at, g[at] * load(residual, at))
    _divergence(sheets, rows, columns, step, potential, False)
    laplacian.solve(network.factor, potential, sheets * area, scratch.unknowns, True)
    _add_gradient(network, rows, columns, potential, -1.0, step)
    transform_fields(plans, CHARGE, sheets, False, potential, potential, scratch.lines)
    if inverse.has_loop_modes:
        transform_fields(plans, CURRENT, 2 * sheets, False, step, step, scratch.lines)

    all_loops = charges = zero(step)
    for sheet in range(sheets):
        film, loops = sheet % films, zero(step)
        admittances, scale = (
            ahead(inverse.admittances, 2 * area * film),
            ahead(inverse.loop_scales, 2 * film),
        )
        for at in range(area):
            value = load(potential, sheet * area + at)
            charge = times(load(admittances, at), value)
            charges += conj_times(value, charge)
            store(potential, sheet * area + at, charge)
        for part in range(2 * sheet, 2 * sheet + 2):
            for at in range(area):
                value = loop = load(step, part * area + at)
                if inverse.has_loop_modes:
                    loop = times(load(admittances, area + at), value)
                loops += conj_times(value, loop)
                store(step, part * area + at, times(load(scale, 0), loop))
        all_loops += times(load(scale, 1), loops)
    store(scratch.scalars, 0, all_loops)
    store(scratch.scalars, 1, charges)


@inner
def join(
    plans: tuple[Plan, Plan], network: Network, inverse: Preconditioner, step: Any, scratch: Scratch
) -> None:
    """Finish what `split` began: `step` gets the current that leaves its charge."""
    rows, columns, sheets = plans[0].side, plans[1].side, network.sheets
    potential, area = scratch.potential, rows * columns
    transform_fields(plans, CHARGE, sheets, True, potential, potential, scratch.lines)
    if inverse.has_loop_modes:  # they are no longer quite loops, so their charge is taken out
        transform_fields(plans, CURRENT, 2 * sheets, True, step, step, scratch.lines)
        for at in range(2 * sheets * area):
            store(step, at, network.conductance[at] * load(step, at))
        _divergence(sheets, rows, columns, step, potential, True)
    laplacian.solve(network.factor, potential, sheets * area, scratch.unknowns, False)
    _add_gradient(network, rows, columns, potential, 1.0, step)


@inner
def less_guided(
    plans: tuple[Plan, Plan],
    sheets: int,
    inverse: Preconditioner,
    residual: Any,
    step: Any,
    out: Any,
    lines: Any,
) -> None:
    """out = residual - U^H C U step. `step` is overwritten."""
    places, count = inverse.guided_places, inverse.guided_count
    size = 2 * sheets * plans[0].side * plans[1].side
    transform_fields(plans, CURRENT, 2 * sheets, False, step, step, lines)
    for at in range(size):
        store(out, at, zero(out))
    for i in range(count):
        total = zero(out)
        for j in range(count):
            total += times(load(inverse.guided, i * count + j), load(step, places[j]))
        store(out, places[i], total)
    transform_fields(plans, CURRENT, 2 * sheets, True, out, out, lines)
    for at in range(size):
        store(out, at, load(residual, at) - load(out, at))


@inner
def divide(size: int, inverse: Preconditioner, residual: Any, step: Any, energy: Any) -> None:
    """For a grey pattern: step = residual over the diagonal."""
    total = zero(step)
    for at in range(size):
        value = load(residual, at)
        scaled = times(load(inverse.admittances, at), value)
        total += conj_times(value, scaled)
        store(step, at, scaled)
    store(energy, 0, total)
    store(energy, 1, zero(step))
