"""A dataset from a user's own patterns and spectra, with a reason for each row left out."""

import hashlib
import itertools
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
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
from meta_opt.geometry.patterns import MAX_PIXELS, coarsest, quarter_of, subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack, read_stack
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

    def sample(self, row: Row, sweep: Sweep) -> tuple[np.ndarray, float, np.ndarray]:
        """The quarter on its largest pixels, the film and Γ."""
        spectrum, freq_hz = self.spectrum(row), sweep.freq_hz
        gamma = resampled(spectrum, freq_hz).astype(np.complex64)
        after = np.searchsorted(spectrum.freq_hz, freq_hz[1:-1])
        widest = np.diff(spectrum.freq_hz)[after - 1].max(initial=0)
        if len(after) and widest > _COARSEST * (freq_hz[1] - freq_hz[0]):
            raise InputError(
                f"{row.spectrum} has a step of {widest / 1e9:g} GHz, too wide to fill in"
            )
        assert row.pattern is not None
        code = coarsest(quarter_of(read_cell(row.pattern, self._stack)))
        if (code != code.T).any():
            raise InputError(f"{row.pattern} differs from its transpose; a model takes p4m cells")
        film = _number(row, "sheet_ohms", self._film)
        return code.copy(), self._stack.with_film(film).sheet_ohms, gamma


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
) -> Imported:
    """From a manifest, or a folder in which each pattern and its spectrum share a name.

    Without `stack`, it is the folder's stack.yaml, or else the default. Without `sweep`, the
    frequencies are those that most files have. Without `gap_mm`, data that seems to be referred to
    another plane is refused.
    """
    (rows, folder), out = rows_of(Path(source)), Path(out)
    check_writable(out)
    beside = folder / STACK_FILE
    stack = stack or (read_stack(beside) if beside.exists() else DEFAULT_STACK)
    reader = _Reader(stack, trace, gap_mm or 0, columns)
    found, faults = dict[int, tuple[np.ndarray, float, np.ndarray]](), dict[int, str]()
    with _each_warning_once():
        sweep = sweep or _usual_sweep(rows, reader)
        for number, row in enumerate(rows):
            try:
                found[number] = reader.sample(row, sweep)
            except (InputError, OSError) as error:
                faults[number] = plainly(error).replace(f"{folder}{os.sep}", "")
            progress("Reading", number + 1, len(rows))
    pixels, first = _code_pixels([len(code) for code, *_ in found.values()]), dict[Any, int]()
    for number, (code, film, _) in found.items():
        if pixels % len(code):
            faults[number] = (
                f"the others' {2 * pixels} pixels a side cannot draw its {2 * len(code)}"
            )
        elif (same := first.setdefault((code.tobytes(), film), number)) != number:
            faults[number] = f"the same cell as {rows[same].place}, which would put it in two sets"
    skipped = [(rows[number].place, faults[number]) for number in sorted(faults)]
    kept = [found[number] for number in first.values()]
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
        "patterns": PatternSettings(code_pixels=pixels),
        "imported": hashlib.sha256(b"".join(each.tobytes() for each in samples)).hexdigest(),
    }
    recipe = validated(DatasetRecipe, keys, str(source))
    if out.exists() and describe_dataset(out)[0] != recipe:
        raise InputError(f"{out} holds another dataset; use another --out")
    is_stated = gap_mm is not None or any(row.gap_mm for row in rows)
    difference = _difference(recipe, samples, is_stated)
    write_dataset(out, recipe, len(kept), [samples])
    return Imported(recipe, len(kept), skipped, difference)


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
    except (InputError, OSError):
        return None
    return float(f"{freq_hz[0] / 1e9:.6g}"), float(f"{freq_hz[-1] / 1e9:.6g}"), len(freq_hz)


def _code_pixels(sizes: Sequence[int]) -> int:
    """The multiple of 8 that draws the most quarters: the shipped models' own, if that does."""
    counts = Counter(sizes)
    return max(
        (_USUAL_PIXELS, *range(_LEAST_PIXELS, MAX_PIXELS // 2 + 1, 8)),
        key=lambda pixels: sum(count for size, count in counts.items() if pixels % size == 0),
    )


def _samples(rows: Sequence[tuple[np.ndarray, float, np.ndarray]], pixels: int) -> Samples:
    (codes, films, gamma), count = zip(*rows, strict=True), len(rows)
    drawn = np.array([subdivide(each, pixels // len(each)) for each in codes])
    blanks = np.full(count, -1), np.zeros(count)
    return Samples(drawn, np.array(films), *blanks, np.array(gamma), np.zeros(count, np.float32))


def _difference(recipe: DatasetRecipe, samples: Samples, is_plane_stated: bool) -> float | None:
    """Exports rarely state their reference plane or sign, and a wrong one trains in silence."""
    some = samples.rows(
        np.unique(np.linspace(0, len(samples.code) - 1, _COMPARED_ROWS).astype(int))
    )
    solved = solve_samples(
        recipe.model_copy(update={"accuracy": "draft"}), some.code, some.sheet_ohms
    )
    if not (is_sound := solved.is_converged()).any():
        return None
    given, ours, freq_hz = some.gamma[is_sound], solved.gamma[is_sound], recipe.sweep.freq_hz

    def miss(gamma: np.ndarray) -> float:
        return float(np.median(np.sqrt((abs(gamma - ours) ** 2).mean(axis=1))))

    if (difference := miss(given)) > _FAR and not is_plane_stated:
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
