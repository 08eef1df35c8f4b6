"""Users' spectra and measurements, drawn over the solver's."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from meta_opt.formats.measurements import Measurement
from meta_opt.formats.traces import Spectrum
from meta_opt.problems.bandwidth import in_db
from meta_opt.report.plots import COLOURS, FAINT, INK, as_text, tidy, unjoined

_RANGE_DB = 50


def _user_styles() -> Iterator[dict[str, Any]]:
    colours = [each for each in COLOURS if each != INK]
    return ({"color": c, "ls": ls, "lw": 1.6} for ls, c in itertools.product(("-", "--"), colours))


def _legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    labels = list(
        map(as_text, lines)
    )  # given outright, since matplotlib hides any that begin with _
    figure.legend(lines.values(), labels, loc="outside upper center", ncols=3, frameon=False)


def overlay_figure(solved: Mapping[str, Spectrum], overlays: Mapping[str, Spectrum]) -> Figure:
    figure, lines = Figure((12.6, 4.2), layout="constrained"), {}
    amplitude, phase = figure.subplots(1, 2)
    ours = ({"color": INK, "lw": 1.1, "ls": style} for style in ("-", "--", ":"))
    for spectra, styles in ((overlays, _user_styles()), (solved, ours)):
        for (label, (freq_hz, gamma, has_phase)), style in zip(
            spectra.items(), styles, strict=False
        ):
            style["marker"] = "o" if len(freq_hz) < 4 else ""
            (lines[label],) = amplitude.plot(freq_hz / 1e9, -in_db(gamma), **style)
            degrees = unjoined(np.angle(gamma, deg=True)) if has_phase else freq_hz * np.nan
            phase.plot(freq_hz / 1e9, degrees, **style)
    low, high = amplitude.get_ylim()
    amplitude.set_ylim(max(low, high - _RANGE_DB), high)
    phase.set(xlim=amplitude.get_xlim(), ylim=(-185, 185), yticks=range(-180, 181, 90))
    tidy(amplitude, "Frequency (GHz)", "|Γ| (dB)")
    tidy(phase, "Frequency (GHz)", "Phase of Γ (degrees)")
    _legend(figure, lines)
    return figure


def measurement_figure(
    measured: Measurement, simulated: Spectrum | None, has_plate: bool
) -> Figure:
    """Each band faintly, and the joined sweep over them."""
    figure, lines, sign = Figure((8, 4.4), layout="constrained"), {}, -1 if has_plate else 1
    axes, ghz = figure.subplots(), measured.freq_hz / 1e9
    for each in measured.sweeps if measured.bands.max() > 1 else ():
        (lines["each band"],) = axes.plot(each.freq_hz / 1e9, sign * each.db, color=FAINT, lw=0.7)
    middles = (measured.freq_hz[1:] + measured.freq_hz[:-1]) / 2
    is_spanned = [
        (each.freq_hz[0] < middles) & (middles < each.freq_hz[-1]) for each in measured.sweeps
    ]
    gaps = np.flatnonzero(~np.any(is_spanned, axis=0)) + 1
    (lines["measured"],) = axes.plot(
        *np.insert([ghz, sign * measured.db], gaps, np.nan, axis=1), color=COLOURS[1], lw=1.6
    )
    if simulated:
        (lines["simulated"],) = axes.plot(
            simulated.freq_hz / 1e9, in_db(simulated.gamma), color=INK
        )
    if has_plate:
        axes.set_ylim(min(0, axes.get_ylim()[0]), min(_RANGE_DB, axes.get_ylim()[1]))
    tidy(axes, "Frequency (GHz)", "RCS reduction (dB)" if has_plate else "Level (dB)")
    _legend(figure, lines)
    return figure
