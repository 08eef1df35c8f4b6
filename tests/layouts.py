"""Exported layouts as other libraries read them: KLayout for GDS and DXF, gerbonara for Gerber."""

import gerbonara
import klayout.db as db
import numpy as np

from meta_opt.geometry.patterns import subdivide

NM = 1_000_000  # in a millimetre


def _read_gerber(path):
    region, shapes = db.Region(), {}
    for flash in gerbonara.GerberFile.open(path).objects:
        if id(flash.aperture) not in shapes:
            (outline,) = flash.aperture.flash(0, 0, unit=gerbonara.utils.MM)
            points = [db.Point(round(x * NM), round(y * NM)) for x, y in outline.outline]
            shapes[id(flash.aperture)] = db.Polygon(points)
        region.insert(shapes[id(flash.aperture)].moved(round(flash.x * NM), round(flash.y * NM)))
    return region


def read_film(path, film=1):
    """As one merged region, in nanometres."""
    if path.suffix == ".gbr":
        return _read_gerber(
            path if path.exists() else path.with_stem(f"{path.stem}-film{film}")
        ).merged()
    layout, options = db.Layout(), db.LoadLayoutOptions()
    options.dxf_unit, options.dxf_polyline_mode = 1000, 2
    layout.read(str(path), options)
    assert layout.dbu == 0.001 or round(layout.dbu, 12) == 0.001
    layer = (
        layout.find_layer(f"FILM{film}") if path.suffix == ".dxf" else layout.find_layer(film, 0)
    )
    return (
        db.Region()
        if layer is None
        else db.Region(layout.top_cell().begin_shapes_rec(layer)).merged()
    )


def pixels_of(region, shape, pixel_mm):
    """The share of each pixel that is covered, with the first row on top. A pair is (x, y)."""
    wide, tall = (round(mm * NM) for mm in np.broadcast_to(pixel_mm, 2).tolist())
    areas = region.rasterize(db.Point(0, 0), db.Vector(wide, tall), shape[1], shape[0])
    assert region.area() == np.sum(areas), "some of it lies outside"
    return np.array(areas)[::-1] / (wide * tall)


def keeps_rule(region, width_mm):
    """By KLayout's own Euclidean checks, which count a contact at a corner."""
    width = round(width_mm * NM)
    return region.width_check(width).is_empty() and region.space_check(width).is_empty()


def drawn(cells, coding, supercell):
    """A panel's pixels."""
    kinds = subdivide(np.asarray(coding, int), supercell)
    return np.block([[cells[kind] for kind in row] for row in kinds])
