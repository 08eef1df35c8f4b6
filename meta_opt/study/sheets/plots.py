"""The figures of a flexible sheet: RCS against angle, and the bent sheet with its currents."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.geometry.mesh import Mesh
from meta_opt.report.plots import COLOURS, INK, tidy
from meta_opt.solvers.surface.directions import POLARISATIONS
from meta_opt.study.sheets.uncertainty import Spread

_MARKS, _RANGE_DB = 36, 70
_HEIGHT_SHOWN = 0.12  # the range of heights, as a share of the sheet's longer side
_CURRENT, _CURRENT_DECADES = "inferno_r", 2.5
_HALVES = np.array([-0.5, 0.5])


def _panels(figure: Figure, data: SheetData, label: str) -> Iterator[tuple[Axes, Any]]:
    """One for each cut and polarisation, with the index of its curve. The legend comes last."""
    grid = figure.subplots(len(data.phi_deg), 2, sharex=True, sharey="row", squeeze=False)
    figure.set_size_inches(10, 0.6 + 3 * len(grid))
    for (cut, lit), axes in np.ndenumerate(grid):
        yield axes, np.s_[..., cut, :, lit]
        tidy(axes, "θ (degrees)" * (cut == len(grid) - 1), label * (not lit))
        axes.set(xlim=(0, 180), xticks=range(0, 181, 30))
        axes.set_title(f"φ = {data.phi_deg[cut]:g}°, {POLARISATIONS[lit]}", fontsize=10)
    entries = {
        name: mark
        for axes in grid.flat
        for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=4, frameon=False)


def _some(data: SheetData) -> slice:
    return slice(None, None, max(1, len(data.theta_deg) // _MARKS))


def bands_figure(
    data: SheetData, spread: Spread, quantiles: Sequence[float], solved_dbsm: np.ndarray
) -> Figure:
    figure, theta, some = Figure(layout="constrained"), data.theta_deg, _some(data)
    for axes, curve in _panels(figure, data, "RCS (dBsm)"):
        levels = spread.quantiles_dbsm[curve]
        for k, tail in enumerate(quantiles[: len(quantiles) // 2]):
            label = f"predicted {100 * tail:g} to {100 - 100 * tail:g}%"
            shade = 0.2 + 0.15 * k
            axes.fill_between(
                theta, levels[k], levels[-1 - k], color=COLOURS[0], alpha=shade, lw=0, label=label
            )
        axes.plot(theta, spread.mean_dbsm[curve], color=COLOURS[0], lw=1, label="predicted mean")
        mean = solved_dbsm[curve].mean(axis=0)
        label = f"solver's mean of {len(solved_dbsm):,}"
        axes.plot(theta[some], mean[some], "o", ms=3, color=COLOURS[1], label=label)
    return figure


def deviation_figure(data: SheetData, spread: Spread, solved_dbsm: np.ndarray) -> Figure:
    figure, theta, some = Figure(layout="constrained"), data.theta_deg, _some(data)
    errors, count = 2 * spread.standard_errors(len(solved_dbsm))[1], len(solved_dbsm)
    for axes, curve in _panels(figure, data, "Standard deviation (dB)"):
        predicted, error = spread.deviation_db[curve], errors[curve]
        label, low = (
            f"two standard errors of a sample of {count:,}",
            predicted**2 / (predicted + error),
        )
        axes.fill_between(
            theta, low, predicted + error, color=COLOURS[0], alpha=0.2, lw=0, label=label
        )
        axes.plot(theta, predicted, color=COLOURS[0], lw=1, label="predicted")
        sampled = solved_dbsm[curve].std(axis=0, ddof=1)
        axes.plot(theta[some], sampled[some], "o", ms=3, color=COLOURS[1], label="solver's")
        axes.set_yscale("log")
    return figure


def extremes_figure(
    data: SheetData, curves_dbsm: Mapping[str, np.ndarray], in_sector: np.ndarray
) -> Figure:
    figure, theta = Figure(layout="constrained"), data.theta_deg
    styles = ((COLOURS[1], "-"), (COLOURS[0], "-"), (INK, ":"))
    for axes, curve in _panels(figure, data, "RCS (dBsm)"):
        for (name, rcs), (colour, style) in zip(curves_dbsm.items(), styles, strict=True):
            axes.plot(theta, rcs[curve], style, color=colour, lw=1.4, label=name)
        if len(angles := theta[in_sector[curve]]):
            axes.axvspan(angles[0], angles[-1], color=COLOURS[4], alpha=0.15, label="sector")
    peak = max(each.max() for each in curves_dbsm.values())
    for axes in figure.axes:
        axes.set_ylim(max(axes.get_ylim()[0], peak - _RANGE_DB), peak + 3)
    return figure


def currents_figure(mesh: Mesh, density: np.ndarray, data: SheetData) -> Figure:
    """`density` is ``(triangles, V or H)`` in A/m. Heights are stretched, as the axis shows."""
    figure, size = Figure((10, 4.4)), np.array(data.sheet.size_m)
    sides, largest = np.r_[size / size.max(), _HEIGHT_SHOWN], 1e3 * density.max()
    scale = LogNorm(largest / 10**_CURRENT_DECADES, largest, clip=True)
    for lit, letter in enumerate(POLARISATIONS):
        axes: Any = figure.add_axes((0.02 + 0.48 * lit, 0.12, 0.44, 1), projection="3d")
        faces = Poly3DCollection(
            mesh.corners_m * [1, 1, 1e3], cmap=_CURRENT, norm=scale, antialiased=False, lw=0
        )
        faces.set(array=1e3 * density[:, lit], rasterized=True)
        axes.add_collection3d(faces)
        axes.set(xlim=size[0] * _HALVES, ylim=size[1] * _HALVES, facecolor="none")
        axes.set(zlim=np.multiply(data.sheet.heights_m, 1e3), proj_type="ortho")
        axes.set_box_aspect(sides, zoom=0.88)
        axes.view_init(36, -32 if size[1] > size[0] else -58)
        labels = ("x (m)", "y (m)", "z (mm)")
        for axis, side, label in zip(
            (axes.xaxis, axes.yaxis, axes.zaxis), sides, labels, strict=True
        ):
            axis.set_major_locator(MaxNLocator(3 + int(4 * side), steps=[1, 2, 5], prune="both"))
            axis.set_label_text(label, fontsize=9)
            axis.labelpad, axis.pane.fill = 16 * side - 7, False
            axis.set_tick_params(labelsize=8, pad=5 * side - 3)
        axes.set_zticks(axes.get_zlim())
        axes.grid(False)
        figure.text(0.24 + 0.48 * lit, 0.95, f"Lit by {letter}", ha="center")
    label = "Surface current (mA/m), for a wave of 1 V/m"
    figure.colorbar(faces, figure.add_axes((0.3, 0.12, 0.4, 0.03)), label=label, location="bottom")
    return figure
