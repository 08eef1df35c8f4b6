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
_LEARNING_RATE, _MEMORIES = 0.15, (0.8, 0.95)
_PROJECTION = (6.0, 96.0)  # the sigmoid's steepness, first and last
_SHARPNESS = (2.0, 6.0)  # of the worst case
_RAMP = 0.5  # the share of the steps over which limits come into force
_GREY_PRICE_DB, _CONTACT_PRICE_DB = 2.0, 0.2
_KEEP_EVERY = 8
_RENEWAL = 0.45  # the share of the steps after which a pattern has its shape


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
    start: np.ndarray,
    films_ohms: np.ndarray,
    coarse: CoarseSolver,
    loss: Loss,
    steps: int,
    loss_near: Callable[[np.ndarray], Loss] | None = None,
) -> np.ndarray:
    """Improve some designs by Adam, and round them to binary codes that keep the rule.

    The variables are blurred, and then pushed to 0 or 1 by a sigmoid. It steepens as the prices of
    grey pixels and of corner contacts rise.

    Args:
        start: ``(designs, cells, films, n, n)`` in [-1, 1], where positive is film.
        films_ohms: Each design's own films: ``(designs, films)``.
        coarse: The solver. The codes are of its symmetry.
        loss: What is minimised. Its vectors end in ``(designs, cells, values)``.
        steps: How many times each design is solved.
        loss_near: If the loss holds only near the start: makes it anew, part of the way through,
            from the designs' rounded codes.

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
    adam, kept = _Adam(), []
    for step, elapsed in enumerate(np.linspace(0, 1, steps)):
        if loss_near and step == int(_RENEWAL * steps):
            loss = loss_near((level(x) > 0).numpy())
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
        (slope,) = torch.autograd.grad(total.sum(), x)
        x.data.sub_(adam.step(slope)).clamp_(-1, 1)

    # Rounding, or mending one contact, can spoil a pattern: solve several and keep the best.
    rounded = np.stack(kept, axis=2).swapaxes(0, 1)
    mended = [
        rules.repair_together(rounded, 1, symmetry),
        ~rules.repair_together(~rounded, 1, symmetry),
    ]
    options = np.concatenate(mended, axis=2).swapaxes(0, 1)
    choices = [
        _choices(each, coarse._replace(stack=coarse.stack.with_films(films)))
        for each, films in zip(options, films_ohms.tolist(), strict=True)
    ]
    most = max(len(codes) for codes, _ in choices)
    solved = np.stack([np.resize(each, (most, *each.shape[1:])) for _, each in choices], axis=1)
    best = loss(torch.tensor(solved).to(torch.complex64), 30.0, 1.0).argmin(dim=0).tolist()
    return np.array([codes[k % len(codes)] for (codes, _), k in zip(choices, best, strict=True)])


class _Adam:
    """Kingma and Ba's steps. torch's own optimisers take seconds to import, in every worker."""

    def __init__(self) -> None:
        self._mean, self._square, self._count = torch.zeros(()), torch.zeros(()), 0

    def step(self, slope: torch.Tensor) -> torch.Tensor:
        first, second = _MEMORIES
        self._mean = first * self._mean + (1 - first) * slope
        self._square = second * self._square + (1 - second) * slope**2
        self._count += 1
        size = (self._square / (1 - second**self._count)).sqrt() + 1e-8
        return _LEARNING_RATE / (1 - first**self._count) * self._mean / size


def _corner_contacts(density: torch.Tensor, symmetry: Symmetry) -> torch.Tensor:
    """A smooth count of each design's contacts at a corner alone, for a quarter of each cell."""
    film = density if symmetry.is_quarter else wrapped(density)
    bare = 1 - film
    contacts = diagonal_contacts(film, bare).square() + diagonal_contacts(bare, film).square()
    count = contacts.flatten(1).sum(dim=1)
    if density.shape[1] > 1:
        count = count + rules.seam_contacts(density[:, 0], density[:, -1], symmetry).sum(dim=1)
    return count if symmetry.is_quarter else count / 4


def _choices(options: np.ndarray, coarse: CoarseSolver) -> tuple[np.ndarray, np.ndarray]:
    """The codes and vectors of every combination of the cells' options that keeps the rule."""
    unlike = [np.unique(codes, axis=0) for codes in options]
    choices = np.indices([len(codes) for codes in unlike]).reshape(len(unlike), -1)
    first, last = (unlike[k][choices[k]] for k in (0, -1))
    choices = choices[:, ~rules.seam_contacts(first, last, coarse.symmetry).any(axis=1)]

    def combined(by_cell: list[np.ndarray]) -> np.ndarray:
        return np.stack([each[k] for each, k in zip(by_cell, choices, strict=True)], axis=1)

    return combined(unlike), combined(list(map(coarse.solve, unlike)))
