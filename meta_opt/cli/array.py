"""`meta-opt array`."""

from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli import array_patterns, bend
from meta_opt.cli.console import (
    DEFAULT_GHZ,
    Accuracy,
    Gigahertz,
    Overrides,
    Phi,
    Plot,
    Polarisation,
    SheetOhms,
    StackFile,
    Theta,
    group,
    notice,
    plot_kind,
)
from meta_opt.cli.panels import (
    Cell0,
    Cell1,
    Cells,
    Coding,
    Endless,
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

app = group("A panel of coded cells: its RCS, pattern, tolerances and layouts.")


@app.command()
def rcs(
    files: Cells,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    full_wave: FullWave = False,
    endless: Endless = False,
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    theta: Theta = 0.0,
    phi: Phi = 0.0,
    polarisation: Polarisation = None,
    accuracy: Accuracy = "standard",
    corners: Corners = None,
    orders: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Write each diffraction order's power; is --endless."
        ),
    ] = None,
    plot: Plot = None,
) -> None:
    """Print the panel's RCS and its reduction against a metal plate as CSV; positive is better."""
    from meta_opt.files import check_writable, write_text
    from meta_opt.formats.tables import columns_csv
    from meta_opt.problems.bandwidth import bandwidths, in_words
    from meta_opt.report.panel_tables import order_columns, rcs_columns
    from meta_opt.solvers.periodic.layers import Wave
    from meta_opt.solvers.periodic.settings import Sweep

    given = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    freq_hz, wave = Sweep.parse(ghz).freq_hz, Wave(theta, phi, polarisation == "te")
    (cells, layers, panel), endless = given, endless or bool(orders)
    if plot_kind(plot) and theta and (endless or not full_wave):
        raise InputError("--plot draws normal incidence only, unless the panel is --full-wave")
    if orders:
        check_writable(orders)
    check_outputs(orders=orders, plot=plot)
    with progress_when_slow() as progress:
        model = chosen_model(given, freq_hz, full_wave, endless, accuracy, wave, progress)
        lobes, solved = model.lobes(freq_hz), model.solve(freq_hz, with_orders=bool(orders))
        band = model.band(freq_hz, solved)
        coupled = solved.specular if full_wave or endless else None
        if plot:
            draw_panel(plot, model, freq_hz, solved.cells, coupled, lobes)
    if orders:
        board = panel.supercell_lattice.repeated(2, 2)
        table = order_columns(solved.orders, freq_hz, board, wave.slant)
        write_text(orders, columns_csv(table))
    print(columns_csv(rcs_columns(panel, solved.cells, freq_hz, coupled, theta, lobes)), end="")
    mention_the_model(model)
    mention_the_other_field(layers, polarisation)
    if not (theta or lobes):
        mention_grating_lobes(cells, layers, freq_hz)
    uncertainty = (
        "" if band.is_resolved else "; a resonance is not fully resolved, so it may be less"
    )
    notice(f"Worst reduction {band.worst_db:.2f} dB, at {band.worst_hz / 1e9:.4g} GHz{uncertainty}")
    if len(freq_hz) > 1:
        notice(f"Bandwidth: {in_words(bandwidths(band.freq_hz, band.reduction_db))}")


for command in (array_patterns.pattern, array_patterns.monostatic, bend.bend):
    app.command()(command)


@app.command()
def tolerance(
    cell0: Cell0,
    cell1: Cell1,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    full_wave: FullWave = False,
    endless: Endless = False,
    supercell: Supercell = 6,
    size: Size = None,
    corners: Corners = None,
    overrides: Overrides = None,
) -> None:
    """Print the chessboard's worst case and yield as JSON. --set takes a study's tolerances."""
    import json

    from meta_opt.problems.design_settings import Tolerances
    from meta_opt.solvers.periodic.settings import Sweep

    files = (cell0, cell1)
    cells, layers, panel = read_panel(files, stack, sheet_ohms, supercell, size, None, corners)
    limits, freq_hz = Tolerances.overridden(overrides or ()), Sweep.parse(ghz).freq_hz
    from meta_opt.problems.tolerance import analyse_pair

    with progress_when_slow() as progress:
        board, finite = supercell * endless, panel if full_wave and not endless else None
        found = analyse_pair(cells[0], cells[1], freq_hz, layers, limits, board, progress, finite)
    figures = {key: each for key, each in found.items() if not isinstance(each, list)}
    print(json.dumps(figures, indent=2))


@app.command()
def export(
    files: Cells,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR|FILE", help="A folder for all files, or one .gds, .dxf or .gbr."),
    ],
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    min_feature_mm: Annotated[float, typer.Option(min=1e-4, help="The rule to check.")] = 0.2,
) -> None:
    """Write the layouts, a stack drawing and a rule report. Prints the rule report."""
    from meta_opt.formats.layout import Layout
    from meta_opt.formats.rule_report import rule_report
    from meta_opt.report.fabrication import write_fabrication, write_layout

    cells, layers, panel = read_panel(files, stack, sheet_ohms, supercell, size, coding)
    layout, written = Layout.of(cells, panel), [out]
    if out.suffix and not out.is_dir():
        report, written = rule_report(layout, min_feature_mm), write_layout(out, layout, layers)
    else:
        report = write_fabrication(out, layout, layers, min_feature_mm)
    print(report, end="")
    notice(f"Wrote {', '.join(map(str, written))}")
