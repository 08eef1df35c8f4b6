"""Layouts as GDSII, in microns, with the cell's corner at the origin."""

from datetime import datetime
from pathlib import Path

import gdstk
import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import replacing
from meta_opt.geometry.patterns import as_cells

FILM_LAYER = 1
_TIMESTAMP = datetime(2000, 1, 1)  # fixed, so that equal layouts are equal files


def rectangles(pattern: np.ndarray) -> list[tuple[int, int, int, int]]:
    """The film as abutting (left, top, right, bottom) boxes: each row's runs, joined downward."""
    boxes, began = [], dict[tuple[int, int], int]()
    for y, row in enumerate([*pattern, np.zeros_like(pattern[0])]):
        runs = np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2).tolist()
        continuing = {(left, right): began.pop((left, right), y) for left, right in runs}
        boxes += [(left, top, right, y) for (left, right), top in began.items()]
        began = continuing
    return boxes


def write_gds(path: Path | str, pattern: np.ndarray, period_mm: float) -> None:
    """One cell as plain rectangles, so that no polygon has a hole or a cut line."""
    if Path(path).suffix.lower() not in (".gds", ".gds2", ".gdsii"):
        raise InputError(f"{path}: the layout is GDSII, so its name must end in .gds")
    size = len(pattern)
    pixel_um = 1000 * period_mm / size
    library = gdstk.Library(unit=1e-6, precision=1e-9)
    cell = library.new_cell("CELL")
    for left, top, right, bottom in rectangles(as_cells(pattern)):
        low, high = (
            (left * pixel_um, (size - bottom) * pixel_um),
            (right * pixel_um, (size - top) * pixel_um),
        )
        cell.add(gdstk.rectangle(low, high, layer=FILM_LAYER))
    with replacing(Path(path)) as scratch:
        library.write_gds(scratch, timestamp=_TIMESTAMP)
