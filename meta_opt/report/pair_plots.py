"""The figures of a pair study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from meta_opt.problems import chessboard
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.verified import VerifiedPair, band_hz
from meta_opt.report.front import Design
from meta_opt.report.plots import COLOURS, FAINT, INK, draw_cell, tidy, unjoined

_CELL_COLOURS = COLOURS[:2]
_FILM_MARKS = tuple(zip([COLOURS[k] for k in (0, 2, 1, 3, 4)], "os^Dv", strict=True))


def front_figure(
    designs: Sequence[Design], reported: Sequence[Design], settings: PairSettings
) -> Figure:
    """Every solved pair, with the reported ones numbered by rank."""

    def points(chosen: Sequence[Design]) -> np.ndarray:
        figures = [design.pair.figures for design in chosen]
        return np.reshape(
            [(each["phase_error_deg"], each["rcs_reduction_db"]) for each in figures], (-1, 2)
        ).T

    figure = Figure((10, 4.8), layout="constrained")
    everything, close = figure.subplots(1, 2, width_ratios=(3, 2))
    for axes in (everything, close):
        for k, film in enumerate(settings.films):
            colour, marker = _FILM_MARKS[k % len(_FILM_MARKS)]
            for counts in (True, False):
                chosen = [
                    each
                    for each in designs
                    if (each.pair.sheet_ohms, each.phase_counts) == (film, counts)
                ]
                label = f"{film:g} Ω/sq" if counts and axes is everything else None
                face = colour if counts else "none"
                axes.scatter(
                    *points(chosen),
                    22,
                    marker=marker,
                    facecolors=face,
                    edgecolors=colour,
                    alpha=0.65,
                    label=label,
                )
        front = [each for each in reported if each.on_front and each.phase_counts]
        axes.step(*points(front), where="pre", color=INK, lw=1)
        axes.scatter(
            *points(reported),
            95,
            facecolors="none",
            edgecolors=INK,
            label="reported" if axes is everything else None,
        )
        tidy(axes, "Worst departure from 180° (degrees)", "Worst RCS reduction (dB)")
    everything.scatter(
        [],
        [],
        22,
        facecolors="none",
        edgecolors=FAINT,
        label=f"hollow: |Γ| falls below {settings.gamma_floor:g}",
    )
    figure.legend(loc="outside upper center", ncols=5, frameon=False)

    (left, right), (low, high) = [(row.min(), row.max()) for row in points(front or reported)]
    close.set(xlim=(left - 3, right + 3), ylim=(low - 0.4, high + 0.4), title="The front, enlarged")
    everything.set_title("Every solved pair")
    for rank, (design, point) in enumerate(zip(reported, points(reported).T, strict=True), start=1):
        axes = close if design.trial in [each.trial for each in front] else everything
        offset = (-13, 0) if rank % 2 else (0, 12)  # so that close neighbours do not collide
        axes.annotate(
            str(rank), point, offset, textcoords="offset points", ha="center", va="center"
        )
    return figure


def pair_figure(pair: VerifiedPair, settings: PairSettings) -> Figure:
    """Both cells, and amplitude, phase difference and reduction, solved beside predicted."""
    figure = Figure((12.6, 3.9))
    grid = figure.add_gridspec(
        2,
        4,
        width_ratios=(0.5, 1, 1, 1),
        left=0.035,
        right=0.99,
        top=0.86,
        bottom=0.13,
        wspace=0.3,
        hspace=0.35,
    )
    period = settings.stack.period_mm
    for k, (code, colour) in enumerate(zip(pair.codes, _CELL_COLOURS, strict=True)):
        draw_cell(figure.add_subplot(grid[k, 0]), code, period, colour, f"Cell {k}")

    amplitude, phase, reduction = (figure.add_subplot(grid[:, k]) for k in (1, 2, 3))
    ghz = band_hz(settings.band_ghz) / 1e9
    curves: list[tuple[np.ndarray, dict[str, Any]]] = [(pair.gamma, {"lw": 1.8})]
    if pair.predicted is not None and np.isfinite(pair.predicted).all():
        curves.append((pair.predicted, {"lw": 1.1, "ls": "--"}))
    for (spectra, style), source in zip(curves, ("solved", "predicted"), strict=False):
        gamma = torch.tensor(spectra)
        for k, colour in enumerate(_CELL_COLOURS):
            amplitude.plot(ghz, abs(spectra[k]), color=colour, **style)
        difference = 180 + chessboard.phase_offset_deg(gamma).numpy()
        phase.plot(ghz, unjoined(difference), color=INK, **style)
        reduction.plot(
            ghz, chessboard.reduction_db(gamma).numpy(), color=INK, label=source, **style
        )
    absorbed = chessboard.absorption_db(torch.tensor(pair.gamma)).numpy()
    reduction.fill_between(
        ghz, absorbed, color="#009e73", alpha=0.25, lw=0, label="absorption alone (solved)"
    )
    amplitude.axhline(settings.gamma_floor, color=FAINT, ls=":", label="floor on |Γ|")
    phase.axhline(180, color=FAINT, lw=1)
    amplitude.set_ylim(0, None)
    reduction.set_ylim(0, min(40, reduction.get_ylim()[1]))
    labels = ("|Γ| of each cell", "Phase of cell 1 less cell 0 (degrees)", "RCS reduction (dB)")
    for axes, label in zip((amplitude, phase, reduction), labels, strict=True):
        tidy(axes, "Frequency (GHz)", label)
        axes.set_xlim(settings.band_ghz)
    figure.legend(loc="upper center", ncols=4, frameon=False)
    return figure
