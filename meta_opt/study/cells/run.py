"""From a study's settings to its problem: check all that is quick, then build what is slow."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.files import replacing
from meta_opt.networks.cache import cache_entry, cached_dataset, held
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import AUTO, CARD_FILE, RECIPE_FILE, WEIGHTS_FILE, Recipe
from meta_opt.networks.training import train_model
from meta_opt.networks.weights import model_hash
from meta_opt.problems.base import Objective, Problem
from meta_opt.problems.external.evaluators import with_evaluator
from meta_opt.progress import Progress
from meta_opt.study.cells.search import check_search, search_and_learn
from meta_opt.study.cells.settings import AUTO_MODEL_FOLDER
from meta_opt.study.rounds import run_rounds
from meta_opt.study.settings import Study
from meta_opt.study.storage.store import Arrays, Setup, Store
from meta_opt.study.trials import of_kind


def setup_of(study: Any, problem: Any, inputs: Arrays, out: Path, progress: Progress) -> Setup:
    """Of a `LatentProblem` that is also a `Problem`: its searches, and then its rounds."""
    check_search(study, problem)

    def work(store: Store) -> None:
        if study.model == AUTO:
            _keep_auto_model(problem.model, out)
        search = search_and_learn(study, problem, store, out, progress)
        run_rounds(problem, search, study, store, progress)

    if study.evaluator:
        inputs = {**inputs, "evaluator": np.array(problem.model.digest)}
    return Setup(model_hash(problem.model.name), inputs, _objectives(study, problem), work)


def _objectives(study: Study, problem: Problem[Any]) -> dict[str, list[Objective]]:
    """The solver's trials name their own objectives, once it is known which figure ranks them."""
    return {kind: of_kind(kind, problem.objectives) for kind in study.trial_kinds}


def model_of(
    study: Any, freq_hz: np.ndarray, out: Path, progress: Progress
) -> Callable[[], Surrogate]:
    """Refuses a model that does not cover the study. The result loads it, or trains it."""
    kept = out / AUTO_MODEL_FOLDER
    band_ghz = getattr(study, "band_ghz", (freq_hz.min() / 1e9, freq_hz.max() / 1e9))
    if study.evaluator:
        evaluated = with_evaluator(load_model(study.model), study, freq_hz)
        return lambda: evaluated
    if study.model != AUTO or (kept / WEIGHTS_FILE).exists():
        model = load_model(kept if study.model == AUTO else study.model)
        model.recipe.check_covers(study.model, study.stack, study.films, band_ghz)
        return lambda: model
    recipe = Recipe.quick(
        study.stack,
        study.films,
        band_ghz,
        study.min_feature_mm,
        study.needs_a_guide,
        study.changes,
    )
    recipe.check_covers(AUTO, study.stack, study.films, band_ghz)

    def trained() -> Surrogate:
        with held(cache_entry("models", recipe)) as folder:
            is_trained = (folder / WEIGHTS_FILE).exists()
            dataset = None if is_trained else cached_dataset(recipe, progress)
            return train_model(recipe, folder, dataset, progress)

    return trained


def _keep_auto_model(model: Surrogate, out: Path) -> None:
    """Copy a cached model into the study's folder, so that emptying the cache loses nothing."""
    kept = out / AUTO_MODEL_FOLDER
    if not (kept / WEIGHTS_FILE).exists():
        kept.mkdir(exist_ok=True)
        for name in (RECIPE_FILE, CARD_FILE, WEIGHTS_FILE):
            with replacing(kept / name) as scratch:
                shutil.copyfile(Path(model.name, name), scratch)
