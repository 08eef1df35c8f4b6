"""Which study an output folder belongs to, so that two are never mixed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import inherit, is_recorded, output_folder, protecting_inputs, write_text
from meta_opt.geometry.catalogue import CATALOGUE, EARLIER_CATALOGUE
from meta_opt.study.database import DATABASE_FILE, storage_url
from meta_opt.study.settings import StackStudy, Study
from meta_opt.study.store import Store, open_store

SETTINGS_FILE = "study.resolved.yaml"
REPORT_FILE, SUMMARY_FILE, DESIGNS_FOLDER = "report.html", "summary.json", "designs"
AUTO_MODEL_FOLDER, LEARNT_MODEL_FOLDER = "auto-model", "learnt-model"
BEST_RECIPE_FILE, SPREAD_FILE = "best_recipe.yaml", "spread.csv"
FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER = "figures", "tables", "iohprofiler"
_RENEWED = (
    *(REPORT_FILE, SUMMARY_FILE, BEST_RECIPE_FILE, SPREAD_FILE, "trials.csv", "overlays/*.csv"),
    *(f"{name}/**/*" for name in (DESIGNS_FOLDER, AUTO_MODEL_FOLDER, LEARNT_MODEL_FOLDER)),
    *(f"{name}/**/*" for name in (FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER)),
)


def _stored_study(folder: Path) -> Study:
    with protecting_inputs():  # the folder's own state, which a raised budget replaces
        return Study.load(folder / SETTINGS_FILE)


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

    found = [path for pattern in _RENEWED for path in folder.glob(pattern)]
    return [*(path for path in found if not is_edited(path)), settings]


def as_begun(folder: Path, study: Study) -> Study:
    """`study`, with the catalogue's figures as they were when its run in `folder` began."""
    if not isinstance(study, StackStudy) or not (folder / SETTINGS_FILE).exists():
        return study
    stored = getattr(_stored_study(folder), "materials", {})
    earlier = {
        name: stock
        for name, stock in EARLIER_CATALOGUE.items()
        if stored.get(name) == stock and study.materials.get(name) == CATALOGUE[name]
    }
    if earlier:
        warnings.warn(
            f"{folder} goes on with the figures that it began with for {', '.join(earlier)}; "
            "for the makers' design values, use another --out",
            InputWarning,
            stacklevel=2,
        )
    return study.model_copy(update={"materials": study.materials | earlier})


def check_folder(folder: Path, study: Study) -> None:
    if (folder / SETTINGS_FILE).exists():
        message = f"{folder} holds a different study; use another --out"
        study.refuse_unless_grown(_stored_study(folder), message)
        return
    for name in (
        REPORT_FILE,
        SUMMARY_FILE,
        DESIGNS_FOLDER,
        AUTO_MODEL_FOLDER,
        LEARNT_MODEL_FOLDER,
        BEST_RECIPE_FILE,
        *(FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER) * (study.problem == "compare"),
        *(SPREAD_FILE,) * (study.problem == "uncertainty"),
    ):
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
