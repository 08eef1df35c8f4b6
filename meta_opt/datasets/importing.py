"""A dataset from a user's own patterns and spectra, with a reason for each row left out."""

import hashlib
import itertools
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_opt.datasets.hdf5 import describe_dataset, write_dataset
from meta_opt.datasets.manifest import Row, rows_of
from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import Samples, solve_samples
from meta_opt.errors import InputError, InputWarning, plainly
from meta_opt.files import check_writable
from meta_opt.formats.numbers import as_number
from meta_opt.formats.patterns import read_cell
from meta_opt.formats.spectra import across_gap, read_traces, reflection_in, resampled
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.generators import PatternSettings
from meta_opt.geometry.patterns import MAX_PIXELS, checked_code, coarsest, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack, for_a_surrogate, read_stack
from meta_opt.geometry.symmetry import P4M, SYMMETRIES, TRANSPOSE, Symmetry, symmetry_named
from meta_opt.progress import Progress, quietly
from meta_opt.settings import validated
from meta_opt.solvers.periodic.settings import Sweep
from meta_opt.solvers.vacuum import C0_M_PER_S

STACK_FILE = "stack.yaml"

_MOST_FREQUENCIES = 201  # unless more are asked for
_SAMPLED_ROWS = 200  # that the frequencies are chosen from
_COARSEST = 4.0  # the widest step of a spectrum, in steps of the dataset
_LARGEST_GAMMA = 1.5
_MOST_WARNINGS = 20
_USUAL_PIXELS, _LEAST_PIXELS = 40, 16
_COMPARED_ROWS, _FAR, _NEARER = 8, 0.05, 4


class Imported(NamedTuple):
    recipe: DatasetRecipe
    cells: int
    skipped: list[tuple[str, str]]
    """Each row that was left out, and why."""
    difference: float | None
    """The RMS difference in Γ from the built-in solver, for the median of a few rows."""


class NothingUsableError(InputError):
    def __init__(self, message: str, skipped: list[tuple[str, str]]) -> None:
        super().__init__(message)
        self.skipped = skipped


class _Sample(NamedTuple):
    code: np.ndarray
    """On its largest pixels."""
    symmetry: Symmetry
    sheet_ohms: float
    gamma: np.ndarray

    @property
    def cell(self) -> np.ndarray:
        return self.symmetry.cell_of(self.code)

    def under(self, symmetry: Symmetry) -> _Sample:
        """With the code of another symmetry. Raises `InputError` if the cell lacks that."""
        if symmetry == self.symmetry:
            return self
        return self._replace(code=_coarsest_code(self.cell, symmetry), symmetry=symmetry)


def _coarsest_code(cell: np.ndarray, symmetry: Symmetry) -> np.ndarray:
    return coarsest(checked_code(cell, symmetry)).copy()  # a view would keep the whole cell


def _highest_first() -> list[Symmetry]:
    return sorted(SYMMETRIES.values(), key=lambda each: -len(each.operations))


class _Reader:
    def __init__(self, stack: Stack, trace: str | None, gap_mm: float, columns: str | None) -> None:
        self._stack, self._film, self._trace, self._gap_mm = stack, stack.sheet_ohms, trace, gap_mm
        # One sweep's file may hold every row's spectrum.
        self._traces = lru_cache(4)(lambda path, phase: read_traces(path, columns, phase))

    def spectrum(self, row: Row) -> Spectrum:
        if row.fault or not (row.pattern and row.spectrum):
            raise InputError(row.fault or "it needs both a pattern and a spectrum")
        selector = " ".join(filter(None, [row.trace, self._trace])) or None
        traces, gap_mm = (
            self._traces(row.spectrum, row.phase_file),
            _number(row, "gap_mm", self._gap_mm),
        )
        spectrum = reflection_in(traces, row.spectrum, selector, gap_mm)
        if not spectrum.has_phase:
            raise InputError(f"{row.spectrum} has no phase, which training needs")
        if (largest := abs(spectrum.gamma).max()) > _LARGEST_GAMMA:
            raise InputError(f"{row.spectrum}: the magnitude reaches {largest:.3g}")
        return spectrum

    def sample(self, row: Row, sweep: Sweep) -> _Sample:
        """The row's cell, under the highest symmetry that it has, with its film and its Γ."""
        spectrum, freq_hz = self.spectrum(row), sweep.freq_hz
        gamma = resampled(spectrum, freq_hz).astype(np.complex64)
        after = np.searchsorted(spectrum.freq_hz, freq_hz[1:-1])
        widest = np.diff(spectrum.freq_hz)[after - 1].max(initial=0)
        if len(after) and widest > _COARSEST * (freq_hz[1] - freq_hz[0]):
            raise InputError(
                f"{row.spectrum} has a step of {widest / 1e9:g} GHz, too wide to fill in"
            )
        assert row.pattern is not None
        cell = read_cell(row.pattern, self._stack)
        symmetry = next(each for each in _highest_first() if each.holds_for(cell))
        film = self._stack.with_film(_number(row, "sheet_ohms", self._film)).sheet_ohms
        return _Sample(_coarsest_code(cell, symmetry), symmetry, film, gamma)


