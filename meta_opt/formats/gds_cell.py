"""One cell's pattern from a GDSII layout that is drawn on whole pixels."""

import re
import struct
import warnings
from pathlib import Path

import gdstk
import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.patterns import MAX_PIXELS

_MOST_POLYGONS, _MOST_DEPTH = 300_000, 20
_OFF_GRID = 0.01  # of a pixel
_END_OF_LIBRARY = 4
_LEAST_BYTES = {0x03: 16, 0x0D: 2, 0x0E: 2, 0x10: 8, 0x13: 4}  # units, layer, type, points, array
_DETAILS = rb"(?:[\x0d-\x0f\x16\x17\x1a-\x1c\x21\x26\x2a\x2e-\x31]|\x2b\x2c)*+"
_GRAMMAR = re.compile(
    rb"""
    \x00 [\x01-\x03\x1f\x20\x22\x23\x36-\x3b]*+     # the library's header
    (?: \x05\x06\x34?                               # a cell and its name
        (?: (?: [\x08\x09\x15\x2d] DETAILS \x10++   # a polygon, path, node or box, and its points
              | \x0a DETAILS \x12 DETAILS \x10      # a reference, with its cell's name
              | \x0b DETAILS \x12 DETAILS \x13\x10  # an array of references
              | \x0c DETAILS \x10\x19               # a text
            ) DETAILS \x11
        )*+ \x07
    )*+ \x04
    """.replace(b"DETAILS", _DETAILS),
    re.VERBOSE,
)
"""The order in which the kinds of record may come."""


def read_gds_cell(path: Path, lattice: Lattice, films: int) -> np.ndarray:
    """``(films, rows, columns)`` on the fewest pixels that draw it; as many each way if square.

    The cell's corner or centre is at the origin. Layers are films from the top, in their numbers'
    order. Beside them, one that fills the cell is taken for a substrate or an outline.
    """
    polygons = _polygons(path)
    points_mm = np.concatenate([np.zeros((0, 2)), *(each.points for each in polygons)])
    periods_mm = np.array(lattice)
    points = points_mm / periods_mm
    shift = 0.5 * (points.min(initial=0) < -1e-6)
    if not (abs(points + shift - 0.5) <= 0.5 + 1e-6).all():
        (left, bottom), (right, top) = points_mm.min(axis=0), points_mm.max(axis=0)
        span = f"{points_mm.min():g} to {points_mm.max():g} mm"
        if not lattice.is_square:
            span = f"{left:g} to {right:g} mm along x and {bottom:g} to {top:g} mm along y"
        raise InputError(
            f"it spans {span}, which is not one {lattice.in_words()} cell with its "
            "corner or centre at the origin; check its units and the stack's period"
        )
    if len(points) and np.ptp(points) < 1 / MAX_PIXELS:
        raise InputError(f"it is {np.ptp(points_mm):g} mm across; check its units")
    shares, layers = points + shift, dict[int, np.ndarray]()
    columns, rows = size = [_pixels(shares)] * 2 if lattice.is_square else [*map(_pixels, shares.T)]
    for polygon in polygons:
        corners = np.rint((np.asarray(polygon.points) / periods_mm + shift) * size).astype(int)
        (x, y), (next_x, next_y) = corners.T, np.concatenate([corners[1:], corners[:1]]).T
        if ((x != next_x) & (y != next_y)).any():
            raise InputError("it has a slanted edge, so it is not drawn on pixels")
        # Summed along both axes, these give how often the outline winds round each pixel.
        turn = np.sign((x * next_y - next_x * y).sum())
        steps = layers.setdefault(polygon.layer, np.zeros((rows + 1, columns + 1), int))
        np.add.at(steps, (np.r_[next_y, y], np.r_[x, x]), np.repeat([turn, -turn], len(x)))
        if len(layers) > 64:
            raise InputError("it has more than 64 layers")
    drawn = {k: layers[k].cumsum(0).cumsum(1)[-2::-1, :-1] > 0 for k in sorted(layers)}
    if len(drawn) > films:
        drawn = {k: each for k, each in drawn.items() if not each.all()} or dict([drawn.popitem()])
    if len(drawn) < films and set(drawn) <= set(range(1, films + 1)):  # a bare film draws nothing
        drawn = {k: drawn.get(k, np.zeros((rows, columns), bool)) for k in range(1, films + 1)}
    if len(drawn) != films:
        raise InputError(
            f"it has patterns on the layers {list(drawn)}, but the stack has {films} films"
        )
    return np.array(list(drawn.values()))


def _pixels(shares: np.ndarray) -> int:
    shares = np.unique(shares)
    for size in range(1, MAX_PIXELS + 1) if len(shares) < 8 * MAX_PIXELS else ():
        if (abs(shares * size - np.rint(shares * size)) < _OFF_GRID * size / MAX_PIXELS).all():
            return size
    raise InputError(f"its corners lie on no grid of {MAX_PIXELS} or fewer pixels a side")


def _polygons(path: Path) -> list[gdstk.Polygon]:
    _check_records(path.read_bytes())
    try:
        with warnings.catch_warnings(action="ignore"):  # of records that draw nothing
            library = gdstk.read_gds(path, unit=1e-3)
    except OSError, RuntimeError, ValueError:
        raise InputError("not a GDSII layout, or a damaged one") from None
    tops = [each for each in library.top_level() if isinstance(each, gdstk.Cell)]
    drawn = [each for each in tops if each.polygons or each.paths or each.references] or tops
    if len(drawn) != 1:
        raise InputError(f"it must have one top cell, and has {len(drawn)}")
    if _count(drawn[0], {}, 0) > _MOST_POLYGONS:
        raise InputError(f"more than the limit of {_MOST_POLYGONS:,} polygons; is it a panel?")
    return drawn[0].get_polygons()


def _count(cell: gdstk.Cell, known: dict[int, int], depth: int) -> int:
    if depth > _MOST_DEPTH:
        raise InputError(f"its references nest more than {_MOST_DEPTH} deep")
    if id(cell) not in known:
        if not all(isinstance(each.cell, gdstk.Cell) for each in cell.references):
            raise InputError("it refers to a cell that it does not hold")
        known[id(cell)] = (
            1
            + len(cell.polygons)
            + len(cell.paths)
            + sum(
                max(1, each.repetition.size) * _count(each.cell, known, depth + 1)
                for each in cell.references
            )
        )
    return known[id(cell)]


def _check_records(data: bytes) -> None:
    """gdstk trusts a file's records, and can crash on those of a damaged one."""
    place, kinds = 0, bytearray()
    while _END_OF_LIBRARY not in kinds[-1:]:
        size, kind = struct.unpack_from(">HB", data[place : place + 3].ljust(3, b"\0"))
        if not 4 + _LEAST_BYTES.get(kind, 0) <= size <= len(data) - place:
            break
        kinds.append(kind)
        place += size
    if not _GRAMMAR.fullmatch(kinds):
        raise InputError("not a GDSII layout, or a damaged one")
