"""A few currents for each kind of cell, which stand for all of its rooftops.

They come from small endless boards, in which each cell meets every neighbour that it has in the
panel. The cell solver solves those under random smooth fields, and the principal components of each
kind's currents are its basis.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from meta_opt.geometry.stack import Dielectric, Stack
from meta_opt.solvers.finite.drawing import Drawing
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.periodic.band import Port, whole_band
from meta_opt.solvers.periodic.iteration.currents import Currents
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES, WIDTH, aligned
from meta_opt.solvers.vacuum import per_eta0

_BOARD = 4  # cells along a board's side
_DAMPING = 0.1  # added to each loss tangent, so that no resonance of a board rules its currents
_TOLERANCE = 1e-3
_PATIENCE = 240  # iterations. With that damping, guided modes seldom repay setting them up
_BANDS = 3  # of four frequencies

Map = Callable[..., Iterator[Any]]


class Size(NamedTuple):
    """How large a basis is to be."""

    samples: int
    """The fewest solved currents of each kind of cell."""
    missed: float
    """The share of their energy that it may leave out."""
    least: int = 2 * WIDTH
    """The fewest currents in it."""


def principal_currents(
    drawing: Drawing, freq_hz: np.ndarray, size: Size, each: Map = map
) -> np.ndarray:
    """The basis of each kind of cell, orthonormal in about its energy.

    Args:
        drawing: The panel.
        freq_hz: The frequencies that the bases must serve.
        size: Of the bases.
        each: A `map` to do the work with.

    Returns:
        Real currents ``(kinds, count, films, 2, y, x)``, the strongest first. A kind that has fewer
        ends in zeros.
    """
    rng = np.random.default_rng(0)
    boards = _boards(drawing, math.ceil(size.samples / (2 * FREQUENCIES)), rng)
    bands = min(len(boards), _BANDS)
    some_hz = np.linspace(freq_hz.min(), freq_hz.max(), FREQUENCIES * bands)
    large = _damped(drawing.stack).repeated(_BOARD)
    tables = Tables(large, some_hz, drawing.grid(_BOARD), drawing.edges)
    places = [np.arange(number % bands, len(some_hz), bands) for number in range(len(boards))]
    solved = each(
        lambda *job: _solve(drawing, tables, *job), boards, places, rng.spawn(len(boards))
    )
    currents, kinds = np.concatenate([*solved]), np.ravel(boards)
    weights = _energy_weights(drawing, np.sqrt(freq_hz.min() * freq_hz.max()))
    found = [*each(lambda k: _components(currents[kinds == k], weights), range(len(drawing.cells)))]
    needed = max(int(np.count_nonzero(rest > size.missed)) for _, rest in found)
    count = WIDTH * math.ceil(max(needed, size.least) / WIDTH)
    basis = np.zeros((len(found), count, *currents.shape[2:]), np.float32)
    for own, (components, _) in zip(basis, found, strict=True):
        own[: len(components)] = components[: len(own)]
    return basis


def _damped(stack: Stack) -> Stack:
    damped = (
        each.model_copy(update={"tan_delta": each.tan_delta + _DAMPING})
        if isinstance(each, Dielectric)
        else each
        for each in stack.layers
    )
    return stack.model_copy(update={"layers": tuple(damped)})


def _boards(drawing: Drawing, copies: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Boards that hold so many copies of each kind, and all pairs of neighbours in the panel."""
    framed, count = drawing.framed, len(drawing.with_empty)
    wanted, met = np.zeros((2, 2, count, count), int)  # (along x or y, first, second)
    wanted[0, framed[:, :-1], framed[:, 1:]] = wanted[1, framed[:-1], framed[1:]] = 1
    wanted[:, -1, -1] = 0
    lacking, boards = np.r_[np.full(count - 1, copies), -copies], []
    while (wanted > met).any() or (lacking > 0).any():
        board = np.full((_BOARD, _BOARD), -1)
        for y, x in np.ndindex(board.shape):
            before = ((0, board[y, x - 1]), (1, board[y - 1, x]))
            after = ((0, board[y, (x + 1) % _BOARD]), (1, board[(y + 1) % _BOARD, x]))
            pairs = [(axis, kind, slice(None)) for axis, kind in before if kind >= 0]
            pairs += [(axis, slice(None), kind) for axis, kind in after if kind >= 0]
            is_new = wanted > met
            gain = sum(4 * is_new[pair] + wanted[pair] / (1 + met[pair]) for pair in pairs)
            gain += is_new.any(axis=(0, 2)) + lacking / (2 * copies) + rng.random(count) / 2
            board[y, x] = chosen = np.argmax(gain)
            lacking[chosen] -= 1
            for pair in pairs:
                met[pair][chosen] += 1
        boards.append(board)
    return boards


