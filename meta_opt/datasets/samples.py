"""Drawing and solving samples. A chunk depends on its recipe, stream and number alone."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.errors import ConvergenceError
from meta_opt.geometry.generators import log_uniform, random_codes
from meta_opt.workers import in_processes

CHUNK = 128
TRAINING, TEST = 0, 1
"""Random streams. Whatever their seeds, a test set never repeats a dataset's draws."""


class Samples(NamedTuple):
    """Solved cells, one a row."""

    code: np.ndarray
    """The quarter cell, boolean ``(count, n, n)``."""
    sheet_ohms: np.ndarray
    family: np.ndarray
    """An index into the recipe's families."""
    sigma_pixels: np.ndarray
    gamma: np.ndarray
    """``(count, n_freq)``; NaN where the solver did not converge."""
    grid_change: np.ndarray
    """The solver's own measure of each row's accuracy."""

    def rows(self, which: slice | np.ndarray) -> "Samples":
        return Samples(*(column[which] for column in self))

    def converged(self) -> "Samples":
        return self.rows(np.isfinite(self.gamma).all(axis=1))


def solve_chunk(recipe: DatasetRecipe, stream: int, number: int, count: int) -> Samples:
    """Chunk `number` of a set of `count` samples. A larger set starts with the same samples."""
    from meta_opt.solvers.periodic.cell import solve_quarter

    rng = np.random.default_rng([stream, recipe.seed, number])
    codes, family, sigma_pixels = random_codes(recipe.patterns, recipe.stack.period_mm, CHUNK, rng)
    sheet_ohms = np.array([log_uniform(rng, *recipe.sheet_range_ohms) for _ in range(CHUNK)])
    freq_hz = recipe.sweep.freq_hz
    gamma = np.full((CHUNK, len(freq_hz)), np.nan, np.complex64)
    grid_change = np.full(CHUNK, np.nan, np.float32)
    samples = Samples(codes, sheet_ohms, family, sigma_pixels, gamma, grid_change)
    samples = samples.rows(slice(count - number * CHUNK))
    for row, code in enumerate(samples.code):
        try:
            stack = recipe.stack.with_film(sheet_ohms[row])
            solution = solve_quarter(code, freq_hz, stack, recipe.accuracy)
            samples.gamma[row], samples.grid_change[row] = solution
        except ConvergenceError:
            continue  # the row stays NaN, and callers report how many did
    return samples


def solve_chunks(
    recipe: DatasetRecipe, stream: int, numbers: Iterable[int], count: int
) -> Iterator[Samples]:
    """The chunks in order, from one process a core."""
    jobs = [partial(solve_chunk, recipe, stream, number, count) for number in numbers]
    return in_processes(jobs) if len(jobs) > 1 else (job() for job in jobs)


def chunk_numbers(count: int) -> range:
    return range(-(-count // CHUNK))


def joined(chunks: Iterable[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*chunks, strict=True)))
