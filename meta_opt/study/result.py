"""A study's results as objects: its designs, its evaluations and its Optuna studies."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
from matplotlib.figure import Figure

from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import output_folder
from meta_opt.geometry.stack import Stack
from meta_opt.report.plots import save_figure
from meta_opt.study.folder import open_folder
from meta_opt.study.outcome import Outcome
from meta_opt.study.results import outcome_of, read_results, result_trial
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import Locks
from meta_opt.study.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

_PICTURE_KINDS = ("png", "svg", "pdf")


class Design:
    """One result of a study: usually cells on a stack, as the solver verified them.

    In other kinds of study it is a sheet's shape, a trained model, a point or an optimiser's run.
    Those have `figures` and `export`. Asking one for cells that it lacks raises `InputError`.

    Attributes:
        trial: Its number, as in the report and in `StudyResult.design`.
        figures: Its figures by name, as in the summary and in ``trials.csv``.
    """

    def __init__(self, result: StudyResult, outcome: Outcome, trial: int) -> None:
        self._result, self._outcome = result, outcome
        self.trial: int = trial
        self.figures: dict[str, Any] = dict(outcome.rows[trial])

    def __repr__(self) -> str:
        return f"Design({self.figures})"

    @property
    def patterns(self) -> np.ndarray:
        """Whole cells ``(cells, N, N)``; with several films, ``(cells, films, N, N)``."""
        cells = self._outcome.solved(self.trial).cells.copy()
        return cells[:, 0] if cells.shape[1:-2] == (1,) else cells

    @property
    def stack(self) -> Stack:
        """The period and the layers, with the films that were chosen."""
        return self._outcome.solved(self.trial).stack

    @property
    def freq_hz(self) -> np.ndarray:
        """The frequencies of `gamma`."""
        return self._outcome.solved(self.trial).freq_hz.copy()

    @property
    def gamma(self) -> np.ndarray:
        """Each cell's co-polarised reflection at normal incidence: ``(cells, n_freq)``."""
        return self._outcome.solved(self.trial).gamma.copy()

    @property
    def spectra(self) -> "pd.DataFrame":  # noqa: UP037
        """Its curves, such as the RCS reduction against frequency, as its CSV file has them."""
        import pandas as pd

        return pd.read_csv(StringIO(self._outcome.table(self.trial)))

    def plot(self, file: Path | str | None = None) -> Figure:
        """Draw it as the report does.

        Args:
            file: A ``.png``, ``.svg`` or ``.pdf`` file to write as well.

        Returns:
            The matplotlib figure.

        Raises:
            InputError: If `file` has another suffix, or exists and is not our unchanged output.
        """
        figure = self._outcome.picture(self.trial)
        if file is not None:
            if (kind := Path(file).suffix[1:].lower()) not in _PICTURE_KINDS:
                raise InputError(f"{file}: the name must end in .png, .svg or .pdf")
            save_figure(figure, Path(file), kind)
        return figure

    def export(self, folder: Path | str) -> Path:
        """Write the files that ``study export`` does: patterns, layouts, spectra and the stack.

        Args:
            folder: Created if it is missing. Your own and edited files there stay, with a warning.

        Returns:
            The folder.

        Raises:
            OSError: If the folder cannot be made.
        """
        folder = Path(folder)
        with self._result._store() as store, output_folder(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._outcome.write_design(folder, self.trial)
            self._outcome.export(store, folder, self.trial)
        return folder


class StudyResult(dict[str, Any]):
    """What `run_study` and `load_result` return. As a dict, it is the study's ``summary.json``.

    Attributes:
        folder: The study's output folder.
    """

    def __init__(
        self,
        summary: Mapping[str, Any],
        folder: Path,
        storage: str | None = None,
        outcome: Outcome | None = None,
    ) -> None:
        super().__init__(summary)
        self.folder: Path = folder.absolute()
        self._storage = storage
        if outcome:
            self._outcome = outcome

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy reads the database again when it is asked for more than the summary."""
        return type(self), (dict(self), self.folder, self._storage)

    def _store(self) -> AbstractContextManager[Store]:
        return open_folder(self.folder, self._storage)

    @cached_property
    def _outcome(self) -> Outcome:
        with self._store() as store:
            return outcome_of(store)

    @cached_property
    def study(self) -> Study:
        """The settings that it ran with."""
        with self._store() as store:
            return store.study()

    @property
    def designs(self) -> list[Design]:
        """Those that the report shows, best first."""
        return [Design(self, self._outcome, trial) for trial in self._outcome.reported()]

    @property
    def best(self) -> Design:
        """The first of `designs`."""
        return self.designs[0]

    @property
    def table(self) -> "pd.DataFrame":  # noqa: UP037
        """The figures of every design, reported or not: best first, and indexed by trial."""
        import pandas as pd

        return pd.DataFrame(list(self._outcome.rows.values())).set_index("trial")

    def design(self, trial: int) -> Design:
        """Any design, reported or not.

        Args:
            trial: Its number, from the index of `table`.

        Returns:
            The design.

        Raises:
            InputError: If no such trial has a result.
        """
        return Design(self, self._outcome, result_trial(self.study, self._outcome, trial))

    def evaluations(self, run: int | None = None) -> "pd.DataFrame":  # noqa: UP037
        """Every point that the study's optimisers evaluated, in order.

        A study that has no cheap search, such as a tuning, gives all its trials.

        Args:
            run: The one search to read, where there are several: a comparison's run, say.

        Returns:
            A row for each point. The columns are the variables under their own names, the
            objectives, and `failure`: the reason, or empty text. A surrogate's figures begin with
            ``predicted_``. Where there are several searches, the first columns tell them apart.

        Raises:
            InputError: If there is no such run.
        """
        import pandas as pd

        with self._store() as store:
            frames = list(map(pd.DataFrame, self._outcome.evaluations(store, run)))
        if not frames:
            raise InputError(f"{self.folder} holds no run {run}")
        return pd.concat(frames, ignore_index=True)

    def optuna_study(self, kind: str | None = None) -> optuna.Study:
        """The trials that the dashboard shows, for Optuna's plots and analyses.

        Args:
            kind: A key of ``result["optuna_studies"]``. By default the first, which holds the
                study's verified results.

        Returns:
            A copy in memory, so nothing that is done to it reaches the study's database.

        Raises:
            InputError: If the study has no trials of that kind.
        """
        with self._store() as store:
            by_kind = {each.kind: each for each in self._outcome.published(store)}
        kind = kind or next(iter(by_kind))
        if kind not in by_kind:
            raise InputError(f"the study has no trials of '{kind}'; {did_you_mean(kind, by_kind)}")
        scratch = optuna.storages.RDBStorage("sqlite://")
        try:
            copy = Store(scratch.engine, store.name, Locks(scratch.engine, store.name))
            copy.publish(by_kind[kind].with_status(self["finished"]))
            name, memory = copy.optuna_name(kind), optuna.storages.InMemoryStorage()
            optuna.copy_study(from_study_name=name, from_storage=scratch, to_storage=memory)
        finally:
            scratch.remove_session()
            scratch.engine.dispose()
        return optuna.load_study(study_name=name, storage=memory)


def load_result(folder: Path | str, storage: str | None = None) -> StudyResult:
    """Open a study of any kind and from any release. It writes nothing, and runs no user's code.

    Args:
        folder: The study's output folder.
        storage: The SQLAlchemy URL that the study ran with, if it had one.

    Returns:
        The results so far. ``result["finished"]`` says whether the study has ended.

    Raises:
        InputError: If `folder` holds no study.
        MetaOptError: If the study has no result yet, or its database cannot be read.
    """
    with open_folder(Path(folder), storage) as store:
        outcome, summary, _ = read_results(store)
    return StudyResult(summary, Path(folder), storage, outcome)
