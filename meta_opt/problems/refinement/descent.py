"""Improving patterns on the solver, by gradient descent on grey pixels.

The pixels are as wide as the least line and gap, so only contacts at corners can break the rule.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.geometry.patterns import subdivide
from meta_opt.problems.refinement.coarse_solver import CoarseSolver

Loss = Callable[[torch.Tensor, float, float], torch.Tensor]
"""Γ ``(..., cells, n_freq)``, a sharpness and a strictness, to a figure to minimise ``(...)``."""

_START_LEVEL = 0.5
_FINEST_GRID = 40
_FILTER_PIXELS = 0.75
_LEARNING_RATE = 0.15
_PROJECTION = (6.0, 96.0)  # the sigmoid's steepness, first and last
_SHARPNESS = (2.0, 6.0)  # of the worst case
_RAMP = 0.5  # the share of the steps over which limits come into force
_GREY_PRICE_DB, _CONTACT_PRICE_DB = 2.0, 0.2
_KEEP_EVERY = 8


def rule_pixels(period_mm: float, min_feature_mm: float) -> int:
    """Along a quarter's side, on the finest grid whose pixels keep the rule."""
    return min(_FINEST_GRID, int(period_mm / 2 / min_feature_mm + 1e-9))


def on_rule_grid(codes: np.ndarray, period_mm: float, min_feature_mm: float) -> np.ndarray:
    """The share of film in each pixel of that grid."""
    n, pixels = rule_pixels(period_mm, min_feature_mm), codes.shape[-1]
    overlap = np.eye(n).repeat(pixels, axis=1).reshape(n, pixels, n).sum(axis=-1) / pixels
    return overlap @ codes @ overlap.T


def start_from(codes: np.ndarray, period_mm: float, min_feature_mm: float) -> np.ndarray:
    """Binary codes as a start for `descend`, part of the way to grey."""
    return _START_LEVEL * (2 * on_rule_grid(codes, period_mm, min_feature_mm) - 1)


def drawn_like(parent: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`codes` on the pixels of `parent`, where those can draw them exactly."""
    factor, rest = divmod(parent.shape[-1], codes.shape[-1])
    return codes if rest else subdivide(codes, factor)


def descend(
    start: np.ndarray, films_ohms: np.ndarray, coarse: CoarseSolver, loss: Loss, steps: int
) -> np.ndarray:
    """Adam from `start` ``(designs, cells, films, n, n)`` in [-1, 1] to binary codes.

    Positive is film, and each design has its own `films_ohms`. The variables are blurred, then
    pushed to 0 or 1 by a sigmoid that steepens as the prices of grey and of corner contacts rise.
    """
    count, n = start.shape[1], start.shape[-1]
    cells = coarse.grey(films_ohms.repeat(count, axis=0), n)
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
        grey = (4 * density * (1 - density)).flatten(1).mean(dim=1)
        total = loss(gamma, float(np.interp(elapsed, (0, 1), _SHARPNESS)), min(1, elapsed / _RAMP))
        contacts = _corner_contacts(density) + _corner_contacts(density.flip(-1))
        contacts = contacts + (count - 1) * rules.seam_contacts(density[:, 0], density[:, -1]).sum(
            1
        )
        if step >= steps // 2 and (steps - 1 - step) % _KEEP_EVERY == 0:
            kept.append((level(x) > 0).numpy())
        total = total + elapsed**2 * (_GREY_PRICE_DB * grey + _CONTACT_PRICE_DB * contacts)
        optimiser.zero_grad()
        total.sum().backward()
        optimiser.step()
        x.data.clamp_(-1, 1)

    # Rounding, or mending one contact, can spoil a pattern: solve several and keep the best.
    rounded = np.stack(kept, axis=2).swapaxes(0, 1)
    mended = [rules.repair_together(rounded), ~rules.repair_together(~rounded)]
    options = np.concatenate(mended, axis=2).swapaxes(0, 1)
    return np.array(
        [
            _best_choice(
                [np.unique(codes, axis=0) for codes in each],
                coarse._replace(stack=coarse.stack.with_films(films)),
                loss,
            )
            for each, films in zip(options, films_ohms.tolist(), strict=True)
        ]
    )


def _corner_contacts(density: torch.Tensor) -> torch.Tensor:
    """For binary pixels, how many pairs touch at a corner alone, along one diagonal."""
    film, bare = density, 1 - density
    touching = film[..., 1:, 1:] * film[..., :-1, :-1] * bare[..., 1:, :-1] * bare[..., :-1, 1:]
    return touching.square().flatten(1).sum(dim=1)


def _best_choice(options: list[np.ndarray], coarse: CoarseSolver, loss: Loss) -> np.ndarray:
    """Solve each cell's options once, and score every combination that keeps the rule."""
    choices = np.indices([len(codes) for codes in options]).reshape(len(options), -1)
    first, last = (options[k][..., :1, :][choices[k]] for k in (0, -1))
    choices = choices[:, ~rules.seam_contacts(first, last).any(axis=1)]
    solved = list(map(coarse.solve, options))
    gamma = np.stack([each[k] for each, k in zip(solved, choices, strict=True)], axis=-2)
    best = choices[:, int(loss(torch.tensor(gamma).to(torch.complex64), 30.0, 1.0).argmin())]
    return np.stack([codes[k] for codes, k in zip(options, best, strict=True)])
