"""No command replaces its input, a file that the user did not name, or an edited one."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from support import DATA, TINY_MODEL, TINY_SHEET, as_options, in_process, random_cell

from meta_opt.datasets.hdf5 import describe_dataset
from meta_opt.errors import InputWarning
from meta_opt.files.record import RECORD_FILE
from meta_opt.formats.patterns import write_pattern
from meta_opt.geometry.stack import DEFAULT_STACK

MESH = ["target", "mesh", "flexible-crosses", *as_options(TINY_SHEET), "--out", "m.obj"]
BATCH = ["dataset", "export", "default", "--out", "batch", "--count"]
GENERATE = ["dataset", "generate", "default", *as_options(TINY_MODEL), "--out", "d.h5", "--count"]
EXPORT = ["array", "export", "c.txt", "c.txt", "--panel", "2x2", "--supercell", "1", "--out"]
RCS = ["array", "rcs", "c.txt", "c.txt", "--ghz", "6", "--supercell", "1", "--accuracy", "draft"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder with a cell in three formats, and a stack."""
    monkeypatch.chdir(tmp_path)
    cell = random_cell(1, 1, n=4)
    write_pattern("c.txt", cell)
    Image.fromarray(cell).save("c.png")
    (tmp_path / "s.yaml").write_text(DEFAULT_STACK.to_yaml())
    succeeds("cell", "export", "c.txt", "--out", "c.gds")
    return tmp_path


def contents(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def succeeds(*words):
    result = in_process(*words)
    assert result.returncode == 0, result.stderr


def refusal(folder, *words):
    """The one line of a command that has changed nothing."""
    before, result = contents(folder), in_process(*words)
    assert (result.returncode, result.stdout) == (1, "") and contents(folder) == before
    (line,) = result.stderr.splitlines()
    return line


def edit(path):
    path.write_text(text := path.read_text() + "# mine\n")
    return text


@pytest.mark.parametrize(
    "words",
    [
        [*RCS, "--stack", "s.yaml", "--orders", "s.yaml"],
        [*RCS, "--orders", "c.txt"],
        ["array", "rcs", "c.png", "c.png", "--plot", "c.png"],
        ["array", "pattern", "c.png", "c.txt", "--plot", "folder/../c.png"],
        ["array", "export", "c.gds", "c.gds", "--out", "c.gds"],
        ["cell", "export", "c.gds", "--out", "c.gds"],
        ["cell", "export", "link.gds", "--out", "c.gds"],
    ],
)
def test_an_input_is_refused_as_the_output(here, words):
    (here / "folder").mkdir()
    (here / "link.gds").symlink_to("c.gds")
    assert "is an input of this command" in refusal(here, *words)


@pytest.mark.parametrize(
    ("words", "theirs"),
    [
        (MESH, "m.materials.yaml"),
        (MESH, "m.obj"),
        ([*EXPORT, "p.gbr"], "p-profile.gbr"),
        ([*EXPORT, "out"], "out/rules.txt"),
        ([*EXPORT, "out"], "out/stack.svg"),
        ([*EXPORT, "out"], "out/layout/supercell1.gbr"),
        (["cell", "export", "c.txt", "--out", "check.py"], "check.py"),
        ([*BATCH, "2"], "batch/stack.yaml"),
    ],
)
def test_a_users_file_and_an_edit_stop_the_command_and_our_own_output_does_not(here, words, theirs):
    path = here / theirs
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    assert path.name in refusal(here, *words)
    path.unlink()
    succeeds(*words)
    succeeds(*words)
    edit(path)
    assert path.name in refusal(here, *words)


def test_an_export_with_other_options_leaves_no_stale_layout(here):
    succeeds(*EXPORT, "out")
    (here / "out/layout/notes.txt").write_text("mine")
    (here / "out").rename(here / "moved")
    succeeds(*EXPORT, "moved", "--panel", "1x1")
    assert "Checked on the whole 8 x 8 mm" in (here / "moved/rules.txt").read_text()
    assert not (here / "moved/layout/panel-profile.gbr").exists()
    assert (here / "moved/layout/notes.txt").exists()


def test_a_batch_replaces_an_earlier_one_unless_it_has_spectra(here):
    succeeds(*BATCH, "3")
    succeeds(*BATCH, "2")
    assert len(list(here.glob("batch/*.gds"))) == 2
    (here / "batch/cell_000001.s1p").write_text("mine")
    assert "cell_000001.s1p" in refusal(here, *BATCH, "2")


def test_a_dataset_grows_anywhere_and_spares_what_a_user_added(here, monkeypatch):
    (here / "d.h5.parts/empty").mkdir(parents=True)
    (here / "d.h5.parts/notes.h5").write_text("mine")
    succeeds(*GENERATE, "1")
    assert sorted(each.name for each in here.glob("d.h5.parts/[!.]*")) == ["empty", "notes.h5"]
    shutil.rmtree(here / "d.h5.parts")
    monkeypatch.setenv("META_OPT_CACHE", str(here / "second machine"))
    succeeds(*GENERATE, "2")
    assert describe_dataset("d.h5")[1] == 2 and not (here / "d.h5.parts").exists()
    with h5py.File("d.h5", "a") as file:
        file["mine"] = np.arange(3)
    assert "has changed since" in refusal(here, *GENERATE, "3")
    monkeypatch.setenv("META_OPT_CACHE", str(here / "third machine"))
    assert "no record" in refusal(here, *GENERATE, "3")


@pytest.mark.slow
def test_a_study_keeps_edits_and_names_them_in_one_line(small_run, tmp_path):
    out = shutil.copytree(small_run[0], tmp_path / "out")
    design = out / small_run[1]["designs"][0]["path"]
    edits = {name: edit(design / name) for name in ("stack.yaml", "cell0.txt", "cell0_openems.py")}
    (out / "report.html").unlink()
    for words in (["report", out], ["run", out / "study.resolved.yaml", "--out", out]):
        with pytest.warns(InputWarning) as caught:
            succeeds("study", *words)
        (line,) = (str(each.message) for each in caught if each.category is InputWarning)
        for name, text in edits.items():
            assert (design / name).read_text() == text and str(design / name) in line
    assert (out / "report.html").exists() and not (out / "earlier-release").exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "run"])
def test_a_study_without_a_record_is_renewed_and_loses_nothing(toy_run, tmp_path, command):
    out = shutil.copytree(toy_run[1], tmp_path / "out")
    (out / RECORD_FILE).unlink()
    points, summary = next(out.glob("designs/*/points.csv")), out / "summary.json"
    texts = [edit(each) for each in (out / "report.html", summary, points)]
    os.utime(points, (summary.stat().st_mtime + 60,) * 2)
    words = [out] if command == "report" else [toy_run[0], "--out", out]
    with pytest.warns(InputWarning):
        succeeds("study", command, *words)
    kept = [out / "earlier-release/report.html", out / "earlier-release/summary.json", points]
    assert [each.read_text() for each in kept] == texts
    assert json.loads(summary.read_text())["designs"]
    assert "# mine" not in (out / "report.html").read_text()


def test_a_stored_study_is_renewed_once(tmp_path):
    out = shutil.copytree(DATA / "format3" / "comparison", tmp_path / "out")
    (out / "summary.json").write_text("{}")
    with pytest.warns(InputWarning, match="earlier-release"):
        succeeds("study", "report", out)
    succeeds("study", "report", out)
    assert contents(out / "earlier-release") == {out / "earlier-release/summary.json": b"{}"}
