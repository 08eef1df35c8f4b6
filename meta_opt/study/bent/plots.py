"""The figures of a bent panel's studies: RCS against radius, and its spread over shapes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from meta_opt.problems.base import spread
from meta_opt.report.bent_plots import Columns, legend_above
from meta_opt.report.plots import COLOURS, FAINT, INK, tidy

_CLEAR = 1 / 14  # of the axis, between two labels


def radius_figure(radii_mm: np.ndarray, curves: Columns) -> Figure:
    """`curves` are ``(radii, n_freq)``. The axis is even in curvature, so that flat is on it."""
    figure, curvature = Figure((11, 4.2), layout="constrained"), 1 / radii_mm
    rcs, reduction = figure.subplots(1, 2)
    for k, colour in zip(spread(curves["f_ghz"].shape[1], 3), COLOURS, strict=False):
        style = {"color": colour, "marker": ".", "label": f"{curves['f_ghz'][0, k]:.4g} GHz"}
        rcs.plot(curvature, curves["rcs_dbsm"][:, k], **style)
        rcs.plot(curvature, curves["metal_dbsm"][:, k], "--", color=colour, lw=1)
        reduction.plot(curvature, curves["reduction_db"][:, k], lw=1, **style)
    rcs.plot([], "--", color=FAINT, label="metal")
    reduction.plot(curvature, curves["reduction_db"].min(axis=1), color=INK, lw=2.5, label="worst")
    ticks = list(curvature[:1])
    for each in curvature[1:]:
        ticks += [each] * bool(each - ticks[-1] > _CLEAR * np.ptp(curvature))
    for axes, label in ((rcs, "RCS (dBsm)"), (reduction, "Under metal of the same shape (dB)")):
        axes.set_xticks(ticks, [f"{1 / each:.4g}" if each else "flat" for each in ticks])
        tidy(axes, "Bend radius (mm)", label)
        legend_above(axes, 4)
    return figure


def spread_figure(curves: Columns, flat: Columns, tails: Sequence[float]) -> Figure:
    """`curves` are ``(random shapes, n_freq)``."""
    figure, ghz = Figure((11, 4.2), layout="constrained"), flat["f_ghz"]
    rcs, shares = figure.subplots(1, 2)
    for name, key, colour in (("metal", "metal_dbsm", FAINT), ("panel", "rcs_dbsm", COLOURS[0])):
        for tail in tails:
            low, high = np.quantile(curves[key], [tail, 1 - tail], axis=0)
            rcs.fill_between(ghz, low, high, color=colour, alpha=0.25, lw=0)
        rcs.plot(ghz, curves[key].mean(axis=0), color=colour, label=f"bent {name}")
        rcs.plot(
            ghz, flat[key], ":", color=INK if name == "panel" else colour, label=f"flat {name}"
        )
    tidy(rcs, "Frequency (GHz)", "RCS (dBsm)")
    legend_above(rcs, 4)
    shares.ecdf(curves["plate_reduction_db"].min(axis=1), complementary=True, label="random shapes")
    shares.axvline(flat["plate_reduction_db"].min(), color=INK, ls=":", label="flat panel")
    tidy(
        shares, "Under the flat plate's peak, across the band (dB)", "Share of shapes that keep it"
    )
    legend_above(shares)
    return figure