def _number(row: Row, key: str, default: float) -> float:
    typed = getattr(row, key)
    if (value := as_number(typed) if typed else default) is None:
        raise InputError(f"{key} must be a plain number, got {typed[:40]!r}")
    return value


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """A thousand like exports give one warning, which names the first of them."""
    first, show = dict[str, str](), warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, InputWarning):
            show(message, category, *where, **more)
        elif len(first) < _MOST_WARNINGS:
            first.setdefault(re.sub(r"^.*?: |[\d.]+", "", str(message)), str(message))

    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = collect
        yield
    for message in first.values():
        warnings.warn(f"{message} (not repeated for other files)", InputWarning, stacklevel=1)


def import_dataset(
    source: Path | str,
    out: Path | str,
    stack: Stack | None = None,
    sweep: Sweep | None = None,
    trace: str | None = None,
    gap_mm: float | None = None,
    columns: str | None = None,
    progress: Progress = quietly,
    symmetry: str | None = None,
) -> Imported:
    """Write a dataset of a user's own patterns and spectra.

    Args:
        source: A manifest, or a folder in which each pattern and its spectrum share a name.
        out: The HDF5 file to write.
        stack: By default the folder's stack.yaml, or else the default stack.
        sweep: By default the frequencies that most files have.
        trace: The number or the name of the trace to take from each file.
        gap_mm: The air between the files' reference plane and the stack. Without it, data that
            seems to be referred to another plane is refused.
        columns: Stands in for a missing header, as in ``f_ghz,db,deg``.
        progress: Is told of the rows read.
        symmetry: By default the highest that more than half of the cells have. Cells that lack it
            are left out.

    Returns:
        The dataset's recipe and size, and the rows that were left out.

    Raises:
        InputError: No row can be used, `out` holds something else, or the spectra seem to have
            another reference plane, sign of phase or polarisation.
    """
    asked = symmetry_named(symmetry) if symmetry else None
    (rows, folder), out = rows_of(Path(source)), Path(out)
    check_writable(out)
    beside = folder / STACK_FILE
    stack = for_a_surrogate(stack or (read_stack(beside) if beside.exists() else DEFAULT_STACK))
    reader = _Reader(stack, trace, gap_mm or 0, columns)
    found, faults = dict[int, _Sample](), dict[int, str]()
    with _each_warning_once():
        sweep = sweep or _usual_sweep(rows, reader)
        for number, row in enumerate(rows):
            try:
                found[number] = reader.sample(row, sweep)
            except (InputError, OSError) as error:
                faults[number] = plainly(error).replace(f"{folder}{os.sep}", "")
            progress("Reading", number + 1, len(rows))
    chosen = asked or _usual_symmetry(found.values())
    pixels, kept, misfits = _fitted(found, chosen, rows)
    skipped = [(rows[number].place, why) for number, why in sorted((faults | misfits).items())]
    if not kept:
        cause = (
            f"none of its {len(rows):,} rows can be used"
            if rows
            else "found no patterns or spectra"
        )
        raise NothingUsableError(f"{source}: {cause}", skipped)
    samples = _samples(kept, pixels)
    films = (samples.sheet_ohms.min(), samples.sheet_ohms.max())
    keys = {
        "stack": stack.with_film(films[1]),
        "sheet_ohms": films if films[0] < films[1] else None,
        "sweep": sweep,
        "patterns": PatternSettings(code_pixels=pixels, symmetry=chosen.name),
        "imported": hashlib.sha256(b"".join(each.tobytes() for each in samples)).hexdigest(),
    }
    recipe = validated(DatasetRecipe, keys, str(source))
    if out.exists() and describe_dataset(out)[0] != recipe:
        raise InputError(f"{out} holds another dataset; use another --out")
    is_stated = gap_mm is not None or any(row.gap_mm for row in rows)
    difference = _difference(recipe, samples, is_stated)
    write_dataset(out, recipe, len(kept), [samples])
    return Imported(recipe, len(kept), skipped, difference)


def _usual_symmetry(samples: Collection[_Sample]) -> Symmetry:
    """The highest that more than half of the cells have, so that a stray cell does not decide."""
    counts = Counter(each.symmetry for each in samples)

    def is_usual(symmetry: Symmetry) -> bool:
        having = (count for own, count in counts.items() if own.includes(symmetry))
        return sum(having) > len(samples) / 2

    return next(filter(is_usual, _highest_first()), P4M)


def _fitted(
    found: dict[int, _Sample], symmetry: Symmetry, rows: Sequence[Row]
) -> tuple[int, list[_Sample], dict[int, str]]:
    """The dataset's code pixels, the samples that it takes, and why not the others, by row."""
    coded, faults = dict[int, _Sample](), dict[int, str]()
    for number, sample in found.items():
        try:
            coded[number] = sample.under(symmetry)
        except InputError as error:
            faults[number] = (
                f"for the symmetry {symmetry.name}, {error}; "
                f"its own is --symmetry {sample.symmetry.name}"
            )
    pixels, first = _code_pixels([len(each.code) for each in coded.values()]), dict[Any, int]()
    for number, (code, _, film, _) in coded.items():
        if pixels % len(code):
            others, own = map(symmetry.cell_pixels, (pixels, len(code)))
            faults[number] = f"the others' {others} pixels a side cannot draw its {own}"
        elif (same := first.setdefault((code.tobytes(), film), number)) != number:
            faults[number] = f"the same cell as {rows[same].place}, which would put it in two sets"
    return pixels, [coded[number] for number in first.values()], faults


