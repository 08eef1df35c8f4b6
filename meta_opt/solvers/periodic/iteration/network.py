"""A pattern as a network of rooftops, one on each edge between two pixels of film."""

from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.periodic.edges import EdgeCorrection
from meta_opt.solvers.periodic.grid import Grid, partners, shares
from meta_opt.solvers.periodic.iteration import laplacian
from meta_opt.solvers.periodic.tables import Tables


class Network(NamedTuple):
    """One cell's rooftops. Arrays are ``(sheets, 2, y, x)``: along x, then along y.

    The sheets are the films, and then those of the reversed copy if there is one.
    """

    sheets: int
    conductance: np.ndarray
    """One over the rooftop's share of the grid; zero where there is no rooftop."""
    series: np.ndarray
    """An impedance added to each rooftop, over eta0, times its share."""
    factor: laplacian.Factor
    """Empty for a grey pattern, which is preconditioned by its diagonal instead."""
    partner: np.ndarray
    twist: float
    """Both from `grid.partners`."""


def rooftops(
    pattern: Any, grid: Grid, edges: EdgeCorrection
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """How present each rooftop is, and what share of the film's impedance it adds to itself.

    Maps ``(..., y, x)`` pixels in [0, 1], NumPy or torch, to two pairs (along x, along y) in the
    grid's shape. Entries outside `shares` mean nothing.
    """
    rows, columns = (axis.pixel_at(np.arange(-1, axis.side + 1)) for axis in grid)
    padded = pattern[..., rows, :][..., columns]
    along_x = padded[..., :-1] * padded[..., 1:]
    along_y = padded[..., 1:, :] * padded[..., :-1, :]
    just_one = padded[..., :-1] + padded[..., 1:] - 2 * along_x
    # An inner corner has three of the four pixels around a node.
    corner = -edges.corner * (
        along_x[..., 1:, :] * just_one[..., :-1, :] + along_x[..., :-1, :] * just_one[..., 1:, :]
    )
    added_x = corner[..., :-1, :-1] + corner[..., 1:, :-1]
    added_y = corner[..., :-1, :-1] + corner[..., :-1, 1:]
    if etch := edges.etch_pixels:  # each free side narrows the rooftop
        added_x = added_x + etch * (2 - along_x[..., :-2, :-1] - along_x[..., 2:, :-1])
        added_y = added_y + etch * (2 - along_y[..., :-1, :-2] - along_y[..., :-1, 2:])
    stretch = grid.stretch
    added = (added_x, added_y) if stretch == 1 else (added_x * stretch, added_y / stretch)
    return (along_x[..., 1:-1, :-1], along_y[..., :-1, 1:-1]), added


def connect(tables: Tables, share: np.ndarray, series: np.ndarray, is_binary: bool) -> Network:
    """The network of rooftops that have these shares of the grid, ``(sheets, 2, y, x)``."""
    conductance = share / np.maximum(share * share, np.float32(0.25))
    copies = len(share) // tables.films
    return Network(
        len(share),
        conductance,
        series.astype(np.complex64, order="C"),
        laplacian.factorise(tables.grid, conductance if is_binary else 0 * conductance, copies),
        *partners(tables.grid, tables.films, copies, tables.is_oblique),
    )


def binary_network(tables: Tables, pattern: np.ndarray, films: np.ndarray) -> Network:
    """Of the solved pixels ``(films, y, x)``, and the films' typical impedances over eta0."""
    if tables.is_oblique and (pattern != tables.grid.reversed(pattern)).any():
        pattern, films = np.concatenate([pattern, tables.grid.reversed(pattern)]), np.tile(films, 2)
    present, added = (
        np.stack(each, 1)
        for each in rooftops(pattern.astype(np.float32), tables.grid, tables.edges)
    )
    share = np.ascontiguousarray(shares(tables.grid) * present)
    return connect(tables, share, share * added * films.astype("c8")[:, None, None, None], True)


def on_grid(code: Any, grid: Grid, is_quarter: bool = True) -> Any:
    """The solved pixels of a cell, NumPy or torch.

    `code` ``(..., n, n)`` is a quarter of a mirror-symmetric cell, or else the whole cell. A cell's
    first row is the furthest along y, and the grid's is the nearest.
    """
    n, fold = code.shape[-1], Grid.of(grid.x.period).x
    if not is_quarter:
        places = np.arange(grid.x.period) * n // grid.x.period
        return code[..., n - 1 - places, :][..., places]
    for dimension, axis in enumerate(grid):
        if axis.pixels != n or not axis.is_mirrored:
            places = fold.pixel_at(np.arange(axis.pixels)) * n // fold.pixels
            code = code[..., places] if dimension else code[..., places, :]
    return code
