"""Setting up the studies of a flexible sheet: the surrogate's half, and then the solver's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from meta_opt.datasets.shapes import most_solvers
from meta_opt.errors import InputError, MetaOptError
from meta_opt.networks.sheets.model import load_sheet_model
from meta_opt.networks.weights import model_hash
from meta_opt.optimisers.base import Brief
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget
from meta_opt.problems.base import NO_SEARCH, Search, costs
from meta_opt.problems.sector import SectorSearch, in_sector
from meta_opt.problems.shapes import UncertaintyProblem, WorstCaseProblem
from meta_opt.problems.sheet_settings import AIMS
from meta_opt.progress import Progress
from meta_opt.study.optuna_tables import Published
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import finish_search, stored_chunks
from meta_opt.study.settings import VERIFIED, UncertaintyStudy, WorstCaseStudy
from meta_opt.study.store import SPREAD, Setup, Store
from meta_opt.study.trials import predicted_trials

_KEPT = 20_000  # of each search's best points


def prepare_sheet(
    study: UncertaintyStudy | WorstCaseStudy, progress: Progress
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
        try:
            _loop(study, problem.searches[0], 0, 0)
        except InputError as error:
            raise InputError(f"search.optimiser: {error}") from None
    objectives[VERIFIED] = [
        each._replace(name=f"{VERIFIED}_{each.name}") for each in problem.objectives
    ]
    workers = most_solvers(data)

    def work(store: Store) -> None:
        run_rounds(problem, predict(store), study, store, progress, workers)

    return lambda: Setup(model_hash(study.model), inputs, objectives, work)


def _store_spread(problem: UncertaintyProblem, progress: Progress, store: Store) -> Search:
    if not store.keys(SPREAD):
        store.add((SPREAD, 0, 0), problem.spread(progress)._asdict())
    return NO_SEARCH


def _loop(study: WorstCaseStudy, problem: SectorSearch, cycle: int, spent: int) -> Loop:
    seed = int(np.random.default_rng([study.seed, cycle, spent]).integers(2**32))
    optimiser = study.search.make(Brief(problem.space, 1, study.search.population, seed))
    return Loop(problem, optimiser, Budget(evaluations=study.search.evaluations - spent))


def _search(
    study: WorstCaseStudy, problem: WorstCaseProblem, progress: Progress, store: Store
) -> Search:
    cycles = enumerate(problem.searches)
    best = [_one_search(study, each, cycle, progress, store) for cycle, each in cycles]
    whole = Evaluations.joined(best)
    return Search(whole.x, whole.values)


def _one_search(
    study: WorstCaseStudy, problem: SectorSearch, cycle: int, progress: Progress, store: Store
) -> Evaluations:
    budget, population = study.search.evaluations, study.search.population

    def resumed(spent: int) -> Loop:
        """If other libraries began it, a new optimiser spends the rest."""
        loop = _loop(study, problem, cycle, 0)
        is_same = all(map(loop.replay, stored_chunks(store, cycle)))
        return loop if is_same else _loop(study, problem, cycle, spent)

    def published(chunk: Evaluations, spent: int) -> Published:
        trials = predicted_trials(problem, chunk, spent, budget, population)
        return trials._replace(kind=study.trial_kinds[cycle])

    stage = f"Searching for the {AIMS[cycle]}"
    finish_search(store, cycle, budget, resumed, published, stage, progress)
    kept: list[Evaluations] = []
    for chunk in stored_chunks(store, cycle):
        whole = Evaluations.joined([*kept, chunk.rows(chunk.failure == "")])
        order = np.argsort(costs(problem.objectives, whole.values)[:, 0], kind="stable")
        kept = [whole.rows(order[:_KEPT])]
    if not len(kept[0].x):
        raise MetaOptError(f"every evaluation of the search failed: {chunk.failure[-1]}")
    return kept[0]
