"""The files of one solved cell."""

import contextlib
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.geometry.stack import Stack


def write_cell(
    stem: Path, cell: np.ndarray, stack: Stack, freq_hz: np.ndarray, gamma: np.ndarray
) -> None:
    """A whole cell's pattern, layout and spectrum, and the script that checks it in openEMS."""
    write_pattern(stem.with_suffix(".txt"), cell)
    write_gds(stem.with_suffix(".gds"), cell, stack.period_mm)
    write_text(stem.with_suffix(".csv"), cell_csv(freq_hz, gamma))
    freq_hz, first = np.unique(freq_hz.round(), return_index=True)
    write_touchstone(stem.with_suffix(".s1p"), freq_hz, gamma[first])
    with contextlib.suppress(InputError):  # a cell that openEMS cannot model
        script = openems_script(cell, stack, freq_hz)
        write_text(stem.with_name(f"{stem.name}_openems.py"), script)


def cell_csv(freq_hz: np.ndarray, gamma: np.ndarray) -> str:
    """A target's bands may overlap, or meet in one frequency."""
    freq_hz, first = np.unique(freq_hz.round(), return_index=True)
    return spectrum_csv(freq_hz, gamma[first])
