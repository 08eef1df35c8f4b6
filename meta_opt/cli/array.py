"""`meta-opt array`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
from meta_opt.cli.solving import Corners, progress_when_slow
from meta_opt.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from meta_opt.geometry.panel import Panel
    from meta_opt.geometry.stack import Stack

app = group("A panel of coded cells: its RCS, pattern, tolerances and layouts.")

Cells = Annotated[
    list[Path],
    typer.Argument(
        metavar="CELL0 CELL1 [CELL2]...",
        help="2 to 16 pattern files, for the codes 0, 1, 2 and so on. One may be named twice.",
    ),
]
Cell0 = Annotated[Path, typer.Argument(metavar="CELL0", help="A pattern file.")]
Cell1 = Annotated[Path, typer.Argument(metavar="CELL1", help="Another, or the same again.")]
Supercell = Annotated[int, typer.Option(help="Cells along a supercell's side.")]
Size = Annotated[
    str | None,
    typer.Option(
        "--panel", metavar="ROWSxCOLUMNS", help="A chessboard's supercells.  [default: 8x8]"
    ),
]
Coding = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A matrix of codes, in place of a chessboard.")
]
FullWave = Annotated[
    bool, typer.Option("--full-wave", help="Solve the endless chessboard, with its coupling.")
]


def read_panel(
    files: Sequence[Path],
    stack: Path | None,
    sheet_ohms: str | None,
    supercell: int,
    size: str | None,
    coding: Path | None,
    corners: Corners = None,
) -> tuple[list[np.ndarray], Stack, Panel]:
    """The cells, the stack and the panel that a command's arguments describe."""
    from meta_opt.formats.patterns import read_cell, read_coding
    from meta_opt.geometry.panel import MAX_KINDS, MAX_SIDE, Panel, alternating
    from meta_opt.geometry.stack import read_stack

    if not 2 <= len(files) <= MAX_KINDS:
        raise InputError(
            f"give 2 to {MAX_KINDS} pattern files, not {len(files)}; "
            "for a panel of one cell, name it twice"
        )
    if len(files) > 2 and not coding:
        raise InputError(f"a chessboard has two cells; arrange {len(files)} with --coding FILE")
    layers = read_stack(stack, sheet_ohms, corners=corners)
    cells = [read_cell(each, layers) for each in files]
    if size and coding:
        raise InputError("give --panel or --coding, not both: the matrix has its own size")
    sides = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:[x×*,]\s*([0-9]{1,3})\s*)?", (size or "8").lower())
    if not sides:
        raise InputError(f"--panel {size}: expected supercells, such as 8x8, up to {MAX_SIDE}")
    rows, columns = int(sides[1]), int(sides[2] or sides[1])
    matrix = read_coding(coding, len(cells)) if coding else alternating(rows, columns)
    if coding and (unused := [str(each) for k, each in enumerate(files) if k not in matrix]):
        notice(f"warning: {coding} has no code for {', '.join(unused)}")
    return cells, layers, Panel.of(matrix, supercell, layers.period_mm)


def _draw(plot: Path, *args: Panel | np.ndarray | None) -> None:
    from meta_opt.report.panel_plots import panel_figure
    from meta_opt.report.plots import save_figure

    save_figure(panel_figure(*args), plot, plot_kind(plot))  # type: ignore[arg-type]


def _mention_the_other_field(stack: Stack, polarisation: str | None) -> None:
    if not (polarisation or stack.lattice.is_square):
        notice(
            "The lattice is rectangular, so the two polarisations may differ even for a symmetric "
            "pattern. This is TM; --polarisation te gives the other"
        )


def _mention_grating_lobes(cells: list[np.ndarray], stack: Stack, freq_hz: np.ndarray) -> None:
    from meta_opt.geometry.patterns import is_centred
    from meta_opt.solvers.periodic.layers import grating_onset_hz

    onset_hz = grating_onset_hz(stack, is_centred=all(map(is_centred, cells)))
    if freq_hz.max() > onset_hz:
        notice(
            f"warning: above {onset_hz / 1e9:.4g} GHz each cell has grating lobes of its own, "
            "which these lobes and patterns leave out; `array rcs --orders` gives their power"
        )


