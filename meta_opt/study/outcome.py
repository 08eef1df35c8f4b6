"""What each kind of study makes of its stored batches."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from meta_opt.files import write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.geometry.patterns import whole_cell
from meta_opt.study.settings import PREDICTED
from meta_opt.study.store import LEARNT, Store

Row = dict[str, Any]


class Outcome(ABC):
    """It reads the study's trials when it is made, and never the model."""

    @cached_property
    @abstractmethod
    def rows(self) -> dict[int, Row]:
        """Every trial that has a result, best first, by number. Raises if none has."""

    @abstractmethod
    def reported(self) -> list[int]:
        """The trials that the summary lists, best first."""

    @abstractmethod
    def summary(self, store: Store) -> Row:
        """The keys that are particular to this kind of study."""

    @abstractmethod
    def page(self, summary: Row) -> str:
        """The report."""

    @abstractmethod
    def write_design(self, path: Path, trial: int) -> None:
        """A trial's files, into an existing folder."""

    def extra_files(self) -> dict[str, str]:
        """The text of any files to put beside the summary."""
        return {}


class CellOutcome(Outcome):
    """Of a study that searches a surrogate, and verifies cells."""

    @abstractmethod
    def picture(self, trial: int) -> Figure:
        """The trial's patterns and spectra."""

    @abstractmethod
    def table(self, trial: int) -> str:
        """The trial's curves as CSV."""

    def effort(self, store: Store, attempts: int) -> Row:
        predicted = sum(len(batch["values"]) for batch in store.batches(PREDICTED))
        verified = len(self.rows)
        counts = {"predicted": predicted, "verified": verified, "failed": attempts - verified}
        rounds = [
            {
                "cells": len(each),
                "mse_before": float(each.mean()),
                "median_mse_before": float(np.median(each)),
            }
            for each in (batch["mse_before"] for batch in store.batches(LEARNT))
        ]
        return {"evaluations": counts, "learning": rounds}


def write_cell(
    stem: Path, code: np.ndarray, period_mm: float, freq_hz: np.ndarray, gamma: np.ndarray
) -> None:
    """A cell's pattern, layout and spectrum."""
    write_pattern(stem.with_suffix(".txt"), whole_cell(code))
    write_gds(stem.with_suffix(".gds"), whole_cell(code), period_mm)
    write_text(stem.with_suffix(".csv"), spectrum_csv(freq_hz, gamma))
