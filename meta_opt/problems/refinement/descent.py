"""Improving patterns on the solver, by gradient descent on grey pixels.

The pixels are as wide as the least line and gap, so only contacts at corners can break the rule.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from scipy import ndimage

from meta_opt.geometry import rules
from meta_opt.geometry.corners import diagonal_contacts, wrapped
from meta_opt.geometry.patterns import subdivide
from meta_opt.geometry.symmetry import P4M, Symmetry
from meta_opt.problems.refinement.coarse_solver import CoarseSolver

Loss = Callable[[torch.Tensor, float, float], torch.Tensor]
"""Maps vectors ``(..., cells, values)``, a sharpness and a strictness to a figure ``(...)`` in dB.

Lower is better. The sharpness is that of its soft worst case, and the strictness scales the price
of passing a limit.
"""

_START_LEVEL = 0.5
_FINEST_GRID = 40  # pixels along half a period
_FILTER_PIXELS = 0.75
_LEARNING_RATE = 0.15
_PROJECTION = (6.0, 96.0)  # the sigmoid's steepness, first and last
_SHARPNESS = (2.0, 6.0)  # of the worst case
_RAMP = 0.5  # the share of the steps over which limits come into force
_GREY_PRICE_DB, _CONTACT_PRICE_DB = 2.0, 0.2
_KEEP_EVERY = 8


def rule_pixels(period_mm: float, min_feature_mm: float, symmetry: Symmetry = P4M) -> int:
    """The pixels along a code's side, on the finest grid whose pixels keep the rule."""
    return symmetry.code_pixels(2 * min(_FINEST_GRID, int(period_mm / 2 / min_feature_mm + 1e-9)))


def on_rule_grid(
    codes: np.ndarray, period_mm: float, min_feature_mm: float, symmetry: Symmetry = P4M
) -> np.ndarray:
    """Binary `codes` on the grid of `rule_pixels`, as the share of film in each of its pixels."""
    n, pixels = rule_pixels(period_mm, min_feature_mm, symmetry), codes.shape[-1]
    overlap = np.eye(n).repeat(pixels, axis=1).reshape(n, pixels, n).sum(axis=-1) / pixels
    return symmetry.averaged(overlap @ codes @ overlap.T)  # so that tied pixels round alike


def start_from(
    codes: np.ndarray, period_mm: float, min_feature_mm: float, symmetry: Symmetry = P4M
) -> np.ndarray:
    """Binary codes as a start for `descend`, part of the way to grey."""
    return _START_LEVEL * (2 * on_rule_grid(codes, period_mm, min_feature_mm, symmetry) - 1)


def edge_mode(symmetry: Symmetry) -> Literal["reflect", "wrap"]:
    """How a code continues past its border, as a `mode` of scipy.ndimage."""
    return "reflect" if symmetry.is_quarter else "wrap"


def drawn_like(parent: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`codes` on the pixels of `parent`, where those can draw them exactly."""
    factor, rest = divmod(parent.shape[-1], codes.shape[-1])
    return codes if rest else subdivide(codes, factor)


def descend(
    start: np.ndarray, films_ohms: np.ndarray, coarse: CoarseSolver, loss: Loss, steps: int
) -> np.ndarray:
    """Improve some designs by Adam, and round them to binary codes that keep the rule.

    The variables are blurred, and then pushed to 0 or 1 by a sigmoid. It steepens as the prices of
    grey pixels and of corner contacts rise.

    Args:
        start: ``(designs, cells, films, n, n)`` in [-1, 1], where positive is film.
        films_ohms: Each design's own films: ``(designs, films)``.
        coarse: The solver. The codes are of its symmetry.
        loss: What is minimised.
        steps: How many times each design is solved.

    Returns:
        Boolean codes, shaped like `start`.

    Raises:
        ConvergenceError: A solve does not converge.
    """
    count, n, symmetry = start.shape[1], start.shape[-1], coarse.symmetry
    cells = coarse.grey(films_ohms.repeat(count, axis=0), n)
    spread = ndimage.gaussian_filter1d(np.eye(n), _FILTER_PIXELS, axis=0, mode=edge_mode(symmetry))
    blur = torch.tensor(spread, dtype=torch.float32)

    def level(x: torch.Tensor) -> torch.Tensor:
        return symmetry.averaged(blur @ x @ blur.T)

    x = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([x], lr=_LEARNING_RATE, betas=(0.8, 0.95))
    kept = []
    for step, elapsed in enumerate(np.linspace(0, 1, steps)):
        steepness = _PROJECTION[0] * (_PROJECTION[1] / _PROJECTION[0]) ** elapsed
        density = torch.sigmoid(steepness * level(x))
        vectors = cells(density.flatten(0, 1)).unflatten(0, (-1, count))
        grey = (4 * density * (1 - density)).flatten(1).mean(dim=1)
        sharpness = float(np.interp(elapsed, (0, 1), _SHARPNESS))
        total = loss(vectors, sharpness, min(1, elapsed / _RAMP))
        contacts = _corner_contacts(density, symmetry)
        if step >= steps // 2 and (steps - 1 - step) % _KEEP_EVERY == 0:
            kept.append((level(x) > 0).numpy())
        total = total + elapsed**2 * (_GREY_PRICE_DB * grey + _CONTACT_PRICE_DB * contacts)
        optimiser.zero_grad()
        total.sum().backward()
        optimiser.step()
        x.data.clamp_(-1, 1)

    # Rounding, or mending one contact, can spoil a pattern: solve several and keep the best.
    rounded = np.stack(kept, axis=2).swapaxes(0, 1)
    mended = [
        rules.repair_together(rounded, 1, symmetry),
        ~rules.repair_together(~rounded, 1, symmetry),
    ]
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


def _corner_contacts(density: torch.Tensor, symmetry: Symmetry) -> torch.Tensor:
    """A smooth count of each design's contacts at a corner alone, for a quarter of each cell."""
    film = density if symmetry.is_quarter else wrapped(density)
    bare = 1 - film
    contacts = diagonal_contacts(film, bare).square() + diagonal_contacts(bare, film).square()
    count = contacts.flatten(1).sum(dim=1)
    if density.shape[1] > 1:
        count = count + rules.seam_contacts(density[:, 0], density[:, -1], symmetry).sum(dim=1)
    return count if symmetry.is_quarter else count / 4


def _best_choice(options: list[np.ndarray], coarse: CoarseSolver, loss: Loss) -> np.ndarray:
    """Solve each cell's options once, and score every combination that keeps the rule."""
    choices = np.indices([len(codes) for codes in options]).reshape(len(options), -1)
    first, last = (options[k][choices[k]] for k in (0, -1))
    choices = choices[:, ~rules.seam_contacts(first, last, coarse.symmetry).any(axis=1)]
    solved = list(map(coarse.solve, options))
    vectors = np.stack([each[k] for each, k in zip(solved, choices, strict=True)], axis=-2)
    best = choices[:, int(loss(torch.tensor(vectors).to(torch.complex64), 30.0, 1.0).argmin())]
    return np.stack([codes[k] for codes, k in zip(options, best, strict=True)])
