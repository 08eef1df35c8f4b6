"""Running or resuming a study of any kind."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from meta_opt.files import sole_writer
from meta_opt.progress import Progress, quietly
from meta_opt.study.folder import as_begun, check_folder, mark_folder
from meta_opt.study.kinds import part_of
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import being_written, check_own_database, storage_url
from meta_opt.study.storage.store import Setup, open_store

if TYPE_CHECKING:
    from meta_opt.study.result import StudyResult

_WHOLE_STUDY = 0  # the lock's key


def prepare_study(study: Study, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuse a study that cannot run. The returned function sets it up, and may train a model."""
    return part_of(study.problem, "run").prepare(study, out, progress)


def run_study(
    study: Study,
    out: Path | str | None = None,
    storage: str | None = None,
    progress: Progress = quietly,
) -> "StudyResult":  # noqa: UP037  # so that inspect.signature works without the import
    """Run a study, or resume it, and write its report, summary and designs.

    Args:
        study: The study. To go on with a finished one, raise its budget.
        out: The output folder. By default, ``runs/NAME``.
        storage: A SQLAlchemy URL, in place of ``out/study.db``. On PostgreSQL, several processes
            may run one comparison together, into one folder or several.
        progress: Is called with the stage's name, the steps done and the steps in all.

    Returns:
        The results, as `load_result` gives them. They can also be read as the summary's dict.

    Raises:
        InputError: If the study cannot run, or `out` holds another study or is in use.
        MetaOptError: If every evaluation failed, or the database cannot be written.
    """
    out = Path(out or study.default_folder)
    study = as_begun(out, study)
    with open_store(storage_url(out, storage), study.name) as store:
        is_shared = study.is_shareable and store.locks.are_real

        def in_turn() -> AbstractContextManager[None]:
            return sole_writer(out, wait=True) if is_shared else nullcontext()

        check_folder(out, study)
        if storage is None:
            check_own_database(out)
        build = prepare_study(study, out, progress)
        with nullcontext() if is_shared else sole_writer(out):
            if not is_shared and not store.locks.claim(_WHOLE_STUDY):
                raise being_written(study.name)
            store.check(study)
            setup = build()
            store.begin(study, setup)
            with in_turn():
                mark_folder(out, study)
            setup.work(store)
            store.finish()
            from meta_opt.study.result import StudyResult
            from meta_opt.study.results import write_results

            with in_turn():
                outcome, summary, _ = write_results(store, out, progress)
    return StudyResult(summary, out, storage, outcome)
