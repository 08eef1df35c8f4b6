"""What differs between datasets of cells and of shapes, and solving chunks of either."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from meta_opt.datasets import samples, shapes
from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.errors import ConvergenceError
from meta_opt.geometry.symmetry import P4M
from meta_opt.progress import Progress
from meta_opt.workers.jobs import MOST_WORKERS, in_processes

Data = DatasetRecipe | SheetData


class DataKind(NamedTuple):
    format: str
    version: int
    """The latest that can be read."""
    noun: str
    recipe: type[Data]
    rows: Any
    """The named tuple of its columns."""
    chunk: int
    solve_chunk: Callable[..., Any]
    axes: Callable[[Any], dict[str, Any]]
    most_workers: Callable[[Any], int]

    def chunk_numbers(self, count: int) -> range:
        return range(-(-count // self.chunk))


KINDS = (
    DataKind(
        "meta-opt cell dataset",
        3,
        "cells",
        DatasetRecipe,
        samples.Samples,
        samples.CHUNK,
        samples.solve_chunk,
        lambda recipe: {"freq_hz": recipe.sweep.freq_hz},
        lambda _: MOST_WORKERS,
    ),
    DataKind(
        "meta-opt sheet dataset",
        1,
        "shapes",
        SheetData,
        shapes.Shapes,
        shapes.CHUNK,
        shapes.solve_chunk,
        lambda data: {"phi_deg": data.stored_cuts_deg, "theta_deg": data.theta_deg},
        shapes.most_solvers,
    ),
)


def data_kind(recipe: Data) -> DataKind:
    return next(kind for kind in KINDS if isinstance(recipe, kind.recipe))


def format_version(recipe: Data) -> int:
    """The version to write. Datasets of p4m cells keep version 2, which earlier releases read."""
    is_p4m = isinstance(recipe, DatasetRecipe) and recipe.symmetry == P4M
    return 2 if is_p4m else data_kind(recipe).version


def solve_chunks(recipe: Data, stream: int, numbers: Iterable[int], count: int) -> Iterator[Any]:
    """The chunks in order, from one process a core or from the cluster."""
    kind = data_kind(recipe)
    jobs = [partial(kind.solve_chunk, recipe, stream, number, count) for number in numbers]
    return in_processes(jobs, kind.most_workers(recipe))


def fresh_samples(recipe: Data, stream: int, count: int, stage: str, progress: Progress) -> Any:
    """Those of `count` samples that converge, held in memory."""
    chunks = []
    for chunk in solve_chunks(recipe, stream, data_kind(recipe).chunk_numbers(count), count):
        chunks.append(chunk)
        progress(stage, sum(len(each[0]) for each in chunks), count)
    solved = joined(chunks).converged()
    if not len(solved[0]):
        raise ConvergenceError("none of the cells converged; try dataset.accuracy=draft")
    return solved


def joined(chunks: Iterable[Any]) -> Any:
    chunks = list(chunks)
    return type(chunks[0])(*map(np.concatenate, zip(*chunks, strict=True)))
