"""The symmetries that a cell may be held to.

A cell's *code* is the part of it that is stored and varied: its top-left quarter if it has both
axis mirrors, and otherwise the whole cell. Functions take NumPy arrays or torch tensors
``(..., n, n)``.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator


class Operation(NamedTuple):
    """One of the square's eight: perhaps a transpose, and then perhaps two flips."""

    transposes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    def __call__(self, pattern: Any) -> Any:
        pattern = pattern.swapaxes(-1, -2) if self.transposes else pattern
        backward = list(range(pattern.shape[-1]))[::-1]
        pattern = pattern[..., backward, :] if self.flips_rows else pattern
        return pattern[..., backward] if self.flips_columns else pattern

    def then(self, other: "Operation") -> "Operation":
        rows, columns = self[:0:-1] if other.transposes else self[1:]
        return Operation(
            self.transposes ^ other.transposes,
            rows ^ other.flips_rows,
            columns ^ other.flips_columns,
        )


IDENTITY, TRANSPOSE = Operation(), Operation(transposes=True)
LEFT_RIGHT, TOP_BOTTOM = Operation(flips_columns=True), Operation(flips_rows=True)
HALF_TURN, QUARTER_TURN = Operation(False, True, True), Operation(True, True, False)


@dataclass(frozen=True)
class Symmetry:
    """A group of operations that leave a whole cell unchanged."""

    name: str
    generators: tuple[Operation, ...]

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        """The whole group, the identity first."""
        group = {IDENTITY}
        while new := {a.then(b) for a in group for b in self.generators} - group:
            group |= new
        return tuple(sorted(group))

    @property
    def is_quarter(self) -> bool:
        """Whether it has both axis mirrors, so that a code is a quarter of its cell."""
        return LEFT_RIGHT in self.operations and TOP_BOTTOM in self.operations

    @property
    def is_isotropic(self) -> bool:
        """Whether a cell reflects every polarisation alike at normal incidence."""
        return QUARTER_TURN in self.operations

    def cell_of(self, code: np.ndarray) -> np.ndarray:
        """The whole cell that a code stands for."""
        if not self.is_quarter:
            return code
        half = np.concatenate([code, code[..., ::-1]], axis=-1)
        return np.concatenate([half, half[..., ::-1, :]], axis=-2)

    def code_of(self, cell: np.ndarray) -> np.ndarray:
        """The inverse of `cell_of`, for cells of an even number of pixels a side."""
        side = self.code_pixels(cell.shape[-1])
        return cell[..., :side, :side]

    def code_pixels(self, cell_pixels: int) -> int:
        """The pixels along a code's side."""
        return cell_pixels // 2 if self.is_quarter else cell_pixels

    def holds_for(self, cell: np.ndarray) -> bool:
        """Whether all these whole cells have the symmetry."""
        return all(np.array_equal(each(cell), cell) for each in self.generators)

    def images(self, code: Any) -> list[Any]:
        """`code` under each operation that must leave a code unchanged, itself first."""
        acting = (each for each in self.operations if not (self.is_quarter and any(each[1:])))
        return [each(code) for each in acting]

    def averaged(self, code: Any) -> Any:
        """The nearest symmetric array of real numbers."""
        first, *others = images = self.images(code)
        return sum(others, first) / len(images)

    def completed(self, code: np.ndarray) -> np.ndarray:
        """A boolean code with the images of its true pixels set too."""
        return reduce(or_, self.images(code))

    def free_pixels(self, side: int) -> np.ndarray:
        """A mask ``(side, side)`` with one pixel of each set that the symmetry ties together."""
        numbers = np.arange(side * side).reshape(side, side)
        return numbers == np.min(self.images(numbers), axis=0)


P4M = Symmetry("p4m", (LEFT_RIGHT, TRANSPOSE))
SYMMETRIES = {
    each.name: each
    for each in (
        P4M,
        Symmetry("two_mirrors", (LEFT_RIGHT, TOP_BOTTOM)),
        Symmetry("diagonal_mirrors", (TRANSPOSE, HALF_TURN)),
        Symmetry("half_turn", (HALF_TURN,)),
        Symmetry("none", ()),
    )
}
"""By the name that a study or a recipe gives."""


def _known(name: str) -> str:
    spelt = "_".join(name.lower().replace("-", " ").split())
    if spelt not in SYMMETRIES:
        raise ValueError(f"must be one of {', '.join(SYMMETRIES)}")
    return spelt


SymmetryName = Annotated[str, AfterValidator(_known)]
"""A key of `SYMMETRIES`, as a field of some settings."""
