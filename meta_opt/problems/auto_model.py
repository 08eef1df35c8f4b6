"""`model: auto`: a surrogate that is trained for one stack and band, and kept in the cache."""

import shutil
from pathlib import Path

import numpy as np

from meta_opt.files import replacing
from meta_opt.networks.cache import cache_entry, cached_dataset, held
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import AUTO, CARD_FILE, RECIPE_FILE, WEIGHTS_FILE, Recipe
from meta_opt.networks.training import train_model
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.progress import Progress


def span_ghz(freq_hz: np.ndarray) -> tuple[float, float]:
    """The one band that a model must cover to answer at all these frequencies."""
    low, high = np.round([freq_hz.min() / 1e9, freq_hz.max() / 1e9], 12).tolist()
    return low, high


def auto_recipe(settings: ModelSettings, band_ghz: tuple[float, float], has_guide: bool) -> Recipe:
    """The recipe for the settings' stack and films over a band.

    Raises:
        InputError: If the settings' `changes` would make a model that does not cover them.
    """
    stack, films = settings.stack, settings.films
    recipe = Recipe.quick(
        stack, films, band_ghz, settings.min_feature_mm, has_guide, settings.changes
    )
    recipe.check_covers(AUTO, stack, films, band_ghz)
    return recipe


def auto_model(recipe: Recipe, kept: Path | None, progress: Progress) -> Surrogate:
    """A study's own copy in the folder `kept`, or else the cache's, which is trained if need be."""
    if kept and (kept / WEIGHTS_FILE).exists():
        return load_model(kept)
    with held(cache_entry("models", recipe)) as folder:
        is_trained = (folder / WEIGHTS_FILE).exists()
        dataset = None if is_trained else cached_dataset(recipe, progress)
        return train_model(recipe, folder, dataset, progress)


def keep_model(model: Surrogate, kept: Path) -> None:
    """Copy a cached model into a study's folder, so that emptying the cache loses nothing."""
    if not (kept / WEIGHTS_FILE).exists():
        kept.mkdir(parents=True, exist_ok=True)
        for name in (RECIPE_FILE, CARD_FILE, WEIGHTS_FILE):
            with replacing(kept / name) as scratch:
                shutil.copyfile(Path(model.name, name), scratch)
