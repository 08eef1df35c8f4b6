"""Whether a pattern is like those that a model learnt from.

A few traits of a pattern are each held to a limit, which lies a little beyond the largest values
among the model's own kind of cell.
"""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError, field_validator

from meta_opt.datasets.samples import VALIDATION
from meta_opt.errors import InputError
from meta_opt.files import check_format, read_text
from meta_opt.geometry.generators import log_uniform, random_codes
from meta_opt.geometry.symmetry import P4M, TRANSPOSE, Symmetry
from meta_opt.networks.recipe import Recipe

Traits = Mapping[str, np.ndarray]
"""Each trait's value ``(batch,)``."""

FORMAT_VERSION, _MOST_BYTES = 1, 100_000
LEAST_CELLS, MOST_CELLS = 512, 4096
"""From which the limits are found."""
_WIDTHS_PIXELS = (1, 2, 4, 8, 16)
_STRAIGHT_PIXELS = 7
_FAULTS = {
    "corner_contacts": "has film that touches at a corner alone",
    "film": "has more film",
    "bare": "has less film",
    **{
        f"{name}_{width}": f"has more {name} of up to {width} pixel{'s' * (width > 1)} across"
        for width in _WIDTHS_PIXELS
        for name in ("gaps", "lines")
    },
    "edges": "has more edges",
    "repeated_edges": "repeats within the cell",
    "spread": "makes the model's predictions differ more",
    "straight_spread": "has straight edges on which the model's predictions differ more",
}
_ALONG_Y = "_y"  # ends the name of a trait of the columns, where they differ from the rows
_TAIL = 30  # how many of the largest values show how fast a trait's tail falls
_CHANCE = 1e-5  # that one of the model's own cells passes a trait's limit
_CHANCES = {"straight_spread": 2e-3}  # the trait that tells most about the error is held tighter
_HARMLESS_SPREAD = 0.005  # refuses no pattern, however much smaller the usual one is


