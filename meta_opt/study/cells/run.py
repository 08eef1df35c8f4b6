"""From a study's settings to its problem: check all that is quick, then build what is slow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import AUTO
from meta_opt.networks.weights import model_hash
from meta_opt.problems.auto_model import auto_model, auto_recipe, keep_model, span_ghz
from meta_opt.problems.base import Objective
from meta_opt.problems.external.evaluators import with_evaluator
from meta_opt.problems.spaces.cells import check_decodes
from meta_opt.progress import Progress
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.cells.search import check_search, search_and_learn
from meta_opt.study.cells.settings import AUTO_MODEL_FOLDER
from meta_opt.study.rounds import run_rounds
from meta_opt.study.settings import Study
from meta_opt.study.storage.store import Arrays, Setup, Store
from meta_opt.study.trials import of_kind


def setup_of(
    study: Any, problem: LatentProblem, inputs: Arrays, out: Path, progress: Progress
) -> Setup:
    """A study that runs the problem's searches on the surrogate, and then the solver's rounds."""
    check_search(study, problem)

    def work(store: Store) -> None:
        if study.model == AUTO:
            keep_model(problem.model, out / AUTO_MODEL_FOLDER)
        search = search_and_learn(study, problem, store, out, progress)
        run_rounds(problem.solver_rounds, search, study, store, progress)

    if digest := getattr(problem.model, "digest", None):  # of a user's evaluator
        inputs = {**inputs, "evaluator": np.array(digest)}
    return Setup(model_hash(problem.model.name), inputs, _objectives(study, problem), work)


def _objectives(study: Study, problem: LatentProblem) -> dict[str, list[Objective]]:
    """For each Optuna study. The solver's trials rename theirs once the ranking figure is known."""
    return {kind: of_kind(kind, problem.objectives) for kind in study.trial_kinds}


def model_of(
    study: Any, freq_hz: np.ndarray, out: Path, progress: Progress
) -> Callable[[], Surrogate]:
    """A function that gives the study's model, and trains it first if it is `model: auto`.

    Raises:
        InputError: At once, if the model does not cover the study's stack, symmetry or `freq_hz`.
    """
    if study.model == AUTO:
        recipe = auto_recipe(study, span_ghz(freq_hz), study.needs_a_guide)
        check_decodes(study, recipe.dataset.symmetry)
        return partial(auto_model, recipe, out / AUTO_MODEL_FOLDER, progress)
    model = load_model(study.model)
    check_decodes(study, model.symmetry)
    if study.evaluator:
        model = with_evaluator(model, study, freq_hz)
    else:
        model.recipe.check_covers(study.model, study.stack, study.films, span_ghz(freq_hz))
    return lambda: model
