"""The figure of one design of a pair or stack study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.geometry.catalogue import Stock
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement.verified import BOARD_STEP, VerifiedDesign, band_hz
from meta_opt.report.plots import COLOURS, FAINT, INK, draw_cell, tidy, unjoined
from meta_opt.report.stack_drawing import draw_stack

_CELL_COLOURS = COLOURS[:2]


def design_figure(
    design: VerifiedDesign, settings: DesignSettings, stocks: Mapping[str, Stock]
) -> Figure:
    """Its cells and spectra; and once it is assessed, its stack, angles and tolerances."""
    rows, (cells, films) = 1 + bool(design.assessment), design.codes.shape[:2]
    figure = Figure((12.6, 3.9 * rows))
    grid = figure.add_gridspec(
        rows,
        4,
        width_ratios=(0.5 * films, 1, 1, 1),
        left=0.045,
        right=0.99,
        top=1 - 0.14 / rows,
        bottom=0.13 / rows,
        wspace=0.3,
        hspace=0.36,
    )
    patterns = grid[0, 0].subgridspec(cells, films, hspace=0.35, wspace=0.35)
    for k, film in np.ndindex(cells, films):
        title = "Cell" + f" {k}" * (cells > 1) + f", film {film + 1}" * (films > 1)
        axes = figure.add_subplot(patterns[k, film])
        draw_cell(axes, design.codes[k, film], design.stack.period_mm, _CELL_COLOURS[k], title)
    spectra = [figure.add_subplot(grid[0, k]) for k in (1, 2, 3)]
    _draw_spectra(spectra, design, settings)
    handles = [line for axes in spectra for line in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="upper center", ncols=5, frameon=False)
    if design.assessment:
        draw_stack(figure.add_subplot(grid[1, :2]), design.stack, stocks)
        _draw_angles(figure.add_subplot(grid[1, 2]), design.assessment["angles"])
        _draw_spread(figure.add_subplot(grid[1, 3]), design, settings)
    return figure


def _draw_spectra(three: Sequence[Axes], design: VerifiedDesign, settings: DesignSettings) -> None:
    (amplitude, phase, reduction), ghz = three, band_hz(settings.band_ghz) / 1e9
    is_pair = len(design.gamma) > 1
    curves: list[tuple[np.ndarray, dict[str, Any]]] = [(design.gamma, {"lw": 1.8})]
    if design.predicted is not None and np.isfinite(design.predicted).all():
        curves.append((design.predicted, {"lw": 1.1, "ls": "--"}))
    solved = "solved, local periodicity" if is_pair else "solved"
    for (spectra, style), source in zip(curves, (solved, "predicted"), strict=False):
        for each, colour in zip(spectra, _CELL_COLOURS, strict=False):
            amplitude.plot(ghz, abs(each), color=colour, **style)
        difference = 180 + chessboard.phase_offset_deg(torch.tensor(spectra)).numpy()
        degrees = difference if is_pair else np.angle(spectra[0], deg=True)
        phase.plot(ghz, unjoined(degrees), color=INK, **style)
        reduction.plot(ghz, in_db(spectra.mean(axis=0)), color=INK, label=source, **style)
    if design.is_checked:
        full_wave = in_db(design.full_wave)
        reduction.plot(
            ghz[::BOARD_STEP], full_wave, color=COLOURS[3], lw=2, label="full-wave chessboard"
        )
    if is_pair:
        absorbed = chessboard.absorption_db(torch.tensor(design.gamma)).numpy()
        reduction.fill_between(
            ghz, absorbed, color=COLOURS[2], alpha=0.25, lw=0, label="absorption alone, local"
        )
        amplitude.axhline(settings.gamma_floor, color=FAINT, ls=":", label="floor on |Γ|")
        phase.axhline(180, color=FAINT, lw=1)
    amplitude.set_ylim(0, None)
    reduction.set_ylim(0, min(40, reduction.get_ylim()[1]))
    labels = ("|Γ| of each cell", "Phase of cell 1 less cell 0 (degrees)")
    labels = labels if is_pair else ("|Γ|", "Phase (degrees)")
    for axes, label in zip(three, (*labels, "RCS reduction (dB)"), strict=True):
        tidy(axes, "Frequency (GHz)", label)
        axes.set_xlim(settings.band_ghz)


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


def _draw_spread(axes: Axes, design: VerifiedDesign, settings: DesignSettings) -> None:
    spread, ghz = design.assessment["tolerance"], band_hz(settings.band_ghz)[::BOARD_STEP] / 1e9
    nominal = "full-wave" if design.is_checked else "local" if len(design.gamma) > 1 else "nominal"
    axes.plot(ghz, in_db(design.specular), color=INK, label=nominal)
    axes.fill_between(ghz, *spread["spread_db"], color=COLOURS[5], alpha=0.5, lw=0, label="5–95%")
    axes.axhline(spread["worst_case_db"], color=COLOURS[1], ls="--", label="worst case")
    axes.set(xlim=settings.band_ghz, ylim=(0, min(40, axes.get_ylim()[1])))
    tidy(axes, "Frequency (GHz)", "Reduction within the tolerances (dB)")
    _legend_above(axes)
