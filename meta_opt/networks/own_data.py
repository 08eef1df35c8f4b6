"""Recipes that are fitted to a given dataset: one that a user imported, or one to fine-tune on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import Samples
from meta_opt.errors import InputError
from meta_opt.networks.recipe import Recipe

LEAST_SAMPLES = 20
_TEST_SHARE, _VALIDATION_SHARE = 0.1, 0.05
_STEPS_AN_EPOCH, _LEAST_BATCH = 40, 16
_TUNING = {"epochs": 12, "batch": 32, "learning_rate": 3e-4, "weight_decay": 0}


def is_imported(dataset: Path | str) -> bool:
    return bool(getattr(describe_dataset(dataset)[0], "imported", None))


def _described(dataset: Path | str) -> tuple[DatasetRecipe, int]:
    data, count, _ = describe_dataset(dataset)
    if not isinstance(data, DatasetRecipe):
        raise InputError(f"{dataset} holds shapes, and this needs cells")
    if count < LEAST_SAMPLES:
        raise InputError(f"{dataset} holds {count} cells; a model needs {LEAST_SAMPLES} or more")
    return data, count


def recipe_for(
    name: Path | str, dataset: Path | str, overrides: Sequence[str] = (), is_tuning: bool = False
) -> Recipe:
    """The recipe `name` with the dataset's own stack, band and size, and then the `overrides`.

    With `is_tuning`, `name` is a trained model, and training starts from its weights.
    """
    from meta_opt.networks.weights import stored_recipe, weights_file

    data, count = _described(dataset)
    base: Any = stored_recipe(weights_file(name)) if is_tuning else Recipe.find(name)
    if not isinstance(base, Recipe):
        raise InputError(
            f"'{name}' is a model of {base.subject}; only those of cells are fine-tuned"
        )
    training: dict[str, Any] = base.training.model_dump()
    if is_tuning or base.dataset != data:
        tested = min(training["test_samples"], round(_TEST_SHARE * count))
        batch = min(training["batch"], max(_LEAST_BATCH, count // _STEPS_AN_EPOCH))
        training |= {
            "samples": count - tested * bool(data.imported),
            "test_samples": tested,
            "batch": batch,
        }
        training["validation_share"] = max(
            training["validation_share"], _VALIDATION_SHARE * (count < 10_000)
        )
    if is_tuning:
        training |= {**_TUNING, "start_from": Path(name).as_posix()}
    keys = {
        **base.model_dump(mode="json"),
        "dataset": data.model_dump(mode="json"),
        "training": training,
    }
    return Recipe.overridden(overrides, keys)


def split_imported(recipe: Recipe, dataset: Path | str) -> tuple[Samples, Samples]:
    """The rows to learn from, and those to test on. No seed moves a row from one to the other."""
    samples, settings = read_dataset(dataset), recipe.training
    order = np.random.default_rng(0).permutation(len(samples.code))
    if (most := len(order) - settings.test_samples) < settings.samples:
        raise InputError(
            f"{dataset} holds {len(order):,} cells, of which {settings.test_samples:,} are for the "
            f"test; training.samples must be at most {max(most, 0)}"
        )
    return samples.rows(order[: settings.samples]), samples.rows(order[most:])
