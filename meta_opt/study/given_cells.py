"""The cells that a study is given, in a design's folder."""

import itertools
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.geometry.panel import MAX_KINDS
from meta_opt.geometry.patterns import on_one_grid
from meta_opt.geometry.stack import Stack
from meta_opt.study.folder import DESIGNS_FOLDER


def read_cells(name: str, key: str = "cells", count: int | None = None) -> tuple[np.ndarray, Stack]:
    """The cells and the stack in a design's folder, or in the bundled one of that name.

    Args:
        name: A folder with ``stack.yaml``, ``cell0.txt``, ``cell1.txt`` and perhaps more.
        key: The study's key that names it, for messages.
        count: How many cells to read. By default, all: up to 16.

    Returns:
        The cells on one grid, and their stack.

    Raises:
        InputError: If there is no such folder, or its files cannot be read.
    """
    from meta_opt.formats.patterns import read_cell

    kept = bundled("studies") / DESIGNS_FOLDER
    names = sorted(each.name for each in kept.iterdir() if each.is_dir())
    folder = kept / name if name in names and not Path(name).is_dir() else Path(name)
    if not (folder / "cell1.txt").is_file():
        raise InputError(
            f"{key}: {name} is no folder with cell0.txt, cell1.txt and stack.yaml; "
            f"the bundled designs are: {', '.join(names)}"
        )
    found = {int(n) for each in folder.glob("cell*.txt") if (n := each.stem[4:]).isdecimal()}
    if count is None:
        count = next(k for k in itertools.count() if k not in found)
        if max(found) >= min(count, MAX_KINDS):
            raise InputError(
                f"{key}: {name} has cell{max(found)}.txt, but cells are numbered from 0 to "
                f"{MAX_KINDS - 1} at most, with no gap"
            )
    stack = Stack.load(folder / "stack.yaml")
    return on_one_grid([read_cell(folder / f"cell{k}.txt", stack) for k in range(count)]), stack
