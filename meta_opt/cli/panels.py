"""What the `array` commands share: their arguments, their model and their notices."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_opt.cli.console import (
    notice,
    plot_kind,
)
from meta_opt.cli.solving import Corners
from meta_opt.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from meta_opt.geometry.panel import Panel
    from meta_opt.geometry.stack import Stack
    from meta_opt.problems.panel_model import PanelModel
    from meta_opt.solvers.panel import PolarisedLobes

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


def chosen_model(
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


def draw_panel(
    plot: Path,
    model: PanelModel,
    freq_hz: np.ndarray,
    gamma: np.ndarray,
    coupled: np.ndarray | None,
    lobes: PolarisedLobes | None,
) -> None:
    """From the cells' reflections, and any full-wave reflection and lobes."""
    from meta_opt.report.panel_plots import Pattern, panel_figure
    from meta_opt.report.plots import save_figure

    middle_hz = freq_hz[[len(freq_hz) // 2]]
    pattern = Pattern(
        lambda directions: model.bistatic_m2(middle_hz, directions)[0].sum(axis=-1),
        middle_hz[0],
        "full-wave",
        model.wave[:2],
    )
    figure = panel_figure(model.panel, gamma, freq_hz, coupled, lobes, pattern if lobes else None)
    save_figure(figure, plot, plot_kind(plot))


def check_outputs(**paths: Path | None) -> None:
    """Refuses one file for two options."""
    given = {option: path.resolve() for option, path in paths.items() if path}
    if len(set(given.values())) < len(given):
        raise InputError(f"{paths['plot']}: --{' and --'.join(given)} need a file each")


def mention_the_model(model: PanelModel) -> None:
    name = model.name + " (lobes: local periodicity)" * model.is_endless
    notice(f"{model.panel.size_mm[0]:g} x {model.panel.size_mm[1]:g} mm panel; model: {name}")


def mention_the_other_field(stack: Stack, polarisation: str | None) -> None:
    if not (polarisation or stack.lattice.is_square):
        notice(
            "The lattice is rectangular, so the two polarisations may differ even for a symmetric "
            "pattern. This is TM; --polarisation te gives the other"
        )


def mention_grating_lobes(cells: list[np.ndarray], stack: Stack, freq_hz: np.ndarray) -> None:
    from meta_opt.geometry.patterns import is_centred
    from meta_opt.solvers.periodic.layers import grating_onset_hz

    onset_hz = grating_onset_hz(stack, is_centred=all(map(is_centred, cells)))
    if freq_hz.max() > onset_hz:
        notice(
            f"warning: above {onset_hz / 1e9:.4g} GHz each cell has grating lobes of its own, "
            "which these lobes and patterns leave out; `array rcs --orders` gives their power"
        )
