import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, SMALL_STUDY, as_options


@pytest.mark.slow
def test_a_study_runs_from_the_wheel_alone(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site, empty = tmp_path / "site", tmp_path / "empty"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    for kernel in ROOT.glob("meta_opt/**/*.nb[ic]"):  # compiled already, which saves half a minute
        source = kernel.parents[1] / f"{kernel.name.partition('.')[0]}.py"
        if (copy := site / source.relative_to(ROOT)).exists():
            (copy.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(kernel, copy.parent / "__pycache__")
            shutil.copystat(source, copy)
    empty.mkdir()
    script = "import meta_opt.cli.main as cli; print(cli.__file__); cli.main()"
    words = [
        sys.executable,
        "-c",
        script,
        "study",
        "run",
        "rcs_pair.yaml",
        *as_options([*SMALL_STUDY, "polish={starts: 1, rounds: 0}"]),
    ]
    result = subprocess.run(
        words,
        cwd=empty,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(str(site))
    assert (empty / "runs" / "rcs_pair" / "report.html").is_file()
