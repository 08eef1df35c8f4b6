"""Layouts as DXF, in millimetres: closed polylines on the layers FILM1, FILM2 and so on."""

from pathlib import Path

from ezdxf import units
from ezdxf.filemanagement import new

from meta_opt.files import replacing
from meta_opt.formats.layout import Layout, outlines


def write_layout(path: Path, layout: Layout) -> list[Path]:
    """Cells and supercells are blocks. A lone cell is drawn directly."""
    drawing = new("R2010", units=units.MM)
    for number in range(1, len(layout.cells[0]) + 1):
        drawing.layers.add(f"FILM{number}", color=number)
    for kind, films in enumerate(layout.cells):
        cell = drawing.modelspace() if layout.is_one_cell else drawing.blocks.new(f"CELL{kind}")
        for number, film in enumerate(films, start=1):
            for points in outlines(film, layout.panel.lattice):
                corners = points.round(9).tolist()
                cell.add_lwpolyline(corners, close=True, dxfattribs={"layer": f"FILM{number}"})
    if not layout.is_one_cell:
        for kind in range(len(layout.cells)):
            supercell = drawing.blocks.new(f"SUPERCELL{kind}")
            for corner in layout.within_supercell():
                supercell.add_blockref(f"CELL{kind}", corner)
        for kind, x, y in layout.supercells():
            drawing.modelspace().add_blockref(f"SUPERCELL{kind}", (x, y))
    with replacing(path) as scratch:
        drawing.saveas(scratch)
    return [path]
