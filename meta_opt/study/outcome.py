"""What each kind of study makes of its stored batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import InputError
from meta_opt.geometry.stack import Stack
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.report.plots import rendered
from meta_opt.study.job_trials import SAME_AS, job_trials
from meta_opt.study.kinds import part_of
from meta_opt.study.searching import stored_chunks
from meta_opt.study.settings import PREDICTED
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store
from meta_opt.study.trials import published_searches

Row = dict[str, Any]


class Solved(NamedTuple):
    """A trial's whole cells, and the solver's Γ ``(cells, n_freq)``."""

    cells: np.ndarray
    stack: Stack
    freq_hz: np.ndarray
    gamma: np.ndarray


class StoredSearch(NamedTuple):
    """One optimiser's evaluations, with the names that the stored arrays lack."""

    labels: Row
    """What tells it from the study's other searches. The key ``run`` holds its number."""
    variables: Sequence[str]
    choices: Mapping[str, Sequence[Any]]
    """The values of each variable that is stored as an index."""
    figures: Sequence[str]
    """The names of the objectives, and then of the constraints' excesses."""
    chunks: Iterable[Evaluations]

    def columns(self) -> Row:
        """A column for each label, variable and figure, and one for the failures."""
        whole = Evaluations.joined(self.chunks)
        columns = {**self.labels, **dict(zip(self.variables, whole.x.T, strict=True))}
        for name, values in self.choices.items():
            columns[name] = np.take(values, columns[name].astype(int), mode="clip")
        figures = dict(zip(self.figures, whole.values.T, strict=False))
        return {**columns, **figures, "failure": whole.failure}


class Outcome(ABC):
    """A study's results, as its kind presents them.

    It reads the study's stored batches when it is made. It never loads a model or a user's code.
    """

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

    def solved(self, trial: int) -> Solved:
        """The trial's cells and their spectra. Raises `InputError` for a kind that has none."""
        raise InputError("this study's results are not cells, so they have no patterns or Γ")

    def picture(self, trial: int) -> Figure:
        """The trial's figure. Raises `InputError` for a kind that draws none."""
        raise InputError("this study's results have no plots of their own; see its report")

    def table(self, trial: int) -> str:
        """The trial's curves as CSV. Raises `InputError` for a kind that has none."""
        raise InputError("this study's results have no spectra of their own")

    def searches(self, store: Store) -> Iterator[StoredSearch]:
        """The searches that have begun. Their chunks are read only when they are used."""
        study, inputs = store.study(), store.inputs()
        kinds = study.trial_kinds[:-1]
        for number, kind in enumerate(kinds):
            is_alone = len(kinds) == 1  # then it may have a round for each round of learning
            if not (keys := store.keys(PREDICTED, None if is_alone else number)):
                continue
            width = store.batch(keys[0])["x"].shape[1]
            problem, _ = part_of(study.problem, "trials").searched(study, number, inputs, width)
            figures = [each.name for each in problem.objectives]
            figures += [f"{name}_excess" for name in problem.constraints]
            yield StoredSearch(
                {} if is_alone else {"run": number, "search": kind},
                problem.space.names,
                problem.space.choices,
                [f"{PREDICTED}_{name}" for name in figures],
                map(Evaluations.of, map(store.batch, keys)),
            )

    def evaluations(self, store: Store, run: int | None) -> list[Any]:
        """Tables for pandas, by columns or by rows: one for each search, or for the search `run`.

        A study with no search has one table, of its trials.
        """
        if searches := list(self.searches(store)):
            return [each.columns() for each in searches if run in (None, each.labels.get("run", 0))]
        published = self.published(store)[0]
        names = [each.name for each in published.objectives]
        rows = [
            {
                **each.params,
                **dict(zip(names, each.values or [np.nan] * len(names), strict=True)),
                "failure": each.attributes.get("failure", ""),
            }
            for each in published.trials
        ]
        return [] if run else [rows]

    def read_folder(self, folder: Path) -> None:  # noqa: B027
        """Take in whatever else the study's folder keeps for its report."""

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
        """The name of the trial's folder."""
        return f"trial-{trial:04d}"

    def extra_files(self) -> Mapping[str, str | bytes]:
        """Any other files of the output folder, by their paths in it."""
        return {}

    def export(self, store: Store, path: Path, trial: int) -> None:  # noqa: B027
        """More files of a trial that a user asks for by its number."""


class DrawnOutcome(Outcome):
    """The results of a study whose trials are designs that the solver verified."""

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
        """The summary's counts of evaluations, where the solver was given `attempts` designs."""
        predicted, failures = 0, Counter[str]()
        for chunk in stored_chunks(store):
            predicted += len(chunk.x)
            failures.update(chunk.failure[chunk.failure != ""].tolist())
        verified = len(self.rows)
        counts = {"predicted": predicted, "verified": verified, "failed": attempts - verified}
        return {"evaluations": counts, "failed_predictions": dict(failures.most_common(10))}
