import json
import os

import hypothesis
import optuna
import pytest
from filelock import FileLock
from support import SMALL_STUDY, TINY_SHEET, toy_study

from meta_opt.collector import collect_seldom

collect_seldom()
# Two tests run at once, and a thread that spins while it waits would take the other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.WARNING)


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that both workers end together."""
    items.sort(key=lambda item: item.path.parent.name not in ("networks", "study", "workers"))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("META_OPT_CACHE", str(folder))
        yield folder


@pytest.fixture
def unreported(monkeypatch):
    """For tests of a study's bookkeeping: it assesses nothing, and draws nothing."""
    from meta_opt.problems.refinement.rounds import Refinement
    from meta_opt.study.design import files, outcome

    plan = Refinement.plan

    def without_assessing(self, number, *given):
        return [] if self.rounds[number] == "assess" else plan(self, number, *given)

    monkeypatch.setattr(Refinement, "plan", without_assessing)
    monkeypatch.setattr(outcome.DesignOutcome, "page", lambda *_: "")
    monkeypatch.setattr(files, "write_fabrication", lambda *_: "")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id, cache):
    """Gives a folder that `make` has filled, in this worker or in another."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def folder(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                (root / name).mkdir(exist_ok=True)
                make(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def toy_run(made_once):
    """The study file and folder of a finished toy comparison. Tests must not change them."""
    from meta_opt.study.run import run_study
    from meta_opt.study.settings import Study

    folder = made_once("toy", lambda into: run_study(Study.find(toy_study(into)), into / "out"))
    return folder / "toy.yaml", folder / "out"


@pytest.fixture(scope="session")
def small_run(made_once):
    """The folder and summary of a finished small study. Tests must not change it."""
    from meta_opt.study.run import run_study
    from meta_opt.study.settings import Study

    def make(folder):
        summary = run_study(Study.find("rcs_pair.yaml", SMALL_STUDY), folder)
        (folder.parent / "returned.json").write_text(json.dumps(summary))

    folder = made_once("a {folder} 50% #1?", make)
    return folder, json.loads((folder.parent / "returned.json").read_text())


@pytest.fixture(scope="session")
def tiny_sheet(made_once):
    """The folder of a trained model of four crosses. Tests must not change it."""
    from meta_opt.networks.sheets.recipe import SheetRecipe
    from meta_opt.networks.training import train_model

    recipe = SheetRecipe.find("flexible-crosses", TINY_SHEET)
    return made_once("sheet", lambda into: train_model(recipe, into))
