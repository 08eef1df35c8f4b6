"""The figures of a tuning study or an ablation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meta_opt.report.plots import COLOURS, FAINT, as_text, tidy


def curves_figure(groups: Mapping[str, Sequence[np.ndarray]], faint: str, objective: str) -> Figure:
    """Learning curves, one colour a group. The group named `faint` is grey."""
    figure = Figure((10, 4.4), layout="constrained")
    axes = figure.subplots()
    for number, (label, curves) in enumerate(groups.items()):
        colour = FAINT if label == faint else COLOURS[number % len(COLOURS)]
        for k, curve in enumerate(curves):
            axes.plot(
                np.arange(1, len(curve) + 1),
                curve,
                marker="o",
                ms=3,
                lw=1.2,
                color=colour,
                zorder=100 - number,
                label=None if k or number >= len(COLOURS) else " " + as_text(label[:60]),
            )
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    tidy(axes, "Epoch", objective)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