def own_kind(recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Fresh codes of the recipe's families, and a film for each.

    Imported cells cannot be drawn again. Those of the model that was fine-tuned stand in for them,
    or else the default model's.
    """
    data = source = recipe.dataset
    if data.imported:
        source = Recipe.find("default").dataset
        with suppress(InputError):
            first = Recipe.find(recipe.training.start_from or "default").dataset
            source = source if first.imported else first
    patterns = data.patterns.model_copy(update={"families": source.patterns.families})
    count = min(max(recipe.training.samples, LEAST_CELLS), MOST_CELLS)
    rng = np.random.default_rng([VALIDATION, data.seed])
    codes = random_codes(patterns, source.stack.lattice, count, rng)[0]
    return codes, np.array([log_uniform(rng, *data.sheet_range_ohms) for _ in codes])


def traits_of(codes: np.ndarray, spread: np.ndarray, symmetry: Symmetry = P4M) -> Traits:
    """The traits of codes ``(batch, n, n)``, given the spread of a model's predictions for each."""
    film = codes.mean(axis=(1, 2))
    wrapped = codes if symmetry.is_quarter else np.pad(codes, [(0, 0), (0, 1), (0, 1)], "wrap")
    is_edge = np.diff(wrapped)
    is_contact = is_edge[:, 1:] & is_edge[:, :-1] & np.diff(wrapped[..., 1:], axis=1)
    traits = {
        "corner_contacts": is_contact.sum(axis=(1, 2)),
        "film": film,
        "bare": 1 - film,
        "spread": spread,
        **_traits_of_rows(codes, spread, symmetry),
    }
    if TRANSPOSE not in symmetry.operations:
        of_columns = _traits_of_rows(TRANSPOSE(codes), spread, symmetry)
        traits |= {name + _ALONG_Y: values for name, values in of_columns.items()}
    return traits


def _traits_of_rows(codes: np.ndarray, spread: np.ndarray, symmetry: Symmetry) -> Traits:
    """The traits that are measured along x.

    Thin straight lines and slots resonate sharply and are scarce in random patterns, which is why a
    spread counts for more beside them.
    """
    n = codes.shape[1]
    if symmetry.is_quarter:
        is_edge = np.diff(codes)
        runs = _mirrored_runs(codes, is_edge).cumsum(axis=-1)
    else:
        is_edge = np.diff(codes, append=codes[..., :1])
        runs = _periodic_runs(codes, is_edge).cumsum(axis=-1)
    edges, reach = is_edge.sum(axis=(1, 2)), [(0, 0), (_STRAIGHT_PIXELS // 2,) * 2, (0, 0)]
    continued = np.pad(is_edge, reach, "symmetric" if symmetry.is_quarter else "wrap")
    is_straight = np.all([continued[:, k : k + n] for k in range(_STRAIGHT_PIXELS)], axis=0)
    # Moved by half a period, such a code is itself, so the model's two predictions are one.
    repeats = (codes == symmetry.shifted(codes)).all(axis=(1, 2))
    return {
        **{
            f"{name}_{width}": runs[:, material, min(width, 2 * n - 1)]
            for width in _WIDTHS_PIXELS
            for material, name in enumerate(("gaps", "lines"))
        },
        "edges": edges,
        "repeated_edges": edges * repeats,
        "straight_spread": spread * is_straight.sum(axis=(1, 2)) / (edges + 1),
    }


def _mirrored_runs(codes: np.ndarray, is_edge: np.ndarray) -> np.ndarray:
    """How many gaps and lines of each width cross the rows: ``(batch, 2, 2n + 1)``.

    One at a row's end goes on in the mirror image, so it is twice as wide and counts as a half.
    """
    count, n = codes.shape[:2]
    starts = np.flatnonzero(np.pad(is_edge, [(0, 0), (0, 0), (1, 0)], constant_values=True))
    lengths = np.diff(starts, append=codes.size)
    images = 1 + ((starts % n == 0) | ((starts + lengths) % n == 0))
    bins = (2 * (starts // n**2) + codes.ravel()[starts]) * (2 * n + 1) + lengths * images
    return np.bincount(bins, 1 / images, count * (4 * n + 2)).reshape(count, 2, -1)


def _periodic_runs(cells: np.ndarray, is_edge: np.ndarray) -> np.ndarray:
    """`_mirrored_runs` for whole cells, where one at a row's end goes on at the row's start."""
    count, n = cells.shape[:2]
    rows, places = np.nonzero(np.tile(is_edge, 2).reshape(count * n, 2 * n))
    once = np.flatnonzero(places < n)
    materials = ~cells.reshape(-1, n)[rows[once], places[once]]  # that of the pixel after the edge
    bins = (2 * (rows[once] // n) + materials) * (2 * n + 1) + places[once + 1] - places[once]
    return np.bincount(bins, minlength=count * (4 * n + 2)).reshape(count, 2, -1)


def limit_of(values: np.ndarray, chance: float) -> float:
    """What a fresh value passes with that chance, if the largest ones fall off exponentially.

    The fewer the values, the further that lies beyond them.
    """
    ranked, tail = np.sort(values)[::-1], min(_TAIL, len(values) // 2)
    if not tail:
        return float(ranked[0])
    excess = (ranked[:tail] - ranked[tail]).mean()
    fitted = ranked[tail] + excess * math.log(tail / (len(values) * chance))
    return float(max(fitted, ranked[int(chance * len(values))]))


class Familiar(BaseModel, frozen=True, allow_inf_nan=False):
    """The patterns that a model answers for. `docs/formats.md` describes its file."""

    format_version: int = FORMAT_VERSION
    usual_spread: float
    """The median over the model's own cells, which is about their median RMS error in Γ."""
    limits: dict[str, float]

    @field_validator("limits")
    @classmethod
    def _complete(cls, limits: dict[str, float]) -> dict[str, float]:
        of_columns = [name + _ALONG_Y for name in _FAULTS if name + _ALONG_Y in limits]
        return {name: limits[name] for name in (*_FAULTS, *of_columns)}

    @classmethod
    def like(cls, traits: Traits) -> Self:
        """Patterns like those that have these `traits`."""
        limits = {
            name: limit_of(values, _CHANCES.get(name.removesuffix(_ALONG_Y), _CHANCE))
            for name, values in traits.items()
        }
        limits |= {name: max(limits[name], _HARMLESS_SPREAD) for name in limits if "spread" in name}
        return cls(usual_spread=float(np.median(traits["spread"])), limits=limits)

    @classmethod
    def union(cls, parts: Iterable[Familiar]) -> Self:
        """The patterns of all the `parts`."""
        parts = list(parts)
        limits = {name: max(part.limits[name] for part in parts) for name in parts[0].limits}
        return cls(usual_spread=max(part.usual_spread for part in parts), limits=limits)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises `InputError` for a file that is damaged, or of a later release."""
        try:
            data = json.loads(read_text(path, _MOST_BYTES))
            check_format(path, data["format_version"], FORMAT_VERSION)
            return cls.model_validate(data)
        except json.JSONDecodeError, RecursionError, ValidationError, KeyError, TypeError:
            raise InputError(f"{path}: damaged; delete it, and run surrogate train again") from None

    def faults(self, traits: Traits) -> list[str]:
        """For each pattern, the first way in which it is unfamiliar, or "" if it is familiar."""
        names = [name for name in self.limits if name in traits]
        beyond = np.array([traits[name] > self.limits[name] for name in names])
        words = [_FAULTS[name.removesuffix(_ALONG_Y)] for name in names]
        return [words[column.argmax()] if column.any() else "" for column in beyond.T]
