"""The figures of a plain search. `rows` are its evaluations that gave a result, by number."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.report.plots import COLOURS, FAINT, INK, as_text, tidy
from meta_opt.study.search.settings import SearchStudy

Rows = Mapping[int, Mapping[str, Any]]
_MOST_VARIABLES, _COLUMNS = 12, 4
_LOG_SPAN = 1000  # the ratio of values past which an axis is logarithmic


def _draw_points(axes: Axes, rows: Rows, x: str, y: str, marked: int) -> None:
    for is_feasible, colour, label in (
        (False, FAINT, "infeasible"),
        (True, COLOURS[0], "evaluated"),
    ):
        if some := [row for row in rows.values() if row.get("feasible", True) == is_feasible]:
            points = ([row[key] for row in some] for key in (x, y))
            axes.plot(*points, ".", color=colour, alpha=0.6, label=label, rasterized=True)
    row = rows[marked]
    axes.plot(row[x], row[y], "*", ms=14, color=COLOURS[1], zorder=5, label=f"trial {marked}")
    heights = [row[y] for row in rows.values()]
    if 0 < _LOG_SPAN * min(heights) < max(heights):
        axes.set_yscale("log")
    tidy(axes, x, as_text(y))


def search_figure(study: SearchStudy, rows: Rows, front: Sequence[int], marked: int) -> Figure:
    """The first objective as the search went on, and each other objective against it."""
    first, *others = study.directions
    figure = Figure((11, 3.8), layout="constrained")
    history, *beside = figure.subplots(1, len(study.directions), squeeze=False)[0]
    _draw_points(history, rows, "trial", first.name, marked)
    if feasible := sorted(k for k, row in rows.items() if row.get("feasible", True)):
        better = np.maximum if first.maximise else np.minimum
        best = better.accumulate([rows[k][first.name] for k in feasible])
        history.step(feasible, best, where="post", color=INK, lw=1.2, label="best so far")
    for axes, other in zip(beside, others, strict=True):
        _draw_points(axes, rows, first.name, other.name, marked)
        points = ([rows[k][each.name] for k in front] for each in (first, other))
        axes.plot(*points, "o", mfc="none", color=INK, label="front")
    handles = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=list(handles.values()), loc="outside right upper", frameon=False)
    return figure


def variables_figure(study: SearchStudy, rows: Rows, marked: int) -> Figure:
    """The first objective against each of the first few variables."""
    shown, objective = list(study.variables.items())[:_MOST_VARIABLES], study.directions[0].name
    columns = min(len(shown), _COLUMNS)
    lines = math.ceil(len(shown) / columns)
    figure = Figure((11, 2.8 * lines), layout="constrained")
    for place, (name, variable) in enumerate(shown, start=1):
        axes, placed = figure.add_subplot(lines, columns, place), rows
        if choices := variable.choices:
            placed = {k: {**row, name: choices.index(row[name])} for k, row in rows.items()}
            axes.set_xticks(range(len(choices)), [as_text(str(each)[:20]) for each in choices])
            axes.set_xlim(-0.5, len(choices) - 0.5)
        elif variable.log:
            axes.set_xscale("log")
        _draw_points(axes, placed, name, objective, marked)
    return figure
