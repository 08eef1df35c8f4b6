"""Which study an output folder belongs to, so that two are never mixed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.study.database import DATABASE_FILE, storage_url
from meta_opt.study.settings import Study
from meta_opt.study.store import Store, open_store

SETTINGS_FILE = "study.resolved.yaml"
REPORT_FILE, SUMMARY_FILE, DESIGNS_FOLDER = "report.html", "summary.json", "designs"
AUTO_MODEL_FOLDER, LEARNT_MODEL_FOLDER = "auto-model", "learnt-model"
BEST_RECIPE_FILE, SPREAD_FILE = "best_recipe.yaml", "spread.csv"
FIGURES_FOLDER, TABLES_FOLDER, IOH_FOLDER = "figures", "tables", "iohprofiler"


def check_folder(folder: Path, study: Study) -> None:
    if (folder / SETTINGS_FILE).exists():
        message = f"{folder} holds a different study; use another --out"
        study.refuse_unless_grown(Study.load(folder / SETTINGS_FILE), message)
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
    check_folder(folder, study)
    write_text(folder / SETTINGS_FILE, study.to_yaml())


@contextmanager
def open_folder(folder: Path, storage: str | None) -> Iterator[Store]:
    """The store of a study that has begun. Creates nothing."""
    if not (folder / SETTINGS_FILE).is_file():
        raise InputError(f"{folder}: not a study's output folder (it has no {SETTINGS_FILE})")
    if storage is None and not (folder / DATABASE_FILE).is_file():
        raise InputError(
            f"{folder} has no {DATABASE_FILE}; give the --storage that the study ran with"
        )
    with open_store(storage_url(folder, storage), Study.load(folder / SETTINGS_FILE).name) as store:
        store.study()
        yield store
