import os

import hypothesis
import optuna
import pytest
from support import SMALL_STUDY, TINY_SHEET, toy_study

# Two tests run at once, and a thread that spins while it waits would take the other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.WARNING)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("META_OPT_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """The study file and folder of a finished toy comparison. Tests must not change them."""
    from meta_opt.study.run import run_study
    from meta_opt.study.settings import Study

    file = toy_study(tmp_path_factory.mktemp("toy"))
    run_study(Study.find(file), file.parent / "out")
    return file, file.parent / "out"


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """The folder and summary of a finished small study. Tests must not change it."""
    from meta_opt.study.run import run_study
    from meta_opt.study.settings import Study

    folder = tmp_path_factory.mktemp("study") / "a {folder} 50% #1?"
    return folder, run_study(Study.find("rcs_pair.yaml", SMALL_STUDY), folder)


@pytest.fixture(scope="session")
def tiny_sheet(tmp_path_factory, cache):
    """The folder of a trained model of four crosses. Tests must not change it."""
    from meta_opt.networks.sheets.recipe import SheetRecipe
    from meta_opt.networks.training import train_model

    folder = tmp_path_factory.mktemp("sheet")
    train_model(SheetRecipe.find("flexible-crosses", TINY_SHEET), folder)
    return folder
