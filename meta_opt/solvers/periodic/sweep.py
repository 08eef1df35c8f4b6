"""One pattern on one grid at every frequency: solve a few, project, and check the rest."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.periodic import krylov
from meta_opt.solvers.periodic.guided import GuidedModes
from meta_opt.solvers.periodic.interpolated import InterpolatedModel
from meta_opt.solvers.periodic.network import binary_network
from meta_opt.solvers.periodic.reduced import ReducedModel
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES, kernel, load, store

Model = ReducedModel | InterpolatedModel
Observer = Callable[[tuple[int, ...], np.ndarray], None]
"""Is given four frequencies' indices, and their currents."""

_RESTARTS = (60, 120, 240, 500, 1000, 2000)
_MOST_BLOCKS, _MOST_COSTLY_BLOCKS = 4, 8  # in a model; more pay where an iteration costs more
_SHARP_MARGIN = 10  # near a sharp resonance, the error estimate runs low
_LOW_LOSS_OHMS, _DAMPED_OHMS = 10.0, 20.0
_FIRST_SNAPSHOTS = (0.25, 0.55, 0.8, 1.0)  # of the band; higher frequencies hold more detail
_SNAPSHOT_MARGIN = 2  # so that the first check nearly always passes


@lru_cache(maxsize=16)
def _schedule(frequencies: bytes, wanted: bytes) -> tuple[tuple[int, ...], ...]:
    """The wanted frequencies' indices, in fours: after the first four, always the farthest left."""
    indices = np.flatnonzero(np.frombuffer(wanted, bool))
    freq = np.frombuffer(frequencies)[indices]
    place = (freq - freq.min()) / (np.ptp(freq) or 1)
    distance = np.where(freq > 0, 2.0, 0.0)  # zero frequency goes last
    order: list[int] = []
    for k in range(len(freq)):
        first = k < len(_FIRST_SNAPSHOTS)
        merit = np.sign(distance) - abs(place - _FIRST_SNAPSHOTS[k]) / 2 if first else distance
        order.append(int(merit.argmax()))
        distance = np.minimum(distance, abs(place - place[order[-1]]))
        distance[order[-1]] = -1
    order += order[-1:] * (-len(order) % FREQUENCIES)
    return tuple(map(tuple, indices[order].reshape(-1, FREQUENCIES).tolist()))


def _damping_ohms(films_ohms: Sequence[complex]) -> float:
    return min(ohms.real - abs(ohms.imag) for ohms in films_ohms)


def is_low_loss(films_ohms: Sequence[complex]) -> bool:
    """Whether some film, such as copper, damps so little that it can resonate sharply."""
    return _damping_ohms(films_ohms) < _LOW_LOSS_OHMS


def sweep(
    tables: Tables,
    pattern: np.ndarray,
    films_ohms: Sequence[complex],
    tolerance: float,
    coarse: Model | None = None,
    wanted: np.ndarray | None = None,
    observe: Observer | None = None,
    is_smooth: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[np.ndarray, Model]:
    """Γ ``(n_freq,)`` of the solved pixels ``(films, y, x)``, to an estimated `tolerance`.

    Frequencies are solved four at a time, each time starting from a model of those before. On a
    quarter grid, once four need no iteration, the model answers for the rest, unless each is to be
    observed. `coarse`, the model that this function returned for the same pattern on half the
    grid, gives the first start. Given the mask `wanted`, only those frequencies are solved.
    `is_smooth` says that guided waves barely touch Γ, as on a board of many cells. `advance` is
    told how many more frequencies are done, as they are.
    """
    network = binary_network(tables, pattern, films_ohms)
    model = (ReducedModel if tables.grid.is_quarter else InterpolatedModel)(tables, network)
    reaction = np.zeros(len(tables.freq_hz), complex)
    block = GuidedModes(tables, network).block if tables.guides_waves else tables.block
    # A sharp resonance could hide between checks, so then every frequency gets one.
    damping = _damping_ohms(films_ohms)
    is_sharp = is_low_loss(films_ohms) or tables.guides_waves
    is_trusted = not is_sharp or (is_smooth and damping >= _DAMPED_OHMS)
    may_answer = is_trusted and not observe and tables.grid.is_quarter
    is_costly, passes = tables.guides_waves or not tables.grid.is_quarter, 0
    most_blocks = _MOST_COSTLY_BLOCKS if is_costly else _MOST_BLOCKS
    allowed = tolerance / (_SHARP_MARGIN if is_sharp else 1)
    wanted = np.ones(len(reaction), bool) if wanted is None else wanted
    has_rooftops = len(network.factor.pixel) > 0
    schedule = _schedule(tables.freq_hz.tobytes(), wanted.tobytes()) if has_rooftops else ()
    # A finer grid has the same resonances, so four snapshots that passed there need no new check.
    is_checked = coarse is not None and coarse.blocks == 1 and bool(wanted.all())
    is_checked &= damping >= _DAMPED_OHMS and may_answer
    left = int(wanted.sum())
    for number, indices in enumerate(schedule):
        if coarse and not number:
            start = _refine(coarse.currents(indices), *tables.grid.shape)
        else:
            start = model.currents(indices)
        limit = allowed / (1 if number or is_checked else _SNAPSHOT_MARGIN)
        iterate = partial(krylov.iterate, block(indices), network, start, limit)
        chosen = list(indices)
        taken, reaction[chosen] = restarted(iterate, tables.freq_hz[chosen], tables.guides_waves)
        if observe:
            observe(indices, start)
        left -= len(set(indices))
        advance(len(set(indices)))
        is_of_use = number < len(schedule) - 1 or may_answer or not number
        if is_of_use and (number == 0 or (taken and model.blocks < most_blocks)):
            model.add(indices, start)
        # The model passes if it needed no iteration, and holds all that did.
        passes += not taken
        if is_checked or (may_answer and passes > is_sharp and model.blocks + passes == number + 1):
            assert isinstance(model, ReducedModel)
            reaction = model.reaction
            break
    advance(left)
    return tables.bare[0] - reaction, model


def restarted(
    iterate: Callable[[int], tuple[int, np.ndarray]], freq_hz: np.ndarray, is_guided: bool = False
) -> tuple[int, np.ndarray]:
    """`iterate` to ever higher limits, each from the true residual, until it converges."""
    total = 0
    for limit in _RESTARTS[2 * is_guided :]:  # guided waves need longer runs
        taken, reaction = iterate(limit)
        total += min(taken, limit)
        if taken <= limit:
            return total, reaction
    ghz = ", ".join(f"{each / 1e9:g}" for each in np.unique(freq_hz))
    raise ConvergenceError(f"the cell solver did not converge in {total:,} iterations at {ghz} GHz")


@kernel
def _refine(coarse: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The same current on pixels of half the size: linear along each rooftop, constant across."""
    sheets, _, tall, wide, _ = coarse.shape
    fine = np.zeros((sheets, 2, rows, columns, FREQUENCIES), np.complex64)
    for sheet in range(sheets):
        source, target = 2 * sheet * tall * wide, 2 * sheet * rows * columns
        for y in range(rows):
            line, next_line = source + y // 2 * wide, source + (y + 1) // 2 % tall * wide
            for x in range(columns):
                low, high = x // 2, (x + 1) // 2 if x < 2 * wide - 1 else 0
                jx = load(coarse, line + low) + load(coarse, line + high)
                low += tall * wide
                jy = load(coarse, line + low) + load(coarse, next_line + low)
                store(fine, target + y * columns + x, 0.5 * jx)
                store(fine, target + (rows + y) * columns + x, 0.5 * jy)
    return fine
