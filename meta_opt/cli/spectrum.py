"""`meta-opt spectrum`."""

from pathlib import Path
from typing import Annotated

import typer

from meta_opt.cli.console import Columns, GapMm, Plot, TraceName, group, notice, plot_kind
from meta_opt.errors import InputError

app = group("Read spectra from simulators, analysers and workbooks, and join measurements.")

File = Annotated[Path, typer.Argument(metavar="FILE", help="An export, as it was saved.")]
PhaseFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where the phase was exported on its own.")
]


@app.command()
def show(
    file: File,
    trace: TraceName = None,
    gap_mm: GapMm = None,
    columns: Columns = None,
    phase_file: PhaseFile = None,
    plot: Plot = None,
) -> None:
    """Print a file's reflection as the CSV of `cell solve`. With no phase, db alone is filled."""
    from meta_opt.formats.exports.labels import is_reflection
    from meta_opt.formats.spectra import read_traces, reflection_in, spectrum_csv

    kind, traces = plot_kind(plot), read_traces(file, columns, phase_file)
    spectrum = reflection_in(traces, file, trace, gap_mm or 0, is_any=True)
    print(spectrum_csv(spectrum.freq_hz, spectrum.gamma, has_phase=spectrum.has_phase), end="")
    shown = traces.chosen(trace, False)
    if len(traces) > 1:
        notice(f"This is {shown.name}, of {len(traces):,} traces; `spectrum list` shows them")
    if not is_reflection(shown.quantity):
        notice(f"By its name, {shown.quantity[:80]} is no co-polarised reflection")
    if not spectrum.has_phase:
        notice("It has no phase, so it serves goals of amplitude alone")
    if plot:
        from meta_opt.report.overlay_plots import overlay_figure
        from meta_opt.report.plots import save_figure

        save_figure(overlay_figure({}, {file.name: spectrum}), plot, kind)


@app.command("list")
def list_traces(file: File, columns: Columns = None, phase_file: PhaseFile = None) -> None:
    """Print a file's traces as CSV, with the numbers and names that --trace takes."""
    from meta_opt.formats.spectra import read_traces
    from meta_opt.formats.tables import table_csv

    traces = read_traces(file, columns, phase_file)
    rows = [
        {"trace": number, "name": each.name, "has_phase": has_phase, "count": len(freq_hz)}
        | {"start_ghz": f"{freq_hz[0] / 1e9:.10g}", "stop_ghz": f"{freq_hz[-1] / 1e9:.10g}"}
        for number, each in enumerate(traces, start=1)
        for freq_hz, _, has_phase in [each.spectrum]
    ]
    print(table_csv(rows), end="")
    for number, each in enumerate(traces, start=1):
        if each.fault:
            notice(f"Trace {number} cannot be used: {each.fault}")


@app.command()
def measure(
    sweeps: Annotated[
        list[Path], typer.Argument(metavar="SWEEP...", help="One for each horn band.")
    ],
    plate: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A metal plate's sweep. Repeat it for each band."),
    ] = None,
    simulation: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="A design's folder, or a simulated reflection."),
    ] = None,
    trace: TraceName = None,
    columns: Columns = None,
    plot: Plot = None,
) -> None:
    """Join measured sweeps, and print their reduction against a metal plate as CSV."""
    from meta_opt.formats.measurements import (
        join_bands,
        measurement_columns,
        read_level,
        read_simulation,
    )
    from meta_opt.formats.tables import columns_csv

    if simulation and not plate:
        raise InputError("--simulation is a reduction, so the measurement needs its --plate")
    kind, simulated = plot_kind(plot), read_simulation(simulation) if simulation else None
    levels = (
        [read_level(each, trace, columns) for each in files] for files in (sweeps, plate or ())
    )
    measured = join_bands(*levels)
    print(columns_csv(measurement_columns(measured, bool(plate))), end="")
    if plate:
        worst = measured.db.argmax()
        ghz = measured.freq_hz[worst] / 1e9
        notice(f"Worst reduction {-measured.db[worst]:.2f} dB, at {ghz:g} GHz")
    if plot:
        from meta_opt.report.overlay_plots import measurement_figure
        from meta_opt.report.plots import save_figure

        save_figure(measurement_figure(measured, simulated, bool(plate)), plot, kind)
    if simulated:
        from meta_opt.formats.measurements import difference_db
        from meta_opt.formats.traces import Spectrum

        rms = difference_db(Spectrum(measured.freq_hz, 10 ** (measured.db / 20), False), simulated)
        notice(
            "The simulation covers none of it"
            if rms is None
            else f"RMS difference from the simulation {rms:.2f} dB"
        )
