"""Which study an output folder belongs to, so that two are never mixed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import inherit, is_recorded, output_folder, protecting_inputs, write_text
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import DATABASE_FILE, storage_url
from meta_opt.study.storage.store import Store, open_store

SETTINGS_FILE = "study.resolved.yaml"
REPORT_FILE, SUMMARY_FILE, DESIGNS_FOLDER = "report.html", "summary.json", "designs"


def _stored_study(folder: Path) -> Study:
    with protecting_inputs():  # the folder's own state, which a raised budget replaces
        return Study.load(folder / SETTINGS_FILE).as_stored()


def _outputs(study: Study) -> tuple[str, ...]:
    return REPORT_FILE, SUMMARY_FILE, DESIGNS_FOLDER, *study.outputs


def _earlier_files(folder: Path) -> list[Path]:
    """The results in a study's folder that has no record, as releases up to 0.6 left it.

    They wrote the summary last, so a design's file that is newer counts as edited, and stays.
    """
    settings, summary = folder / SETTINGS_FILE, folder / SUMMARY_FILE
    if not settings.exists() or is_recorded(settings):
        return []

    def is_edited(path: Path) -> bool:
        is_of_a_design = path.is_relative_to(folder / DESIGNS_FOLDER) and summary.exists()
        return is_of_a_design and path.lstat().st_mtime_ns > summary.stat().st_mtime_ns

    names = (*_outputs(_stored_study(folder)), "trials.csv")
    patterns = (*names, *(f"{name}/**/*" for name in names), "overlays/*.csv")
    found = [path for pattern in patterns for path in folder.glob(pattern)]
    return [*(path for path in found if not is_edited(path)), settings]


def as_begun(folder: Path, study: Study) -> Study:
    """`study`, with its defaults as they were when its run in `folder` began."""
    is_new = not (folder / SETTINGS_FILE).exists()
    return study if is_new else study.as_begun(_stored_study(folder), folder)


def check_folder(folder: Path, study: Study) -> None:
    if (folder / SETTINGS_FILE).exists():
        message = f"{folder} holds a different study; use another --out"
        study.refuse_unless_grown(_stored_study(folder), message)
        return
    for name in _outputs(study):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and would be overwritten; use another --out")


def mark_folder(folder: Path, study: Study) -> None:
    """Make `folder` this study's. The caller holds it as its `sole_writer`."""
    check_folder(folder, study)
    inherit(_earlier_files(folder))
    if not (folder / SETTINGS_FILE).exists() or _stored_study(folder) != study:
        write_text(folder / SETTINGS_FILE, study.to_yaml())


@contextmanager
def open_folder(folder: Path, storage: str | None) -> Iterator[Store]:
    """The store of a study that has begun. Creates nothing.

    Meanwhile `folder` is an `output_folder`: what is written there spares edited files.
    """
    if not (folder / SETTINGS_FILE).is_file():
        raise InputError(f"{folder}: not a study's output folder (it has no {SETTINGS_FILE})")
    if storage is None and not (folder / DATABASE_FILE).is_file():
        raise InputError(
            f"{folder} has no {DATABASE_FILE}; give the --storage that the study ran with"
        )
    with (
        open_store(storage_url(folder, storage), _stored_study(folder).name) as store,
        output_folder(folder, partial(_earlier_files, folder)),
    ):
        store.study()
        yield store
