"""The figures of a comparison, sized for the full width of a two-column paper."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.report.plots import COLOURS, INK, as_text, tidy
from meta_opt.study.comparison import statistics
from meta_opt.study.comparison.scores import objective_label
from meta_opt.study.comparison.standings import EFFORTS, Standings

_WIDTH = 7.2
_DASHES = ("-", "--", "-.", ":", (0, (4, 1, 1, 1, 1, 1)))
_EFFORT_LABELS = {"spent": "Evaluations", "seconds": "Time on one core (s)"}
_LABEL_LETTERS = 30


def problem_figures(standings: Standings) -> dict[str, Figure]:
    """By kind. A problem on which no run returned a feasible design has none."""
    if np.isnan(standings.returned).all():
        return {}
    figures = {
        "convergence": _convergence(standings),
        "ecdf": _ecdf(standings),
        "returned": _returned(standings),
    }
    if len(standings.scoring.objectives) == 2:
        figures["fronts"] = _fronts(standings)
    return figures


def ranking_figure(standings: Standings) -> Figure:
    """For the dashboard: each optimiser's median curve, beside the figure that ranks it."""
    figure = Figure((12, max(4.5, 1.2 + 0.3 * len(standings.order))), layout="constrained")
    curves, returned = figure.subplots(1, 2, width_ratios=(3, 2))
    for k in standings.order:
        band = standings.bands[k, "spent"]
        curves.plot(band.effort, band.median, marker="o", ms=2.5, **_style(standings, k))
    _span_the_runs(curves, standings, "spent")
    _log_effort(curves, "spent", _score_label(standings))
    if standings.scoring.is_log:
        curves.set_yscale("log")
    curves.set_title("Median over the seeds")
    curves.legend(fontsize=9, ncols=1 + len(standings.order) // 16)
    _draw_returned(returned, standings)
    returned.set_title("Returned designs")
    figure.legend(*returned.get_legend_handles_labels(), loc="outside lower right", ncols=3)
    return figure


def _ranked_name(standings: Standings, k: int) -> str:
    return f"{standings.ranks[k]}. {as_text(standings.optimisers[k])}"


def _style(standings: Standings, k: int) -> dict[str, Any]:
    """Colour and dashes both differ, so that a figure survives a grey print."""
    label = _ranked_name(standings, k)
    return {"color": COLOURS[k % len(COLOURS)], "ls": _DASHES[k % len(_DASHES)], "label": label}


def _label(standings: Standings, name: str) -> str:
    label = "Verified " * standings.is_verified + objective_label(name)
    return as_text(textwrap.fill(label, _LABEL_LETTERS))


def _score_label(standings: Standings) -> str:
    return _label(standings, standings.scoring.name)


def _with_legend(standings: Standings, panels: int) -> tuple[Figure, Any]:
    rows = -(-len(standings.optimisers) // 4)
    figure = Figure((_WIDTH, 3.0 + 0.25 * rows), layout="constrained")
    return figure, figure.subplots(1, panels, sharey=True)


def _finished(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    longest = max(map(len, labels))
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=max(1, min(4, 100 // (longest + 7))),
        frameon=False,
        fontsize=9,
    )
    return figure


def _convergence(standings: Standings) -> Figure:
    figure, panels = _with_legend(standings, 2)
    for axes, effort in zip(panels, EFFORTS, strict=True):
        for k in standings.order:
            band, style = standings.bands[k, effort], _style(standings, k)
            axes.plot(
                band.effort,
                band.middle,
                lw=1.5,
                marker="o",
                ms=3,
                markevery=[-1][: len(band.effort)],
                **style,
            )
            axes.fill_between(
                band.effort, band.low, band.high, color=style["color"], alpha=0.1, lw=0
            )
        _span_the_runs(axes, standings, effort)
        _log_effort(axes, effort, _score_label(standings))
    if standings.scoring.is_log:
        panels[0].set_yscale("log")
    return _finished(figure)


def _span_the_runs(axes: Axes, standings: Standings, effort: str) -> None:
    """With constraints, a curve begins late or never, so the curves cannot set the axis."""
    efforts = np.concatenate([standings.bands[k, effort].effort for k in standings.order])
    if standings.scoring.is_constrained and len(efforts):
        axes.set_xlim(efforts.min() / 1.3, efforts.max() * 1.3)


def _log_effort(axes: Axes, effort: str, y_label: str) -> None:
    axes.set_xscale("log")
    axes.tick_params(which="minor", labelbottom=False)
    tidy(axes, _EFFORT_LABELS[effort], y_label * (effort == EFFORTS[0]))


def _ecdf(standings: Standings) -> Figure:
    figure, panels = _with_legend(standings, 2)
    for axes, effort in zip(panels, EFFORTS, strict=True):
        for k in standings.order:
            hits = standings.ecdf_hits(k, effort)
            met, end = np.sort(hits[np.isfinite(hits)]), standings.totals(k, effort).max() or np.nan
            share = np.r_[0 : len(met) + 1, len(met)] / len(hits)
            x = np.r_[met[0] if len(met) else end / 10, met, end]
            axes.step(x, share, where="post", lw=1.5, **_style(standings, k))
        axes.set_ylim(-0.02, 1.02)
        _log_effort(axes, effort, "Share of targets met")
    return _finished(figure)


def _returned(standings: Standings) -> Figure:
    figure = Figure((_WIDTH, 1.4 + 0.3 * len(standings.order)), layout="constrained")
    _draw_returned(figure.subplots(), standings)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _draw_returned(axes: Axes, standings: Standings) -> None:
    """Every seed's design, the interquartile mean with any interval, and the prediction."""
    count, seeds = len(standings.order), len(standings.scores)
    places, middle = np.arange(count), standings.values[standings.order]
    jitter = np.linspace(-0.25, 0.25, seeds + 2)[1:-1, None]
    colours = [_style(standings, k)["color"] for k in standings.order] * seeds
    dots = standings.returned[:, standings.order].ravel(), (places + jitter).ravel()
    axes.scatter(*dots, 9, colours, alpha=0.55, lw=0, label="One seed")
    label = "Interquartile mean"
    if seeds >= statistics.INTERVAL_SEEDS:
        low, high = standings.intervals[:, standings.order]
        axes.hlines(places, low, high, INK, lw=1.5)
        label += ", 95% interval"
    axes.plot(middle, places, "o", color=INK, ms=4.5, label=label)
    if standings.is_verified:
        predicted = standings.predicted_values[standings.order]
        axes.plot(predicted, places, "D", color=INK, mfc="none", ms=8, mew=0.8, label="Predicted")
    axes.set_yticks(places, [_ranked_name(standings, k) for k in standings.order])
    axes.set_ylim(count - 0.5, -0.5)
    if standings.scoring.is_log:
        axes.set_xscale("log")
    tidy(axes, _score_label(standings), "")


def _fronts(standings: Standings) -> Figure:
    """Each optimiser's front from its median seed."""
    figure, axes = _with_legend(standings, 1)
    for k in standings.order:
        seed = standings.median_seed(k)
        front, style = standings.results[seed][k].fronts[-1], _style(standings, k)
        axes.plot(*front.T, **{**style, "ls": ""}, marker="os^vD"[k % 5], ms=4, mfc="none")
    axes.plot(*standings.results[0][0].true_front.T, ".", color=INK, ms=1.5)
    names = (each.name for each in standings.scoring.objectives)
    tidy(axes, *(_label(standings, name) for name in names))
    return _finished(figure)