def _solve(
    drawing: Drawing,
    tables: Tables,
    board: np.ndarray,
    places: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each cell's real and imaginary currents: ``(cells, 2 * frequencies, films, 2, y, x)``."""
    films, rows, columns = drawing.cells.shape[1:]
    ohms = drawing.stack.sheet_impedances(tables.freq_hz)
    currents = Currents(tables, drawing.pixels_of(board), ohms, (Port(False),))
    currents.is_guided, currents.patience = False, _PATIENCE
    current = aligned(currents.network.conductance.shape)
    if currents.network.factor.size:
        field, band = _smooth_field(tables, places, rng), tables.kept(whole_band).some(places)
        currents.driven_by(field, band, current, np.full(FREQUENCIES, _TOLERANCE), False)
    parts = current.view(np.float32).reshape(films, 2, _BOARD, rows, _BOARD, columns, -1)
    return parts.transpose(2, 4, 6, 0, 1, 3, 5).reshape(board.size, -1, films, 2, rows, columns)


def _smooth_field(tables: Tables, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of its power is uniform, and half in the waves that the layers can carry."""
    y, x = tables.grid
    k = np.hypot(y.wavenumbers()[:, None], x.wavenumbers())[..., None]
    reach = 2 * np.pi * (1 + tables.wavelengths * tables.k0[places] / tables.k0.max())
    is_lit = k <= reach
    amplitudes = np.where(k > 0, is_lit / np.sqrt(is_lit.sum(axis=(0, 1))), 1)
    modes = np.zeros((tables.films, 2, *amplitudes.shape), np.complex64)
    phases = np.exp(2j * np.pi * rng.random((tables.films, 2, np.count_nonzero(is_lit))))
    modes[:, :, is_lit] = amplitudes[is_lit] * phases
    return fft.fft2(modes, axes=(2, 3))


def _energy_weights(drawing: Drawing, freq_hz: float) -> np.ndarray:
    """Roots of the impedances of Jx, Jy and the charge, for the modes of twice a cell.

    They are quasi-static and leave out the layers' depth, which is enough to weigh currents by.
    """
    stack, (y, x) = drawing.stack, drawing.grid(2)
    k0 = layers.wavenumber(stack, np.array(freq_hz))
    eps = np.mean([1, *(each.eps_r for each in stack.dielectrics)])
    k = np.hypot(np.hypot(y.wavenumbers()[:, None], x.wavenumbers()[: x.period // 2 + 1]) / 2, 2)
    current = abs(per_eta0(stack.sheet_impedances(np.array([freq_hz]))))[..., None] + k0 / (2 * k)
    area = 4 * x.step * y.step
    charge = np.broadcast_to(1 / (2 * k0 * eps * k * area), current.shape)
    halves = np.r_[1, np.full(x.period // 2 - 1, 2), 1]
    return np.sqrt(np.stack([current, current, charge], 1) * halves * area).astype(np.float32)


def _components(currents: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal components, and the share of the energy that each and all later ones have."""
    currents = currents.reshape(-1, *currents.shape[2:])
    padded = np.pad(currents, [(0, 0)] * 3 + [(0, 1), (0, 1)])
    charge = np.diff(padded[:, :, 0], axis=-1, prepend=np.float32(0))
    charge += np.diff(padded[:, :, 1], axis=-2, prepend=np.float32(0))
    fields = np.concatenate([padded, charge[:, :, None]], axis=2)
    modes = fft.rfft2(fields, 2 * np.array(currents.shape[-2:]), norm="ortho") * weights
    flat = modes.reshape(len(modes), -1).view(np.float32)
    energies, vectors = (each[..., ::-1] for each in np.linalg.eigh((flat @ flat.T).astype(float)))
    kept = energies > 1e-6 * energies[0]
    mixes = (vectors[:, kept] / np.sqrt(energies[kept])).astype(np.float32)
    rest = np.cumsum(energies[kept][::-1])[::-1] / max(energies.sum(), 1e-30)
    return np.tensordot(mixes, currents, (0, 0)), rest
