"""A study's designs side by side. No axes mix the ranking figure with another model's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement.front import Ranked
from meta_opt.report.plots import COLOURS, FAINT, INK, as_text, tidy

_FILM_MARKS = tuple(zip([COLOURS[k] for k in (0, 2, 1, 3, 4)], "os^Dv", strict=True))
_PHASE_LABEL = "Worst departure from 180° (degrees)"
_FRONT_MARGIN = (3, 0.4)  # degrees and dB


def _groups(designs: Sequence[Ranked]) -> Iterator[tuple[str, str, str, list[Ranked]]]:
    """The label, colour, marker and designs of each foil, or else of each number of films."""
    is_by_foil = all(len(each.design.stack.films_ohms) == 1 for each in designs)

    def group(ranked: Ranked) -> tuple[float, str]:
        first, *others = ranked.design.stack.films_ohms
        count = f"{1 + len(others)} film{'s' * bool(others)}"
        return (first.real, f"{first:g} Ω/sq") if is_by_foil else (len(others), count)

    for k, key in enumerate(sorted(set(map(group, designs)))):
        colour, marker = _FILM_MARKS[k % len(_FILM_MARKS)]
        yield key[1], colour, marker, [each for each in designs if group(each) == key]


def _number(axes: Axes, reported: Sequence[Ranked], points: np.ndarray) -> None:
    x, y = points
    axes.scatter(x, y, 95, facecolors="none", edgecolors=INK, label="reported, with its rank")
    for k, (design, point) in enumerate(zip(reported, points.T, strict=True)):
        offset = (0, 12) if k % 2 == 0 else (-13, 4)  # so that close neighbours do not collide
        axes.annotate(
            str(design.rank), point, offset, textcoords="offset points", ha="center", va="center"
        )


def _ranking_label(label: str) -> str:
    return f"{label}, worst in the band (dB)"


def objectives_figure(
    designs: Sequence[Ranked], reported: Sequence[Ranked], names: Sequence[str]
) -> Figure:
    """The first objective against each other one, for the designs that have a rank."""

    def points(chosen: Sequence[Ranked], other: int) -> np.ndarray:
        return np.reshape([(each.values[other], each.value) for each in chosen], (-1, 2)).T

    figure = Figure((10, 4.2), layout="constrained")
    panels = figure.subplots(1, len(names) - 1, sharey=True, squeeze=False)[0]
    for other, axes in enumerate(panels, start=1):
        for name, colour, marker, group in _groups([each for each in designs if each.rank]):
            _by_feasibility(axes, group, partial(points, other=other), colour, marker, name)
        _number(axes, reported, points(reported, other))
        tidy(axes, names[other], as_text(names[0]))
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    return figure


def _by_feasibility(
    axes: Axes,
    designs: Sequence[Ranked],
    points: Callable[[Sequence[Ranked]], np.ndarray],
    colour: str,
    marker: str,
    name: str,
) -> None:
    kept = [each for each in designs if each.is_feasible]
    x, y = points(kept)
    axes.scatter(x, y, 16, colour, marker=marker, alpha=0.65, label=name)
    if others := [each for each in designs if not each.is_feasible]:
        x, y = points(others)
        axes.scatter(x, y, 16, FAINT, marker="x", label=f"{name}, past a limit")


def rounds_figure(designs: Sequence[Ranked], reported: Sequence[Ranked], label: str) -> Figure:
    """Every design in the order of the study, by the ranking figure that `label` names.

    Designs that lack that figure get axes of their own.
    """

    def points(chosen: Sequence[Ranked]) -> np.ndarray:
        return np.reshape([(each.trial, each.value) for each in chosen], (-1, 2)).T

    is_listed = bool(designs[0].design.settings.objectives)
    figure, has_unranked = Figure((10, 3.8), layout="constrained"), designs[-1].rank is None
    *local, ranked = figure.subplots(1, 1 + has_unranked, sharey=True, squeeze=False)[0]
    for name, colour, marker, group in _groups(designs):
        for axes in (*local, ranked):
            chosen = [each for each in group if bool(each.rank) == (axes is ranked)]
            _by_feasibility(axes, chosen, points, colour, marker, name)
    for axes in local:
        tidy(
            axes,
            "Trial",
            as_text(f"{label}, by local periodicity")
            if is_listed
            else _ranking_label("Local periodicity"),
        )
        axes.set_title("Not solved as chessboards, and not ranked")
        ranked.set_title("Ranked")
    _number(ranked, reported, points(reported))
    tidy(ranked, "Trial", as_text(label) if is_listed else _ranking_label(label))
    for axes in (*local, ranked):
        axes.margins(y=0.12)
    ranked.locator_params(axis="x", integer=True, min_n_ticks=1)
    figure.legend(
        *ranked.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    return figure


def front_figure(
    designs: Sequence[Ranked], reported: Sequence[Ranked], settings: DesignSettings, label: str
) -> Figure:
    """The front by the ranking figure that `label` names, and every pair by local periodicity."""
    figure = Figure((10, 4.8), layout="constrained")
    front, everything = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_front(front, designs, reported)
    tidy(front, _PHASE_LABEL, _ranking_label(label))
    for _, colour, marker, group in _groups(designs):
        figures = [each.design.figures for each in group]
        points = [(each["phase_error_deg"], each["rcs_reduction_db"]) for each in figures]
        _scatter(everything, group, np.transpose(points), colour, marker)
    tidy(everything, _PHASE_LABEL, "Local periodicity, worst in the band (dB)")
    everything.set_title("Every solved pair, at normal incidence")
    hollow = f"hollow: |Γ| falls below {settings.gamma_floor:g}"
    everything.scatter([], [], 22, facecolors="none", edgecolors=FAINT, label=hollow)
    figure.legend(loc="outside upper center", ncols=6, frameon=False, columnspacing=1)
    return figure


def _scatter(
    axes: Axes, designs: Sequence[Ranked], points: np.ndarray, colour: str, marker: str
) -> None:
    counts = np.array([each.phase_counts for each in designs], bool)
    for chosen, face in ((counts, colour), (~counts, "none")):
        x, y = points[:, chosen]
        axes.scatter(x, y, 22, marker=marker, facecolors=face, edgecolors=colour, alpha=0.65)


def _draw_front(axes: Axes, designs: Sequence[Ranked], reported: Sequence[Ranked]) -> None:
    """Pairs whose phase does not count score 180°. They stand in a column at the right."""
    phases = [each.design.figures["phase_error_deg"] for each in reported if each.phase_counts]
    left, right = min(phases or [180]) - _FRONT_MARGIN[0], max(phases or [180]) + _FRONT_MARGIN[0]
    column = right + 0.1 * (right - left)

    def points(chosen: Sequence[Ranked]) -> np.ndarray:
        x = [
            each.design.figures["phase_error_deg"] if each.phase_counts else column
            for each in chosen
        ]
        return np.array([x, [each.value for each in chosen]])

    for name, colour, marker, group in _groups(designs):
        shown = [
            each
            for each in group
            if each.rank and (not each.phase_counts or points([each])[0, 0] <= right)
        ]
        _scatter(axes, shown, points(shown), colour, marker)
        axes.scatter([], [], 22, colour, marker=marker, label=name)
    steps = points([each for each in designs if each.on_front])
    axes.step(*steps, where="pre", color=INK, lw=1, gid="front")
    _number(axes, reported, points(reported))
    levels = points(reported)[1]
    axes.set(
        ylim=(levels.min() - _FRONT_MARGIN[1], levels.max() + _FRONT_MARGIN[1]), title="The front"
    )
    axes.set_xlim(left, right)
    if not all(each.phase_counts for each in reported):
        ticks = [each for each in axes.get_xticks() if phases and left <= each < right]
        axes.set_xticks([*ticks, column], [*(f"{each:g}" for each in ticks), "no phase"])
        axes.set_xlim(left, 2 * column - right)
        axes.axvline(right, color=FAINT, lw=1, ls=":")
