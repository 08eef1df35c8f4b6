"""A whole panel's figures: RCS against frequency, bistatic cuts and the 3-D pattern."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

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
_MOST_CUTS = 6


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


class Pattern(NamedTuple):
    """A panel's bistatic RCS at one frequency."""

    rcs_m2: Callable[[np.ndarray], np.ndarray]
    """The total, toward (theta, phi) ``(..., 2)``."""
    freq_hz: float
    model: str = "local"
    specular_deg: tuple[float, float] = (0, 0)
    """Where a metal plate would reflect the wave."""


def draw_spectrum(
    axes: Axes,
    panel: Panel,
    gamma: np.ndarray,
    freq_hz: np.ndarray,
    full_wave: np.ndarray | None,
    lobes: far.PolarisedLobes | None,
    theta_deg: float,
) -> None:
    ghz, name = freq_hz / 1e9, "specular" if theta_deg else "monostatic"
    plate = far.plate_m2(panel, freq_hz) * np.cos(np.radians(theta_deg)) ** 2
    axes.plot(*apart(ghz, dbsm(plate)), color=FAINT, label="metal plate")
    label = f"largest lobe, {'full-wave' if lobes else 'local'}"
    lobe_m2 = (lobes or far.polarised_lobes(panel, gamma, freq_hz)).parts_m2.sum(axis=1)
    axes.plot(*apart(ghz, dbsm(lobe_m2)), color=COLOURS[2], lw=3, label=label)
    local = total(far.mean_gamma(panel, gamma))
    axes.plot(*apart(ghz, dbsm(plate * local**2)), color=INK, label=f"{name}, local")
    if full_wave is not None:
        coupled = plate * total(polarised(full_wave)) ** 2
        axes.plot(*apart(ghz, dbsm(coupled)), color=COLOURS[3], label=f"{name}, full-wave")
    axes.set_ylim(max(axes.get_ylim()[0], dbsm(plate.max()) - _RANGE_DB - 10), None)
    tidy(axes, "Frequency (GHz)", "RCS (dBsm)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def draw_cuts(axes: Axes, panel: Panel, pattern: Pattern) -> None:
    (rcs_m2, freq_hz, model, specular_deg), theta = pattern, np.linspace(-90, 90, 721)
    diagonal = "diagonal" if panel.lattice.is_square else f"φ = {panel.diagonal_deg:.3g}°"
    cuts = {"XZ": 0, "YZ": 90, diagonal: panel.diagonal_deg}
    if specular_deg[0]:  # only the plane of incidence holds the specular lobe
        azimuth = specular_deg[1] % 180
        cuts = {f"φ = {each:.3g}°": each for each in (azimuth, azimuth + 45, azimuth + 90)}
    name, phi = next(iter(cuts.items()))
    plate = dbsm(far.plate_bistatic_m2(panel, freq_hz, on_cuts(phi, theta), specular_deg))[0]
    axes.plot(theta, plate, color="#c8ccd4", lw=0.8, label=f"metal plate, {name}")
    for (name, phi), colour, style in zip(cuts.items(), COLOURS, ("-", ":", "-"), strict=False):
        rcs = dbsm(rcs_m2(on_cuts(phi, theta)))[0]
        axes.plot(theta, rcs, style, color=colour, lw=1.2, label=name)
    axes.set(
        xlim=(-90, 90), xticks=range(-90, 91, 30), ylim=(plate.max() - _RANGE_DB, plate.max() + 2)
    )
    tidy(axes, "θ (degrees)", f"Bistatic RCS at {freq_hz / 1e9:g} GHz, {model} (dBsm)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def draw_3d(axes: Any, pattern: Pattern) -> None:
    """The radius is the RCS in dB, down to a fixed range under the largest lobe."""
    crowding = 1 if pattern.specular_deg[0] else 1.5  # toward the normal
    directions = on_cuts(np.linspace(0, 360, 145), 90 * np.linspace(0, 1, 61) ** crowding)
    rcs = dbsm(pattern.rcs_m2(directions))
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
        f"{pattern.freq_hz / 1e9:g} GHz, {pattern.model}:\n"
        f"the top {_RANGE_3D_DB} dB, to {rcs.max():.1f} dBsm",
        fontsize=10,
    )


def panel_figure(
    panel: Panel,
    gamma: np.ndarray,
    freq_hz: np.ndarray,
    full_wave: np.ndarray | None = None,
    lobes: far.PolarisedLobes | None = None,
    pattern: Pattern | None = None,
) -> Figure:
    """The total RCS of both polarisations. Takes what `rcs_columns` takes.

    Without a `pattern`, that is at the middle frequency, by local periodicity.
    """
    gamma, figure, middle = polarised(gamma, 1), Figure((12.6, 3.9)), len(freq_hz) // 2
    local = partial(far.bistatic_m2, panel, gamma[..., middle], freq_hz[middle])
    pattern = pattern or Pattern(local, freq_hz[middle])
    draw_coding(figure.add_axes((0.04, 0.25, 0.125, 0.5)), panel)
    if len(freq_hz) > 1:
        axes = figure.add_axes((0.23, 0.13, 0.23, 0.72))
        draw_spectrum(axes, panel, gamma, freq_hz, full_wave, lobes, pattern.specular_deg[0])
    left = 0.52 if len(freq_hz) > 1 else 0.23
    draw_cuts(figure.add_axes((left, 0.13, 0.75 - left, 0.72)), panel, pattern)
    draw_3d(figure.add_axes((0.765, 0.04, 0.23, 0.82), projection="3d"), pattern)
    return figure


def monostatic_figure(columns: dict[str, np.ndarray]) -> Figure:
    """The RCS against angle, from `monostatic_columns`: a plot for each of the first few cuts."""
    cuts = np.unique(np.c_[columns["f_ghz"], columns["phi_deg"]], axis=0)[:_MOST_CUTS]
    figure = Figure((6.4, 3.2 * len(cuts)), layout="constrained")
    curves = {"plate_dbsm": "metal plate", "tm_rcs_dbsm": "TM", "te_rcs_dbsm": "TE"}
    for axes, (ghz, phi) in zip(figure.subplots(len(cuts), squeeze=False)[:, 0], cuts, strict=True):
        rows = (columns["f_ghz"] == ghz) & (columns["phi_deg"] == phi)
        for (key, label), colour in zip(curves.items(), (FAINT, *COLOURS), strict=False):
            axes.plot(columns["theta_deg"][rows], columns[key][rows], ".-", c=colour, label=label)
        axes.set_ylim(max(axes.get_ylim()[0], axes.get_ylim()[1] - _RANGE_DB - 20), None)
        axes.set_title(f"{ghz:g} GHz, φ = {phi:g}°, full-wave", fontsize=10)
        tidy(axes, "θ (degrees)", "Monostatic RCS (dBsm)")
        axes.legend(ncols=3, frameon=False, fontsize=9)
    return figure


def currents_figure(panel: Panel, density: np.ndarray, freq_hz: float) -> Figure:
    """Each film's current, from its amplitude in A/m for a wave of 1 V/m: ``(films, y, x)``."""
    columns = min(len(density), 2)
    rows, (wide, tall) = -(-len(density) // columns), panel.size_mm
    figure = Figure((7.5 * columns, 6.4 * rows), layout="constrained")
    top = 1e3 * np.percentile(density[density > 0], 99.5) if density.any() else 1
    for number, film in enumerate(density, 1):
        axes = figure.add_subplot(rows, columns, number)
        image = axes.imshow(1e3 * film, "inferno", vmin=0, vmax=top, extent=(0, wide, 0, tall))
        name = f"Film {number}" if len(density) > 1 else "The film"
        axes.set(xlabel="x (mm)", ylabel="y (mm)", title=f"{name} at {freq_hz / 1e9:g} GHz")
        figure.colorbar(image, extend="max", shrink=0.8, label="Current (mA/m, for 1 V/m)")
    return figure
