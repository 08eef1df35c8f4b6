"""An arrangement's figures: over a range of bends, and as a finite panel."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from meta_opt.geometry.bends import Cylinder
from meta_opt.geometry.panel import Panel
from meta_opt.report.bent_plots import draw_shape, legend_above
from meta_opt.report.plots import COLOURS, INK, tidy
from meta_opt.study.coding.full_wave import Judged
from meta_opt.study.coding.problem import Coded


def bends_figure(
    panel: Panel, shapes: Sequence[Cylinder], freq_hz: np.ndarray, coded: Coded
) -> Figure:
    """The panel on its tightest bend, and its reductions on every bend."""
    figure, tightest = Figure((12.6, 4), layout="constrained"), min(shapes, key=_radius)
    draw_shape(figure.add_subplot(131, projection="3d"), panel, tightest)
    panes = {"Largest lobe": coded.lobe_db, "Monostatic RCS": coded.specular_db}
    for place, (name, curves) in enumerate(panes.items(), start=2):
        axes = figure.add_subplot(1, 3, place)
        for shape, curve, colour in zip(shapes, curves, COLOURS, strict=False):
            axes.plot(freq_hz / 1e9, curve, color=colour, label=str(shape))
        tidy(axes, "Frequency (GHz)", f"{name}, under metal's (dB)")
        legend_above(axes)
    return figure


def full_wave_figure(
    freq_hz: np.ndarray, coded: Coded, judged_hz: np.ndarray, judged: Judged
) -> Figure:
    """The finite panel's reductions, over those by local periodicity."""
    figure = Figure((11, 3.4), layout="constrained")
    panes = {"Largest lobe": "lobe_db", "Monostatic RCS": "specular_db"}
    for axes, (name, key) in zip(figure.subplots(1, 2), panes.items(), strict=True):
        axes.plot(judged_hz / 1e9, getattr(judged, key), color=COLOURS[0], label="finite panel")
        axes.plot(freq_hz / 1e9, getattr(coded, key), ":", color=INK, label="local periodicity")
        tidy(axes, "Frequency (GHz)", f"{name}, under metal's (dB)")
        legend_above(axes)
    return figure


def _radius(shape: Cylinder) -> float:
    return abs(shape.radius_mm)
