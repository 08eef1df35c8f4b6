"""Layouts as Gerber X2, in millimetres: one file a film, dark where the film stays."""

import itertools
from pathlib import Path

import gerber_writer as gerber

from meta_opt import __version__
from meta_opt.errors import InputError
from meta_opt.files import check_together, write_text
from meta_opt.formats.layout import Layout, outlines
from meta_opt.geometry.stack import Stack

MAX_FLASHES = 1_000_000
MAX_SIDE_MM = 999_999  # the format has six digits before the point
COPPER_BELOW_OHMS = 1.0
"""Per square. Copper has 0.26 at 1 THz, and resistive foils begin at 10."""
_PROFILE, _GROUND = "profile", "ground"


class TooLargeForGerberError(InputError):
    pass


def file_names(path: Path, layout: Layout, stack: Stack | None) -> dict[int | str, Path]:
    """The files that `write_layout` writes: each film's by its index, and the others by name."""
    films = len(layout.cells[0])
    names: dict[int | str, Path] = {
        film: path.with_stem(f"{path.stem}-film{film + 1}") if films > 1 else path
        for film in range(films)
    }
    if _GROUND in _copper_functions(stack):
        names[_GROUND] = path.with_stem(f"{path.stem}-{_GROUND}")
    if layout.panel.coding.size > 1:
        names[_PROFILE] = path.with_stem(f"{path.stem}-{_PROFILE}")
    return names


def write_layout(path: Path, layout: Layout, stack: Stack | None = None) -> list[Path]:
    """A file for each film, one for a copper design's ground, and one for a panel's profile.

    `stack` says which films are copper; without it, all count as resistive. Returns the files.
    Raises `InputError`, and writes none, if the panel is too large or one may not be replaced.
    """
    gerber.set_generation_software("meta-opt", "meta-opt", __version__)
    names, copper = file_names(path, layout, stack), _copper_functions(stack)
    _check_size(path, layout)
    check_together(*names.values())
    wide, tall = layout.panel.size_mm
    rim = _closed([[0, 0], [wide, 0], [wide, tall], [0, tall]])
    for key, file in names.items():
        if isinstance(key, int):
            layer = _film(layout, key, copper.get(key))
        else:
            layer = _ground(rim, copper[key]) if key == _GROUND else _profile(rim)
        write_text(file, layer.dumps_gerber())
    return list(names.values())


def _check_size(path: Path, layout: Layout) -> None:
    panel, advice = layout.panel, "use the GDS or the DXF, or repeat a supercell"
    pieces = [sum(len(outlines(film, panel.lattice)) for film in cell) for cell in layout.cells]
    flashes = panel.supercell**2 * sum(pieces[kind] for kind, *_ in layout.supercells())
    if flashes > MAX_FLASHES:
        raise TooLargeForGerberError(
            f"{path.name}: this panel needs {flashes:,} flashes, and the limit is {MAX_FLASHES:,}; "
            f"{advice}"
        )
    if (side_mm := max(panel.size_mm)) > MAX_SIDE_MM:
        raise TooLargeForGerberError(
            f"{path.name}: this panel is {side_mm:,.0f} mm long, and the limit is "
            f"{MAX_SIDE_MM:,}; {advice}"
        )


def _copper_functions(stack: Stack | None) -> dict[int | str, str]:
    """The file function of each copper film and of the ground under them, from the lit side."""
    if stack is None:
        return {}
    layers: list[int | str] = [
        film for film, ohms in enumerate(stack.films_ohms) if abs(ohms) < COPPER_BELOW_OHMS
    ]
    backing = stack.backing
    is_copper = not isinstance(backing, str) and abs(backing.sheet_ohms) < COPPER_BELOW_OHMS
    if layers and (backing == "metal" or is_copper):
        layers.append(_GROUND)
    sides = {len(layers): "Bot", 1: "Top"}
    return {
        key: f"Copper,L{number},{sides.get(number, 'Inr')}" + ",Plane" * (key == _GROUND)
        for number, key in enumerate(layers, start=1)
    }


def _film(layout: Layout, film: int, copper_function: str | None) -> gerber.DataLayer:
    """Each piece of a cell is an aperture, flashed once a cell."""
    layer = gerber.DataLayer(
        copper_function or f"Other,Resistive film {film + 1} from the lit side"
    )
    purpose, corners = "OtherCopper" if copper_function else "Other", layout.within_supercell()
    # The library takes any two polygons of the same function for one aperture.
    pads = [
        [
            gerber.UserPolygon(_closed(points.round(6).tolist()), f"{purpose},Cell {kind} part {k}")
            for k, points in enumerate(outlines(cell[film], layout.panel.lattice), start=1)
        ]
        for kind, cell in enumerate(layout.cells)
    ]
    for kind, x, y in layout.supercells():
        for pad in pads[kind]:
            for across, up in corners:
                layer.add_pad(pad, (x + across, y + up))
    return layer


def _ground(rim: tuple[tuple[float, ...], ...], function: str) -> gerber.DataLayer:
    layer, contour = gerber.DataLayer(function), gerber.Path()
    contour.moveto(rim[0])
    for corner in rim[1:]:
        contour.lineto(corner)
    layer.add_region(contour, "Conductor")
    return layer


def _profile(rim: tuple[tuple[float, ...], ...]) -> gerber.DataLayer:
    layer = gerber.DataLayer("Profile,NP")
    for start, end in itertools.pairwise(rim):
        layer.add_trace_line(start, end, 0.1, "Profile")
    return layer


def _closed(points: list[list[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, [*points, points[0]]))
