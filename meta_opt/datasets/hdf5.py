"""The dataset file. `docs/formats.md` describes it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import CHUNK, Samples
from meta_opt.errors import InputError
from meta_opt.files import check_format, replacing

FORMAT_VERSION = 1
_KIND = "meta-opt cell dataset"


def write_dataset(path: Path, recipe: DatasetRecipe, count: int, chunks: Iterable[Samples]) -> None:
    """Write `count` samples, holding one chunk in memory. The file appears only when whole."""
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(
            format=_KIND, format_version=FORMAT_VERSION, recipe=recipe.model_dump_json()
        )
        file["freq_hz"] = recipe.sweep.freq_hz
        start = unconverged = 0
        for chunk in chunks:
            for name, column in chunk._asdict().items():
                if name not in file:
                    file.create_dataset(
                        name,
                        (count, *column.shape[1:]),
                        np.uint8 if name == "code" else column.dtype,
                        chunks=(min(CHUNK, count), *column.shape[1:]),
                        compression="gzip" if name == "code" else None,
                        fletcher32=True,
                    )
                file[name][start : start + len(column)] = column.astype(file[name].dtype)
            start += len(chunk.code)
            unconverged += int(np.isnan(chunk.gamma[:, 0]).sum())
        file.attrs["unconverged"] = unconverged


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    path.stat()  # a missing file gets the plain message
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("format") != _KIND:
                raise InputError(f"{path}: an HDF5 file, but not a meta-opt dataset")
            check_format(path, file.attrs["format_version"], FORMAT_VERSION)
            yield file
    except (OSError, KeyError):
        raise InputError(f"{path}: not an HDF5 dataset, or a damaged one") from None


def describe_dataset(path: Path | str) -> tuple[DatasetRecipe, int, int]:
    """The recipe, the number of samples, and how many of them did not converge."""
    with _opened(Path(path)) as file:
        recipe = DatasetRecipe.model_validate_json(file.attrs["recipe"])
        return recipe, len(file["gamma"]), int(file.attrs["unconverged"])


def largest_grid_change(path: Path | str) -> float:
    """The solver's own measure of the least accurate sample; zero at draft accuracy."""
    with _opened(Path(path)) as file:
        return float(np.nan_to_num(file["grid_change"][:]).max())


def read_dataset(path: Path | str, rows: slice = slice(None)) -> Samples:
    with _opened(Path(path)) as file:
        samples = Samples(*(file[name][rows] for name in Samples._fields))
    return samples._replace(code=samples.code.view(bool))
