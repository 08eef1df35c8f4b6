"""What each kind of study makes of its stored batches."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.geometry.stack import Stack
from meta_opt.study.searching import stored_chunks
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

    def design_name(self, trial: int) -> str:
        return f"trial-{trial:04d}"

    def extra_files(self) -> Mapping[str, str | bytes]:
        """Any other files of the output folder, by their paths in it."""
        return {}

    def export(self, store: Store, path: Path, trial: int) -> None:  # noqa: B027
        """More files of a trial that a user asks for by its number."""


class DrawnOutcome(Outcome):
    """Of a study whose trials are designs that the solver verified."""

    @abstractmethod
    def picture(self, trial: int) -> Figure:
        """The trial's design."""

    @abstractmethod
    def table(self, trial: int) -> str:
        """The trial's curves as CSV."""

    def search_effort(self, store: Store, attempts: int) -> Row:
        predicted, failures = 0, Counter[str]()
        for chunk in stored_chunks(store):
            predicted += len(chunk.x)
            failures.update(chunk.failure[chunk.failure != ""].tolist())
        verified = len(self.rows)
        counts = {"predicted": predicted, "verified": verified, "failed": attempts - verified}
        return {"evaluations": counts, "failed_predictions": dict(failures.most_common(10))}


class CellOutcome(DrawnOutcome):
    def effort(self, store: Store, attempts: int) -> Row:
        rounds = [
            {
                "cells": len(each),
                "mse_before": float(each.mean()),
                "median_mse_before": float(np.median(each)),
            }
            for each in (batch["mse_before"] for batch in store.batches(LEARNT))
        ]
        return {**self.search_effort(store, attempts), "learning": rounds}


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
