"""The cheap half of a study: searches of the surrogate, with active learning between them."""

from pathlib import Path
from typing import Any

import numpy as np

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
from meta_opt.study.searching import check_loop, finish_search, stored_points
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import LEARNT, Store
from meta_opt.study.trials import predicted_trials

_LATER_SEARCHES_SHORTER = 4
_KEPT = 50_000  # of a longer search, only so many of the best points go on to the solver's rounds


def search_and_learn(
    study: Any, problem: LatentProblem, store: Store, out: Path, progress: Progress
) -> Search:
    """Run or resume a study's searches and its rounds of active learning.

    `problem` is left with the model of the last search, which is written into `out` if it was
    fine-tuned.

    Returns:
        The points of the last search.
    """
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
    """A study's first search, and the one after each round of active learning."""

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
        """The points of one search, which is first run to its end unless it `is_closed`."""
        study, problem, size = self._study, self._problem, len(starts)
        budget = size * self._generations[cycle]
        before, total = size * sum(self._generations[:cycle]), size * sum(self._generations)

        def new_loop(done: int) -> Loop:
            """One that takes over a search goes on from that search's last points."""
            first = _latest(problem, self._points(cycle), starts) if done else starts
            seed = int(_rng(study, done or cycle).integers(2**32)) if done or cycle else study.seed
            legs = self._legs[done // size :]
            return latent_loop(problem, study.search, first, seed, budget - done, legs)

        def published(chunk: Evaluations, done: int) -> Published:
            return predicted_trials(problem, chunk, before + done, total, size)

        stage = f"Searching after learning round {cycle}" if cycle else "Searching the surrogate"
        if not is_closed:
            finish_search(self._store, cycle, budget, new_loop, published, stage, self._progress)
        return self._points(cycle)

    def _points(self, cycle: int) -> Search:
        return stored_points(self._store, cycle, self._problem.leaders, _KEPT)


def _rng(study: Any, number: int) -> np.random.Generator:
    return np.random.default_rng([study.seed, number, 1])


def check_search(study: Any, problem: LatentProblem) -> None:
    """Raises `InputError` if the optimiser cannot search this problem. It evaluates nothing."""
    starts = problem.sample(study.search.population, _rng(study, 0))
    check_loop(lambda _: latent_loop(problem, study.search, starts, 0, 1, []))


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