@app.command()
def rcs(
    files: Cells,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    full_wave: FullWave = False,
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
            metavar="FILE.csv", help="Write each diffraction order's power; is full-wave."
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

    cells, layers, panel = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    freq_hz, wave = Sweep.parse(ghz).freq_hz, Wave(theta, phi, polarisation == "te")
    if plot_kind(plot) and theta:
        raise InputError("--plot draws normal incidence only")
    if orders:
        check_writable(orders)
    if orders and plot and orders.resolve() == plot.resolve():
        raise InputError(f"{plot}: --orders and --plot need a file each")
    from meta_opt.problems.panel_model import PanelModel

    with progress_when_slow() as progress:
        is_full_wave = full_wave or bool(orders)
        model = PanelModel(cells, layers, panel, is_full_wave, accuracy, wave, progress)
        solved = model.solve(freq_hz, with_orders=bool(orders))
        band = model.band(freq_hz, solved)
    if orders:
        board = panel.supercell_lattice.repeated(2, 2)
        table = order_columns(solved.orders, freq_hz, board, wave.slant)
        write_text(orders, columns_csv(table))
    coupled = solved.specular if is_full_wave else None
    print(columns_csv(rcs_columns(panel, solved.cells, freq_hz, coupled, theta)), end="")
    name = model.name + " (lobes: local periodicity)" * is_full_wave
    notice(f"{panel.size_mm[0]:g} x {panel.size_mm[1]:g} mm panel; model: {name}")
    _mention_the_other_field(layers, polarisation)
    if not theta:
        _mention_grating_lobes(cells, layers, freq_hz)
    uncertainty = (
        "" if band.is_resolved else "; a resonance is not fully resolved, so it may be less"
    )
    notice(f"Worst reduction {band.worst_db:.2f} dB, at {band.worst_hz / 1e9:.4g} GHz{uncertainty}")
    if len(freq_hz) > 1:
        notice(f"Bandwidth: {in_words(bandwidths(band.freq_hz, band.reduction_db))}")
    if plot:
        _draw(plot, panel, solved.cells, freq_hz, coupled)


@app.command()
def pattern(
    files: Cells,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Annotated[str, typer.Option("--ghz", metavar="GHZ", help="Or START:STOP:COUNT.")] = "12",
    supercell: Supercell = 6,
    size: Size = None,
    coding: Coding = None,
    phi: Annotated[
        str | None,
        typer.Option(help="The cuts: a list, or START:STOP:COUNT.  [default: 0,90, the diagonal]"),
    ] = None,
    theta: Annotated[str, typer.Option(help="Along each cut, in degrees.")] = "-90:90:361",
    polarisation: Polarisation = None,
    corners: Corners = None,
    plot: Plot = None,
) -> None:
    """Print the bistatic RCS at normal incidence as CSV, by local periodicity."""
    from meta_opt.formats.tables import columns_csv
    from meta_opt.report.panel_tables import pattern_columns
    from meta_opt.solvers.periodic.settings import Sweep
    from meta_opt.solvers.surface.directions import MAX_DIRECTIONS, on_cuts, parse_angles

    cells, layers, panel = read_panel(files, stack, sheet_ohms, supercell, size, coding, corners)
    cuts = [0, 90, panel.diagonal_deg] if phi is None else parse_angles("--phi", phi)
    directions = on_cuts(cuts, parse_angles("--theta", theta))
    freq_hz, _ = Sweep.parse(ghz).freq_hz, plot_kind(plot)
    if abs(directions[..., 0]).max() > 90:
        raise InputError("--theta must be from -90 to 90 degrees: the lit side")
    if len(freq_hz) * directions[..., 0].size > 10 * MAX_DIRECTIONS:
        raise InputError(f"more than the limit of {10 * MAX_DIRECTIONS:,} rows")
    from meta_opt.solvers.periodic.layers import Wave
    from meta_opt.solvers.periodic.scattering import reflect_cells

    wave = Wave(is_te=polarisation == "te")
    with progress_when_slow() as progress:
        gamma = reflect_cells(cells, freq_hz, layers, wave=wave, progress=progress)
    print(columns_csv(pattern_columns(panel, gamma, freq_hz, directions)), end="")
    _mention_the_other_field(layers, polarisation)
    _mention_grating_lobes(cells, layers, freq_hz)
    if plot:
        _draw(plot, panel, gamma, freq_hz)


@app.command()
def tolerance(
    cell0: Cell0,
    cell1: Cell1,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    full_wave: FullWave = False,
    supercell: Supercell = 6,
    corners: Corners = None,
    overrides: Overrides = None,
) -> None:
    """Print the chessboard's worst case and yield as JSON. --set takes a study's tolerances."""
    import json

    from meta_opt.problems.design_settings import Tolerances
    from meta_opt.solvers.periodic.settings import Sweep

    cells, layers, _ = read_panel((cell0, cell1), stack, sheet_ohms, supercell, None, None, corners)
    limits, freq_hz = Tolerances.overridden(overrides or ()), Sweep.parse(ghz).freq_hz
    from meta_opt.problems.tolerance import analyse_pair

    with progress_when_slow() as progress:
        board_supercell = supercell if full_wave else 0
        found = analyse_pair(cells[0], cells[1], freq_hz, layers, limits, board_supercell, progress)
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
