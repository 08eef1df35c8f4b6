"""`meta-opt cell`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meta_opt.cli.console import (
    DEFAULT_GHZ,
    Accuracy,
    Gigahertz,
    PatternFile,
    Phi,
    Polarisation,
    SheetOhms,
    StackFile,
    group,
    notice,
)
from meta_opt.cli.solving import Corners, progress_when_slow
from meta_opt.progress import Progress, quietly

if TYPE_CHECKING:
    import numpy as np

    from meta_opt.geometry.stack import Stack
    from meta_opt.solvers.periodic.layers import Wave

app = group("Solve or export one cell.")


@app.command()
def solve(
    pattern: PatternFile,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    accuracy: Accuracy = "standard",
    theta: Annotated[
        str,
        typer.Option(metavar="DEGREES", help="The angle of incidence, or START:STOP:COUNT."),
    ] = "0",
    phi: Phi = 0.0,
    polarisation: Polarisation = None,
    corners: Corners = None,
    all_waves: Annotated[
        bool,
        typer.Option("--all", help="Add cross-polarisation, transmission and the power's balance."),
    ] = False,
    touchstone: Annotated[
        Path | None,
        typer.Option(metavar="FILE.s1p", help="Write this too; .s2p if the stack transmits."),
    ] = None,
) -> None:
    """Print a cell's reflection as CSV, from the full-wave solver."""
    import numpy as np

    from meta_opt.files import check_writable
    from meta_opt.formats.patterns import read_cell
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.formats.touchstone import ports_of, write_touchstone
    from meta_opt.geometry.stack import read_stack
    from meta_opt.solvers.periodic.layers import Wave, check_two_ports, checked_frequencies
    from meta_opt.solvers.periodic.settings import Sweep, parse_thetas

    layers, freq_hz = read_stack(stack, sheet_ohms, corners=corners), Sweep.parse(ghz).freq_hz
    cell, ports = read_cell(pattern, layers), touchstone and ports_of(touchstone)
    thetas_deg, is_swept = parse_thetas(theta, len(freq_hz)), ":" in theta
    waves = {each: Wave(each, phi, polarisation == "te") for each in thetas_deg}
    checked_frequencies(freq_hz, layers, waves[thetas_deg[0]])
    if ports == 2:
        check_two_ports(layers)
    files = [touchstone] if touchstone else []
    if touchstone and is_swept:  # a Touchstone file has one reference impedance
        files = [touchstone.with_stem(f"{touchstone.stem}-theta{each:g}") for each in thetas_deg]
    check_writable(*files)

    def at(theta_deg: float, progress: Progress = quietly) -> _Solved:
        case = (cell, freq_hz, layers, waves[theta_deg], accuracy, progress)
        return _solved(*case, all_waves, ports == 2)

    with progress_when_slow() as progress:
        if is_swept:
            from meta_opt.solvers.angles import over_angles

            solved = over_angles(at, thetas_deg, progress)
        else:
            solved = [at(thetas_deg[0], progress)]
    gamma = np.concatenate([each.gamma for each in solved])
    more = {name: np.concatenate([each.more[name] for each in solved]) for name in solved[0].more}
    if is_swept:
        more["theta_deg"] = np.repeat(thetas_deg, len(freq_hz))
    print(spectrum_csv(np.tile(freq_hz, len(solved)), gamma, more), end="")
    for file, each, wave in zip(files, solved, waves.values(), strict=False):
        write_touchstone(file, freq_hz, each.s, wave)
    if files and is_swept:
        notice(f"Wrote {files[0]}" + f" to {files[-1]}, one for each angle" * (len(files) > 1))


@dataclass
class _Solved:
    """A cell under one wave."""

    gamma: np.ndarray
    more: dict[str, np.ndarray]
    """The columns of ``--all``."""
    s: np.ndarray
    """For a Touchstone file."""


def _solved(
    cell: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    wave: Wave,
    accuracy: Accuracy,
    progress: Progress,
    all_waves: bool,
    is_two_port: bool,
) -> _Solved:
    from meta_opt.solvers.periodic.cell import solve_cells
    from meta_opt.solvers.periodic.scattering import scatter_wave, two_port

    matrix = two_port(cell, freq_hz, stack, wave, accuracy, progress) if is_two_port else None
    more: dict[str, np.ndarray] = {}
    if all_waves:
        waves = scatter_wave(cell, freq_hz, stack, wave, accuracy, progress)
        own = int(not wave.is_te)
        gamma = waves.reflection[:, own]
        others = {
            "cross": waves.reflection[:, 1 - own],
            "t": waves.transmission[:, own],
            "t_cross": waves.transmission[:, 1 - own],
        }
        for name, each in others.items():
            more |= {f"{name}_re": each.real, f"{name}_im": each.imag}
        more |= {"diffracted": waves.diffracted, "absorbed": waves.absorbed}
    else:
        gamma = solve_cells(cell, freq_hz, stack, accuracy, wave=wave, progress=progress)
    return _Solved(gamma, more, gamma if matrix is None else matrix)


@app.command()
def export(
    pattern: PatternFile,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A layout (.gds, .dxf or .gbr), or an openEMS script (.py)."
        ),
    ],
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
) -> None:
    """Write a cell's layout, or a script that solves it in openEMS. The stack gives its period."""
    from meta_opt.files import write_text
    from meta_opt.formats.layout import Layout
    from meta_opt.formats.openems import openems_script
    from meta_opt.formats.patterns import read_cell
    from meta_opt.geometry.stack import read_stack
    from meta_opt.report.fabrication import write_layout
    from meta_opt.solvers.periodic.settings import Sweep

    layers, written = read_stack(stack, sheet_ohms), [out]
    cell = read_cell(pattern, layers)
    if out.suffix.lower() == ".py":
        write_text(out, openems_script(cell, layers, Sweep.parse(ghz).freq_hz))
    else:
        written = write_layout(out, Layout.of_cell(cell, layers.period_mm), layers)
    notice(f"Wrote {', '.join(map(str, written))}: one {layers.lattice.in_words()} cell")
