import numpy as np

from meta_opt.geometry.connectivity import connectivity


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
