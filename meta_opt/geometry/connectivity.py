"""Which pixels of a pattern are joined, as maps that a network can read."""

import numpy as np

from meta_opt.geometry.symmetry import P4M, Symmetry


def connectivity(codes: np.ndarray, symmetry: Symmetry = P4M) -> np.ndarray:
    """``(batch, n, n)`` to ``(batch, 2, n, n)``: the film, then the gaps, that cross the array."""
    from scipy import ndimage

    materials = np.stack([codes, ~codes], axis=1)
    within_a_map = np.zeros((3, 3, 3, 3), bool)
    within_a_map[1, 1] = ndimage.generate_binary_structure(2, 1)
    labels, count = ndimage.label(materials, within_a_map)
    endless = _endless_in_quarters if symmetry.is_quarter else _endless_in_cells
    return endless(labels, count + 1)[labels] & materials


def _endless_in_quarters(labels: np.ndarray, count: int) -> np.ndarray:
    """A piece that touches two opposite sides of a quarter joins its mirror images without end."""
    is_endless = np.zeros(count, bool)
    for sides in (labels, labels.swapaxes(-1, -2)):
        is_endless[np.intersect1d(sides[..., 0], sides[..., -1])] = True
    return is_endless


def _endless_in_cells(labels: np.ndarray, count: int) -> np.ndarray:
    """A piece is endless if it joins a copy of itself in a periodic block of 2 x 2 cells."""
    from scipy.sparse import coo_array, csgraph

    copies, links = np.arange(4), []  # a copy's two bits are its column and its row in the block
    for bit, sides in ((1, labels), (2, labels.swapaxes(-1, -2))):
        last, first = sides[..., -1], sides[..., 0]
        meets = (last > 0) & (first > 0)
        links.append(
            [4 * last[meets][:, None] + copies, 4 * first[meets][:, None] + (copies ^ bit)]
        )
    ends = np.concatenate(links, axis=1).reshape(2, -1)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(4 * count, 4 * count))
    pieces = csgraph.connected_components(graph, directed=False)[1].reshape(count, 4)
    return (pieces[:, 1:] == pieces[:, :1]).any(axis=1)
