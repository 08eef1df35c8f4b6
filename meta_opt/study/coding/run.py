"""Setting up a study of coding sequences: the pair is solved once, and then arranged."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import Stack
from meta_opt.problems.worst_in_band import search_band
from meta_opt.progress import Progress
from meta_opt.solvers.periodic.cell import check_corners
from meta_opt.solvers.periodic.layers import NORMAL, checked_frequencies
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.polarisation import polarised
from meta_opt.study.coding import read_pair
from meta_opt.study.coding.problem import POINTS, CodingProblem
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.storage.store import SOLVED, Setup, Store
from meta_opt.study.trials import of_kind


def _solve_pair(cells: np.ndarray, freq_hz: np.ndarray, stack: Stack) -> dict[str, np.ndarray]:
    def solve(some_hz: np.ndarray) -> np.ndarray:
        return reflect_cells(cells, some_hz, stack)

    band = search_band(solve, freq_hz, solve(freq_hz))
    return {"freq_hz": band.freq_hz, "gamma": band.reflection}


def stored_pair(study: CodingStudy, store: Store) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of a study, and both cells' reflection there: ``(2, co or cross, n_freq)``.

    Up to format 5, a database has the co-polarised part alone, at even steps.
    """
    batch = next(store.batches(SOLVED), {"gamma": np.zeros((2, POINTS))})
    even_hz = np.linspace(*study.band_ghz, POINTS) * 1e9
    return batch.get("freq_hz", even_hz), polarised(batch["gamma"], 1)


def prepare(study: CodingStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    cells, stack = read_pair(study.pair)
    period_mm = stack.side_mm  # the lobes are judged for the field along x alone
    freq_hz = checked_frequencies(np.linspace(*study.band_ghz, POINTS) * 1e9, stack)

    def problem_of(solved_hz: np.ndarray, gamma: np.ndarray) -> CodingProblem:
        return CodingProblem(study, period_mm, solved_hz, gamma)

    check_plain_search(study.search, problem_of(freq_hz, np.ones((2, POINTS), complex)))
    for cell in as_films(cells, len(stack.films_ohms)):
        check_corners(cell, freq_hz, stack, NORMAL)

    def work(store: Store) -> None:
        if not store.keys(SOLVED):
            store.add((SOLVED, 0, 0), _solve_pair(cells, freq_hz, stack))
        problem = problem_of(*stored_pair(study, store))
        best = best_points(study, study.search, problem, 0, "Arranging", store, progress)
        run_rounds(problem, best, study, store, progress)

    inputs = {"cells": cells, "stack": np.array(stack.model_dump_json())}
    objectives = {kind: of_kind(kind, CodingProblem.objectives) for kind in study.trial_kinds}
    return lambda: Setup("", inputs, objectives, work)
