"""What a new user gets wrong ends in one line that says so, before any long work."""

import json
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import DATA, ROOT, in_process

BOMB = "".join(
    f"    {b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)
SCHEMA = ROOT / "studies" / "study.schema.json"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    for name, source in {
        "model": "format2/model",
        "study": "format2/inverse",
        "flipped": "format2/inverse",
    }.items():
        shutil.copytree(DATA / source, folder / name)
    shutil.copy(DATA / "format1" / "cells.h5", folder)
    for name in ("model/weights.safetensors", "study/study.db", "cells.h5"):
        (folder / name).write_bytes((data := (folder / name).read_bytes())[: len(data) // 2])
    with closing(sqlite3.connect(folder / "flipped" / "study.db")) as database, database:
        database.execute("update meta_opt_batches set arrays = substr(arrays, 1, 99)")
    texts = {
        "cell.txt": "1",
        "wide.txt": "0110\n0110\n0000",
        "sizes.csv": "GHz,dB\n6,-3\n7,-4",
        "bomb.yaml": "period_mm: 8\nlayers:\n- sheet_ohms:\n    a: &a 1\n" + BOMB,
        "loop.yaml": "target: &a [*a]",
        "long.obj": "v 0 0 0\nf" + " 1" * 10**6,
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


MISTAKES = {
    "study run rcs_pair --set band_hz=[6,18]": "did you mean band_ghz?",
    "study check rcs_pair --set population=64": "belongs under search",
    "study run rcs_par": "did you mean rcs_pair?",
    "study run rcs_pair --set model=defualt": "did you mean default?",
    "study run rcs_pair --set band_ghz=[6e9,18e9]": "is it in Hz?",
    "cell solve cell.txt --ghz 6000": "is it in MHz?",
    "study run new_stack --set stack.layers.0.thickness_mm=0.0045": "is it in metres?",
    "study run new_stack --set stack.layers.0.tan_delta=-0.01": "tan_delta: must be from 0",
    "study check new_stack --set band_ghz=[50,150]": "wavelengths",
    "array rcs cell.txt wide.txt --full-wave": "3 rows of 4 pixels",
    "surrogate train default --dataset cells.h5 --out new": "damaged",
    "dataset generate default --count 99999 --out cells.h5": "damaged",
    "study run rcs_pair --set model=model": "damaged",
    "study report study": "cut short or damaged",
    "study export flipped": "batch is damaged",
    "study run new_stack --out cell.txt/out": "cannot be written",
    "surrogate train default --out cell.txt": "it is a file",
    "dataset generate default --count 99999 --out cell.txt/a.h5": "cannot be written",
    "array rcs cell.txt cell.txt --orders no/a.csv": "cannot be written",
    "array rcs cell.txt cell.txt --full-wave --plot no/a.png": "cannot be written",
    "cell solve cell.txt --touchstone no/a.s1p": "cannot be written",
    "study run inverse_design --set 'target={file: sizes.csv, match: phase}'": "has no phase",
    "study run new_stack --set overlays=wide.txt": "no header",
    "cell solve cell.txt --stack bomb.yaml": "too many values",
    "study check loop.yaml": "loop.yaml",
    "target solve long.obj --mhz 300": "longer than the limit",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gets_one_line_and_no_result(folder, monkeypatch, line):
    monkeypatch.chdir(folder)
    done = in_process(*shlex.split(line))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert MISTAKES[line] in done.stderr and not (folder / "runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("rcs_pair", "polish.steps=15000"),
        ("absorber", "polish.starts=900"),
        ("coding_sequence", "search.evaluations=9000000"),
        ("new_stack", "changes={training.epochs: 900}"),
        ("tune_surrogate", "trials=2000"),
        ("compare_fronts", "seeds=1000"),
        ("flexible_uncertainty", "solver_shapes=2000"),
        ("inverse_design", "polish.flips=900000"),
    ],
)
def test_a_check_writes_nothing_and_more_work_takes_longer(tmp_path, monkeypatch, name, more):
    from meta_opt.study import check
    from meta_opt.study.settings import Study

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("meta_opt.study.estimates._timed_solve", lambda *_: 0.01)
    usual, larger = (
        sum(s.seconds for s in check.check_study(Study.find(name, each))) for each in ([], [more])
    )
    assert 0 < 3 * usual < larger and not list(tmp_path.iterdir())


def test_the_published_schema_is_that_of_the_code():
    made = subprocess.run(
        [sys.executable, "-m", "meta_opt.study.schema"], capture_output=True, check=True
    )
    assert json.loads(made.stdout) == json.loads(in_process("study", "schema").stdout)


def test_the_schema_takes_every_bundled_study_and_finds_mistakes(tmp_path):
    in_process("study", "init", "absorber", "--out", tmp_path / "mine.yaml")
    named = (tmp_path / "mine.yaml").read_text().partition("$schema=")[2].split()[0]
    validator = jsonschema.Draft7Validator(json.loads((tmp_path / named).read_text()))
    for path in SCHEMA.parent.glob("*.yaml"):
        study = YAML(typ="safe").load(path)
        validator.validate(study)
        assert not validator.is_valid(study | {"sead": 1}) and not validator.is_valid(
            study | {"seed": -1}
        )
    assert validator.is_valid({"target": "a.csv"}) and not validator.is_valid(
        {"band_ghz": [6e9, 18e9]}
    )
