"""`meta-opt cell`."""

from pathlib import Path
from typing import Annotated, Any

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
    Theta,
    group,
    notice,
)
from meta_opt.cli.solving import Corners, progress_when_slow

app = group("Solve or export one cell.")


@app.command()
def solve(
    pattern: PatternFile,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    accuracy: Accuracy = "standard",
    theta: Theta = 0.0,
    phi: Phi = 0.0,
    polarisation: Polarisation = None,
    corners: Corners = None,
    all_waves: Annotated[
        bool,
        typer.Option("--all", help="Add cross-polarisation, transmission and the power's balance."),
    ] = False,
    touchstone: Annotated[
        Path | None,
        typer.Option(metavar="FILE.s1p", help="Write this too; .s2p for an open stack."),
    ] = None,
) -> None:
    """Print a cell's reflection as CSV, from the full-wave solver."""
    from meta_opt.files import check_writable
    from meta_opt.formats.patterns import read_cell
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.formats.touchstone import ports_of, write_touchstone
    from meta_opt.geometry.stack import read_stack
    from meta_opt.solvers.periodic.layers import Wave
    from meta_opt.solvers.periodic.settings import Sweep

    layers, freq_hz = read_stack(stack, sheet_ohms, corners=corners), Sweep.parse(ghz).freq_hz
    cell, ports = read_cell(pattern, layers), touchstone and ports_of(touchstone)
    if touchstone:
        check_writable(touchstone)
    wave, more = Wave(theta, phi, polarisation == "te"), dict[str, Any]()
    from meta_opt.solvers.periodic.cell import solve_cells
    from meta_opt.solvers.periodic.scattering import scatter_wave, two_port

    with progress_when_slow() as progress:
        matrix = two_port(cell, freq_hz, layers, wave, accuracy, progress) if ports == 2 else None
        if all_waves:
            waves = scatter_wave(cell, freq_hz, layers, wave, accuracy, progress)
        else:
            gamma = solve_cells(cell, freq_hz, layers, accuracy, wave=wave, progress=progress)
    if all_waves:
        own = int(not wave.is_te)
        gamma, cross = waves.reflection[:, own], waves.reflection[:, 1 - own]
        others = {
            "cross": cross,
            "t": waves.transmission[:, own],
            "t_cross": waves.transmission[:, 1 - own],
        }
        for name, each in others.items():
            more |= {f"{name}_re": each.real, f"{name}_im": each.imag}
        more |= {"diffracted": waves.diffracted, "absorbed": waves.absorbed}
    print(spectrum_csv(freq_hz, gamma, more), end="")
    if touchstone:
        write_touchstone(touchstone, freq_hz, gamma if matrix is None else matrix, wave)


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
    notice(f"Wrote {', '.join(map(str, written))}: one {layers.period_mm:g} mm cell")
