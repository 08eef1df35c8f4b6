"""The figure of one design of a pair or stack study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.geometry.catalogue import Stock
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.objectives.bands import in_bands
from meta_opt.problems.objectives.terms import Term
from meta_opt.problems.refinement.front import term_curve
from meta_opt.problems.refinement.solving import BOARD_STEP
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.report.plots import COLOURS, FAINT, INK, apart, as_text, draw_cell, tidy, unjoined
from meta_opt.report.stack_drawing import draw_stack
from meta_opt.solvers.polarisation import polarised, total

_CELL_COLOURS = COLOURS[:2]
_FILMS_A_ROW, _LAYERS_A_ROW = 4, 16  # more than these make their row of the figure taller


def design_figure(design: VerifiedDesign, stocks: Mapping[str, Stock]) -> Figure:
    """Its cells, spectra and listed terms; once it is assessed, its stack, angles and spread."""
    settings, (cells, films) = design.settings, design.codes.shape[:2]
    listed = settings.criteria.terms if settings.objectives else settings.criteria.constraints
    curves = [each for each in listed if not each.is_own and each.quantity.is_pointwise]
    rows = 1 + math.ceil(len(curves) / 3) + bool(design.assessment)
    lines, columns = math.ceil(films / _FILMS_A_ROW), min(films, _FILMS_A_ROW)
    heights = [1 + 0.4 * (lines - 1)] + [1.0] * (rows - 1)
    if design.assessment:
        heights[-1] = max(1, len(design.stack.layers) / _LAYERS_A_ROW)
    figure = Figure((12.6 * max(1, (6 + columns) / 8), 3.9 * sum(heights)))
    grid = figure.add_gridspec(
        rows,
        4,
        width_ratios=(0.5 * columns, 1, 1, 1),
        height_ratios=heights,
        left=0.045,
        right=0.99,
        top=1 - 0.14 / sum(heights),
        bottom=0.13 / sum(heights),
        wspace=0.3,
        hspace=0.36,
    )
    patterns = grid[0, 0].subgridspec(cells * lines, columns, hspace=0.35, wspace=0.35)
    for k, film in np.ndindex(cells, films):
        title = "Cell" + f" {k}" * (cells > 1) + f", film {film + 1}" * (films > 1)
        axes = figure.add_subplot(patterns[k * lines + film // columns, film % columns])
        draw_cell(axes, design.cells[k, film], design.stack.lattice, _CELL_COLOURS[k], title)
    spectra = [figure.add_subplot(grid[0, k]) for k in (1, 2, 3)]
    _draw_spectra(spectra, design)
    handles = [line for axes in spectra for line in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="upper center", ncols=5, frameon=False)
    for k, term in enumerate(curves):
        _draw_term(figure.add_subplot(grid[1 + k // 3, 1 + k % 3]), design, term)
    if design.assessment:
        draw_stack(figure.add_subplot(grid[-1, :2]), design.stack, stocks)
        _draw_angles(figure.add_subplot(grid[-1, 2]), design.assessment["angles"])
        _draw_spread(figure.add_subplot(grid[-1, 3]), design)
    return figure


def _draw_spectra(three: Sequence[Axes], design: VerifiedDesign) -> None:
    (amplitude, phase, reduction), ghz = three, design.freq_hz / 1e9
    is_pair, by_wave = len(design.gamma) > 1, design.normal.swapaxes(0, 1)
    solved = "solved, local periodicity" if is_pair else "solved"
    curves: list[tuple[np.ndarray, str, dict[str, Any]]] = [(by_wave[0], solved, {"lw": 1.8})]
    curves += [(each, "the same, field along y", {"lw": 1.4, "ls": ":"}) for each in by_wave[1:]]
    if design.predicted is not None and np.isfinite(design.predicted).all():
        curves.append((polarised(design.predicted, 1), "predicted", {"lw": 1.1, "ls": "--"}))
    for cells, source, style in curves:
        gamma = cells[:, 0]
        for each, colour in zip(gamma, _CELL_COLOURS, strict=False):
            amplitude.plot(*apart(ghz, abs(each)), color=colour, **style)
        difference = 180 + chessboard.phase_offset_deg(torch.tensor(gamma)).numpy()
        degrees = difference if is_pair else np.angle(gamma[0], deg=True)
        phase.plot(*apart(ghz, unjoined(degrees)), color=INK, **style)
        local = in_db(total(cells.mean(axis=0)))
        reduction.plot(*apart(ghz, local), color=INK, label=source, **style)
    if design.is_checked:
        full_wave = apart(ghz[::BOARD_STEP], in_db(total(design.specular)).min(axis=0))
        label = f"full-wave, {design.settings.full_wave_model}"
        label += ", the worse field" * (len(by_wave) > 1)
        reduction.plot(*full_wave, color=COLOURS[3], lw=2, label=label)
    if is_pair:
        x, absorbed = apart(ghz, in_db(np.sqrt((total(by_wave[0]) ** 2).mean(axis=0))))
        reduction.fill_between(
            x, absorbed, color=COLOURS[2], alpha=0.25, lw=0, label="absorption alone, local"
        )
        amplitude.axhline(design.settings.gamma_floor, color=FAINT, ls=":", label="floor on |Γ|")
        phase.axhline(180, color=FAINT, lw=1)
    amplitude.set_ylim(0, None)
    reduction.set_ylim(0, min(40, reduction.get_ylim()[1]))
    labels = ("|Γ| of each cell", "Phase of cell 1 less cell 0 (degrees)")
    labels = labels if is_pair else ("|Γ|", "Phase (degrees)")
    for axes, label in zip(three, (*labels, "RCS reduction (dB)"), strict=True):
        tidy(axes, "Frequency (GHz)", label)
        axes.set_xlim(ghz[0], ghz[-1])


def _draw_term(axes: Axes, design: VerifiedDesign, term: Term) -> None:
    freq_hz, curve = term_curve(design, term)
    axes.plot(*apart(freq_hz / 1e9, curve), color=INK)
    if term.limit is not None:
        axes.axhline(term.limit, color=COLOURS[1], ls="--")
    tidy(axes, "Frequency (GHz)", as_text(term.name))
    role = "Objective" if term.limit is None else "Constraint"
    axes.set_title(f"{role}: the worst over its waves", fontsize=10)


def _legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.03, 0.98),
        ncols=3,
        frameon=False,
        columnspacing=1,
        handlelength=1.2,
    )


def _draw_angles(axes: Axes, angles: Mapping[str, Any]) -> None:
    for name, colour, marker in zip(("te", "tm"), (COLOURS[2], COLOURS[4]), "os", strict=True):
        worst = np.min(angles[name], axis=1)
        axes.plot(angles["theta_deg"], worst, color=colour, marker=marker, label=name.upper())
    axes.set(ylim=(0, None), xticks=angles["theta_deg"])
    tidy(axes, "Angle of incidence (degrees)", "Worst specular reduction, local (dB)")
    _legend_above(axes)


def _draw_spread(axes: Axes, design: VerifiedDesign) -> None:
    spread, freq_hz = design.assessment["tolerance"], design.freq_hz[::BOARD_STEP]
    inside = in_bands(freq_hz, design.settings.main_bands)
    ghz, curve = freq_hz[inside] / 1e9, in_db(total(design.specular)).min(axis=0)[inside]
    nominal = "full-wave" if design.is_checked else "local" if len(design.gamma) > 1 else "nominal"
    axes.plot(*apart(ghz, curve), color=INK, label=nominal)
    x, low, high = apart(ghz, *spread["spread_db"])
    axes.fill_between(x, low, high, color=COLOURS[5], alpha=0.5, lw=0, label="5–95%")
    axes.axhline(spread["worst_case_db"], color=COLOURS[1], ls="--", label="worst case")
    axes.set(xlim=(ghz[0], ghz[-1]), ylim=(0, min(40, axes.get_ylim()[1])))
    tidy(axes, "Frequency (GHz)", "Reduction within the tolerances (dB)")
    _legend_above(axes)
