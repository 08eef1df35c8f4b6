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
from meta_opt.problems.cell_settings import CellSettings
from meta_opt.solvers.periodic.gradient import GreyCells
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import near_modes, tables_for

Loss = Callable[[torch.Tensor, float, float], torch.Tensor]
"""Γ ``(..., cells, n_freq)``, a sharpness and a strictness, to a figure to minimise ``(...)``."""

_START_LEVEL = 0.5
_LEAST_GRID, _FINEST_GRID = 20, 40
_FILTER_PIXELS = 0.75
_LEARNING_RATE = 0.15
_PROJECTION = (6.0, 96.0)  # the sigmoid's steepness, first and last
_SHARPNESS = (2.0, 6.0)  # of the worst case
_RAMP = 0.5  # the share of the steps over which limits come into force
_GREY_PRICE_DB, _CONTACT_PRICE_DB = 2.0, 0.2
_KEEP_EVERY = 8
_FLIP_STRICTNESS = 5.0  # flips come last, so a limit that is nearly met is worth meeting
_TOLERANCE = 5e-5


def on_rule_grid(settings: CellSettings, codes: np.ndarray) -> np.ndarray:
    """The share of film in each pixel of the finest grid whose pixels keep the rule."""
    n = min(_FINEST_GRID, int(settings.stack.period_mm / 2 / settings.min_feature_mm + 1e-9))
    pixels = codes.shape[-1]
    overlap = np.eye(n).repeat(pixels, axis=1).reshape(n, pixels, n).sum(axis=-1) / pixels
    return overlap @ codes @ overlap.T


def start_from(settings: CellSettings, codes: np.ndarray) -> np.ndarray:
    """Binary codes as a start for `descend`, part of the way to grey."""
    return _START_LEVEL * (2 * on_rule_grid(settings, codes) - 1)


def drawn_like(parent: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`codes` on the pixels of `parent`, where those can draw them exactly."""
    factor, rest = divmod(parent.shape[-1], codes.shape[-1])
    return codes if rest else subdivide(codes, factor)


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
    """Adam from `start` ``(designs, cells, n, n)`` in [-1, 1], positive for film, to binary codes.

    The variables are blurred, then pushed to 0 or 1 by a sigmoid that steepens as the prices of
    grey and of corner contacts rise.
    """
    count, n = start.shape[1], start.shape[-1]
    factor = _refinement(stack, freq_hz, n)
    cells = GreyCells(stack, freq_hz, sheet_ohms.repeat(count), n, factor, _TOLERANCE)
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
        gamma = cells(density.flatten(0, 1)).unflatten(0, (-1, count))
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
            _best_choice(
                [np.unique(codes, axis=0) for codes in each], stack.with_film(film), freq_hz, loss
            )
            for each, film in zip(options, sheet_ohms, strict=True)
        ]
    )


def _corner_contacts(density: torch.Tensor) -> torch.Tensor:
    """For binary pixels, how many pairs touch at a corner alone, along one diagonal."""
    film, bare = density, 1 - density
    touching = film[..., 1:, 1:] * film[..., :-1, :-1] * bare[..., 1:, :-1] * bare[..., :-1, 1:]
    return touching.square().sum(dim=(1, 2, 3))


def solve_coarsely(codes: np.ndarray, stack: Stack, freq_hz: np.ndarray) -> np.ndarray:
    """Γ ``(batch, n_freq)`` on the coarsest grid that will do: good for comparing patterns."""
    factor = _refinement(stack, freq_hz, codes.shape[-1])
    tables = tables_for(stack, freq_hz, codes.shape[-1], factor)
    return np.array(
        [sweep(tables, subdivide(code, factor), stack.sheet_ohms, 1e-3)[0] for code in codes]
    )


def _best_choice(
    options: list[np.ndarray],
    stack: Stack,
    freq_hz: np.ndarray,
    loss: Loss,
    offset: np.ndarray | float = 0.0,
    strictness: float = 1.0,
) -> np.ndarray:
    """Solve each cell's options once, and score every combination."""
    choices = np.indices([len(codes) for codes in options]).reshape(len(options), -1)
    solved = [solve_coarsely(codes, stack, freq_hz) for codes in options]
    gamma = np.stack([each[k] for each, k in zip(solved, choices, strict=True)], axis=-2) + offset
    best = choices[:, int(loss(torch.tensor(gamma).to(torch.complex64), 30.0, strictness).argmin())]
    return np.stack([codes[k] for codes, k in zip(options, best, strict=True)])


def flip_pixels(
    pair: np.ndarray, gamma: np.ndarray, stack: Stack, freq_hz: np.ndarray, loss: Loss, moves: int
) -> np.ndarray:
    """Descend from the binary `pair` ``(2, n, n)`` by the best flip of one pixel in each cell.

    `gamma` is the pair's converged Γ. The coarse grid's changes are added to it, so that the
    grid's own error cancels.
    """
    offset = gamma - solve_coarsely(pair, stack, freq_hz)
    for _ in range(moves):
        options = [_neighbours(code) for code in pair]
        best = _best_choice(options, stack, freq_hz, loss, offset, _FLIP_STRICTNESS)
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
