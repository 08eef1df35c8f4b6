"""What each kind of study makes of its stored batches."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.measurements import difference_db
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.stack import Stack
from meta_opt.report.overlay_plots import overlay_figure
from meta_opt.report.plots import rendered
from meta_opt.study.job_trials import SAME_AS, job_trials
from meta_opt.study.publishing import Published
from meta_opt.study.searching import stored_chunks
from meta_opt.study.store import CHECKED, LEARNT, Store
from meta_opt.study.trials import published_searches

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
        """The report. Beside its own keys, `summary` has the `files` in each design's folder."""

    @abstractmethod
    def write_design(self, path: Path, trial: int) -> None:
        """A trial's files, into an existing folder."""

    def has_all_results(self, store: Store) -> bool:
        """Whether the study has ended. Asked only before format 6, which records that."""
        return True

    def ranks(self, trials: Sequence[int]) -> dict[int, Row]:
        """More attributes for `trials`, which come best first: each one's `rank` at least."""
        return {trial: {"rank": rank} for rank, trial in enumerate(trials, start=1)}

    def published(self, store: Store) -> list[Published]:
        """The study's Optuna studies, each whole. The first is the one to look at first."""
        study = store.study()
        jobs = job_trials(study, store.inputs()).whole(store.batches(study.trial_kinds[-1]))
        # A run may have stored more since `rows` were read, and those have no rank yet.
        ranks = self.ranks([k for k in self.rows if SAME_AS not in jobs.trials[k].attributes])
        trials = [
            each._replace(attributes={**ranks.get(number, {}), **each.attributes})
            for number, each in enumerate(jobs.trials)
        ]
        return [jobs._replace(trials=trials), *reversed(list(published_searches(study, store)))]

    def artifact(self, path: str) -> bytes:
        """The file at a path that `published` names. Raises `LookupError` for any other."""
        raise KeyError(path)

    def standing_for(self, trial: int) -> int:
        """The trial that holds this one's results: itself, unless it repeats a design."""
        return trial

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

    def artifact(self, path: str) -> bytes:
        trial = int(path.partition("/")[0])
        if path.endswith(".csv"):
            return self.table(trial).encode()
        return rendered(self.picture(trial), "png")

    def search_effort(self, store: Store, attempts: int) -> Row:
        predicted, failures = 0, Counter[str]()
        for chunk in stored_chunks(store):
            predicted += len(chunk.x)
            failures.update(chunk.failure[chunk.failure != ""].tolist())
        verified = len(self.rows)
        counts = {"predicted": predicted, "verified": verified, "failed": attempts - verified}
        return {"evaluations": counts, "failed_predictions": dict(failures.most_common(10))}


class Solved(NamedTuple):
    """A trial's whole cells, and the solver's Γ ``(cells, n_freq)``."""

    cells: np.ndarray
    stack: Stack
    freq_hz: np.ndarray
    gamma: np.ndarray


class Opinion(NamedTuple):
    """What a user's verifier said of a trial."""

    digest: str
    label: str
    trial: int
    gamma: np.ndarray
    """As the solver's; NaN for a failure."""
    failure: str


class CellOutcome(DrawnOutcome):
    def __init__(self, store: Store) -> None:
        self.overlays: dict[str, Spectrum] = {}
        self.opinions: dict[int, Opinion] = {}
        """Of the verifier that ran last, by trial."""
        for batch in store.batches(CHECKED):
            opinion = Opinion._make(
                batch[k] if k == "gamma" else batch[k].item() for k in Opinion._fields
            )
            if next(iter(self.opinions.values()), opinion).digest != opinion.digest:
                self.opinions.clear()
            self.opinions[opinion.trial] = opinion

    @abstractmethod
    def solved(self, trial: int) -> Solved:
        """What a verifier is given, and is compared with."""

    @abstractmethod
    def _judged(self, trial: int, gamma: np.ndarray) -> Row:
        """The trial's main figures, if its cells' Γ were this."""

    def _curves(self, trial: int) -> dict[str, Spectrum]:
        """The solver's, for a plot."""
        solved = self.solved(trial)
        return _by_cell("solver", solved.freq_hz, solved.gamma)

    def verifier_figures(self, trial: int) -> Row:
        if not (opinion := self.opinions.get(trial)) or opinion.failure:
            return {"verifier_failure": opinion.failure} if opinion else {}
        figures = self._judged(trial, opinion.gamma)
        figures["difference"] = float(abs(opinion.gamma - self.solved(trial).gamma).max())
        return {f"verifier_{key}": each for key, each in figures.items()}

    def write_opinion(self, path: Path, trial: int) -> None:
        if (opinion := self.opinions.get(trial)) and not opinion.failure:
            for k, gamma in enumerate(opinion.gamma):
                name = f"cell{str(k) * (len(opinion.gamma) > 1)}_verifier.csv"
                write_text(path / name, cell_csv(self.solved(trial).freq_hz, gamma))

    def beside_the_solver(self) -> Row:
        """For the report: the best design under the verifier's spectra and the user's own."""
        best, shown = self.reported()[0], dict(self.overlays)
        curves, differences = self._curves(best), []
        for label, overlay in self.overlays.items():
            found = [(difference_db(overlay, each), name) for name, each in curves.items()]
            differences += [(label, *min(found))] if found[0][0] is not None else []
        if (opinion := self.opinions.get(best)) and not opinion.failure:
            shown |= _by_cell(opinion.label, self.solved(best).freq_hz, opinion.gamma)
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
        verifier = {"verifier": [*self.opinions.values()][-1].label} if self.opinions else {}
        return {**self.search_effort(store, attempts), "learning": rounds, **verifier}


def _by_cell(source: str, freq_hz: np.ndarray, gamma: np.ndarray) -> dict[str, Spectrum]:
    freq_hz, first = np.unique(freq_hz.round(), return_index=True)
    return {
        source + f", cell {k}" * (len(gamma) > 1): Spectrum(freq_hz, each[first], True)
        for k, each in enumerate(gamma)
    }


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
