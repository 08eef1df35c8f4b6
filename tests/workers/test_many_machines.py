"""PostgreSQL and Dask, each started here on loopback."""

import json
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import sqlalchemy as sql
from joblib import cpu_count
from support import (
    COMMAND,
    TINY_MODEL,
    all_but_the_clock,
    as_options,
    meta_opt,
    require,
    stored_batches,
)

from meta_opt.datasets.generate import generate_dataset
from meta_opt.errors import MetaOptError
from meta_opt.networks.recipe import Recipe
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.store import open_store
from meta_opt.workers.actors import Pool
from meta_opt.workers.cluster import on_cluster
from meta_opt.workers.jobs import in_processes

PASSWORD = "hunter2@s3cret/%"
PG_CTL = shutil.which("pg_ctl") or max(
    Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
)


@pytest.fixture(scope="module")
def postgresql():
    require(PG_CTL, "PostgreSQL's server")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)

        def control(*words):
            command = [PG_CTL, "--silent", "-D", "data", "-l", "log", *words]
            subprocess.run(command, cwd=folder, user=user, check=True)

        control("init", "-o", "-U me -A scram-sha-256 --pwfile password --no-sync")
        control("start", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql://me:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        control("stop", "-m", "immediate")


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def has_no_password(*texts):
    return not any(part in text for text in texts for part in ("hunter2", "s3cret"))


@pytest.mark.slow
def test_three_processes_share_a_comparison_though_one_is_killed(toy_run, postgresql, tmp_path):
    file, alone = toy_run
    logs, out = [tmp_path / f"log{k}" for k in range(3)], tmp_path / "out"
    processes = [
        subprocess.Popen(
            [COMMAND, "study", "run", file, "--storage", postgresql, "--out", out],
            env={**os.environ, "TOY_LOG": str(log), "LOKY_MAX_CPU_COUNT": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for log in logs
    ]
    while not (logs[0].exists() and logs[0].stat().st_size > 260):
        assert processes[0].poll() is None, processes[0].stdout.read()
        time.sleep(0.01)
    processes[0].kill()
    said = [each.communicate()[0] for each in processes]
    assert [each.returncode for each in processes] == [-signal.SIGKILL, 0, 0], said
    found, wanted = all_but_the_clock(out, postgresql), all_but_the_clock(alone)
    np.testing.assert_equal(found, wanted)

    # The logs count the points that did not raise, whether or not they were stored.
    with open_store(postgresql, "toy") as store:
        batches = [b for kind in ("searched", "tuning-searched") for b in store.batches(kind)]
        assert len(store.keys("returned")) == 20
    stored = sum((batch["x"][:, 0] <= 1.8).sum() for batch in batches)
    evaluated = [log.stat().st_size for log in logs]
    assert min(evaluated) > 0
    assert 0 <= sum(evaluated) - stored < 100  # at most the chunk that the kill cut short

    files = [each.read_bytes().decode("latin-1") for each in out.rglob("*") if each.is_file()]
    assert has_no_password(*said, *files)


def test_any_other_study_has_one_writer(postgresql, tmp_path):
    with open_store(postgresql, "rcs_pair") as store:
        assert store.locks.claim(0)
        with pytest.raises(MetaOptError, match="another run is writing"):
            run_study(Study.find("rcs_pair"), tmp_path, postgresql)
    with open_store(postgresql, "rcs_pair") as store:
        deadline = time.monotonic() + 10  # the server sees a closed connection a moment later
        while not store.locks.claim(0):
            assert time.monotonic() < deadline


@pytest.mark.slow
def test_no_error_repeats_a_password(toy_run, postgresql, tmp_path):
    url = sql.make_url(postgresql)
    for storage, cause in (
        (url.set(username="nobody").render_as_string(False), "authentication failed"),
        (url.set(database="none").render_as_string(False), "does not exist"),
        (postgresql.replace(quote(PASSWORD, safe=""), PASSWORD), "%40"),
        (postgresql.replace("postgresql:", "postgres:"), "postgresql://USER"),
    ):
        with pytest.raises(MetaOptError, match=cause) as caught:
            run_study(Study.find(toy_run[0]), tmp_path, storage)
        assert has_no_password(str(caught.value))
    misplaced = meta_opt("study", "report", postgresql).stderr
    assert "not a study's output folder" in misplaced
    assert has_no_password(misplaced)


def run_with_a_worker_killed(cluster, condition, *words):
    cluster.wait_for_workers(2)
    victim = next(iter(cluster.run(os.getpid).values()))
    words = [COMMAND, *words, "--scheduler", cluster.scheduler.address]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while not condition():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        said = process.stderr.read()
    assert process.returncode == 0, said


@pytest.mark.slow
def test_a_dataset_from_dask_with_a_worker_killed_equals_the_local_one(cluster, tmp_path):
    parts, options = tmp_path / "dask.h5.parts", as_options(TINY_MODEL)
    words = ["dataset", "generate", "default", "--count", "1500", "--out", tmp_path / "dask.h5"]
    run_with_a_worker_killed(cluster, (parts / "000001.h5").exists, *words, *options)
    assert any(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())
    generate_dataset(Recipe.find("default", TINY_MODEL).dataset, 1500, tmp_path / "local.h5")
    assert (tmp_path / "dask.h5").read_bytes() == (tmp_path / "local.h5").read_bytes()


@pytest.mark.slow
def test_a_comparison_on_dask_with_a_worker_killed_equals_the_local_one(cluster, toy_run, tmp_path):
    words = ["study", "run", toy_run[0], "--out", tmp_path]
    run_with_a_worker_killed(cluster, lambda: stored_batches(tmp_path, "searched") > 3, *words)
    np.testing.assert_equal(all_but_the_clock(tmp_path), all_but_the_clock(toy_run[1]))


def test_a_users_function_runs_on_dasks_workers_though_they_are_daemons(cluster, tmp_path):
    cluster.wait_for_workers(2)
    assert all(cluster.run(lambda: multiprocessing.current_process().daemon).values())
    (tmp_path / "mine.py").write_text("def cost(width):\n    return 5 + (width - 2) ** 2\n")
    problem = {
        "variables": {"width": [0, 4]},
        "objectives": {"cost": "minimise"},
        "evaluator": {"function": f"{tmp_path}/mine.py:cost"},
    }
    given = {"problems": [problem], "optimisers": ["random"], "seeds": 1}
    (tmp_path / "a.yaml").write_text(json.dumps({**given, "budget": {"evaluations": 32}}))
    run = meta_opt("study", "run", "a.yaml", "--scheduler", cluster.scheduler.address, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    ((x, values, *_),) = all_but_the_clock(tmp_path / "runs" / "a")[1]
    np.testing.assert_allclose(values, 5 + (x - 2) ** 2, rtol=1e-6)


def test_a_daemon_that_called_a_users_function_can_still_exit():
    code = "from meta_opt.workers.external import Calls\n"
    code += "assert Calls(60).function('math:sqrt', '', 4, options={}) == 2"
    daemon = multiprocessing.get_context("spawn").Process(target=exec, args=(code, {}), daemon=True)
    daemon.start()
    daemon.join(100)
    assert daemon.exitcode == 0


def test_a_killed_workers_jobs_run_again_and_one_that_keeps_dying_ends_the_run(tmp_path):
    def job(number, is_always_killed=False):
        if number == 2 and (is_always_killed or not (tmp_path / "killed").exists()):
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    require(cpu_count() > 1, "two cores")  # with one, jobs run in this process
    assert list(in_processes([partial(job, k) for k in range(6)], skip=1)) == [1, 2, 3, 4, 5]
    with pytest.raises(MetaOptError, match="a worker process died 3 times"):
        list(in_processes([partial(job, k, True) for k in range(6)]))


def test_jobs_go_to_the_cluster_unless_they_are_local(cluster):
    cluster.wait_for_workers(2)
    with on_cluster(cluster.scheduler.address):
        away, here = (set(in_processes([os.getpid], is_local=each)) for each in (False, True))
    assert away <= set(cluster.run(os.getpid).values())
    assert here == {os.getpid()}


@pytest.mark.slow
def test_an_actor_may_grow_and_one_that_keeps_crashing_ends_the_run():
    pids = []

    def growing(key):
        pids.append((yield lambda actor: os.getpid()))
        yield lambda actor: actor.append(b"x" * 400_000_000) or time.sleep(1.1)
        pids.append((yield lambda actor: os.getpid()))

    def crashing(key):
        yield lambda actor: os._exit(1)

    with Pool([]) as pool:
        pool.play([0], growing, lambda key: True)
        assert len(pids) == 2
        assert pids[0] == pids[1] != os.getpid()
        with pytest.raises(MetaOptError, match="died 5 times"):
            pool.play([0], crashing, lambda key: True)
