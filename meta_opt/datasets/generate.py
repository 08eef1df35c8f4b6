"""Making a dataset in chunks that survive a kill."""

from pathlib import Path
from typing import Any

from meta_opt.datasets.hdf5 import describe_dataset, has_additions, read_dataset, write_dataset
from meta_opt.datasets.kinds import Data, data_kind, solve_chunks
from meta_opt.datasets.recipe import MAX_SAMPLES
from meta_opt.datasets.samples import STREAMS, TRAINING
from meta_opt.errors import InputError
from meta_opt.files import check_replaceable, inherit, output_folder, remove_own, sole_writer
from meta_opt.progress import Progress, quietly
from meta_opt.settings import refuse_changes


def generate_dataset(
    recipe: Data, count: int, out: Path | str, progress: Progress = quietly
) -> None:
    """Solve `count` samples into the HDF5 file `out`.

    Chunks wait in the folder ``out.parts`` until all are solved, so a second call resumes. An
    existing file of the same recipe is extended; any other is refused, never overwritten. The
    folder goes at the end, unless it holds files that are not ours.
    """
    generate_stream(recipe, TRAINING, count, Path(out), progress)


def generate_stream(recipe: Data, stream: int, count: int, out: Path, progress: Progress) -> None:
    """`generate_dataset` for any stream. Its caller keeps the streams in different files."""
    if not 1 <= count <= MAX_SAMPLES:
        raise InputError(f"the count must be from 1 to {MAX_SAMPLES:,}, got {count}")
    if getattr(recipe, "imported", None):
        raise InputError("this recipe's samples were imported; give their file with --dataset")
    kind = data_kind(recipe)
    stage = f"Solving {STREAMS[stream]}{kind.noun}"
    parts = out.with_name(f"{out.name}.parts")
    stored = _count_in(out, recipe)
    if stored > count:
        raise InputError(
            f"{out} already holds {stored:,} samples; ask for more, or use another file"
        )
    if stored == count and not parts.exists():
        return

    def part(number: int) -> Path:
        return parts / f"{number:06d}.h5"

    def size(number: int) -> int:
        return min(kind.chunk, count - number * kind.chunk)

    def is_stored(number: int) -> bool:
        return number * kind.chunk + size(number) <= stored

    def read(number: int) -> Any:
        if is_stored(number):
            return read_dataset(out, slice(number * kind.chunk, (number + 1) * kind.chunk))
        return read_dataset(part(number), slice(size(number)))

    kind.most_workers(recipe)  # refuses a sheet that cannot be solved, before any file is made
    if stored < count:
        _take_over([out])
    with sole_writer(parts):
        held = {k: _count_in(part(k), recipe) for k in kind.chunk_numbers(count)}
        _take_over([part(k) for k, samples in held.items() if 0 < samples <= kind.chunk])
        missing = [k for k in held if not is_stored(k) and held[k] < size(k)]
        done = count - sum(map(size, missing))
        progress(stage, done, count)
        for number, chunk in zip(
            missing, solve_chunks(recipe, stream, missing, count), strict=True
        ):
            write_dataset(part(number), recipe, size(number), [chunk])
            done += size(number)
            progress(stage, done, count)
        if stored < count:
            write_dataset(out, recipe, count, map(read, kind.chunk_numbers(count)))
    with output_folder(parts):
        remove_own(*parts.glob("*.h5"), parts)  # the folder may be a link to another disk


def _take_over(datasets: list[Path]) -> None:
    """Their samples go into the new file, so they need no record, unless they hold more."""
    inherit((each for each in datasets if each.exists() and not has_additions(each)), False)
    check_replaceable(*datasets)


def _count_in(path: Path, recipe: Data) -> int:
    if not path.exists():
        return 0
    stored, count, _ = describe_dataset(path)
    refuse_changes(stored, recipe, f"{path} was made from another recipe; use another file")
    return count
