"""A stack in cross-section, to scale, with each layer named."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.geometry.catalogue import Stock, name_of
from meta_opt.geometry.stack import Dielectric, Stack
from meta_opt.report.plots import COLOURS, FAINT, INK, as_text

_LIGHT, _DENSE = np.array([0.96, 0.95, 0.88]), np.array([0.55, 0.70, 0.60])


def draw_stack(axes: Axes, stack: Stack, stocks: Mapping[str, Stock]) -> None:
    total, depth, films, notes = stack.thickness_mm or 1.0, 0.0, 0, []
    for layer in stack.layers:
        if not isinstance(layer, Dielectric):
            films += 1
            axes.plot([0, 1], [depth] * 2, color=COLOURS[1], lw=2.5, ls=(0, (3, 1)), zorder=3)
            notes.append((depth, f"Film {films}: {layer.in_words()}, patterned"))
            continue
        shade = _LIGHT + (_DENSE - _LIGHT) * (1 - layer.eps_r**-0.7)
        axes.fill_between([0, 1], depth, depth + layer.thickness_mm, fc=shade, ec=FAINT, lw=0.5)
        name = f" {as_text(known)}" if (known := name_of(layer, stocks)) else ""
        note = f"{layer.thickness_mm:g} mm{name}, εr {layer.eps_r:g}, tan δ {layer.tan_delta:g}"
        notes.append((depth + layer.thickness_mm / 2, note))
        depth += layer.thickness_mm
    if stack.backing != "open":
        height = (0.012 if stack.transmits else 0.03) * total
        name = "Metal" if stack.backing == "metal" else f"Backing: {stack.backing.in_words()}"
        axes.fill_between([0, 1], depth, depth + height, color=INK, lw=0)
        notes.append((depth + height / 2, f"{name}, unbroken"))
    rows = np.linspace(0, total, len(notes)) if len(notes) > 1 else [0.0]
    line = {"arrowstyle": "-", "color": FAINT, "lw": 0.7, "relpos": (0, 0.5)}
    for (at, note), row in zip(notes, rows, strict=True):
        axes.annotate(note, (1, at), (1.45, row), va="center", fontsize=9, arrowprops=line)
    axes.set(xlim=(0, 6), ylim=(1.07 * total, -0.07 * total), xticks=[])
    axes.set_ylabel("Depth from the lit side (mm)")
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def stack_figure(stack: Stack, stocks: Mapping[str, Stock]) -> Figure:
    figure = Figure((6.4, 1.6 + 0.35 * len(stack.layers)))
    axes = figure.add_axes((0.11, 0.04, 0.88, 0.82))
    draw_stack(axes, stack, stocks)
    cells = stack.lattice.in_words()
    title = f"{stack.thickness_mm:g} mm in all, without adhesive; cells of {cells}"
    axes.set_title(title, loc="left", fontsize=10)
    return figure
