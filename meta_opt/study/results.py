"""From the database to the files that a user opens: summary, report, tables and layouts."""

import contextlib
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import remove_own, write_bytes, write_text
from meta_opt.formats.spectrum_settings import Overlay
from meta_opt.formats.tables import table_csv
from meta_opt.progress import Progress, quietly
from meta_opt.study.folder import DESIGNS_FOLDER, REPORT_FILE, SUMMARY_FILE, open_folder
from meta_opt.study.kinds import part_of
from meta_opt.study.outcome import Outcome
from meta_opt.study.settings import Study
from meta_opt.study.storage.publishing import UNFINISHED, Published
from meta_opt.study.storage.store import Store

SUMMARY_VERSION = 2
TRIALS_FILE = "trials.csv"


class Results(NamedTuple):
    """What follows from a study's database."""

    outcome: Outcome
    summary: dict[str, Any]
    published: list[Published]


def outcome_of(store: Store) -> Outcome:
    """The stored study's results, as its kind reads them."""
    study = store.study()
    return part_of(study.problem, "outcome").outcome(study, store)


def report_study(
    folder: Path | str, storage: str | None = None, overlays: Sequence[Overlay] = ()
) -> dict[str, Any]:
    """Write a study's summary, report and designs again, from what its database holds.

    Args:
        folder: The study's output folder.
        storage: The SQLAlchemy URL that the study ran with, if it had one.
        overlays: Spectra to draw over the best design's. They join those that the folder keeps.

    Returns:
        The summary.

    Raises:
        MetaOptError: If `folder` holds no study, or the study has no result yet.
    """
    with open_folder(Path(folder), storage) as store:
        if overlays:
            store.study().add_overlays(Path(folder), overlays)
        return write_results(store, Path(folder)).summary


def export_study(
    folder: Path | str, trials: Sequence[int] = (), storage: str | None = None
) -> list[Path]:
    """Write a table of all trials' results, and the files of some trials.

    Args:
        folder: The study's output folder, which takes the files.
        trials: Their numbers. By default, the reported ones.
        storage: The SQLAlchemy URL that the study ran with, if it had one.

    Returns:
        The table's path, and then each trial's folder.

    Raises:
        MetaOptError: If `folder` holds no study, or one of `trials` has no result.
    """
    folder = Path(folder)
    with open_folder(folder, storage) as store:
        outcome, study = outcome_of(store), store.study()
        if not _is_finished(store.is_finished(), outcome, store):
            warnings.warn(UNFINISHED, InputWarning, stacklevel=2)
        trials = [result_trial(study, outcome, each) for each in trials]
        write_text(folder / TRIALS_FILE, table_csv(list(outcome.rows.values())))
        paths = [folder / _write_design(folder, outcome, k) for k in trials or outcome.reported()]
        for trial, path in zip(trials, paths, strict=False):
            outcome.export(store, path, trial)
    return [folder / TRIALS_FILE, *paths]


def result_trial(study: Study, outcome: Outcome, trial: int) -> int:
    """The trial that holds the results of `trial`. Raises `InputError` if it has none."""
    if (holder := outcome.standing_for(trial)) not in outcome.rows:
        last = max(outcome.rows)
        raise InputError(f"no {study.result_noun} {holder} has a result; the last is {last}")
    return holder


def read_results(store: Store) -> Results:
    """Work out a study's summary and Optuna trials. It writes nothing."""
    mark = store.is_finished()  # first, since a run may end while its results are read
    study, outcome = store.study(), outcome_of(store)
    is_finished = _is_finished(mark, outcome, store)
    published = outcome.published(store)
    kinds = [*(each.kind for each in published), *reversed(study.trial_kinds)]
    summary = {
        "format_version": SUMMARY_VERSION,
        "name": study.name,
        "problem": study.problem,
        "seed": study.seed,
        "finished": is_finished,
        "optuna_studies": {kind: store.optuna_name(kind) for kind in kinds},
        **outcome.summary(store),
        "designs": [
            {"path": _design_path(outcome, trial), **outcome.rows[trial]}
            for trial in outcome.reported()
        ],
    }
    return Results(outcome, summary, published)


def write_results(store: Store, folder: Path, progress: Progress = quietly) -> Results:
    """Publish the study's trials again, and write its designs, report and summary into `folder`."""
    progress("Writing the report", 0, 1)
    outcome, summary, published = results = read_results(store)
    for each in published:
        store.publish(each.with_status(summary["finished"]), keeps_others=not summary["finished"])
    outcome.read_folder(folder)
    for trial in outcome.reported():
        _write_design(folder, outcome, trial)
    _remove_unreported(folder, outcome)
    files = {each["path"]: _files_in(folder / each["path"]) for each in summary["designs"]}
    page = outcome.page({**summary, "files": files})
    for name, data in {**outcome.extra_files(), REPORT_FILE: page}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(folder / name, data.encode() if isinstance(data, str) else data)
    write_text(folder / SUMMARY_FILE, json.dumps(summary, indent=2) + "\n")
    progress("Writing the report", 1, 1)
    return results


def _is_finished(mark: bool | None, outcome: Outcome, store: Store) -> bool:
    return outcome.has_all_results(store) if mark is None else mark


def _remove_unreported(folder: Path, outcome: Outcome) -> None:
    """Our unchanged files of the designs that the last summary listed, and this one will not.

    `export_study` can write each again. Those that it cannot, from an outgrown budget, stay.
    """
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # no summary of ours
        last = json.loads((folder / SUMMARY_FILE).read_bytes())["designs"]
        paths = {each["path"] for each in last}
        for trial in {each["trial"] for each in last} - set(outcome.reported()):
            if (path := _design_path(outcome, trial)) in paths:
                remove_own(folder / path)


def _files_in(folder: Path) -> list[str]:
    """Relative paths, a folder's own files before those of its folders. None is hidden."""
    paths = [each.relative_to(folder) for each in folder.rglob("*") if each.is_file()]
    shown = [each for each in paths if not any(part.startswith(".") for part in each.parts)]
    return [each.as_posix() for each in sorted(shown, key=lambda each: (each.parent, each.name))]


def _design_path(outcome: Outcome, trial: int) -> str:
    return f"{DESIGNS_FOLDER}/{outcome.design_name(trial)}"


def _write_design(folder: Path, outcome: Outcome, trial: int) -> str:
    path = _design_path(outcome, trial)
    (folder / path).mkdir(parents=True, exist_ok=True)
    outcome.write_design(folder / path, trial)
    return path
