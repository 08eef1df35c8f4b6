import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from meta_opt.geometry.connectivity import connectivity
from meta_opt.geometry.symmetry import SYMMETRIES


def test_only_what_crosses_the_lattice_is_marked():
    grid, patch = np.zeros((2, 8, 8), bool)
    grid[3] = grid[:, 3] = True
    patch[2:, 2:] = True
    with_island = grid.copy()
    with_island[6, 6] = True
    (film, gaps), (no_film, street) = connectivity(np.array([with_island, patch]))
    assert np.array_equal(film, grid)
    assert not gaps.any()
    assert not no_film.any()
    assert np.array_equal(street, ~patch)


@given(arrays(bool, (2, 4, 4)))
def test_a_piece_of_a_whole_cell_is_endless_if_it_leaves_a_large_array(cells):
    """A bounded piece has at most 16 pixels, so it cannot reach the rim from the middle."""
    for cell, maps in zip(cells, connectivity(cells, SYMMETRIES["none"]), strict=True):
        for material, marked in zip((cell, ~cell), maps, strict=True):
            labels = ndimage.label(np.tile(material, (11, 11)))[0]
            at_rim = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
            assert (marked == (np.isin(labels[20:24, 20:24], at_rim) & material)).all()
