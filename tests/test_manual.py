"""The manual's commands. `test_own_pages` runs those that lead from CST exports to a design."""

import contextlib
import re
import shlex
import shutil

import numpy as np
import pytest
import typer
from support import DATA, ROOT, blocks, in_process

from meta_opt.cli.main import app
from meta_opt.study.comparison import estimate

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES = {"CELL0": "cell0.txt", "CELL1": "cell1.txt", "PATTERN": "cell0.txt", "FILE": "stack.yaml"}
ELSEWHERE = ("exports", "mine.h5", "design.yaml", "--scheduler", "dashboard", "surrogate train")
"""These need servers or long training, and have tests of their own. Here they are only parsed."""


def commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S):
            yield from re.findall(r"(?m)^(?:\./run )?meta-opt (.*?) *(?:#.*)?$", block)


def options_of(group, name):
    command = typer.main.get_command(app).commands[group].commands[name]
    return {option for each in command.params for option in each.opts}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_sheet):
    folder, design = tmp_path_factory.mktemp("manual"), ROOT / "studies/designs/published_stack"
    shutil.copytree(design, folder, dirs_exist_ok=True)
    shutil.copytree(design, folder / "DESIGN")
    shutil.copytree(tiny_sheet, folder / "my-model")
    shutil.copy(tiny_sheet / "recipe.yaml", folder / "my-sheet.yaml")
    shutil.copy(DATA / "bempp" / "bent.obj", folder / "MESH.obj")
    (folder / "hex.yaml").write_text(*blocks("lattices.md", "yaml"))
    with contextlib.chdir(folder):
        exec(*blocks("lattices.md", "python"))
    np.savetxt(folder / "shape.csv", np.full((3, 4), 0.01))
    for name in ("my_spectrum", "c", "x", "ku", "plate_c", "plate_x", "plate_ku"):
        shutil.copy(DATA / "user-files" / "hfss_long.csv", folder / f"{name}.csv")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("line", list(commands()))
def test_a_command_in_the_manual_works(line, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(estimate, "_PROBED_BATCHES", 1)
    words = [FILES.get(each, each) for each in shlex.split(re.sub(r"\[(--[^]]*)\]", r"\1", line))]
    assert {each for each in words if each.startswith("--")} <= options_of(*words[:2])
    if not any(each in line for each in (*ELSEWHERE, "--storage")):
        done = in_process(*(["study", "check"] if words[1] == "run" else words[:2]), *words[2:])
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_option_and_link_that_a_page_names_exists(page):
    text, groups = page.read_text("utf-8"), "|".join(typer.main.get_command(app).commands)
    for group, name, rest in re.findall(rf"`(?:meta-opt )?({groups}) ([a-z-]+)([^`]*)`", text):
        assert set(re.findall(r"--[a-z-]+", rest)) <= options_of(group, name)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert target.exists() and (not anchor or anchor in slugs), f"{file}#{anchor}"
