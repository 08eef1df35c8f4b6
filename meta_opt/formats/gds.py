"""Layouts as GDSII, in microns. Film k, from the top, is on layer k."""

import itertools
from datetime import datetime
from pathlib import Path

import gdstk
import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import replacing
from meta_opt.formats.layout import Layout, boxes
from meta_opt.formats.patterns import GDS_SUFFIXES
from meta_opt.geometry.lattice import Period

_TIMESTAMP = datetime(2000, 1, 1)  # fixed, so that equal layouts are equal files
_MAX_COORDINATE = 2**31 - 1  # in database units


def write_gds(path: Path | str, pattern: np.ndarray, period_mm: Period) -> None:
    """One cell as plain rectangles, so that no polygon has a hole or a cut line."""
    if Path(path).suffix.lower() not in GDS_SUFFIXES:
        raise InputError(f"{path}: the layout is GDSII, so its name must end in .gds")
    write_layout(Path(path), Layout.of_cell(pattern, period_mm))


def write_layout(path: Path, layout: Layout) -> list[Path]:
    """A panel refers to its supercells, and each of those is an array of one cell."""
    panel = layout.panel
    library = gdstk.Library(unit=1e-6, precision=1e-9 * _database_unit_nm(max(panel.size_mm)))
    periods_um, supercells = 1000 * np.array(panel.lattice), {}
    for kind in np.unique(panel.coding).astype(int).tolist():
        label = str(kind) * (len(layout.cells) > 1)
        cell = library.new_cell(f"CELL{label}")
        for layer, film in enumerate(layout.cells[kind], start=1):
            for box in boxes(film, len(film)):
                cell.add(gdstk.Polygon(box.scale(*periods_um / film.shape[::-1]).points, layer))
        if not layout.is_one_cell:
            count, spacing = panel.supercell, tuple(periods_um)
            supercells[kind] = library.new_cell(f"SUPERCELL{label}")
            supercells[kind].add(gdstk.Reference(cell, columns=count, rows=count, spacing=spacing))
    if panel.coding.size > 1:
        top = library.new_cell("PANEL")
        for kind, x, y in layout.supercells():
            top.add(gdstk.Reference(supercells[kind], (1000 * x, 1000 * y)))
    with replacing(path) as scratch:
        library.write_gds(scratch, timestamp=_TIMESTAMP)
    return [path]


def _database_unit_nm(side_mm: float) -> int:
    """The finest power of ten in which the far corner fits GDSII's 32 bits."""
    units_nm = (10**k for k in itertools.count())
    return next(unit for unit in units_nm if 1e6 * side_mm <= unit * _MAX_COORDINATE)
