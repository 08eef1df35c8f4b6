"""From a recipe to a model's folder. It resumes, and uses CUDA where there is one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.errors import ConvergenceError, InputError
from meta_opt.files import check_replaceable, inherit, remove_own, sole_writer, write_text
from meta_opt.formats.tables import table_csv
from meta_opt.networks.card import model_card
from meta_opt.networks.devices import chosen_device
from meta_opt.networks.evaluation import evaluate_on
from meta_opt.networks.familiarity import MOST_CELLS, Familiar, own_kind
from meta_opt.networks.fine_tuning import started_from, tuning_task
from meta_opt.networks.kinds import model_kind
from meta_opt.networks.loop import Epoch, Schedule, optimise
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.own_data import split_imported
from meta_opt.networks.recipe import (
    CARD_FILE,
    CURVE_FILE,
    FAMILIAR_FILE,
    RECIPE_FILE,
    WEIGHTS_FILE,
    Recipe,
)
from meta_opt.networks.sheets.recipe import AnyRecipe, SheetRecipe
from meta_opt.networks.tasks import guide_task
from meta_opt.networks.weights import stored_recipe, write_tensors
from meta_opt.progress import Progress, quietly
from meta_opt.settings import refuse_changes

_CHECKPOINT, _GUIDE_CHECKPOINT = "checkpoint.safetensors", "guide-checkpoint.safetensors"
_ABOUT_THE_WEIGHTS = (CURVE_FILE, CARD_FILE, FAMILIAR_FILE)
_GUIDE_BATCH, _GUIDE_STEPS = (128, 2048), 50  # the least and most batch, for so many steps an epoch
_LEAST_LATENTS = 8192  # for imported data, which is often scarce
_GUIDE_LEARNING_RATE, _GUIDE_WEIGHT_DECAY = 6e-3, 0.05


def train_model(
    recipe: Recipe | SheetRecipe,
    out: Path | str,
    dataset: Path | str | None = None,
    progress: Progress = quietly,
) -> Any:
    """Write recipe, weights and card into the folder `out`, resuming any earlier attempt.

    Without `dataset`, the samples are solved into ``out/dataset.h5``. Returns the model. Raises
    `InputError`, before any work, if `out` holds another model, or a file that is not our own
    unchanged output under a name that training writes.
    """
    recipe.check_trainable()
    out = Path(out)
    with sole_writer(out):
        model = build_model(recipe, out, dataset, progress)
        if isinstance(model, Surrogate) and not (out / FAMILIAR_FILE).exists():
            write_text(out / FAMILIAR_FILE, _familiar(model, dataset).model_dump_json(indent=1))
        if not (out / CARD_FILE).exists():
            if isinstance(recipe, Recipe) and recipe.dataset.imported:
                scores = evaluate_on(model, split_imported(recipe, _matching(recipe, dataset))[1])
            else:
                scores = model_kind(recipe).evaluate(
                    model, recipe.training.test_samples, progress=progress
                )
            write_text(out / CARD_FILE, model_card(model, scores))
    return model


def build_model(
    recipe: Recipe | SheetRecipe,
    out: Path,
    dataset: Path | str | None,
    progress: Progress = quietly,
    watch: Callable[[Epoch], None] = lambda _: None,
    judge: Callable[[Any], float] | None = None,
) -> Any:
    """`train_model` without the test, in a folder that the caller holds.

    `watch` sees every epoch, even those of an earlier run, and may raise to stop the training.
    `judge` gives each epoch's error, in place of the MSE on the dataset's own held-out share.
    """
    weights, checkpoints = out / WEIGHTS_FILE, (out / _CHECKPOINT, out / _GUIDE_CHECKPOINT)
    stored = [stored_recipe(path) for path in (weights, *checkpoints) if path.exists()]
    stored += [AnyRecipe.load(path) for path in [out / RECIPE_FILE] if path.exists()]
    for each in stored:
        refuse_changes(each, recipe, f"{out} holds another model; use another --out")
    inherit(checkpoints, keep_copy=False)
    kind = model_kind(recipe)
    if not weights.exists():
        device, about = chosen_device(is_training=True), [out / name for name in _ABOUT_THE_WEIGHTS]
        check_replaceable(*about, *checkpoints)
        remove_own(*about)  # they describe weights that are gone
        samples = _samples(recipe, out, dataset, progress)
        settings, curve = recipe.training, []
        torch.manual_seed(settings.seed)
        model = kind.model(recipe).to(device)
        schedule = Schedule(*(getattr(settings, name) for name in Schedule._fields))
        if first := getattr(settings, "start_from", None):
            assert isinstance(model, Surrogate)
            started_from(model.eval().requires_grad_(False), first)
            task = tuning_task(model, samples, model.encode(samples.code))
        else:
            task = kind.task(model, samples)
        if judge:
            task = task._replace(error=partial(judge, model))
        for epoch in optimise(model, task, schedule, checkpoints[0], progress):
            curve.append(epoch)
            watch(epoch)
        if isinstance(model, Surrogate) and not first:
            fit_guide(model, checkpoints[1], progress)
        rows = [{"epoch": k, **each._asdict()} for k, each in enumerate(curve, start=1)]
        write_text(out / CURVE_FILE, table_csv(rows))
        write_tensors(weights, recipe, model.state_dict())
    elif (out / CURVE_FILE).exists():
        for _, *row in np.loadtxt(out / CURVE_FILE, delimiter=",", skiprows=1, ndmin=2).tolist():
            watch(Epoch(*row))
    if not (out / RECIPE_FILE).exists():
        write_text(out / RECIPE_FILE, recipe.to_yaml())
    remove_own(*checkpoints)
    return kind.model.load(out)


def fit_guide(model: Surrogate, checkpoint: Path | None, progress: Progress = quietly) -> None:
    """Teach the guide, if there is one, what the trained decoder and predictor say."""
    settings, training = model.recipe.network.guide, model.recipe.training
    if settings and model.guide:
        count = settings.latents_a_sample * training.samples
        count = max(count, _LEAST_LATENTS * bool(model.recipe.dataset.imported))
        task = guide_task(model.eval(), model.guide, count, progress)
        batch = int(np.clip(count // _GUIDE_STEPS, *_GUIDE_BATCH))
        schedule = Schedule(
            training.seed, settings.epochs, batch, _GUIDE_LEARNING_RATE, _GUIDE_WEIGHT_DECAY
        )
        list(optimise(model, task, schedule, checkpoint, progress))


def _familiar(model: Surrogate, dataset: Path | str | None) -> Familiar:
    """Cells like the model's own, and like those of the model that it was fine-tuned from.

    Imported test cells count apart, since its predictions differ more on what it has not learnt.
    """
    recipe, parts = model.recipe, []
    if recipe.dataset.imported:
        for some in split_imported(recipe, _matching(recipe, dataset)):
            parts.append(model.familiar_with(some.code[:MOST_CELLS], some.sheet_ohms[:MOST_CELLS]))
    else:
        parts.append(model.familiar_with(*own_kind(recipe)))
    if first := recipe.training.start_from:
        parts.append(load_model(first).familiar)
    return Familiar.union(parts)


def _matching(recipe: Recipe | SheetRecipe, dataset: Path | str | None) -> Path | str:
    if dataset is None:
        raise InputError("this recipe's samples were imported; give their file with --dataset")
    made_from = describe_dataset(dataset)[0]
    refuse_changes(made_from, recipe.dataset, f"{dataset} does not match the recipe's dataset")
    return dataset


def _samples(
    recipe: Recipe | SheetRecipe, out: Path, dataset: Path | str | None, progress: Progress
) -> Any:
    count = recipe.training.samples
    if dataset is None:
        dataset = out / "dataset.h5"
        generate_dataset(recipe.dataset, count, dataset, progress)
    if isinstance(recipe, Recipe) and recipe.dataset.imported:
        return split_imported(recipe, _matching(recipe, dataset))[0]
    if (stored := describe_dataset(_matching(recipe, dataset))[1]) < count:
        raise InputError(f"{dataset} holds {stored:,} samples; add --set training.samples={stored}")
    samples = read_dataset(dataset, slice(count)).converged()
    if len(samples[0]) < count / 2:
        raise ConvergenceError(
            f"{dataset}: most cells did not converge; try dataset.accuracy=draft"
        )
    return samples
