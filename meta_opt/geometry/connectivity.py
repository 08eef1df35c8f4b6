"""Which pixels of a pattern are joined, as maps that a network can read."""

import numpy as np


def connectivity(quarters: np.ndarray) -> np.ndarray:
    """``(batch, n, n)`` to ``(batch, 2, n, n)``: the film, then the gaps, that cross the lattice.

    A piece that touches two opposite sides of the quarter joins its mirror images without end.
    """
    from scipy import ndimage

    materials = np.stack([quarters, ~quarters], axis=1)
    within_a_map = np.zeros((3, 3, 3, 3), bool)
    within_a_map[1, 1] = ndimage.generate_binary_structure(2, 1)
    labels, count = ndimage.label(materials, within_a_map)
    crosses = np.zeros(count + 1, bool)
    for sides in (labels, labels.swapaxes(-1, -2)):
        crosses[np.intersect1d(sides[..., 0], sides[..., -1])] = True
    return crosses[labels] & materials
