"""One pattern on one grid at every frequency: solve a few, project, and check the rest."""

from functools import lru_cache

import numpy as np

from meta_opt.errors import ConvergenceError
from meta_opt.solvers.lanes import FREQUENCIES, kernel, load, store
from meta_opt.solvers.periodic import krylov
from meta_opt.solvers.periodic.network import Network, binary_network
from meta_opt.solvers.periodic.reduced import ReducedModel
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.vacuum import ETA0_OHM

_RESTARTS = (60, 120, 240, 500, 1000, 2000)
_MAX_BASIS_BLOCKS = 4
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


def sweep(
    tables: Tables,
    quarter: np.ndarray,
    sheet_ohms: float,
    tolerance: float,
    coarse: ReducedModel | None = None,
    wanted: np.ndarray | None = None,
) -> tuple[np.ndarray, ReducedModel]:
    """Γ ``(n_freq,)`` of a boolean ``(n, n)`` quarter, to an estimated error of `tolerance`.

    Frequencies are solved four at a time, each time starting from the reduced model of those
    before. Once four need no iteration, the model answers for the rest. `coarse`, the model that
    this function returned for the same pattern on half the grid, gives the first start. Given
    the mask `wanted`, the result holds at those frequencies only.
    """
    network = binary_network(quarter, sheet_ohms / ETA0_OHM, tables.edges)
    model = ReducedModel(tables, network)
    mean_current = np.zeros(len(tables.freq_hz), complex)
    # A sharp resonance could hide between checks, so then every frequency gets one.
    is_sharp = sheet_ohms < _LOW_LOSS_OHMS or tables.guides_waves
    allowed = (
        tolerance
        / np.maximum(abs(tables.specular.coupling), 1e-30)
        / (_SHARP_MARGIN if is_sharp else 1)
    )
    wanted = np.ones(len(allowed), bool) if wanted is None else wanted
    has_rooftops = len(network.factor.pixel) > 0
    schedule = _schedule(tables.freq_hz.tobytes(), wanted.tobytes()) if has_rooftops else ()
    # A finer grid has the same resonances, so four snapshots that passed there need no new check.
    is_checked = coarse is not None and coarse.blocks == 1 and bool(wanted.all())
    is_checked &= sheet_ohms >= _DAMPED_OHMS and not is_sharp
    for number, indices in enumerate(schedule):
        start = (
            _refine(coarse.currents(indices)) if coarse and not number else model.currents(indices)
        )
        limit = allowed[list(indices)] / (1 if number or is_checked else _SNAPSHOT_MARGIN)
        taken, mean_current[list(indices)] = converge(tables, indices, network, start, limit)
        if number == 0 or (taken and model.blocks < _MAX_BASIS_BLOCKS):
            model.add(start)
        # The model passes if it needed no iteration, and holds all that did.
        if is_checked or (not taken and not is_sharp and model.blocks == number):
            mean_current = model.mean_current
            break
    return tables.specular.from_current(mean_current), model


def converge(
    tables: Tables,
    indices: tuple[int, ...],
    network: Network,
    current: np.ndarray,
    tolerance: np.ndarray,
) -> tuple[int, np.ndarray]:
    """`krylov.iterate`, restarted from the true residual until it converges or gives up."""
    total = 0
    for limit in _RESTARTS:
        taken, mean_current = krylov.iterate(
            tables.block(indices), network, current, tolerance, limit
        )
        total += taken
        if taken <= limit:
            return total, mean_current
    ghz = ", ".join(f"{tables.freq_hz[k] / 1e9:g}" for k in sorted(set(indices)))
    raise ConvergenceError(
        f"the cell solver did not converge in {sum(_RESTARTS)} iterations at {ghz} GHz"
    )


@kernel
def _refine(coarse: np.ndarray) -> np.ndarray:
    """The same current on pixels of half the size: linear along each rooftop, constant across."""
    side = coarse.shape[1]
    wide = 2 * side - 1
    fine = np.zeros((2, wide, wide, FREQUENCIES), np.complex64)
    for across in range(wide - 1):
        for along in range(wide):
            low, high, line = along // 2, (along + 1) // 2, across // 2
            jx = load(coarse, line * side + low) + load(coarse, line * side + high)
            jy = load(coarse, (side + low) * side + line) + load(
                coarse, (side + high) * side + line
            )
            store(fine, across * wide + along, 0.5 * jx)
            store(fine, (wide + along) * wide + across, 0.5 * jy)
    return fine
