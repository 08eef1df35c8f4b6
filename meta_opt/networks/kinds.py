"""What differs between models of cells and of sheets, for the code that trains and scores both."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_opt.networks import evaluation, tasks
from meta_opt.networks.base import Model
from meta_opt.networks.loop import TrainingTask
from meta_opt.networks.model import Surrogate
from meta_opt.networks.recipe import BaseRecipe
from meta_opt.networks.sheets import evaluation as sheet_evaluation
from meta_opt.networks.sheets import tasks as sheet_tasks
from meta_opt.networks.sheets.model import SheetModel
from meta_opt.networks.weights import stored_recipe, weights_file


class ModelKind(NamedTuple):
    model: type[Model]
    task: Callable[[Any, Any], TrainingTask]
    sample_errors: Callable[[Any, Any], np.ndarray]
    scores: Callable[[Any, Any], dict[str, Any]]
    evaluate: Callable[..., dict[str, Any]]
    card: str


_KINDS = (
    ModelKind(
        Surrogate,
        tasks.dataset_task,
        evaluation.sample_errors,
        evaluation.scores,
        evaluation.evaluate_model,
        "card.md",
    ),
    ModelKind(
        SheetModel,
        sheet_tasks.dataset_task,
        sheet_evaluation.sample_errors,
        sheet_evaluation.scores,
        sheet_evaluation.evaluate_sheet_model,
        "sheets/card.md",
    ),
)


def model_kind(recipe: BaseRecipe) -> ModelKind:
    return next(kind for kind in _KINDS if isinstance(recipe, kind.model.recipe_kind))


def load_any(name: Path | str) -> Any:
    return model_kind(stored_recipe(weights_file(name))).model.load(name)
