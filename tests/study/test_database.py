"""A study's SQLite file, in folders that are read-only, on a network, or the user's."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import optuna
import psutil
import pytest
from support import in_process, require

from meta_opt.study.storage.database import allow_readers, connected, storage_url

READ = """
import json, os, sys, threading, urllib.request
from pathlib import Path
import optuna
from meta_opt.study.dashboard import dashboard_server
from meta_opt.study.storage.database import storage_url

folder = Path(sys.argv[1])
assert not os.access(folder, os.W_OK)
url = f"sqlite:///{folder}/study.db" if sys.argv[2] == "finished" else storage_url(folder, None)
print(len(optuna.load_study(study_name="toy-Toy", storage=url).trials))
server = dashboard_server(folder, 0)
threading.Thread(target=server.serve_forever, daemon=True).start()
with urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/api/studies") as page:
    print(*(each["study_name"] for each in json.load(page)["study_summaries"]))
"""
KILLED = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("PRAGMA journal_mode=WAL")
database.execute("UPDATE studies SET study_name = 'toy-Toy' WHERE study_name = 'before'")
os._exit(0)
"""


def journal_mode(folder):
    with closing(sqlite3.connect(folder / "study.db")) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.slow
@pytest.mark.parametrize("state", ["finished", "left in WAL mode", "killed"])
def test_a_study_opens_in_a_read_only_folder(state, toy_run, tmp_path):
    folder = shutil.copytree(toy_run[1], tmp_path / ("a" if state == "finished" else "50% é #1"))
    count = len(
        optuna.load_study(study_name="toy-Toy", storage=storage_url(toy_run[1], None)).trials
    )
    with closing(sqlite3.connect(folder / "study.db", isolation_level=None)) as database:
        if state == "left in WAL mode":
            database.execute("PRAGMA journal_mode=WAL")
        if state == "killed":  # so that the study's name is in the log alone
            database.execute("UPDATE studies SET study_name='before' WHERE study_name='toy-Toy'")
    if state == "killed":
        subprocess.run([sys.executable, "-c", KILLED, folder / "study.db"], check=True)
    for each in (*folder.glob("study.db*"), folder):
        each.chmod(each.stat().st_mode & 0o555)
    unprivileged = []
    if os.geteuid() == 0:  # root may write anywhere, unless it gives that up
        require(shutil.which("setpriv"), "setpriv")
        unprivileged = ["setpriv", "--bounding-set=-dac_override"]
    words = [*unprivileged, sys.executable, "-c", READ, folder, state]
    run = subprocess.run(words, capture_output=True, text=True)
    folder.chmod(0o755)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split()[0] == str(count)
    assert "toy-Toy" in run.stdout.split()


@pytest.mark.parametrize(
    ("file_system", "mode"),
    [("ext4", "wal"), ("nfs4", "delete"), ("cifs", "delete"), ("fuse.sshfs", "delete")],
)
def test_wal_lasts_for_a_run_on_a_local_drive(file_system, mode, tmp_path, monkeypatch):
    mounts = {"/": "ext4", str(tmp_path): file_system, f"{tmp_path}/study": "nfs"}
    found = [SimpleNamespace(mountpoint=at, fstype=kind, opts="rw") for at, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: found)
    with connected(storage_url(tmp_path, None), "a") as engine:
        allow_readers(engine)
        assert journal_mode(tmp_path) == mode
    assert journal_mode(tmp_path) == "delete"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "tables", "optuna"])
def test_a_users_own_database_in_the_output_folder_is_left_alone(kind, toy_run, tmp_path):
    file = tmp_path / "study.db"
    if kind == "text":
        file.write_text("My notes, which are no database.")
    elif kind == "tables":
        with closing(sqlite3.connect(file)) as database:
            database.execute("CREATE TABLE mine (x)")
    else:
        optuna.create_study(storage=f"sqlite:///{file}")
    before = file.read_bytes()
    run = in_process("study", "run", toy_run[0], "--out", tmp_path)
    assert (run.returncode, file.read_bytes()) == (1, before)
    assert "use another --out" in run.stderr
