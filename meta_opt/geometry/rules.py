"""The fabrication rule: a least width for lines and gaps, and no contacts at a corner alone.

Widths are Euclidean, as in a board house's design-rule check: every run of pixels along x or y is
long enough, and so is every diagonal neck between two facing corners. Functions take the codes
``(..., n, n)`` of a `Symmetry`. A quarter continues as its mirror image on every side, and a whole
cell continues periodically.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.geometry.symmetry import P4M, TRANSPOSE, Symmetry

type Width = float | tuple[float, float]
"""In pixels. A pair is (along y, along x), for pixels that are not square."""


def width_in_pixels(width_mm: float, period_mm: Period, n: int, symmetry: Symmetry = P4M) -> int:
    """The fewest pixels of an n x n code that span `width_mm`; at least one."""
    return Lattice.of(period_mm).pixels_spanning(width_mm, symmetry.cell_pixels(n))


def _shifter(pattern: np.ndarray, reach: int, symmetry: Symmetry) -> Callable[..., np.ndarray]:
    """A function that gives each pixel's neighbour at (y, x), up to `reach` pixels away.

    Its argument `rim` widens the result by that many pixels on every side.
    """
    padded, (rows, columns) = pattern, pattern.shape[-2:]
    for axis, n in ((-2, rows), (-1, columns)):
        place = np.arange(-reach, n + reach) % symmetry.cell_pixels(n)
        place = np.minimum(place, 2 * n - 1 - place)  # past a quarter lies its mirror image
        padded = padded.take(place, axis=axis)

    def at(y: int, x: int, rim: int = 0) -> np.ndarray:
        top, left = reach + y - rim, reach + x - rim
        return padded[..., top : top + rows + 2 * rim, left : left + columns + 2 * rim]

    return at


def _by_axis(width: Width) -> tuple[float, float]:
    """Along y and x; a shade less, so that rounding fails no feature of exactly this width."""
    along_y, along_x = width if isinstance(width, tuple) else (width, width)
    return along_y * (1 - 1e-9), along_x * (1 - 1e-9)


def _short_runs(material: np.ndarray, width: Width, symmetry: Symmetry) -> np.ndarray:
    tall, wide = map(math.ceil, _by_axis(width))
    at = _shifter(material, max(tall, wide), symmetry)
    short = np.zeros_like(material)
    for y, x, run in ((0, 1, wide), (1, 0, tall)):
        covered = np.zeros_like(material)
        for start in range(1 - run, 1):
            covered |= np.all([at(k * y, k * x) for k in range(start, start + run)], axis=0)
        short |= material & ~covered
    return short


def _facing_corners(material: np.ndarray, width: Width, symmetry: Symmetry) -> np.ndarray:
    """Pixels of `material` whose corner is nearer than `width` to a corner that faces it."""
    at = _shifter(material, 1, symmetry)
    corners = {
        (y, x): material & ~at(y, 0) & ~at(0, x) for y, x in itertools.product((1, -1), repeat=2)
    }
    # A mirror image turns its corners round, so the other corner is found from the pixels.
    (tall, wide), (rows, columns) = _by_axis(width), material.shape[-2:]
    rim = math.ceil(max(tall, wide)) - 1
    at = _shifter(material, rim + 2, symmetry)
    close = np.zeros_like(material)
    for (y, x), corner in corners.items():
        facing = at(y, x, rim) & ~at(0, x, rim) & ~at(y, 0, rim)
        for down, across in itertools.product(range(rim + 1), repeat=2):
            if math.hypot(down / tall, across / wide) < 1:
                row, column = rim + down * y, rim + across * x
                close |= corner & facing[..., row : row + rows, column : column + columns]
    return close


def too_narrow(material: np.ndarray, width: Width, symmetry: Symmetry = P4M) -> np.ndarray:
    """The pixels of `material` in a line or a neck of under `width` pixels."""
    return _short_runs(material, width, symmetry) | _facing_corners(material, width, symmetry)


def violations(codes: np.ndarray, width: int, symmetry: Symmetry = P4M) -> np.ndarray:
    """A mask, shaped like the boolean `codes`, of the pixels in too narrow a line or gap.

    `width` is the least width in pixels. At 1, only contacts at a corner break the rule.
    """
    return too_narrow(codes, width, symmetry) | too_narrow(~codes, width, symmetry)


def repair(codes: np.ndarray, width: int, symmetry: Symmetry = P4M) -> np.ndarray:
    """Nearby codes with no `violations`, and the same symmetry. Valid ones are unchanged.

    Thin film is dropped and near corners are cut back. What is still wrong is then mended by
    adding film only, so the repair always ends.
    """
    if width > 1:
        codes = codes & ~_facing_corners(codes, width, symmetry)
        for _ in range(2):
            codes = codes & ~_short_runs(codes, width, symmetry)
    return _thicken(codes, width, symmetry)


def _thicken(codes: np.ndarray, width: int, symmetry: Symmetry) -> np.ndarray:
    flat = codes.reshape(-1, *codes.shape[-2:]).copy()
    todo = np.arange(len(flat))
    while len(todo):
        film = flat[todo]
        added, thin = too_narrow(~film, width, symmetry), too_narrow(film, width, symmetry)
        # Filling a gap often cures the thin film beside it, so widening comes last.
        at = _shifter(thin & ~added.any(axis=(1, 2), keepdims=True), 1, symmetry)
        added |= (at(0, 1) | at(0, -1) | at(1, 0) | at(-1, 0)) & ~film
        flat[todo] = film | added
        todo = todo[added.any(axis=(1, 2))]
    return flat.reshape(codes.shape)


def seam_contacts(first: Any, second: Any, symmetry: Symmetry = P4M) -> Any:
    """How many pixels touch at a corner alone where two cells meet in a chessboard.

    Maps codes ``(..., n, n)`` in [0, 1], NumPy or torch, to ``(...)``. The count is smooth in grey
    pixels, and is zero for binary codes only if no seam or junction has such a contact.
    """
    if symmetry.is_quarter:  # opposite edges are alike
        count = _contacts(first[..., 0, :], second[..., 0, :])
        if TRANSPOSE not in symmetry.operations:
            count = count + _contacts(first[..., 0], second[..., 0])
        a, b = first[..., 0, 0] * 1.0, second[..., 0, 0] * 1.0
        return count + (a * (1 - b) + b * (1 - a)) ** 2
    wrapped = [*range(first.shape[-1]), 0]  # a seam runs on into the supercell's next cell
    return sum(
        _contacts(a[..., -1, wrapped], b[..., 0, wrapped])
        + _contacts(a[..., wrapped, -1], b[..., wrapped, 0])
        + _contact(a[..., -1, -1], b[..., -1, 0], b[..., 0, -1], a[..., 0, 0])
        for a, b in ((first, second), (second, first))
    )


def _contact(top_left: Any, top_right: Any, bottom_left: Any, bottom_right: Any) -> Any:
    """1 where four pixels form a chequer, and 0 for any other binary pixels."""
    a, b, c, d = (pixel * 1.0 for pixel in (top_left, top_right, bottom_left, bottom_right))
    return ((b * (1 - d)) * (c * (1 - a)) + (d * (1 - b)) * (a * (1 - c))) ** 2


def _contacts(above: Any, below: Any) -> Any:
    """The chequers between two adjacent rows of pixels."""
    return _contact(above[..., :-1], above[..., 1:], below[..., :-1], below[..., 1:]).sum(-1)


def repair_together(codes: np.ndarray, width: int = 1, symmetry: Symmetry = P4M) -> np.ndarray:
    """`repair` for a design's one or two cells ``(cells, ..., n, n)``, as a whole chessboard.

    They then also keep the rule where they meet, and at the panel's rim.
    """
    in_a_panel = _thicken_quarters_in_panel if symmetry.is_quarter else _thicken_cells_in_panel
    mended = repair(codes, width, symmetry)
    while True:
        codes, mended = mended, _thicken(in_a_panel(mended, width, symmetry), width, symmetry)
        if np.array_equal(mended, codes):
            return mended


def _thicken_quarters_in_panel(codes: np.ndarray, width: int, symmetry: Symmetry) -> np.ndarray:
    n, a, b = codes.shape[-1], codes[0], codes[-1]
    met = np.block([[a[..., ::-1, ::-1], b[..., ::-1, :]], [b[..., ::-1], a]])
    met = _thicken(met, width, symmetry)
    mended = np.stack([met[..., n:, n:], met[..., n:, n - 1 :: -1]])[: len(codes)]
    if width > 1:  # the rim cuts a line on the cell's edge in half
        mended = _thicken_at_rim(mended, width, symmetry)
    return mended


def _thicken_cells_in_panel(cells: np.ndarray, width: int, symmetry: Symmetry) -> np.ndarray:
    # This board and its opposite hold every seam, junction and rim of a chessboard.
    board = np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    boards = (np.stack([board, 1 - board]) % len(cells))[: len(cells)]
    panels = np.array([np.block([list(row) for row in cells[each]]) for each in boards])
    panels = _thicken_at_rim(panels, width, symmetry)
    n, mended = cells.shape[-1], cells.copy()
    for (k, row, column), cell in np.ndenumerate(boards):
        mended[cell] |= panels[k, ..., row * n : (row + 1) * n, column * n : (column + 1) * n]
    return symmetry.completed(mended)


def _thicken_at_rim(patterns: np.ndarray, width: int, symmetry: Symmetry) -> np.ndarray:
    """`_thicken` with bare board above and to the left. Whole cells wrap round to it as well."""
    n, outside = patterns.shape[-1], [(0, 0)] * (patterns.ndim - 2) + [(2 * width, 0)] * 2
    return _thicken(np.pad(patterns, outside), width, symmetry)[..., -n:, -n:]
