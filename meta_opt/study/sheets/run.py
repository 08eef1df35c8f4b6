"""Setting up the studies of a flexible sheet: the surrogate's half, and then the solver's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.datasets.shapes import most_solvers
from meta_opt.networks.sheets.model import load_sheet_model
from meta_opt.networks.weights import model_hash
from meta_opt.problems.base import NO_SEARCH, Search
from meta_opt.problems.sector import in_sector
from meta_opt.problems.sheet_settings import AIMS
from meta_opt.progress import Progress
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.settings import VERIFIED
from meta_opt.study.sheets.mesh_error import stored_splits
from meta_opt.study.sheets.problem import UncertaintyProblem, WorstCaseProblem
from meta_opt.study.sheets.settings import UncertaintyStudy, WorstCaseStudy
from meta_opt.study.storage.store import SPREAD, Setup, Store
from meta_opt.study.trials import of_kind


def prepare(
    study: UncertaintyStudy | WorstCaseStudy, out: Path, progress: Progress
) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    model = load_sheet_model(study.model)
    data = model.recipe.dataset
    inputs, objectives = {"dataset": np.array(data.model_dump_json())}, {}
    problem: UncertaintyProblem | WorstCaseProblem
    if isinstance(study, UncertaintyStudy):
        problem = UncertaintyProblem(study, model, study.seed)
        predict = partial(_store_spread, problem, progress)
    else:
        problem, inputs["sector"] = WorstCaseProblem(study, model), in_sector(study.sector, data)
        predict = partial(_search, study, problem, progress)
        for kind, each in zip(study.trial_kinds, problem.searches, strict=False):
            objectives[kind] = [each.objectives[0]._replace(name="predicted_sector_dbsm")]
        check_plain_search(study.search, problem.searches[0])
    objectives[VERIFIED] = of_kind(VERIFIED, problem.objectives)
    inputs["splits"], workers = np.array(problem.splits), most_solvers(data)

    def work(store: Store) -> None:
        # A study that began with no correction of its mesh goes on with none.
        problem.splits = stored_splits(store.inputs())
        run_rounds(problem, predict(store), study, store, progress, workers)

    return lambda: Setup(model_hash(study.model), inputs, objectives, work)


def _store_spread(problem: UncertaintyProblem, progress: Progress, store: Store) -> Search:
    if not store.keys(SPREAD):
        store.add((SPREAD, 0, 0), problem.spread(progress)._asdict())
    return NO_SEARCH


def _search(
    study: WorstCaseStudy, problem: WorstCaseProblem, progress: Progress, store: Store
) -> Search:
    best = [
        best_points(study, study.search, each, k, f"Searching for the {AIMS[k]}", store, progress)
        for k, each in enumerate(problem.searches)
    ]
    return Search(*map(np.concatenate, zip(*best, strict=True)))
