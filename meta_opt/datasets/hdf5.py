"""The dataset file. `docs/formats.md` describes it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import ValidationError

from meta_opt.datasets.kinds import KINDS, Data, DataKind, data_kind, format_version
from meta_opt.errors import InputError
from meta_opt.files import check_format, replacing


def write_dataset(path: Path, recipe: Data, count: int, chunks: Iterable[Any]) -> None:
    """Write `count` samples, holding one chunk in memory. The file appears only when whole."""
    kind = data_kind(recipe)
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(
            format=kind.format,
            format_version=format_version(recipe),
            recipe=recipe.model_dump_json(),
        )
        file.update(kind.axes(recipe))
        start = unconverged = 0
        for chunk in chunks:
            for name, column in chunk._asdict().items():
                if name not in file:
                    file.create_dataset(
                        name,
                        (count, *column.shape[1:]),
                        np.uint8 if name == "code" else column.dtype,
                        chunks=(min(kind.chunk, count), *column.shape[1:]),
                        compression="gzip" if name == "code" else None,
                        fletcher32=True,
                    )
                file[name][start : start + len(column)] = column.astype(file[name].dtype)
            start += len(chunk[0])
            unconverged += int((~chunk.is_converged()).sum())
        file.attrs["unconverged"] = unconverged


@contextmanager
def _opened(path: Path | str) -> Iterator[tuple[h5py.File, DataKind]]:
    Path(path).stat()  # a missing file gets the plain message
    try:
        with h5py.File(path, "r") as file:
            kind = {each.format: each for each in KINDS}.get(str(file.attrs.get("format")))
            if not kind:
                raise InputError(f"{path}: an HDF5 file, but not a meta-opt dataset")
            check_format(Path(path), file.attrs["format_version"], kind.version)
            yield file, kind
    except OSError, KeyError, RuntimeError, ValidationError, UnicodeError:
        raise InputError(f"{path}: not an HDF5 dataset, or a damaged one") from None


def describe_dataset(path: Path | str) -> tuple[Data, int, int]:
    """The recipe, the number of samples, and how many of them did not converge."""
    with _opened(path) as (file, kind):
        recipe = kind.recipe.model_validate_json(file.attrs["recipe"])
        return recipe, len(file[kind.rows._fields[0]]), int(file.attrs["unconverged"])


def has_additions(path: Path) -> bool:
    """Whether it holds arrays or attributes that `write_dataset` does not write."""
    with _opened(path) as (file, kind):
        recipe = kind.recipe.model_validate_json(file.attrs["recipe"])
        return bool(
            set(file) - {*kind.rows._fields, *kind.axes(recipe)}
            or set(file.attrs) - {"format", "format_version", "recipe", "unconverged"}
            or any(each.attrs for each in file.values())
        )


def largest_grid_change(path: Path | str) -> float:
    """The cell solver's own measure of the least accurate sample; zero if it has none."""
    with _opened(path) as (file, _):
        return float(np.nan_to_num(file.get("grid_change", [0])[:]).max())


def read_dataset(path: Path | str, rows: slice = slice(None)) -> Any:
    """`Samples` of cells, or `Shapes`."""
    with _opened(path) as (file, kind):
        columns = {name: file[name][rows] for name in kind.rows._fields}
    return kind.rows(*(each.view(bool) if key == "code" else each for key, each in columns.items()))
