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

from meta_opt.errors import InputError


class Operation(NamedTuple):
    """One of the square's eight: perhaps a transpose, and then perhaps two flips."""

    transposes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    def __call__(self, pattern: Any) -> Any:
        pattern = pattern.swapaxes(-1, -2) if self.transposes else pattern
        axes = (-2,) * self.flips_rows + (-1,) * self.flips_columns
        if not axes:
            return pattern
        return np.flip(pattern, axes) if isinstance(pattern, np.ndarray) else pattern.flip(axes)

    def keeps(self, pattern: np.ndarray) -> bool:
        """Whether it leaves all these patterns unchanged."""
        return np.array_equal(self(pattern), pattern)

    def then(self, other: Operation) -> Operation:
        """This operation, followed by `other`."""
        rows, columns = self.flips_rows, self.flips_columns
        if other.transposes:
            rows, columns = columns, rows
        return Operation(
            self.transposes ^ other.transposes,
            rows ^ other.flips_rows,
            columns ^ other.flips_columns,
        )


IDENTITY, TRANSPOSE = Operation(), Operation(transposes=True)
LEFT_RIGHT, TOP_BOTTOM = Operation(flips_columns=True), Operation(flips_rows=True)
HALF_TURN, QUARTER_TURN = Operation(False, True, True), Operation(True, True, False)


def _group(generators: tuple[Operation, ...]) -> tuple[Operation, ...]:
    group = {IDENTITY}
    while new := {a.then(b) for a in group for b in generators} - group:
        group |= new
    return tuple(sorted(group))


@dataclass(frozen=True)
class Symmetry:
    """A group of operations that leave a whole cell unchanged."""

    name: str
    generators: tuple[Operation, ...]

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        """The whole group, the identity first."""
        return _group(self.generators)

    @cached_property
    def code_operations(self) -> tuple[Operation, ...]:
        """The operations that leave a code unchanged, the identity first."""
        if self.is_quarter:
            return tuple(each for each in self.operations if each in (IDENTITY, TRANSPOSE))
        return self.operations

    @cached_property
    def _doublings(self) -> tuple[Operation, ...]:
        """Operations that build up `code_operations`, each doubling the group so far."""
        chosen: tuple[Operation, ...] = ()
        for each in sorted(self.code_operations, key=lambda each: each != HALF_TURN):
            if each not in _group(chosen):
                chosen += (each,)
        return chosen

    @cached_property
    def is_quarter(self) -> bool:
        """Whether it has both axis mirrors, so that a code is a quarter of its cell."""
        return LEFT_RIGHT in self.operations and TOP_BOTTOM in self.operations

    @property
    def is_isotropic(self) -> bool:
        """Whether a cell reflects every polarisation alike at normal incidence."""
        return QUARTER_TURN in self.operations

    def includes(self, other: Symmetry) -> bool:
        """Whether every cell of this symmetry has the `other` too."""
        return set(other.generators) <= set(self.operations)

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

    def cell_pixels(self, code_pixels: int) -> int:
        """The pixels along a whole cell's side."""
        return code_pixels * 2 if self.is_quarter else code_pixels

    def holds_for(self, cell: np.ndarray) -> bool:
        """Whether all these whole cells have the symmetry."""
        return all(each.keeps(cell) for each in self.generators)

    def images(self, code: Any) -> list[Any]:
        """`code` under each operation that must leave a code unchanged, itself first."""
        return [each(code) for each in self.code_operations]

    def averaged(self, code: Any) -> Any:
        """The nearest symmetric array of real numbers. Tied pixels are equal to the last bit."""
        for each in self._doublings:
            code = (code + each(code)) / 2
        return code

    def completed(self, code: np.ndarray) -> np.ndarray:
        """A boolean code with the images of its true pixels set too."""
        return reduce(or_, self.images(code))

    def shifted(self, code: Any) -> Any:
        """The code of the same endless array, moved by half a period along both x and y."""
        if self.is_quarter:
            return HALF_TURN(code)
        half, axes = (code.shape[-1] // 2,) * 2, (-2, -1)
        return np.roll(code, half, axes) if isinstance(code, np.ndarray) else code.roll(half, axes)

    def free_pixels(self, side: int) -> np.ndarray:
        """A mask ``(side, side)`` with one pixel of each set that the symmetry ties together."""
        return self.sources(side) == np.arange(side * side).reshape(side, side)

    def sources(self, side: int) -> np.ndarray:
        """For each pixel of a code, the flat index of the free pixel that it is tied to."""
        return np.min(self.images(np.arange(side * side).reshape(side, side)), axis=0)


P4M = Symmetry("p4m", (LEFT_RIGHT, TRANSPOSE))
TWO_MIRRORS = Symmetry("two_mirrors", (LEFT_RIGHT, TOP_BOTTOM))
SYMMETRIES = {
    each.name: each
    for each in (
        P4M,
        TWO_MIRRORS,
        Symmetry("diagonal_mirrors", (TRANSPOSE, HALF_TURN)),
        Symmetry("half_turn", (HALF_TURN,)),
        Symmetry("none", ()),
    )
}
"""By the name that a study or a recipe gives."""


def symmetry_named(name: str) -> Symmetry:
    """One of `SYMMETRIES`, in any case and with spaces or hyphens. Raises `InputError` if not."""
    spelt = "_".join(name.lower().replace("-", " ").split())
    if spelt not in SYMMETRIES:
        raise InputError(f"no symmetry '{name}'; choose one of {', '.join(SYMMETRIES)}")
    return SYMMETRIES[spelt]


def _known(name: str) -> str:
    try:
        return symmetry_named(name).name
    except InputError:
        raise ValueError(f"must be one of {', '.join(SYMMETRIES)}") from None


SymmetryName = Annotated[str, AfterValidator(_known)]
"""A key of `SYMMETRIES`, as a field of some settings."""
