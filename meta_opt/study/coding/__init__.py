"""Studies of coding sequences, which arrange given cells."""

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.study.given_cells import read_cells


def read_pair(name: str) -> tuple[np.ndarray, Stack]:
    """The two cells and the stack in a design's folder, or in the bundled one of that name.

    Raises `InputError` if there is no such folder, or its files cannot be read.
    """
    return read_cells(name, "pair", 2)
