"""Layouts as Gerber X2, in millimetres: one file a film, dark where the film stays."""

import itertools
from pathlib import Path

import gerber_writer as gerber

from meta_opt import __version__
from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.layout import Layout, outlines

MAX_FLASHES = 1_000_000


class TooManyFlashesError(InputError):
    pass


def write_layout(path: Path, layout: Layout) -> list[Path]:
    """Each piece of a cell is an aperture, flashed once a cell. A panel gets its profile too."""
    gerber.set_generation_software("meta-opt", "meta-opt", __version__)
    panel, films, corners = layout.panel, len(layout.cells[0]), layout.within_supercell()
    pieces = [[outlines(film, panel.period_mm) for film in cell] for cell in layout.cells]
    flashes = len(corners) * sum(sum(map(len, pieces[kind])) for kind, *_ in layout.supercells())
    if flashes > MAX_FLASHES:
        raise TooManyFlashesError(
            f"{path.name}: this panel needs {flashes:,} flashes, and the limit is {MAX_FLASHES:,}; "
            "use the GDS or the DXF, or repeat a supercell"
        )
    files = {}
    for film in range(films):
        layer = gerber.DataLayer(f"Other,Resistive film {film + 1} from the lit side")
        # The library takes any two polygons of the same function for one aperture.
        pads = [
            [
                gerber.UserPolygon(_closed(points.round(6).tolist()), f"Other,Cell {kind} part {k}")
                for k, points in enumerate(cell[film], start=1)
            ]
            for kind, cell in enumerate(pieces)
        ]
        for kind, x, y in layout.supercells():
            for pad in pads[kind]:
                for across, up in corners:
                    layer.add_pad(pad, (x + across, y + up))
        files[path.with_stem(f"{path.stem}-film{film + 1}") if films > 1 else path] = layer
    if panel.coding.size > 1:
        (wide, tall), profile = panel.size_mm, gerber.DataLayer("Profile,NP")
        rim = _closed([[0, 0], [wide, 0], [wide, tall], [0, tall]])
        for start, end in itertools.pairwise(rim):
            profile.add_trace_line(start, end, 0.1, "Profile")
        files[path.with_stem(f"{path.stem}-profile")] = profile
    for file, layer in files.items():
        write_text(file, layer.dumps_gerber())
    return list(files)


def _closed(points: list[list[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, [*points, points[0]]))
