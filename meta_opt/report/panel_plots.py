"""A whole panel's figures: RCS against frequency, bistatic cuts and the 3-D pattern."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from meta_opt.geometry.panel import Panel
from meta_opt.report.plots import COLOURS, FAINT, INK, apart, tidy
from meta_opt.solvers import panel as far
from meta_opt.solvers.polarisation import polarised, total
from meta_opt.solvers.surface.directions import dbsm, on_cuts, unit_vectors

_RANGE_DB, _RANGE_3D_DB = 50, 25


def draw_coding(axes: Axes, panel: Panel) -> None:
    wide, tall = panel.size_mm
    kinds = max(2, panel.kinds)
    colours = ListedColormap(COLOURS[:2]) if kinds == 2 else colormaps["viridis"].resampled(kinds)
    image = axes.imshow(panel.coding, colours, extent=(0, wide, 0, tall), interpolation="none")
    image.set_clim(-0.5, kinds - 0.5)
    axes.set(xticks=[0, wide], yticks=[0, tall], xlabel="x (mm)", ylabel="y (mm)")
    axes.xaxis.labelpad = axes.yaxis.labelpad = -8
    if kinds == 2:
        axes.set_title("Cell 0 blue, cell 1 red" if panel.coding.any() else "One cell", fontsize=10)
        return
    key = axes.inset_axes((0, 1.04, 1, 0.06))
    ticks = range(0, kinds, 1 if kinds <= 8 else 3)
    axes.figure.colorbar(image, cax=key, location="top", ticks=ticks, label="Cell")


def draw_spectrum(
    axes: Axes, panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray, full_wave: np.ndarray | None
) -> None:
    ghz, plate = freq_hz / 1e9, far.plate_m2(panel, freq_hz)
    axes.plot(*apart(ghz, dbsm(plate)), color=FAINT, label="metal plate")
    axes.plot(
        *apart(ghz, dbsm(far.largest_lobes(panel, gamma, freq_hz).rcs_m2)),
        color=COLOURS[2],
        lw=3,
        label="largest lobe, local",
    )
    local = total(far.mean_gamma(panel, gamma))
    axes.plot(*apart(ghz, dbsm(plate * local**2)), color=INK, label="monostatic, local")
    if full_wave is not None:
        coupled = total(polarised(full_wave))
        axes.plot(
            *apart(ghz, dbsm(plate * coupled**2)), color=COLOURS[3], label="monostatic, full-wave"
        )
    axes.set_ylim(max(axes.get_ylim()[0], dbsm(plate.max()) - _RANGE_DB - 10), None)
    tidy(axes, "Frequency (GHz)", "RCS (dBsm)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def draw_cuts(axes: Axes, panel: Panel, gamma: np.ndarray, freq_hz: float) -> None:
    theta = np.linspace(-90, 90, 721)
    plate = dbsm(far.bistatic_m2(panel, np.ones(len(gamma)), freq_hz, on_cuts(0, theta)))[0]
    axes.plot(theta, plate, color="#c8ccd4", lw=0.8, label="metal plate, XZ")
    diagonal = "diagonal" if panel.lattice.is_square else f"φ = {panel.diagonal_deg:.3g}°"
    cuts = {"XZ": 0, "YZ": 90, diagonal: panel.diagonal_deg}
    for (name, phi), colour, style in zip(cuts.items(), COLOURS, ("-", ":", "-"), strict=False):
        rcs = dbsm(far.bistatic_m2(panel, gamma, freq_hz, on_cuts(phi, theta)))[0]
        axes.plot(theta, rcs, style, color=colour, lw=1.2, label=name)
    axes.set(
        xlim=(-90, 90), xticks=range(-90, 91, 30), ylim=(plate.max() - _RANGE_DB, plate.max() + 2)
    )
    tidy(axes, "θ (degrees)", f"Bistatic RCS at {freq_hz / 1e9:g} GHz, local (dBsm)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def draw_3d(axes: Any, panel: Panel, gamma: np.ndarray, freq_hz: float) -> None:
    """The radius is the RCS in dB, down to a fixed range under the largest lobe."""
    directions = on_cuts(np.linspace(0, 360, 145), 90 * np.linspace(0, 1, 61) ** 1.5)
    rcs = dbsm(far.bistatic_m2(panel, gamma, freq_hz, directions))
    radius = (1 + (rcs - rcs.max()) / _RANGE_3D_DB).clip(min=0)
    x, y, z = np.moveaxis(radius[..., None] * unit_vectors(directions)[..., 0, :], -1, 0)
    shades = colormaps["viridis"](radius)
    axes.plot_surface(
        x,
        y,
        z,
        facecolors=shades,
        rstride=1,
        cstride=1,
        lw=0,
        antialiased=False,
        shade=False,
        rasterized=True,
    )
    reach = max(abs(x).max(), abs(y).max(), 0.4)
    axes.set(
        xlim=(-reach, reach), ylim=(-reach, reach), zlim=(0, 1), xticks=[], yticks=[], zticks=[]
    )
    axes.set_xlabel("x", labelpad=-12)
    axes.set_ylabel("y", labelpad=-12)
    axes.set_box_aspect((2 * reach, 2 * reach, 1), zoom=1.1)
    axes.view_init(24, -70)
    axes.set_title(
        f"{freq_hz / 1e9:g} GHz, local: the top {_RANGE_3D_DB} dB, to {rcs.max():.1f} dBsm",
        fontsize=10,
    )


def panel_figure(
    panel: Panel, gamma: np.ndarray, freq_hz: np.ndarray, full_wave: np.ndarray | None = None
) -> Figure:
    """The total RCS of both polarisations. Takes what `rcs_columns` takes.

    The patterns are at the middle frequency, by local periodicity.
    """
    gamma = polarised(gamma, 1)
    figure, middle = Figure((12.6, 3.9)), len(freq_hz) // 2
    draw_coding(figure.add_axes((0.04, 0.25, 0.125, 0.5)), panel)
    if len(freq_hz) > 1:
        draw_spectrum(figure.add_axes((0.23, 0.13, 0.23, 0.72)), panel, gamma, freq_hz, full_wave)
    left = 0.52 if len(freq_hz) > 1 else 0.23
    draw_cuts(
        figure.add_axes((left, 0.13, 0.75 - left, 0.72)), panel, gamma[..., middle], freq_hz[middle]
    )
    solid = figure.add_axes((0.765, 0.04, 0.23, 0.82), projection="3d")
    draw_3d(solid, panel, gamma[..., middle], freq_hz[middle])
    return figure
