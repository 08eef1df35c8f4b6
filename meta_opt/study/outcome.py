"""What each kind of study makes of its stored batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from meta_opt.report.plots import rendered
from meta_opt.study.job_trials import SAME_AS, job_trials
from meta_opt.study.searching import stored_chunks
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store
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
