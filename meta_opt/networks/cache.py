"""Datasets and models that studies make, kept for later ones under their recipes' hash."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from meta_opt import __version__
from meta_opt.datasets.generate import generate_stream
from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.kinds import Data, fresh_samples
from meta_opt.datasets.samples import STREAMS, TRAINING
from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.files import cache_folder
from meta_opt.progress import Progress
from meta_opt.settings import Settings


def cache_entry(kind: str, recipe: Settings, tag: str = "") -> Path:
    """The folder for what `recipe` makes. `tag` is whatever else shaped it."""
    return (
        cache_folder()
        / kind
        / hashlib.sha256((recipe.model_dump_json() + tag).encode()).hexdigest()[:16]
    )


@contextmanager
def held(entry: Path) -> Iterator[Path]:
    """Create an entry, and wait for any other study that is filling it."""
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry / ".turn"):
        yield entry


def _cached(entry: Path, data: Data, stream: int, count: int, progress: Progress) -> Path:
    """A file with at least `count` samples. None is ever solved twice."""
    with held(entry):
        file = entry / "dataset.h5"
        if not file.exists() or describe_dataset(file)[1] < count:
            generate_stream(data, stream, count, file, progress)
    return file


def cached_dataset(recipe: Any, progress: Progress) -> Path:
    entry = cache_entry("datasets", recipe.dataset)
    return _cached(entry, recipe.dataset, TRAINING, recipe.training.samples, progress)


def held_out_samples(data: Data, stream: int, count: int, progress: Progress) -> Any:
    """Of the test or validation stream. Shapes take minutes, so this release's are kept."""
    if not isinstance(data, SheetData):
        return fresh_samples(data, stream, count, f"Solving {STREAMS[stream]}cells", progress)
    entry = cache_entry("held-out", data, f"{stream} {__version__}")
    return read_dataset(_cached(entry, data, stream, count, progress), slice(count))
