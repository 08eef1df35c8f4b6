"""One trial of a tuning study: train a recipe, unless Optuna's pruner stops it; or test it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from meta_opt.errors import ConvergenceError
from meta_opt.networks.cache import held
from meta_opt.networks.evaluation import pixel_accuracy
from meta_opt.networks.kinds import model_kind
from meta_opt.networks.loop import Epoch
from meta_opt.networks.model import Surrogate
from meta_opt.networks.sheets.recipe import recipe_from_json
from meta_opt.networks.training import build_model
from meta_opt.problems.optuna_studies import create_quietly
from meta_opt.study.tuning.settings import TuningSettings

_TRIALS_BEFORE_PRUNING = 4


class Trained(NamedTuple):
    """What is stored of a trial. Mappings are JSON text."""

    trial: int
    params: str
    recipe: str
    folder: str
    """Its entry in the cache."""
    state: str = "failed"
    """Or complete, or pruned; or tested, for a second record of a complete trial."""
    failure: str = ""
    curve: np.ndarray = np.zeros(0)
    """The objective on the validation set, after each epoch."""
    seconds: float = 0.0
    figures: str = "{}"


class TrainingContext(NamedTuple):
    """What a trial trains with."""

    settings: TuningSettings
    dataset: Path
    validation: Any

    def error(self, model: Any) -> float:
        if self.settings.objective == "pixel_error":
            return 1 - pixel_accuracy(model, self.validation.code)
        return float(model_kind(model.recipe).sample_errors(model, self.validation).mean())


def study_of(trials: Sequence[FrozenTrial], **parts: Any) -> optuna.Study:
    """An Optuna study in memory, so that its sampler or pruner depends on `trials` alone."""
    study = create_quietly(**parts)
    study.add_trials(trials)
    return study


def train(
    context: TrainingContext, trial: Trained, history: Sequence[FrozenTrial]
) -> list[Trained]:
    pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, context.settings.prune_from_epoch)
    running = study_of(history, pruner=pruner).ask()
    recipe, epochs = recipe_from_json(trial.recipe), list[Epoch]()

    def watch(epoch: Epoch) -> None:
        epochs.append(epoch)
        running.report(epoch.validation_error, len(epochs))
        if len(epochs) < recipe.training.epochs and running.should_prune():
            raise optuna.TrialPruned

    trial = trial._replace(state="pruned")
    try:
        with held(Path(trial.folder)) as folder, suppress(optuna.TrialPruned):
            model = build_model(recipe, folder, context.dataset, watch=watch, judge=context.error)
            figures = {"parameters": model.parameter_count}
            if isinstance(model, Surrogate):
                figures["validation_pixel_accuracy"] = pixel_accuracy(
                    model, context.validation.code
                )
            trial = trial._replace(state="complete", figures=json.dumps(figures))
    except ConvergenceError as error:
        trial = trial._replace(state="failed", failure=str(error))
    curve = np.array([each.validation_error for each in epochs])
    return [trial._replace(curve=curve, seconds=sum(each.seconds for each in epochs))]


def test(context: TrainingContext, trial: Trained, sets: Mapping[str, Any]) -> list[Trained]:
    """Score a complete trial's model on each set. It is trained again if the cache has lost it."""
    with held(Path(trial.folder)) as folder:
        recipe = recipe_from_json(trial.recipe)
        model = build_model(recipe, folder, context.dataset, judge=context.error)
    figures = {
        f"{name}_{key}": value
        for name, samples in sets.items()
        for key, value in model_kind(recipe).scores(model, samples).items()
    }
    return [trial._replace(state="tested", figures=json.dumps(figures))]
