"""A whole panel against the fabrication rule, seams between unlike cells and the rim included."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meta_opt.formats.layout import Layout
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import on_one_grid, subdivide

_OUTSIDE = -1
_WIDEST_PIXELS = 16  # wider rules are checked as this, which bounds the time


class FilmCheck(NamedTuple):
    line_mm: float
    gap_mm: float
    """The narrowest along x or y; infinite if there is none."""
    thin_lines: bool
    thin_gaps: bool
    """Along any direction. A contact at a corner alone counts as both."""
    cover: float

    @property
    def passes(self) -> bool:
        return not (self.thin_lines or self.thin_gaps)


def check_layout(layout: Layout, min_feature_mm: float) -> list[FilmCheck]:
    """Every different block of 2 x 2 cells is checked from one cell's centre to the next."""
    panel, cells = layout.panel, on_one_grid(layout.cells)
    rows, columns = cells.shape[-2:]
    wide_mm, tall_mm = panel.lattice.pixel_mm(rows, columns)
    kinds = subdivide(panel.coding, min(2, panel.supercell))
    blocks = sliding_window_view(np.pad(kinds, 1, constant_values=_OUTSIDE), (2, 2))
    blocks = np.unique(blocks.reshape(-1, 2, 2), axis=0)
    tall, wide = (min(min_feature_mm / mm, _WIDEST_PIXELS) for mm in (tall_mm, wide_mm))
    near, middle = zip(_windows(rows, tall), _windows(columns, wide), strict=True)
    checks = []
    for film in cells.swapaxes(0, 1):
        patches = np.r_[film, np.zeros_like(film[:1])][blocks].swapaxes(2, 3)
        patches = patches.reshape(-1, 2 * rows, 2 * columns)
        both = (patches, ~patches)
        line_mm, gap_mm = (
            min(_shortest_run(each) * wide_mm, _shortest_run(each.mT) * tall_mm) for each in both
        )
        lines, gaps = (
            bool(
                rules.too_narrow(each[:, *near], (tall, wide))[:, *middle].any()
                or mm < min_feature_mm - 1e-9
            )
            for each, mm in zip(both, (line_mm, gap_mm), strict=True)
        )
        cover = film.mean(axis=(1, 2)) @ panel.shares(len(film))
        checks.append(FilmCheck(line_mm, gap_mm, lines, gaps, float(cover)))
    return checks


def _windows(size: int, width: float) -> tuple[slice, slice]:
    """Along two cells of `size` pixels: what is looked at, and the part of that which counts."""
    first = max(0, size // 2 - 2 * math.ceil(width))  # no fault reaches further than that
    middle = size // 2 - first
    return slice(first, 2 * size - first + 1), slice(middle, middle + size + 1)


def _shortest_run(material: np.ndarray) -> float:
    """Of pixels along a row, with both its ends in a patch."""
    lines = material.reshape(-1, material.shape[-1])
    rows, places = np.nonzero(np.diff(lines, axis=1))
    is_run = (rows[1:] == rows[:-1]) & lines[rows[:-1], places[:-1] + 1]
    return float(np.diff(places)[is_run].astype(float).min(initial=np.inf))


def rule_report(layout: Layout, min_feature_mm: float) -> str:
    checks, (wide, tall) = check_layout(layout, min_feature_mm), layout.panel.size_mm
    lines = [
        f"{'PASS' if all(each.passes for each in checks) else 'FAIL'}: lines and gaps of "
        f"{min_feature_mm:g} mm or more in any direction, and no contact at a corner alone",
        f"Checked on the whole {wide:g} x {tall:g} mm panel, with its seams and its rim.",
        "",
    ]
    for number, each in enumerate(checks, start=1):
        line, gap = (f"{mm:.4g} mm" if np.isfinite(mm) else "none" for mm in each[:2])
        faults = ["a line or neck"] * each.thin_lines + ["a gap"] * each.thin_gaps
        lines.append(
            f"Film {number}: covers {each.cover:.1%}; narrowest line {line}, narrowest gap {gap} "
            f"(along x or y); " + (f"too narrow: {' and '.join(faults)}" if faults else "passes")
        )
    return "\n".join(lines) + "\n"
