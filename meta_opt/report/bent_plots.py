"""A bent panel's figure: its shape, and its RCS beside that of metal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from meta_opt.geometry.bends import Shape
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.patterns import subdivide
from meta_opt.report.plots import COLOURS, FAINT, tidy

Columns = Mapping[str, np.ndarray]
"""Of `bent_columns`."""
_LEAST_HEIGHT = 0.12  # of the drawing, over its width
_MOST_NAMED = 8


def draw_shape(axes: Any, panel: Panel, shape: Shape) -> None:
    """Each kind of cell has its colour. A shallow shape's heights are stretched."""
    corners = 1e3 * shape.corners_m(panel, np.inf)
    facets = (np.subtract(corners.shape[:2], 1) // panel.coding.shape).tolist()
    many = colormaps["viridis"](np.linspace(0, 1, panel.kinds))
    colours = many if panel.kinds > 2 else to_rgba_array(COLOURS)
    faces = colours[subdivide(panel.coding[::-1].astype(int), tuple(facets))]
    x, y, z = np.moveaxis(corners, -1, 0)
    axes.plot_surface(
        x, y, z, facecolors=faces, rstride=1, cstride=1, lw=0, antialiased=False, rasterized=True
    )
    sides = np.ptp(corners, axis=(0, 1))
    axes.set_box_aspect(np.maximum(sides, _LEAST_HEIGHT * sides.max()), zoom=0.9)
    axes.set(xlabel="x", ylabel="y", xticks=[], yticks=[], proj_type="ortho")
    axes.set_zticks(np.unique([z.min(), z.max()]).round(1) + 0)
    axes.xaxis.labelpad = axes.yaxis.labelpad = -10
    axes.view_init(28, -65)
    axes.set_title(f"{shape}; z in mm", fontsize=10)


def legend_above(axes: Axes, columns: int = 3) -> None:
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False, fontsize=9
    )


def bent_figure(panel: Panel, shape: Shape, curves: Mapping[str, Columns]) -> Figure:
    """`shape`, and against frequency the RCS and the reduction of each of `curves`."""
    figure = Figure((12.6, 4), layout="constrained")
    draw_shape(figure.add_subplot(131, projection="3d"), panel, shape)
    rcs, reduction = figure.add_subplot(132), figure.add_subplot(133)
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    colours: Any = COLOURS if len(curves) <= _MOST_NAMED else shades
    for number, ((name, each), colour) in enumerate(zip(curves.items(), colours, strict=False)):
        ghz, style = each["f_ghz"], {"color": colour, "marker": "o" * (len(each["f_ghz"]) == 1)}
        if not number:
            rcs.plot(ghz, each["plate_dbsm"], color=FAINT, lw=3, label="flat plate's peak")
        rcs.plot(ghz, each["metal_dbsm"], ls="--", lw=1, label="bent metal" * (not number), **style)
        rcs.plot(ghz, each["rcs_dbsm"], label="panel" * (not number), **style)
        is_named = len(curves) <= _MOST_NAMED or number in (0, len(curves) - 1)
        reduction.plot(ghz, each["reduction_db"], label=name * is_named, **style)
    for axes, label in ((rcs, "RCS (dBsm)"), (reduction, "Under metal of the same shape (dB)")):
        tidy(axes, "Frequency (GHz)", label)
        legend_above(axes)
    return figure
