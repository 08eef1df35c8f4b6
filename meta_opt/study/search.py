"""The cheap half of a study: searches of the surrogate, with active learning between them."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from meta_opt.files import write_text
from meta_opt.networks.model import Surrogate
from meta_opt.networks.recipe import CARD_FILE, RECIPE_FILE, WEIGHTS_FILE
from meta_opt.networks.weights import write_tensors
from meta_opt.optimisers.base import Optimiser
from meta_opt.optimisers.gradient import LatentGradient
from meta_opt.problems.base import Search, costs
from meta_opt.problems.inverse import InverseProblem
from meta_opt.problems.latent import LatentProblem
from meta_opt.problems.learning import learnt_model, solve_chosen
from meta_opt.progress import Progress
from meta_opt.study.folder import LEARNT_MODEL_FOLDER
from meta_opt.study.settings import PREDICTED, InverseStudy, PairStudy
from meta_opt.study.store import LEARNT, Store
from meta_opt.study.trials import predicted_trials

_STATE = "state/"
_LATER_SEARCHES_SHORTER = 4


def search_and_learn(
    study: PairStudy | InverseStudy,
    problem: LatentProblem,
    store: Store,
    out: Path,
    progress: Progress,
) -> Search:
    """The last search. `problem` is left with the model that it used."""
    settings, first_model = study.learning, problem.model
    count = study.search.population if isinstance(study, PairStudy) else study.search.starts
    starts = problem.starts(count, np.random.default_rng(study.seed))
    search = _search(study, problem, starts, 0, store, progress)
    rounds = list(store.batches(LEARNT))
    for cycle in range(1, settings.rounds + 1):
        progress("Active learning", cycle - 1, settings.rounds)
        if len(rounds) < cycle:
            rng = np.random.default_rng([study.seed, cycle])
            rounds.append(solve_chosen(problem, search, settings, rounds, rng))
            store.add((LEARNT, cycle, 0), rounds[-1], {}, [], datetime.now(UTC))
        if len(rounds) == cycle:  # else the search that this model would serve is stored whole
            problem.use(learnt_model(first_model, rounds, settings, study.seed))
        progress("Active learning", cycle, settings.rounds)
        search = _search(study, problem, search.x[-len(starts) :], cycle, store, progress)
    if rounds:
        _write_model(problem.model, sum(len(each["code"]) for each in rounds), study, out)
    return search


def _optimiser(
    study: PairStudy | InverseStudy, problem: LatentProblem, starts: np.ndarray, cycle: int
) -> Optimiser:
    if isinstance(study, PairStudy):
        from meta_opt.optimisers.nsga2 import Nsga2

        return Nsga2(problem.space, starts, study.seed + (cycle << 32))
    assert isinstance(problem, InverseProblem)
    return LatentGradient(problem.space, problem.gradient, starts, study.search)


def _generations(study: PairStudy | InverseStudy) -> list[int]:
    """Of each search. Later ones go on from the last, and are short so as to stay near it."""
    first = study.search.generations if isinstance(study, PairStudy) else 1
    return [first, *[-(-first // _LATER_SEARCHES_SHORTER)] * study.learning.rounds]


def _search(
    study: PairStudy | InverseStudy,
    problem: LatentProblem,
    starts: np.ndarray,
    cycle: int,
    store: Store,
    progress: Progress,
) -> Search:
    optimiser, budgets = _optimiser(study, problem, starts, cycle), _generations(study)
    generations = budgets[cycle]
    points, values = [], []
    for batch in store.batches(PREDICTED, cycle):
        points.append(batch["x"])
        values.append(batch["values"])
        optimiser.state = {
            key.removeprefix(_STATE): batch[key] for key in batch if key.startswith(_STATE)
        }
    stage = f"Searching after learning round {cycle}" if cycle else "Searching the surrogate"
    progress(stage, len(points), generations)
    for generation in range(len(points), generations):
        started = datetime.now(UTC)
        x = optimiser.ask()
        found = problem.evaluate(x)
        cost = costs(problem.objectives, found)
        optimiser.tell(x, cost)
        arrays = {
            "x": x,
            "values": found,
            **{_STATE + key: each for key, each in optimiser.state.items()},
        }
        place = (sum(budgets[:cycle]) + generation, sum(budgets))
        published = predicted_trials(problem.space, x, found, cost, *place)
        store.add((PREDICTED, cycle, generation), arrays, *published, started)
        points.append(x)
        values.append(found)
        progress(stage, generation + 1, generations)
    return Search(np.concatenate(points), np.concatenate(values))


def _write_model(model: Surrogate, cells: int, study: PairStudy | InverseStudy, out: Path) -> None:
    folder = out / LEARNT_MODEL_FOLDER
    folder.mkdir(exist_ok=True)
    write_text(folder / RECIPE_FILE, model.recipe.to_yaml())
    write_text(
        folder / CARD_FILE,
        f"# Model card\n\nThe model of `{RECIPE_FILE}`, fine-tuned on {cells:,} solved cells that "
        f"the study `{study.name}` chose.\nAway from them it may be worse than before; "
        "`meta-opt surrogate evaluate` measures that.\n",
    )
    write_tensors(folder / WEIGHTS_FILE, model.recipe, model.state_dict())
