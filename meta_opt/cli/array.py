"""`meta-opt array`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    from meta_opt.problems.panel_model import PanelModel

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
    bool, typer.Option("--full-wave", help="Solve the whole panel, with its coupling and its rim.")
]
Endless = Annotated[
    bool, typer.Option("--endless", help="Solve the endless chessboard instead: it has no rim.")
]
Frequencies = Annotated[str, typer.Option("--ghz", metavar="GHZ", help="Or START:STOP:COUNT.")]
_MOST_RADARS = 2000  # directions times frequencies, each of which takes two solves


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


def _model(
    given: tuple[list[np.ndarray], Stack, Panel],
    freq_hz: np.ndarray,
    full_wave: bool,
    endless: bool,
    *rest: Any,
) -> PanelModel:
    """The `rest` is the accuracy, the wave and the progress."""
    from meta_opt.problems.panel_model import FinitePanelModel, PanelModel

    if full_wave and not endless:
        return FinitePanelModel(*given, False, *rest, band_hz=freq_hz)
    return PanelModel(*given, endless, *rest)


def _draw(plot: Path, model: PanelModel, freq_hz: np.ndarray, *solved: Any) -> None:
    """`solved` is the cells' reflections, and then any full-wave reflection and lobes."""
    from meta_opt.report.panel_plots import Pattern, panel_figure
    from meta_opt.report.plots import save_figure

    (gamma, coupled, lobes), middle_hz = solved, freq_hz[[len(freq_hz) // 2]]
    pattern = Pattern(
        lambda directions: model.bistatic_m2(middle_hz, directions)[0].sum(axis=-1),
        middle_hz[0],
        "full-wave" if lobes else "local",
        model.wave[:2],
    )
    figure = panel_figure(model.panel, gamma, freq_hz, coupled, lobes, pattern)
    save_figure(figure, plot, plot_kind(plot))


def _check_outputs(**paths: Path | None) -> None:
    """Refuses one file for two options."""
    given = {option: path.resolve() for option, path in paths.items() if path}
    if len(set(given.values())) < len(given):
        raise InputError(f"{paths['plot']}: --{' and --'.join(given)} need a file each")


def _mention_the_model(model: PanelModel) -> None:
    name = model.name + " (lobes: local periodicity)" * model.is_endless
    notice(f"{model.panel.size_mm[0]:g} x {model.panel.size_mm[1]:g} mm panel; model: {name}")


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
    _check_outputs(orders=orders, plot=plot)
    with progress_when_slow() as progress:
        model = _model(given, freq_hz, full_wave, endless, accuracy, wave, progress)
        lobes, solved = model.lobes(freq_hz), model.solve(freq_hz, with_orders=bool(orders))
        band = model.band(freq_hz, solved)
        coupled = solved.specular if full_wave or endless else None
        if plot:
            _draw(plot, model, freq_hz, solved.cells, coupled, lobes)
    if orders:
        board = panel.supercell_lattice.repeated(2, 2)
        table = order_columns(solved.orders, freq_hz, board, wave.slant)
        write_text(orders, columns_csv(table))
    print(columns_csv(rcs_columns(panel, solved.cells, freq_hz, coupled, theta, lobes)), end="")
    _mention_the_model(model)
    _mention_the_other_field(layers, polarisation)
    if not (theta or lobes):
        _mention_grating_lobes(cells, layers, freq_hz)
    uncertainty = (
        "" if band.is_resolved else "; a resonance is not fully resolved, so it may be less"
    )
    notice(f"Worst reduction {band.worst_db:.2f} dB, at {band.worst_hz / 1e9:.4g} GHz{uncertainty}")
    if len(freq_hz) > 1:
        notice(f"Bandwidth: {in_words(bandwidths(band.freq_hz, band.reduction_db))}")


@app.command()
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
    _check_outputs(currents=currents, plot=plot)
    if wave.theta_deg and not full_wave:
        raise InputError("--incidence needs --full-wave; local periodicity is for a normal wave")
    if abs(directions[..., 0]).max() > 90:
        raise InputError("--theta must be from -90 to 90 degrees: the lit side")
    if len(freq_hz) * directions[..., 0].size > 10 * MAX_DIRECTIONS:
        raise InputError(f"more than the limit of {10 * MAX_DIRECTIONS:,} rows")
    with progress_when_slow() as progress:
        model = _model(given, freq_hz, full_wave, False, accuracy, wave, progress)
        parts_m2 = model.bistatic_m2(freq_hz, directions)
        if plot:
            solved = model.solve(freq_hz)
            coupled = solved.specular if full_wave else None
            _draw(plot, model, freq_hz, solved.cells, coupled, model.lobes(freq_hz))
        if currents:
            _draw_currents(currents, kind, model, freq_hz[len(freq_hz) // 2])
    plate_m2 = np.array([plate_bistatic_m2(panel, hz, directions, wave[:2]) for hz in freq_hz])
    print(columns_csv(pattern_columns(freq_hz, directions, parts_m2, plate_m2)), end="")
    _mention_the_model(model)
    _mention_the_other_field(layers, polarisation)
    if not full_wave:
        _mention_grating_lobes(cells, layers, freq_hz)


def _draw_currents(path: Path, kind: str, model: Any, freq_hz: float) -> None:
    from meta_opt.report.panel_plots import currents_figure
    from meta_opt.report.plots import save_figure

    save_figure(currents_figure(model.panel, model.solver.currents(freq_hz), freq_hz), path, kind)


@app.command()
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
    _mention_the_model(model)
    if plot:
        from meta_opt.report.panel_plots import monostatic_figure
        from meta_opt.report.plots import save_figure

        save_figure(monostatic_figure(columns), plot, kind)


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
