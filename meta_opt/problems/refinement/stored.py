"""Verified designs as stored arrays, and as numbered trials."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.problems.base import as_columns, as_rows
from meta_opt.problems.refinement.solving import BAND_POINTS
from meta_opt.problems.refinement.verified import VerifiedDesign


class NumberedDesigns:
    """Stored results in their order, as trials. A design that comes again keeps its number."""

    def __init__(self, results: Iterable[VerifiedDesign] = ()) -> None:
        self.designs: list[VerifiedDesign] = []
        """By trial number, each as fully as it is known. A failed attempt is a trial too."""
        self._numbers: dict[tuple[Any, ...], int] = {}
        for each in results:
            self.add(each)

    def add(self, result: VerifiedDesign) -> list[int]:
        """Returns the numbers of the trials that `result` adds or changes."""
        known = None if result.failure else self._numbers.get(result.key)
        if known is not None and not result.keeps_number:
            if _fullness(result) >= _fullness(self.designs[known]) and any(_fullness(result)):
                self.designs[known] = result
            return [known]
        number = len(self.designs)
        self.designs.append(result)
        if result.failure:
            return [number]
        if known is None or _fullness(result) > _fullness(self.designs[known]):
            self._numbers[result.key] = number
        if known is None:
            return [number]
        return [k for k, each in enumerate(self.designs) if each.key == result.key]

    def number_of(self, design: VerifiedDesign) -> int:
        """The trial that stands for a solved design."""
        return self._numbers[design.key]

    @property
    def solved(self) -> dict[int, VerifiedDesign]:
        """Each design whose solve succeeded, once, by its trial's number."""
        return {number: self.designs[number] for number in sorted(self._numbers.values())}


def _fullness(design: VerifiedDesign) -> tuple[bool, bool]:
    return design.is_checked, bool(design.assessment)


_COLUMNS = ("codes", "origin", "goal", "failure", "predicted", "supercell", "full_wave")
_ESTIMATES = ("stripes", "spread", "rim")
_AS_JSON = {"assessment": "{}", "between": "{}", "worst": "[]"}
"""Each with what a batch of an earlier format, which lacks it, is taken to hold."""


def pack_designs(designs: Sequence[VerifiedDesign]) -> dict[str, np.ndarray]:
    """One job's designs, which have equally many films and pixels."""
    gamma, off_nominal = np.split(np.array([each.vectors for each in designs]), [BAND_POINTS], -1)
    return {
        **as_columns(designs, _COLUMNS[:-1]),
        "full_wave": np.array([each.boards.ravel() for each in designs]),
        "gamma": gamma,
        "strained": off_nominal,
        "stack": np.array([each.stack.model_dump_json() for each in designs]),
        **{key: np.array([json.dumps(getattr(each, key)) for each in designs]) for key in _AS_JSON},
        **{key: each for key in _ESTIMATES if (each := _estimates(designs, key)).size},
    }


def _estimates(designs: Sequence[VerifiedDesign], key: str) -> np.ndarray:
    """A row for each design, with NaN where it has none. Empty if none has any."""
    rows = [getattr(each, key) for each in designs]
    blank = next((each * np.nan for each in rows if each is not None), np.zeros(0))
    return np.array([blank if each is None else each for each in rows], np.complex64)


def unpack_designs(arrays: Mapping[str, np.ndarray], settings: Any) -> list[VerifiedDesign]:
    """The inverse of `pack_designs`, for a study of these settings and any format."""
    count, vectors = len(arrays["gamma"]), arrays["gamma"]
    if "sheet_ohms" in arrays:  # up to format 3: pairs on the study's own stack, never coupled
        stacks = [settings.stack.with_film(each) for each in arrays["sheet_ohms"].tolist()]
        arrays = {**arrays, "codes": arrays["codes"][:, :, None]}
    else:
        stacks = list(map(Stack.model_validate_json, arrays["stack"].tolist()))
        vectors = np.concatenate([vectors, arrays["strained"]], axis=-1)
    names = [name for name in _COLUMNS if name in arrays]
    texts = {
        key: arrays.get(key, np.full(count, blank)).tolist() for key, blank in _AS_JSON.items()
    }
    estimates = {key: arrays[key] for key in _ESTIMATES if key in arrays}
    return [
        VerifiedDesign(
            settings,
            stack=stacks[k],
            vectors=vectors[k],
            keeps_number="between" not in arrays,
            **dict(zip(names, row, strict=True)),
            **{key: json.loads(each[k]) for key, each in texts.items()},
            **{key: each[k] for key, each in estimates.items() if np.isfinite(each[k]).all()},
        )
        for k, row in enumerate(as_rows(arrays, names))
    ]
