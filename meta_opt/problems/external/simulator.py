"""A user's full-wave simulator of cells."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from meta_opt.errors import EvaluationError
from meta_opt.files import output_folder, write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import read_spectrum, resampled
from meta_opt.formats.traces import Spectrum, is_same_grid
from meta_opt.geometry.patterns import coarsest
from meta_opt.geometry.stack import Stack
from meta_opt.problems.external.calls import Caller, succeeded
from meta_opt.problems.external.settings import External
from meta_opt.workers.external import Calls

_FILES = {
    "pattern": "cell.txt",
    "gds": "cell.gds",
    "stack": "stack.yaml",
    "openems": "cell_openems.py",
}
_VALUES = ("ghz", "start_ghz", "stop_ghz", "count", "period_mm", "sheet_ohms")
_POINTS, _MOST_POINTS = 241, 1001

Cell = tuple[np.ndarray, Stack]
"""A whole cell, ``(N, N)`` or ``(films, N, N)``, and its stack."""


class Simulator(Caller):
    """It is always asked for one even sweep across `freq_hz`, so one run answers every question."""

    def __init__(self, settings: External, key: str, freq_hz: np.ndarray) -> None:
        super().__init__(settings, key, (*_FILES, *_VALUES))
        freq_hz = np.unique(np.round(freq_hz))
        even = np.linspace(freq_hz[0], freq_hz[-1], min(len(freq_hz), _MOST_POINTS))
        self._sweep_hz = (
            even if is_same_grid(even, freq_hz) else np.linspace(even[0], even[-1], _POINTS)
        )

    def spectra(self, cells: Sequence[Cell]) -> Generator[Spectrum | str]:
        """Each cell's reflection, or why it has none."""
        keys, known = [self._key(*each) for each in cells], dict[bytes, np.ndarray | str]()
        with closing(self.results(dict(zip(keys, cells, strict=True)), self._simulate)) as results:
            for key in keys:
                found = known[key] = known[key] if key in known else next(results)
                yield found if isinstance(found, str) else Spectrum(self._sweep_hz, found, True)

    def solve(self, cells: Sequence[Cell], freq_hz: np.ndarray) -> np.ndarray:
        """Γ ``(cells, n_freq)``. All are simulated before any failure is raised."""
        return np.array([resampled(each, freq_hz) for each in succeeded(self.spectra(cells))])

    def _key(self, cell: np.ndarray, stack: Stack) -> bytes:
        """The same for one shape on any pixels."""
        shape = coarsest(np.asarray(cell, bool)).tobytes()
        return stack.model_dump_json().encode() + self._sweep_hz.tobytes() + shape

    def _simulate(self, job: Cell, calls: Calls, folder: Path) -> np.ndarray:
        (cell, stack), freq_hz, settings = job, self._sweep_hz, self.settings
        cell = cell.reshape(cell.shape[-2:]) if len(stack.films_ohms) == 1 else cell
        if settings.function:
            gamma = self.call_function(calls, cell, stack, freq_hz)
            if gamma.shape != freq_hz.shape:
                raise EvaluationError(
                    f"the function gave the shape {gamma.shape}, not {freq_hz.shape}"
                )
            return gamma
        files = {name: folder / file for name, file in _FILES.items()}
        with output_folder(folder):  # so that the record of these files goes when they do
            write_pattern(files["pattern"], cell)
            write_text(files["stack"], stack.to_yaml())
            write_gds(files["gds"], cell, stack.period_mm)
            if "openems" in self.wanted:
                write_text(files["openems"], openems_script(cell, stack, freq_hz))
        sweep = [f"{freq_hz[0] / 1e9:.10g}", f"{freq_hz[-1] / 1e9:.10g}", str(len(freq_hz))]
        values = [":".join(sweep), *sweep, f"{stack.side_mm:.10g}", f"{stack.films_ohms[0]:.10g}"]
        out = self.run_command(calls, folder, files | dict(zip(_VALUES, values, strict=True)))
        spectrum = read_spectrum(out, settings.trace, settings.gap_mm, settings.columns)
        if not spectrum.has_phase:
            raise EvaluationError(f"{out.name} has no phase")
        return resampled(spectrum, freq_hz)
