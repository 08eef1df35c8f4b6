import subprocess
import sys

import pytest
from support import COMMAND, require

from meta_opt.formats.obj import write_obj
from meta_opt.geometry.grading import Grading, plate
from meta_opt.workers import memory


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_a_mesh_beyond_ulimit_is_refused_before_the_work(option, tmp_path):
    require(sys.platform == "linux", "Linux, which enforces ulimit")
    write_obj(tmp_path / "a.obj", plate((1, 1), Grading(largest_mm=12.5, strips=0)))
    script = f'ulimit {option} 2500000 && OPENBLAS_NUM_THREADS=1 "$0" target solve a.obj --mhz 300'
    run = subprocess.run(
        ["bash", "-c", script, COMMAND], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    assert line.startswith("error: 19,040 unknowns need 3 GB of memory")


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used", "cached", "no_limit"),
    [
        ("0::/job/step", "", "memory.max", "memory.current", "inactive_file", "max"),
        (
            "4:memory:/job/step",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
            2**63 - 4096,
        ),
    ],
)
@pytest.mark.parametrize("limited", ["job/step", "job", ""])
def test_a_containers_or_a_jobs_limit_counts_but_not_its_cached_files(
    line, folder, limit, used, cached, no_limit, limited, tmp_path, monkeypatch
):
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    for group in ("job/step", "job", ""):
        (place := tmp_path / folder / group).mkdir(parents=True, exist_ok=True)
        (place / limit).write_text(f"{9000 if group == limited else no_limit}\n")
        (place / used).write_text("5000\n")
        (place / "memory.stat").write_text(f"anon 4000\n{cached} 1000\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.available_bytes() == 5000
