"""`meta-opt array pattern` and `monostatic`: a panel's RCS against angle."""

from pathlib import Path
from typing import Annotated, Any

import typer

from meta_opt.cli.console import (
    Accuracy,
    Plot,
    Polarisation,
    SheetOhms,
    StackFile,
    plot_kind,
)
from meta_opt.cli.panels import (
    Cells,
    Coding,
    Frequencies,
    FullWave,
    Size,
    Supercell,
    check_outputs,
    chosen_model,
    draw_panel,
    mention_grating_lobes,
    mention_the_model,
    mention_the_other_field,
    read_panel,
)
from meta_opt.cli.solving import Corners, progress_when_slow
from meta_opt.errors import InputError

_MOST_RADARS = 2000  # directions times frequencies, each of which takes two solves


def pattern(
    files: Cells,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Frequencies = "12",
    full_wave: FullWave = False,
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    incidence: Annotated[
        tuple[float, float],
        typer.Option(metavar="THETA PHI", help="Where the wave comes from; needs --full-wave."),
    ] = (0, 0),
    phi: Annotated[
        str | None,
        typer.Option(help="The cuts: a list, or START:STOP:COUNT.  [default: 0,90, the diagonal]"),
    ] = None,
    theta: Annotated[str, typer.Option(help="Along each cut, in degrees.")] = "-90:90:361",
    polarisation: Polarisation = None,
    accuracy: Accuracy = "standard",
    corners: Corners = None,
    plot: Plot = None,
    currents: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the films' currents; is --full-wave.")
    ] = None,
) -> None:
    """Print the bistatic RCS as CSV: by local periodicity, or --full-wave at any incidence."""
    import numpy as np

    from meta_opt.formats.tables import columns_csv
    from meta_opt.report.panel_tables import pattern_columns
    from meta_opt.solvers.panel import plate_bistatic_m2
    from meta_opt.solvers.periodic.layers import Wave
    from meta_opt.solvers.periodic.settings import Sweep
    from meta_opt.solvers.surface.directions import MAX_DIRECTIONS, on_cuts, parse_angles

    given = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    (cells, layers, panel), full_wave = given, full_wave or bool(currents)
    wave, freq_hz = Wave.coming_from(*incidence, polarisation == "te"), Sweep.parse(ghz).freq_hz
    usual = np.add([0, 90, 45 if wave.theta_deg else panel.diagonal_deg], incidence[1])
    cuts = usual if phi is None else parse_angles("--phi", phi)
    directions = on_cuts(cuts, parse_angles("--theta", theta))
    kind, _ = plot_kind(currents, "--currents"), plot_kind(plot)
    check_outputs(currents=currents, plot=plot)
    if wave.theta_deg and not full_wave:
        raise InputError("--incidence needs --full-wave; local periodicity is for a normal wave")
    if abs(directions[..., 0]).max() > 90:
        raise InputError("--theta must be from -90 to 90 degrees: the lit side")
    if len(freq_hz) * directions[..., 0].size > 10 * MAX_DIRECTIONS:
        raise InputError(f"more than the limit of {10 * MAX_DIRECTIONS:,} rows")
    with progress_when_slow() as progress:
        model = chosen_model(given, freq_hz, full_wave, False, accuracy, wave, progress)
        parts_m2 = model.bistatic_m2(freq_hz, directions)
        if plot:
            solved = model.solve(freq_hz)
            coupled = solved.specular if full_wave else None
            draw_panel(plot, model, freq_hz, solved.cells, coupled, model.lobes(freq_hz))
        if currents:
            _draw_currents(currents, kind, model, freq_hz[len(freq_hz) // 2])
    plate_m2 = np.array([plate_bistatic_m2(panel, hz, directions, wave[:2]) for hz in freq_hz])
    print(columns_csv(pattern_columns(freq_hz, directions, parts_m2, plate_m2)), end="")
    mention_the_model(model)
    mention_the_other_field(layers, polarisation)
    if not full_wave:
        mention_grating_lobes(cells, layers, freq_hz)


def _draw_currents(path: Path, kind: str, model: Any, freq_hz: float) -> None:
    from meta_opt.report.panel_plots import currents_figure
    from meta_opt.report.plots import save_figure

    save_figure(currents_figure(model.panel, model.solver.currents(freq_hz), freq_hz), path, kind)


def monostatic(
    files: Cells,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Frequencies = "12",
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    theta: Annotated[
        str, typer.Option(help="Where the radar is: a list, or START:STOP:COUNT.")
    ] = "0:45:46",
    phi: Annotated[str, typer.Option(help="Its azimuths, likewise.")] = "0",
    accuracy: Accuracy = "standard",
    corners: Corners = None,
    plot: Plot = None,
) -> None:
    """Print the whole panel's monostatic RCS against angle as CSV, full-wave, for TM and TE."""
    import numpy as np

    from meta_opt.formats.tables import columns_csv
    from meta_opt.report.panel_tables import monostatic_columns
    from meta_opt.solvers.panel import plate_bistatic_m2
    from meta_opt.solvers.periodic.layers import NORMAL
    from meta_opt.solvers.periodic.settings import MAX_THETA_DEG, Sweep
    from meta_opt.solvers.surface.directions import on_cuts, parse_angles

    given = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    radars = on_cuts(parse_angles("--phi", phi), parse_angles("--theta", theta)).reshape(-1, 2)
    freq_hz, kind = Sweep.parse(ghz).freq_hz, plot_kind(plot)
    if abs(radars[:, 0]).max() > MAX_THETA_DEG:
        raise InputError(f"--theta must be from -{MAX_THETA_DEG} to {MAX_THETA_DEG} degrees")
    if len(freq_hz) * len(radars) > _MOST_RADARS:
        raise InputError(f"more than the limit of {_MOST_RADARS:,} rows")
    from meta_opt.problems.panel_model import FinitePanelModel

    with progress_when_slow() as progress:
        model = FinitePanelModel(*given, False, accuracy, NORMAL, progress, band_hz=freq_hz)
        parts_m2 = model.monostatic_m2(freq_hz, radars)
    plate_m2 = [
        plate_bistatic_m2(model.panel, hz, each, (each[0], each[1] + 180))
        for hz in freq_hz
        for each in radars
    ]
    columns = monostatic_columns(freq_hz, radars, parts_m2, np.array(plate_m2))
    print(columns_csv(columns), end="")
    mention_the_model(model)
    if plot:
        from meta_opt.report.panel_plots import monostatic_figure
        from meta_opt.report.plots import save_figure

        save_figure(monostatic_figure(columns), plot, kind)
