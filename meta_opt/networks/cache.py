"""Datasets and models that studies make, kept for later ones under their recipes' hash."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import describe_dataset
from meta_opt.networks.recipe import Recipe
from meta_opt.progress import Progress
from meta_opt.settings import Settings


def cache_entry(kind: str, recipe: Settings, tag: str = "") -> Path:
    """The folder for what `recipe` makes. `tag` is whatever else shaped it."""
    root = Path(os.environ.get("META_OPT_CACHE") or user_cache_path("meta-opt")).resolve()
    return root / kind / hashlib.sha256((recipe.model_dump_json() + tag).encode()).hexdigest()[:16]


@contextmanager
def held(entry: Path) -> Iterator[Path]:
    """Create an entry, and wait for any other study that is filling it."""
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry / ".turn"):
        yield entry


def cached_dataset(recipe: Recipe, progress: Progress) -> Path:
    """A file with at least the recipe's samples. None is ever solved twice."""
    with held(cache_entry("datasets", recipe.dataset)) as entry:
        file, count = entry / "dataset.h5", recipe.training.samples
        if not file.exists() or describe_dataset(file)[1] < count:
            generate_dataset(recipe.dataset, count, file, progress)
    return file
