"""A pattern's film as boxes of whole pixels."""

import numpy as np


def rectangles(pattern: np.ndarray) -> list[tuple[int, int, int, int]]:
    """The film as abutting (left, top, right, bottom) boxes: each row's runs, joined downward."""
    boxes, began = [], dict[tuple[int, int], int]()
    for y, row in enumerate([*pattern, np.zeros_like(pattern[0])]):
        runs = np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2).tolist()
        continuing = {(left, right): began.pop((left, right), y) for left, right in runs}
        boxes += [(left, top, right, y) for (left, right), top in began.items()]
        began = continuing
    return boxes
