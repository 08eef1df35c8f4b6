"""Running or resuming a study of any kind."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from meta_opt.files import sole_writer
from meta_opt.progress import Progress, quietly
from meta_opt.study.folder import as_begun, check_folder, mark_folder
from meta_opt.study.kinds import part_of
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import being_written, check_own_database, storage_url
from meta_opt.study.storage.store import Setup, open_store

_WHOLE_STUDY = 0  # the lock's key


def prepare_study(study: Study, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing. The result may train a model."""
    return part_of(study.problem, "run").prepare(study, out, progress)


def run_study(
    study: Study,
    out: Path | str | None = None,
    storage: str | None = None,
    progress: Progress = quietly,
) -> dict[str, Any]:
    """Run or resume `study`, write its results into `out`, and return its summary.

    `storage` is a SQLAlchemy URL; the default is ``out/study.db``. On PostgreSQL, several
    processes may run one comparison together, into one folder or several.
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
            from meta_opt.study.results import write_results

            with in_turn():
                return write_results(store, out, progress)