def _usual_sweep(rows: Sequence[Row], reader: _Reader) -> Sweep:
    """The commonest band; at its own steps if they are few, and else at every so many of them."""
    grids = Counter[tuple[float, float, int]]()
    usable = (each for each in map(partial(_grid, reader), rows) if each)
    grids.update(itertools.islice(usable, _SAMPLED_ROWS))
    if not grids:
        return Sweep()
    bands = Counter(grid[:2] for grid in grids.elements())
    start, stop, count = max(grids, key=lambda grid: (bands[grid[:2]], grids[grid]))
    if count > _MOST_FREQUENCIES:
        steps = range(_MOST_FREQUENCIES - 1, _MOST_FREQUENCIES // 3, -1)
        count = 1 + next((each for each in steps if (count - 1) % each == 0), steps[0])
    return validated(Sweep, {"start_ghz": start, "stop_ghz": stop, "count": count}, "the spectra")


def _grid(reader: _Reader, row: Row) -> tuple[float, float, int] | None:
    try:
        freq_hz = reader.spectrum(row).freq_hz
    except InputError, OSError:
        return None
    return float(f"{freq_hz[0] / 1e9:.6g}"), float(f"{freq_hz[-1] / 1e9:.6g}"), len(freq_hz)


def _code_pixels(sizes: Sequence[int]) -> int:
    """The multiple of 8 that draws the most codes: the shipped models' own, if that does."""
    counts = Counter(sizes)
    return max(
        (_USUAL_PIXELS, *range(_LEAST_PIXELS, MAX_PIXELS // 2 + 1, 8)),
        key=lambda pixels: sum(count for size, count in counts.items() if pixels % size == 0),
    )


def _samples(rows: Sequence[_Sample], pixels: int) -> Samples:
    (codes, _, films, gamma), count = zip(*rows, strict=True), len(rows)
    drawn = np.array([subdivide(each, pixels // len(each)) for each in codes])
    blanks = np.full(count, -1), np.zeros(count)
    return Samples(drawn, np.array(films), *blanks, np.array(gamma), np.zeros(count, np.float32))


def _difference(recipe: DatasetRecipe, samples: Samples, is_plane_stated: bool) -> float | None:
    """The median RMS difference in Γ between a few of the samples and the built-in solver.

    Exports rarely state their reference plane, sign of phase or polarisation, and a wrong one would
    train in silence. So this raises `InputError` if another would explain most of the difference.
    """
    some = samples.rows(
        np.unique(np.linspace(0, len(samples.code) - 1, _COMPARED_ROWS).astype(int))
    )
    draft = recipe.model_copy(update={"accuracy": "draft"})
    solved = solve_samples(draft, some.code, some.sheet_ohms)
    if not (is_converged := solved.is_converged()).any():
        return None
    some, ours = some.rows(is_converged), solved.gamma[is_converged]
    given, freq_hz = some.gamma, recipe.sweep.freq_hz

    def miss(gamma: np.ndarray, reference: np.ndarray = ours) -> float:
        return float(np.median(np.sqrt((abs(gamma - reference) ** 2).mean(axis=1))))

    difference = miss(given)
    if TRANSPOSE not in recipe.symmetry.operations:
        along_y = solve_samples(draft, TRANSPOSE(some.code), some.sheet_ohms).gamma
        if miss(given, along_y) < difference / _NEARER:
            raise InputError(
                "the spectra seem to be for a field along y, but a dataset needs it along x, the "
                "direction of a pattern's rows; choose the other --trace, or transpose the patterns"
            )
    if difference > _FAR and not is_plane_stated:
        wavelength_mm = 1e3 * C0_M_PER_S / freq_hz[-1]
        reach_mm = wavelength_mm * min(len(freq_hz) / 4, 10)
        gaps_mm = np.linspace(-reach_mm, reach_mm, 4001)
        fits = across_gap(freq_hz, gaps_mm[:, None]) @ (given * ours.conj()).sum(axis=0)
        gap_mm = gaps_mm[fits.real.argmax()]
        if miss(given * across_gap(freq_hz, gap_mm)) < difference / _NEARER:
            raise InputError(
                f"the spectra seem referred to a plane {gap_mm:.1f} mm from the top of the stack; "
                "give the exact distance with --gap-mm, or --gap-mm 0 to keep them as they are"
            )
        if miss(given.conj()) < difference / _NEARER:
            raise InputError(
                "the spectra's phases have the wrong sign for exp(+jwt); negate them, or give "
                "--gap-mm 0 to keep them as they are"
            )
    return difference
