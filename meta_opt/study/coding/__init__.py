"""Studies of coding sequences, which arrange a given pair of cells."""

from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.geometry.patterns import on_one_grid
from meta_opt.geometry.stack import Stack
from meta_opt.study.folder import DESIGNS_FOLDER


def read_pair(name: str) -> tuple[np.ndarray, Stack]:
    """The cells and the stack in a design's folder, or in the bundled one of that name.

    Raises `InputError` if there is no such folder, or its files cannot be read.
    """
    from meta_opt.formats.patterns import read_cell

    kept = bundled("studies") / DESIGNS_FOLDER
    names = sorted(each.name for each in kept.iterdir() if each.is_dir())
    folder = kept / name if name in names and not Path(name).is_dir() else Path(name)
    if not (folder / "cell1.txt").is_file():
        raise InputError(
            f"pair: {name} is no folder with cell0.txt, cell1.txt and stack.yaml; "
            f"the bundled designs are: {', '.join(names)}"
        )
    stack = Stack.load(folder / "stack.yaml")
    cells = [read_cell(folder / f"cell{k}.txt", stack) for k in (0, 1)]
    return on_one_grid(cells), stack
