"""The cheap half of a study: searches of the surrogate, with active learning between them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.errors import InputError, MetaOptError
from meta_opt.files import write_text
from meta_opt.networks.model import Surrogate
from meta_opt.networks.recipe import CARD_FILE, FAMILIAR_FILE, RECIPE_FILE, WEIGHTS_FILE
from meta_opt.networks.weights import write_tensors
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import GradientSettings
from meta_opt.problems.base import Search
from meta_opt.progress import Progress
from meta_opt.study.cells.learning import learnt_model, solve_chosen
from meta_opt.study.cells.optimiser import latent_loop
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.cells.settings import LEARNT_MODEL_FOLDER
from meta_opt.study.searching import finish_search, stored_chunks
from meta_opt.study.storage.store import LEARNT, Store
from meta_opt.study.trials import predicted_trials

_LATER_SEARCHES_SHORTER = 4
_KEPT = 50_000  # of a longer search, only so many of the best points go on to the solver's rounds


def search_and_learn(
    study: Any, problem: LatentProblem, store: Store, out: Path, progress: Progress
) -> Search:
    """The last search. `problem` is left with the model that it used."""
    settings, first_model = study.learning, problem.model
    searches = _Searches(study, problem, store, progress)
    starts = problem.starts(study.search.population, np.random.default_rng(study.seed))
    rounds = list(store.batches(LEARNT))
    # A search that was learnt from is closed: a raised budget goes to the last one.
    search = searches.run(0, starts, is_closed=bool(rounds))
    for cycle in range(1, settings.rounds + 1):
        progress("Active learning", cycle - 1, settings.rounds)
        if len(rounds) < cycle:
            rng = np.random.default_rng([study.seed, cycle])
            rounds.append(solve_chosen(problem, search, settings, rounds, rng))
            store.add((LEARNT, cycle, 0), rounds[-1])
        if len(rounds) == cycle:  # else the search that this model would serve is stored whole
            problem.use(learnt_model(first_model, rounds, settings, study.seed))
        progress("Active learning", cycle, settings.rounds)
        search = searches.run(cycle, _latest(problem, search, starts), len(rounds) > cycle)
    if rounds:
        _write_model(problem.model, sum(len(each["code"]) for each in rounds), study, out)
    return search


class _Searches:
    def __init__(
        self, study: Any, problem: LatentProblem, store: Store, progress: Progress
    ) -> None:
        self._study, self._problem, self._store, self._progress = study, problem, store, progress
        if isinstance(study.search, GradientSettings):  # each raise adds a leg to the descent
            reached = sorted({each.search.iterations for each in store.history()})
            self._legs = np.diff([0, *reached]).tolist()
            self._generations = [len(reached)] * (1 + study.learning.rounds)
        else:  # later searches go on from the last, and are short so as to stay near it
            first, self._legs = study.search.generations, []
            later = -(-first // _LATER_SEARCHES_SHORTER)
            self._generations = [first, *[later] * study.learning.rounds]

    def run(self, cycle: int, starts: np.ndarray, is_closed: bool) -> Search:
        size = len(starts)
        budget = size * self._generations[cycle]
        before, total = size * sum(self._generations[:cycle]), size * sum(self._generations)
        if not is_closed:
            finish_search(
                self._store,
                cycle,
                budget,
                lambda done: self._resumed(cycle, starts, done, budget),
                lambda chunk, done: predicted_trials(
                    self._problem, chunk, before + done, total, size
                ),
                f"Searching after learning round {cycle}" if cycle else "Searching the surrogate",
                self._progress,
            )
        return _gathered(self._problem, stored_chunks(self._store, cycle))

    def _resumed(self, cycle: int, starts: np.ndarray, done: int, budget: int) -> Loop:
        study, problem = self._study, self._problem
        seed = study.seed if not cycle else int(_rng(study, cycle).integers(2**32))
        loop = latent_loop(problem, study.search, starts, seed, budget, self._legs)
        if all(map(loop.replay, stored_chunks(self._store, cycle))):
            return loop
        # Other libraries began it, so a new optimiser goes on from its last points.
        starts = _latest(problem, _gathered(problem, stored_chunks(self._store, cycle)), starts)
        seed, legs = int(_rng(study, done).integers(2**32)), self._legs[done // len(starts) :]
        return latent_loop(problem, study.search, starts, seed, budget - done, legs)


def _rng(study: Any, number: int) -> np.random.Generator:
    return np.random.default_rng([study.seed, number, 1])


def check_search(study: Any, problem: LatentProblem) -> None:
    """Refuse an optimiser that cannot search this problem, before anything is stored."""
    starts = problem.sample(study.search.population, _rng(study, 0))
    try:
        latent_loop(problem, study.search, starts, 0, 1, [])
    except InputError as error:
        raise InputError(f"search.optimiser: {error}") from None


def _gathered(problem: LatentProblem, chunks: Iterable[Evaluations]) -> Search:
    """The points that did not fail. How the chunks were cut makes no difference."""
    pieces, failure = list[Evaluations](), ""
    for chunk in chunks:
        pieces.append(chunk.rows(chunk.failure == ""))
        failure = str(chunk.failure[-1])
        while sum(len(each.x) for each in pieces) >= 2 * _KEPT:
            whole = Evaluations.joined(pieces)
            best = problem.leaders(Search(whole.x[: 2 * _KEPT], whole.values[: 2 * _KEPT]))
            pieces = [whole.rows(np.r_[np.sort(best[:_KEPT]), 2 * _KEPT : len(whole.x)])]
    whole = Evaluations.joined(pieces)
    if not len(whole.x):
        raise MetaOptError(f"every evaluation of the search failed: {failure}")
    return Search(whole.x, whole.values)


def _latest(problem: LatentProblem, search: Search, starts: np.ndarray) -> np.ndarray:
    """`starts`, each replaced by one of its group's last points."""
    latest, groups, wanted = starts.copy(), problem.groups(search.x), problem.groups(starts)
    for group in np.unique(groups):
        rows = np.flatnonzero(wanted == group)
        last = search.x[groups == group][-len(rows) :]
        latest[rows[: len(last)]] = last
    return latest


def _write_model(model: Surrogate, cells: int, study: Any, out: Path) -> None:
    folder = out / LEARNT_MODEL_FOLDER
    folder.mkdir(exist_ok=True)
    write_text(folder / RECIPE_FILE, model.recipe.to_yaml())
    write_text(
        folder / CARD_FILE,
        f"# Model card\n\nThe model of `{RECIPE_FILE}`, fine-tuned on {cells:,} solved cells that "
        f"the study `{study.name}` chose.\nAway from them it may be worse than before; "
        "`meta-opt surrogate evaluate` measures that.\n",
    )
    write_text(folder / FAMILIAR_FILE, model.familiar.model_dump_json(indent=1))
    write_tensors(folder / WEIGHTS_FILE, model.recipe, model.state_dict())
