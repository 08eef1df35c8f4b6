"""The results of any study that designs cells, beside a verifier's and the user's spectra."""

from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_opt.files import write_text
from meta_opt.formats.measurements import difference_db
from meta_opt.formats.traces import Spectrum
from meta_opt.report.cell_files import cell_csv
from meta_opt.report.overlay_plots import overlay_figure
from meta_opt.study.cells.overlays import kept_overlays
from meta_opt.study.outcome import DrawnOutcome, Row, Solved
from meta_opt.study.storage.store import CHECKED, LEARNT, Store


class ExternalResult(NamedTuple):
    """What a user's verifier said of a trial."""

    digest: str
    label: str
    trial: int
    gamma: np.ndarray
    """Shaped as the solver's Γ. NaN for a failure."""
    failure: str


class CellOutcome(DrawnOutcome):
    def __init__(self, store: Store) -> None:
        self.overlays: dict[str, Spectrum] = {}
        self.verifier_results: dict[int, ExternalResult] = {}
        """The results of the verifier that ran last, by trial."""
        for batch in store.batches(CHECKED):
            result = ExternalResult._make(
                batch[k] if k == "gamma" else batch[k].item() for k in ExternalResult._fields
            )
            if next(iter(self.verifier_results.values()), result).digest != result.digest:
                self.verifier_results.clear()
            self.verifier_results[result.trial] = result

    def read_folder(self, folder: Path) -> None:
        self.overlays = kept_overlays(folder)

    @abstractmethod
    def solved(self, trial: int) -> Solved:
        """The cells that a verifier is given, and the Γ that its own is compared with."""

    @abstractmethod
    def _judged(self, trial: int, gamma: np.ndarray) -> Row:
        """The trial's main figures, if its cells' Γ were this."""

    def _curves(self, trial: int) -> dict[str, Spectrum]:
        """The solver's spectra by their labels, for a plot."""
        solved = self.solved(trial)
        return _by_cell("solver", solved.freq_hz, solved.gamma)

    def verifier_figures(self, trial: int) -> Row:
        """A trial's main figures by the verifier's Γ, or why that failed. Empty if not asked."""
        if not (result := self.verifier_results.get(trial)) or result.failure:
            return {"verifier_failure": result.failure} if result else {}
        figures = self._judged(trial, result.gamma)
        figures["difference"] = float(abs(result.gamma - self.solved(trial).gamma).max())
        return {f"verifier_{key}": each for key, each in figures.items()}

    def write_verifier_spectra(self, path: Path, trial: int) -> None:
        """Write the verifier's spectra of a trial, if it has any, into its folder."""
        if (result := self.verifier_results.get(trial)) and not result.failure:
            for k, gamma in enumerate(result.gamma):
                name = f"cell{k}_verifier.csv" if len(result.gamma) > 1 else "cell_verifier.csv"
                write_text(path / name, cell_csv(self.solved(trial).freq_hz, gamma))

    def beside_the_solver(self) -> Row:
        """For the report: the best design under the verifier's spectra and the user's own."""
        best, shown = self.reported()[0], dict(self.overlays)
        curves, differences = self._curves(best), []
        for label, overlay in self.overlays.items():
            found = [(difference_db(overlay, each), name) for name, each in curves.items()]
            differences += [(label, *min(found))] if found[0][0] is not None else []
        if (result := self.verifier_results.get(best)) and not result.failure:
            shown |= _by_cell(result.label, self.solved(best).freq_hz, result.gamma)
        figure = overlay_figure(curves, shown) if shown else None
        return {"design": self.design_name(best), "figure": figure, "differences": differences}

    def effort(self, store: Store, attempts: int) -> Row:
        rounds = [
            {
                "cells": len(each),
                "mse_before": float(each.mean()),
                "median_mse_before": float(np.median(each)),
            }
            for each in (batch["mse_before"] for batch in store.batches(LEARNT))
        ]
        verifier = (
            {"verifier": [*self.verifier_results.values()][-1].label}
            if self.verifier_results
            else {}
        )
        return {**self.search_effort(store, attempts), "learning": rounds, **verifier}


def _by_cell(source: str, freq_hz: np.ndarray, gamma: np.ndarray) -> dict[str, Spectrum]:
    freq_hz, first = np.unique(freq_hz.round(), return_index=True)
    return {
        source + f", cell {k}" * (len(gamma) > 1): Spectrum(freq_hz, each[first], True)
        for k, each in enumerate(gamma)
    }
