"""Improving patterns on the solver: gradient descent on grey pixels, then exact pixel flips.

Both work on pixels as wide as the least line and gap, so the rule holds by construction.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.geometry.patterns import subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.gradient import GreyCells
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import near_modes, tables_for

Loss = Callable[[torch.Tensor, float, float], torch.Tensor]
"""Γ ``(..., 2, n_freq)``, a sharpness and a strictness, to a figure to minimise ``(...)``."""

_LEAST_GRID = 20
_FILTER_PIXELS = 0.75
_LEARNING_RATE = 0.15
_PROJECTION = (6.0, 96.0)  # the sigmoid's steepness, first and last
_SHARPNESS = (2.0, 6.0)  # of the worst case
_RAMP = 0.5  # the share of the steps over which limits come into force
_GREY_PRICE_DB, _CONTACT_PRICE_DB = 2.0, 0.2
_KEEP_EVERY = 8
_FLIP_STRICTNESS = 5.0  # flips come last, so a limit that is nearly met is worth meeting
_TOLERANCE = 5e-5


def _refinement(stack: Stack, freq_hz: np.ndarray, n: int) -> int:
    return math.ceil(max(_LEAST_GRID, near_modes(stack, freq_hz)) / n)


def descend(
    start: np.ndarray,
    sheet_ohms: np.ndarray,
    stack: Stack,
    freq_hz: np.ndarray,
    loss: Loss,
    steps: int,
) -> np.ndarray:
    """Adam from `start` ``(pairs, 2, n, n)`` in [-1, 1], where positive is film, to binary codes.

    The variables are blurred, then pushed to 0 or 1 by a sigmoid that steepens as the prices of
    grey and of corner contacts rise.
    """
    n = start.shape[-1]
    factor = _refinement(stack, freq_hz, n)
    cells = GreyCells(stack, freq_hz, sheet_ohms.repeat(2), n, factor, _TOLERANCE)
    blur = torch.tensor(
        ndimage.gaussian_filter1d(np.eye(n), _FILTER_PIXELS, axis=0), dtype=torch.float32
    )

    def level(x: torch.Tensor) -> torch.Tensor:
        blurred = blur @ x @ blur.T
        return (blurred + blurred.mT) / 2

    x = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([x], lr=_LEARNING_RATE, betas=(0.8, 0.95))
    kept = []
    for step, elapsed in enumerate(np.linspace(0, 1, steps)):
        steepness = _PROJECTION[0] * (_PROJECTION[1] / _PROJECTION[0]) ** elapsed
        density = torch.sigmoid(steepness * level(x))
        gamma = cells(density.flatten(0, 1)).unflatten(0, (-1, 2))
        grey = (4 * density * (1 - density)).mean(dim=(1, 2, 3))
        total = loss(gamma, float(np.interp(elapsed, (0, 1), _SHARPNESS)), min(1, elapsed / _RAMP))
        contacts = _corner_contacts(density) + _corner_contacts(density.flip(-1))
        if step >= steps // 2 and (steps - 1 - step) % _KEEP_EVERY == 0:
            kept.append((level(x) > 0).numpy())
        total = total + elapsed**2 * (_GREY_PRICE_DB * grey + _CONTACT_PRICE_DB * contacts)
        optimiser.zero_grad()
        total.sum().backward()
        optimiser.step()
        x.data.clamp_(-1, 1)

    # Rounding, or mending one contact, can spoil a pattern: solve several and keep the best.
    rounded = np.stack(kept, axis=2)
    options = np.concatenate([rules.repair(rounded, 1), ~rules.repair(~rounded, 1)], axis=2)
    return np.array(
        [
            _best_pair(
                [np.unique(codes, axis=0) for codes in pair], stack.with_film(film), freq_hz, loss
            )
            for pair, film in zip(options, sheet_ohms, strict=True)
        ]
    )


def _corner_contacts(density: torch.Tensor) -> torch.Tensor:
    """For binary pixels, how many pairs touch at a corner alone, along one diagonal."""
    film, bare = density, 1 - density
    touching = film[..., 1:, 1:] * film[..., :-1, :-1] * bare[..., 1:, :-1] * bare[..., :-1, 1:]
    return touching.square().sum(dim=(1, 2, 3))


def _solve(codes: np.ndarray, stack: Stack, freq_hz: np.ndarray) -> np.ndarray:
    factor = _refinement(stack, freq_hz, codes.shape[-1])
    tables = tables_for(stack, freq_hz, codes.shape[-1], factor)
    return np.array(
        [sweep(tables, subdivide(code, factor), stack.sheet_ohms, 1e-3)[0] for code in codes]
    )


def _best_pair(
    options: list[np.ndarray],
    stack: Stack,
    freq_hz: np.ndarray,
    loss: Loss,
    offset: np.ndarray | None = None,
    strictness: float = 1.0,
) -> np.ndarray:
    """Solve each cell's options once, and score every combination."""
    first, second = (torch.tensor(_solve(codes, stack, freq_hz)) for codes in options)
    gamma = torch.stack(torch.broadcast_tensors(first[:, None], second[None]), dim=-2)
    gamma = gamma if offset is None else gamma + torch.tensor(offset)
    best = divmod(int(loss(gamma.to(torch.complex64), 30.0, strictness).argmin()), len(second))
    return np.stack([codes[k] for codes, k in zip(options, best, strict=True)])


def flip_pixels(
    pair: np.ndarray, gamma: np.ndarray, stack: Stack, freq_hz: np.ndarray, loss: Loss, moves: int
) -> np.ndarray:
    """Descend from the binary `pair` ``(2, n, n)`` by the best flip of one pixel in each cell.

    `gamma` is the pair's converged Γ. The coarse grid's changes are added to it, so that the
    grid's own error cancels.
    """
    offset = gamma - _solve(pair, stack, freq_hz)
    for _ in range(moves):
        options = [_neighbours(code) for code in pair]
        best = _best_pair(options, stack, freq_hz, loss, offset, _FLIP_STRICTNESS)
        if (best == pair).all():
            break
        pair = best
    return pair


def _neighbours(code: np.ndarray) -> np.ndarray:
    """`code` itself, then each valid code that differs in one edge pixel and its mirror image."""
    on_edge = ndimage.maximum_filter(code, 3) != ndimage.minimum_filter(code, 3)
    rows, columns = np.nonzero(np.triu(on_edge))
    codes = np.repeat(code[None], len(rows) + 1, axis=0)
    each = np.arange(1, len(codes))
    codes[each, rows, columns] = codes[each, columns, rows] = ~code[rows, columns]
    return codes[~rules.violations(codes, 1).any(axis=(1, 2))]
