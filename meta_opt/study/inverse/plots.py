"""The figures of an inverse design."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.problems.objectives.targets import Target
from meta_opt.report.plots import COLOURS, FAINT, INK, draw_cell, tidy, unjoined
from meta_opt.study.inverse.jobs import VerifiedCell
from meta_opt.study.inverse.settings import InverseSettings

_STAGES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("surrogate_mse", "surrogate (predicted)", {"color": COLOURS[4], "ls": "--", "lw": 1.1}),
    ("decoded_mse", "decoded (solved)", {"color": COLOURS[1], "ls": ":", "lw": 1.3}),
    ("mse", "final (solved)", {"color": COLOURS[0], "lw": 1.5}),
)
_TARGET = "#c9ced8"
_LEAST_MSE = 1e-9  # where a log axis shows an error of zero


def _decibels(size: np.ndarray) -> np.ndarray:
    return 20 * np.log10(np.maximum(size, 1e-5))


def cell_figure(cell: VerifiedCell, target: Target, settings: InverseSettings) -> Figure:
    """The pattern, and its amplitude and phase at each stage over the target."""
    figure = Figure((12.6, 3.9), layout="constrained")
    pattern, amplitude, phase = figure.subplots(1, 3, width_ratios=(0.55, 1, 1))
    whole, lattice = settings.cell_symmetry.cell_of(cell.code), settings.stack.lattice
    draw_cell(pattern, whole, lattice, COLOURS[0], f"{cell.sheet_ohms:g} Ω/sq")
    for number, band in enumerate(target.bands()):
        ghz, dot = target.freq_hz[band] / 1e9, "o" if len(target.freq_hz) < 4 else ""
        _draw_limits(amplitude, phase, ghz, target.limits[:, band], target.is_spectrum, not number)
        spectra = (cell.predicted, cell.decoded, cell.gamma)
        for gamma, (_, label, style) in zip(spectra, _STAGES, strict=True):
            line = {**style, "marker": dot}
            amplitude.plot(
                ghz, _decibels(abs(gamma[band])), label=None if number else label, **line
            )
            phase.plot(ghz, unjoined(np.angle(gamma[band], deg=True)), **line)
    levels = np.r_[abs(cell.gamma), abs(cell.decoded), np.minimum(target.limits[1], 1)]
    amplitude.set_ylim(_decibels(levels.min()) - 3, _decibels(target.limits[0].max(initial=1)) + 1)
    phase.set(ylim=(-185, 185), yticks=range(-180, 181, 90))
    tidy(amplitude, "Frequency (GHz)", "|Γ| (dB)")
    tidy(phase, "Frequency (GHz)", "Phase of Γ (degrees)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _draw_limits(
    amplitude: Axes, phase: Axes, ghz: np.ndarray, limits: np.ndarray, is_line: bool, named: bool
) -> None:
    low, high, centre, half_width = limits
    centre = np.where(half_width < np.pi, np.angle(np.exp(1j * centre), deg=True), np.nan)
    if is_line:
        style: dict[str, Any] = {"color": _TARGET, "lw": 6, "marker": "o" if len(ghz) < 4 else ""}
        amplitude.plot(ghz, _decibels(low), label="target", ms=12, **style)
        phase.plot(ghz, unjoined(centre), ms=12, **style)
        return
    style = {"color": _TARGET, "alpha": 0.6, "lw": 0}
    top = _decibels(np.minimum(high, 1))
    amplitude.fill_between(ghz, _decibels(low), top, label="allowed" if named else None, **style)
    for turn in (-360, 0, 360):
        reach = np.rad2deg(half_width)
        phase.fill_between(ghz, centre + turn - reach, centre + turn + reach, **style)


def errors_figure(rows: Sequence[Mapping[str, Any]], tolerance_mse: float) -> Figure:
    """The three errors, as the share of targets at or under each MSE."""
    figure = Figure((10, 3.8), layout="constrained")
    axes = figure.subplots()
    for key, label, style in _STAGES:
        axes.ecdf([max(row[key], _LEAST_MSE) for row in rows], label=label, **style)
    axes.axvline(tolerance_mse, color=FAINT, lw=1, label="tolerance")
    axes.set_xscale("log")
    tidy(axes, "MSE against the target", "Share of targets at or under it")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, labelcolor=INK)
    return figure
