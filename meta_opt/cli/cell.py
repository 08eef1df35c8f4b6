"""`meta-opt cell`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from meta_opt.cli.console import (
    DEFAULT_GHZ,
    Gigahertz,
    PatternFile,
    SheetOhms,
    StackFile,
    group,
    notice,
)

app = group("Solve or export one cell.")


@app.command()
def solve(
    pattern: PatternFile,
    stack: StackFile = None,
    sheet_ohms: SheetOhms = None,
    ghz: Gigahertz = DEFAULT_GHZ,
    accuracy: Annotated[
        Literal["draft", "standard", "fine"], typer.Option(case_sensitive=False)
    ] = "standard",
) -> None:
    """Print a cell's reflection as CSV, from the full-wave solver."""
    from meta_opt.formats.patterns import read_pattern
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.geometry.stack import read_stack
    from meta_opt.solvers.periodic.settings import Sweep

    cell, layers, freq_hz = (
        read_pattern(pattern),
        read_stack(stack, sheet_ohms),
        Sweep.parse(ghz).freq_hz,
    )
    from meta_opt.solvers.periodic.cell import solve_cells

    print(spectrum_csv(freq_hz, solve_cells(cell, freq_hz, layers, accuracy)), end="")


@app.command()
def export(
    pattern: PatternFile,
    out: Annotated[Path, typer.Option(metavar="FILE.gds", help="The layout to write.")],
    stack: StackFile = None,
) -> None:
    """Write a cell's layout as GDSII. The stack gives its period."""
    from meta_opt.formats.gds import write_gds
    from meta_opt.formats.patterns import read_pattern
    from meta_opt.geometry.stack import read_stack

    period_mm = read_stack(stack).period_mm
    write_gds(out, read_pattern(pattern), period_mm)
    notice(f"Wrote {out}: one {period_mm:g} mm cell")
