"""Setting up a study of coding sequences: the cells are solved once, and then arranged."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import Stack
from meta_opt.problems.worst_in_band import search_band
from meta_opt.progress import Progress
from meta_opt.solvers.periodic.cell import check_corners
from meta_opt.solvers.periodic.layers import NORMAL, checked_frequencies
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.polarisation import polarised
from meta_opt.study.coding import read_pair
from meta_opt.study.coding.full_wave import JudgedProblem, is_judged
from meta_opt.study.coding.lobes import FlatLobes, LobeModel
from meta_opt.study.coding.problem import POINTS, CodingProblem
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.given_cells import read_cells
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.store import SOLVED, Setup, Store
from meta_opt.study.trials import of_kind


def _solve_cells(cells: np.ndarray, freq_hz: np.ndarray, stack: Stack) -> dict[str, np.ndarray]:
    def solve(some_hz: np.ndarray) -> np.ndarray:
        return reflect_cells(cells, some_hz, stack)

    band = search_band(solve, freq_hz, solve(freq_hz))
    return {"freq_hz": band.freq_hz, "gamma": band.reflection}


def stored_pair(study: CodingStudy, store: Store) -> tuple[np.ndarray, np.ndarray]:
    """A study's frequencies, and each cell's reflection there: ``(kinds, co or cross, n_freq)``.

    Up to format 5, a database has the co-polarised part alone, at even steps.
    """
    batch = next(store.batches(SOLVED), {"gamma": np.zeros((2, POINTS))})
    even_hz = np.linspace(*study.band_ghz, POINTS) * 1e9
    return batch.get("freq_hz", even_hz), polarised(batch["gamma"], 1)


def _bent_lobes(
    study: CodingStudy, cells: np.ndarray, stack: Stack, board: Panel, progress: Progress
) -> Callable[[], LobeModel]:
    """Refuses bends that the model cannot take. The function that it returns solves the cells."""
    from meta_opt.solvers.bent.model import BentPanel
    from meta_opt.study.coding.bent_lobes import BentLobes, check_size

    model = BentPanel(cells, stack, board, study.bent_hz, progress=progress)
    try:
        for each in study.cylinders:
            model.admit(each.severity(board.size_mm))
        check_size(model, len(study.cylinders))
    except InputError as error:
        raise InputError(f"radii_mm: {error}") from None
    return partial(BentLobes, model, study.cylinders)


def prepare(study: CodingStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    cells, stack = read_pair(study.pair) if study.pair else read_cells(str(study.cells))
    board = study.panel.chessboard(stack.side_mm)  # flat, it is judged for the field along x alone
    freq_hz = checked_frequencies(np.linspace(*study.band_ghz, POINTS) * 1e9, stack)
    bent = _bent_lobes(study, cells, stack, board, progress) if study.radii_mm else None
    metal = FlatLobes(board, freq_hz, np.ones((len(cells), POINTS), complex))
    check_plain_search(study.search, CodingProblem(study, len(cells), metal))
    for cell in as_films(cells, len(stack.films_ohms)):
        check_corners(cell, freq_hz, stack, NORMAL)

    def work(store: Store) -> None:
        if not store.keys(SOLVED):
            store.add((SOLVED, 0, 0), _solve_cells(cells, freq_hz, stack))
        lobes = bent() if bent else FlatLobes(board, *stored_pair(study, store))
        problem = CodingProblem(study, len(cells), lobes)
        best = best_points(study, study.search, problem, 0, "Arranging", store, progress)
        if is_judged(store.inputs()):
            run_rounds(JudgedProblem(problem, study, cells, stack), best, study, store, progress)
        else:
            run_rounds(problem, best, study, store, progress)

    inputs = {"cells": cells, "stack": np.array(stack.model_dump_json())}
    objectives = {kind: of_kind(kind, CodingProblem.objectives) for kind in study.trial_kinds}
    inputs["is_judged"] = np.array(study.has_finalists)
    if study.has_finalists:
        objectives[VERIFIED] = of_kind(VERIFIED, JudgedProblem.objectives)
    return lambda: Setup("", inputs, objectives, work)
