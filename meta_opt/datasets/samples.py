"""Drawing and solving cells. A chunk depends on its recipe, stream and number alone."""

from typing import NamedTuple

import numpy as np

from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.errors import ConvergenceError
from meta_opt.geometry.generators import log_uniform, random_codes

CHUNK = 128
TRAINING, TEST, VALIDATION = 0, 1, 2
"""Random streams. Whatever their seeds, a test set never repeats a dataset's draws."""
STREAMS = ("", "test ", "validation ")


class Samples(NamedTuple):
    """Solved cells, one a row."""

    code: np.ndarray
    """Each cell's code under the recipe's symmetry, boolean ``(count, n, n)``."""
    sheet_ohms: np.ndarray
    family: np.ndarray
    """An index into the recipe's families."""
    sigma_pixels: np.ndarray
    gamma: np.ndarray
    """``(count, n_freq)``, for a field along x; NaN where the solver did not converge."""
    grid_change: np.ndarray
    """The solver's own measure of each row's accuracy."""

    def rows(self, which: slice | np.ndarray) -> Samples:
        return Samples(*(column[which] for column in self))

    def is_converged(self) -> np.ndarray:
        return np.isfinite(self.gamma).all(axis=1)

    def converged(self) -> Samples:
        return self.rows(self.is_converged())


def draw_chunk(recipe: DatasetRecipe, stream: int, number: int) -> tuple[np.ndarray, ...]:
    """The first four columns of `Samples`."""
    rng = np.random.default_rng([stream, recipe.seed, number])
    codes, family, sigma_pixels = random_codes(recipe.patterns, recipe.stack.lattice, CHUNK, rng)
    sheet_ohms = np.array([log_uniform(rng, *recipe.sheet_range_ohms) for _ in range(CHUNK)])
    return codes, sheet_ohms, family, sigma_pixels


def solve_chunk(recipe: DatasetRecipe, stream: int, number: int, count: int) -> Samples:
    """Chunk `number` of a set of `count` samples. A larger set starts with the same samples."""
    codes, sheet_ohms, family, sigma_pixels = draw_chunk(recipe, stream, number)
    rows = slice(count - number * CHUNK)
    solved = solve_samples(recipe, codes[rows], sheet_ohms[rows])
    return solved._replace(family=family[rows], sigma_pixels=sigma_pixels[rows])


def solve_samples(recipe: DatasetRecipe, codes: np.ndarray, sheet_ohms: np.ndarray) -> Samples:
    """Given codes, which belong to no family (-1), on the recipe's stack and frequencies."""
    from meta_opt.solvers.periodic.cell import solve_cell
    from meta_opt.solvers.periodic.layers import NORMAL

    freq_hz, count = recipe.sweep.freq_hz, len(codes)
    gamma = np.full((count, len(freq_hz)), np.nan, np.complex64)
    grid_change = np.full(count, np.nan, np.float32)
    samples = Samples(codes, sheet_ohms, np.full(count, -1), np.zeros(count), gamma, grid_change)
    for row, code in enumerate(codes):
        try:
            cell, stack = (
                recipe.symmetry.cell_of(code[None]),
                recipe.stack.with_film(sheet_ohms[row]),
            )
            solution = solve_cell(cell, freq_hz, stack, recipe.accuracy, NORMAL)
            samples.gamma[row], samples.grid_change[row] = solution
        except ConvergenceError:
            continue  # the row stays NaN, and callers report how many did
    return samples
