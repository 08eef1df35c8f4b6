"""The rule for replacing a file, and the record behind it."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import (
    check_writable,
    inherit,
    is_own,
    output_folder,
    protecting_inputs,
    read_text,
    remove_own,
    sole_writer,
    write_text,
)
from meta_opt.files.record import RECORD_FILE
from meta_opt.formats.patterns import read_pattern, write_pattern


def names(folder):
    return sorted(each.relative_to(folder).as_posix() for each in folder.rglob("*"))


@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["", "a", "b", "c"])), max_size=8))
def test_only_what_we_wrote_is_ever_replaced(tmp_path_factory, steps):
    path, ours = tmp_path_factory.mktemp("rule") / "out.txt", {""}
    for is_user, text in steps:
        before = path.read_text() if path.exists() else ""
        if is_user:
            path.write_text(text)
        elif before in ours | {text}:
            write_text(path, text)
            ours.add(text)
            assert path.read_text() == text
        else:
            with pytest.raises(InputError, match="move or delete it"):
                write_text(path, text)
            assert path.read_text() == before
    assert names(path.parent) in ([], ["out.txt"])


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_command_spares_its_input_under_any_name(tmp_path, link):
    write_text(path := tmp_path / "out.txt", "ours")
    link(path, tmp_path / "other.txt")
    (tmp_path / "here").symlink_to(tmp_path)
    with protecting_inputs():
        read_text(tmp_path / "other.txt", 100)
        for spelling in (path, tmp_path / "here" / "out.txt", tmp_path / "other.txt"):
            with pytest.raises(InputError, match="is an input"):
                write_text(spelling, "new")
        assert remove_own(path) == [path]
    write_text(path, "new")
    assert path.read_text() == "new"


def test_a_program_may_write_back_the_pattern_that_it_has_read(tmp_path):
    (path := tmp_path / "cell.txt").write_text("0110\n1111\n1111\n0110\n")
    with pytest.raises(InputError, match="no record"):
        write_pattern(path, np.ones((4, 4)))
    write_pattern(path, ~read_pattern(path))
    assert path.read_text() == "1001\n0000\n0000\n1001\n"


def test_links_and_pipes_stay_as_they_are(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe")
    for name in ("link", "pipe"):
        with pytest.raises(InputError, match="name a plain file"):
            write_text(tmp_path / name, "new")
    assert names(tmp_path) == ["link", "pipe"]


def test_files_named_like_scratch_and_locks_survive(tmp_path):
    for name in ("out.txt.partial", ".lock"):
        (tmp_path / name).write_text("mine")
    with sole_writer(tmp_path):
        write_text(tmp_path / "out.txt", "ours")
        with pytest.raises(InputError, match="another meta-opt run"), sole_writer(tmp_path):
            pass
        remove_own(tmp_path)
    assert (tmp_path / "out.txt.partial").read_text() == (tmp_path / ".lock").read_text() == "mine"


def test_a_folder_carries_its_record_and_keeps_edits(tmp_path, monkeypatch):
    with sole_writer(first := tmp_path / "first"):
        for name in "abc":
            write_text(first / name, "old")
    moved = shutil.copytree(first, tmp_path / "moved", copy_function=shutil.copyfile)
    monkeypatch.setenv("META_OPT_CACHE", str(tmp_path / "another machine"))
    for name in "ab":
        (moved / name).write_text("odd")
    with pytest.warns(InputWarning, match="moved/a, .*moved/b;") as caught, output_folder(moved):
        for name in "abc":
            write_text(moved / name, "new")
    assert len(caught) == 1
    assert [(moved / name).read_text() for name in "abc"] == ["odd", "odd", "new"]


def test_an_unwritable_cache_puts_the_record_beside_the_file(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file")
    monkeypatch.setenv("META_OPT_CACHE", str(tmp_path / "cache"))
    for text in ("old", "new"):
        write_text(tmp_path / "out.txt", text)
    assert names(tmp_path) == [RECORD_FILE, "cache", "out.txt"]


KILLED = """
import os, pathlib, sys
from meta_opt.files import write_text
rename = pathlib.Path.replace
pathlib.Path.replace = lambda *paths: (sys.argv[2] == "after" and rename(*paths), os._exit(9))
write_text(pathlib.Path(sys.argv[1]), "second")
"""


@pytest.mark.parametrize(("moment", "held"), [("before", "first"), ("after", "second")])
def test_a_kill_around_the_renaming_leaves_the_file_ours(tmp_path, moment, held):
    path = tmp_path / "out.txt"
    write_text(path, "first")
    assert subprocess.run([sys.executable, "-c", KILLED, path, moment]).returncode == 9
    assert path.read_text() == held
    assert remove_own(tmp_path) == [] and not tmp_path.exists()


def test_a_torn_or_replaced_record_loses_only_its_own_lines(tmp_path):
    record = tmp_path / RECORD_FILE
    with output_folder(tmp_path):
        write_text(tmp_path / "a", "a")
        line = json.loads(record.read_text())
        with record.open("a") as file:
            file.write('[]\n{"version": 1, "name": "b", "sha')
        write_text(tmp_path / "c", "c")
        assert is_own(tmp_path / "a") and is_own(tmp_path / "c")
        record.write_text((json.dumps({**line, "version": 2}) + "\n") * 9)
        assert not is_own(tmp_path / "a") and not is_own(tmp_path / "c")


def test_processes_share_a_record(tmp_path):
    code = (
        "import pathlib, sys; from meta_opt.files import write_text\n"
        "for k in range(100): write_text(pathlib.Path(f'{sys.argv[1]}{k}'), sys.argv[1])"
    )
    with ThreadPoolExecutor() as pool:
        for name in "abc":
            pool.submit(subprocess.run, [sys.executable, "-c", code, tmp_path / name])
    assert sum(map(is_own, tmp_path.iterdir())) == 300


def test_only_our_unchanged_files_are_removed(tmp_path):
    with output_folder(tmp_path):
        for name in ("gone/deep/a", "stays/a", "stays/edited", "elsewhere/a"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(tmp_path / name, "ours")
        (tmp_path / "stays/edited").write_text("mine")
        (tmp_path / "stays/empty").touch()
        (tmp_path / "stays/link").symlink_to(tmp_path / "elsewhere")
        left = remove_own(tmp_path / "gone", tmp_path / "stays", tmp_path / "missing")
    assert [each.name for each in left] == ["edited", "empty", "link"]
    assert not (tmp_path / "gone").exists() and (tmp_path / "elsewhere/a").exists()


def test_an_inherited_file_is_moved_aside_and_never_lost(tmp_path):
    paths = [tmp_path / name for name in ("replaced", "removed", "same", "edited")]
    for path in paths:
        path.write_text("old")
    with pytest.warns(InputWarning), output_folder(tmp_path):
        inherit(paths)
        paths[3].write_text("mine")
        remove_own(paths[1])
        for path, text in zip(paths, ("new", "new", "old", "new"), strict=True):
            write_text(path, text)
        write_text(paths[0], "newer")
    aside = {each.name: each.read_text() for each in (tmp_path / "earlier-release").iterdir()}
    assert aside == {"replaced": "old", "removed": "old"}
    assert [path.read_text() for path in paths] == ["newer", "new", "old", "mine"]


def test_a_check_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "new.csv")
    for path, cause in ((tmp_path / "no" / "x", "cannot be written"), (Path(), "is a folder")):
        with pytest.raises(InputError, match=cause):
            check_writable(path)
    assert not names(tmp_path)
