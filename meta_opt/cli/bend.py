"""`meta-opt array bend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from meta_opt.cli.console import (
    Accuracy,
    Gigahertz,
    Phi,
    Plot,
    Polarisation,
    SheetOhms,
    StackFile,
    Theta,
    notice,
    plot_kind,
)
from meta_opt.cli.panels import Cells, Coding, Size, Supercell, read_panel
from meta_opt.cli.solving import Corners, progress_when_slow
from meta_opt.errors import InputError

if TYPE_CHECKING:
    from meta_opt.geometry.bends import Shape

_MAX_PATTERN_ROWS = 1_000_000


def _shapes(
    radii: str | None, axis: Literal["x", "y"], heights: Path | None, net: Path | None
) -> list[Shape]:
    from meta_opt.formats.targets import read_net, read_shape
    from meta_opt.geometry.bends import Cylinder, NurbsShape, Radii
    from meta_opt.geometry.nurbs import Surface
    from meta_opt.settings import validated

    if (radii is None) == (heights is None) or (net and not heights):
        raise InputError("give either --radius-mm, or --shape and perhaps its --surface")
    if heights is None:
        given = validated(dict[str, Radii], {"--radius-mm": str(radii).replace(",", " ").split()})
        return [Cylinder.of(each, axis) for each in dict.fromkeys(given["--radius-mm"])]
    if net is None:
        return [NurbsShape(*read_net(heights))]
    return [NurbsShape(surface := Surface.load(net), read_shape(heights, surface))]


def bend(
    files: Cells,
    radii: Annotated[
        str | None,
        typer.Option(
            "--radius-mm",
            metavar="MM",
            help="Cylinders, such as 150,300,flat; negative is concave.",
        ),
    ] = None,
    axis: Annotated[
        Literal["x", "y"], typer.Option(case_sensitive=False, help="The cylinder's.")
    ] = "y",
    shape: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A NURBS net's heights, in metres.")
    ] = None,
    surface: Annotated[
        Path | None, typer.Option(metavar="FILE", help="That net's degree, knots and weights.")
    ] = None,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = "6:18:25",
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    theta: Theta = 0.0,
    phi: Phi = 0.0,
    polarisation: Polarisation = None,
    accuracy: Accuracy = "standard",
    corners: Corners = None,
    pattern: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the bistatic RCS too.")
    ] = None,
    cut_phi: Annotated[str, typer.Option(help="Its cuts: a list, or START:STOP:COUNT.")] = "0,90",
    cut_theta: Annotated[str, typer.Option(help="Along each cut, in degrees.")] = "-90:90:181",
    plot: Plot = None,
) -> None:
    """Print a bent panel's monostatic RCS as CSV, against a metal sheet of the same shape."""
    import numpy as np

    from meta_opt.files import check_writable, write_text
    from meta_opt.formats.tables import columns_csv
    from meta_opt.report.bent_tables import bent_columns
    from meta_opt.solvers.bent.limits import MODEL, checked_lit_side
    from meta_opt.solvers.periodic.layers import Wave
    from meta_opt.solvers.periodic.settings import Sweep
    from meta_opt.solvers.surface.directions import on_cuts, parse_angles

    cells, layers, panel = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    shapes, freq_hz = _shapes(radii, axis, shape, surface), Sweep.parse(ghz).freq_hz
    cuts = on_cuts(parse_angles("--cut-phi", cut_phi), parse_angles("--cut-theta", cut_theta))
    directions, kind = checked_lit_side(cuts).reshape(-1, 2), plot_kind(plot)
    if pattern:
        check_writable(pattern)
        if plot and pattern.resolve() == plot.resolve():
            raise InputError(f"{plot}: --pattern and --plot need a file each")
        if len(shapes) * len(freq_hz) * len(directions) > _MAX_PATTERN_ROWS:
            raise InputError(f"--pattern: more than the limit of {_MAX_PATTERN_ROWS:,} rows")
    from meta_opt.solvers.bent.model import BentPanel

    def tables(toward: np.ndarray | None) -> list[dict[str, np.ndarray]]:
        parts = (model.solve(each, toward).parts_m2 for each in shapes)
        return [bent_columns(panel, freq_hz, each[..., lit, :, :]) for each in parts]

    def csv(each_shape: list[dict[str, np.ndarray]], **angles: np.ndarray) -> str:
        columns = {name: np.array([each[name] for each in each_shape]) for name in each_shape[0]}
        ghz = columns.pop("f_ghz")
        bends = [getattr(each, "radius_mm", 0) for each in shapes]
        first = {} if shape else {"radius_mm": np.repeat(bends, ghz[0].size)}
        seen = {name: np.broadcast_to(each[:, None], ghz.shape) for name, each in angles.items()}
        return columns_csv({**first, "f_ghz": ghz, **seen, **columns})

    lit = int(polarisation != "te")
    with progress_when_slow() as progress:
        model = BentPanel(cells, layers, panel, freq_hz, Wave(theta, phi), accuracy, progress)
        for each in shapes:
            model.admit(each.severity(panel.size_mm))
        monostatic = tables(None)
    print(csv(monostatic), end="")
    notice(
        f"{panel.size_mm[0]:g} x {panel.size_mm[1]:g} mm panel, {('TE', 'TM')[lit]}; model: {MODEL}"
    )
    for each, table in zip(shapes, monostatic, strict=True):
        worst_db, worst_ghz = min(zip(table["reduction_db"], table["f_ghz"], strict=True))
        notice(f"{each}: worst reduction {worst_db:.2f} dB, at {worst_ghz:.4g} GHz")
    if pattern:
        angles = {"phi_deg": directions[:, 1], "theta_deg": directions[:, 0]}
        write_text(pattern, csv(tables(directions), **angles))
    if plot:
        from meta_opt.report.bent_plots import bent_figure
        from meta_opt.report.plots import save_figure

        curves = dict(zip(map(str, shapes), monostatic, strict=True))
        save_figure(bent_figure(panel, shapes[0], curves), plot, kind)
