"""A pattern as a network of rooftops, one on each edge between two pixels of film."""

from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.periodic import laplacian
from meta_opt.solvers.periodic.edges import EdgeCorrection
from meta_opt.solvers.periodic.transforms import edge_weights


class Network(NamedTuple):
    """One pattern's rooftops. Arrays are ``(2, n + 1, n + 1)``: along x, then along y."""

    conductance: np.ndarray
    """One over the rooftop's share of the quarter; zero where there is no rooftop."""
    series: np.ndarray
    """A resistance added to each rooftop, over eta0, times its share."""
    sheet: float
    """The film's impedance over eta0."""
    factor: laplacian.Factor
    """Empty for a grey pattern, which is preconditioned by its diagonal instead."""


def rooftops(quarter: Any) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """How present each rooftop is, and how many inner corners of the film it passes.

    Maps ``(..., n, n)`` in [0, 1], NumPy or torch, to two pairs (along x, along y) of
    ``(..., n + 1, n + 1)``. Entries outside `shares` mean nothing.
    """
    n = quarter.shape[-1]
    mirrored = np.clip(np.arange(-1, n + 2), 0, n - 1)
    padded = quarter[..., mirrored, :][..., mirrored]
    along_x = padded[..., :-1] * padded[..., 1:]
    along_y = padded[..., 1:, 1:-1] * padded[..., :-1, 1:-1]
    just_one = padded[..., :-1] + padded[..., 1:] - 2 * along_x
    # Three of the four pixels around a node.
    corner = (
        along_x[..., 1:, :] * just_one[..., :-1, :] + along_x[..., :-1, :] * just_one[..., 1:, :]
    )
    return (
        (along_x[..., 1:-1, :-1], along_y[..., :-1, :]),
        (
            corner[..., :-1, :-1] + corner[..., 1:, :-1],
            corner[..., :-1, :-1] + corner[..., :-1, 1:],
        ),
    )


def shares(n: int) -> np.ndarray:
    """Each rooftop's share of the quarter, ``(2, n + 1, n + 1)``; zero where none can be."""
    share = np.zeros((2, n + 1, n + 1), np.float32)
    share[0, :n], share[1, 1:n, :n] = edge_weights(n), 1
    return share


def conductances(share: np.ndarray) -> np.ndarray:
    return share / np.maximum(share * share, np.float32(0.25))


def binary_network(quarter: np.ndarray, sheet: float, edges: EdgeCorrection) -> Network:
    present, corners = rooftops(quarter.astype(np.float32))
    share = shares(len(quarter)) * present
    conductance = conductances(share)
    series = share * corners * np.float32(-edges.corner * sheet)
    return Network(conductance, series, sheet, laplacian.factorise(conductance))
