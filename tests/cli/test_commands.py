import contextlib
import io
import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import DATA, meta_opt, rasterised, read_spectrum

from meta_opt.cli.console import progress_bars
from meta_opt.datasets.hdf5 import read_dataset
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.cell import solve_cells

LOOP = DATA / "openems" / "loop.txt"


def test_cell_solve_prints_the_spectrum():
    result = meta_opt("cell", "solve", LOOP, "--ghz", "0.25:20:80")
    assert result.stdout.splitlines()[0] == "f_ghz,re,im,db,deg"
    # A run that must compile its kernels is slow enough to show its progress.
    assert all(line.startswith("Cell on ") for line in result.stderr.splitlines())
    freq_hz, gamma = read_spectrum(io.StringIO(result.stdout))
    np.testing.assert_allclose((freq_hz, gamma), read_spectrum(LOOP.with_suffix(".csv")), atol=7e-4)
    db, degrees = np.loadtxt(
        io.StringIO(result.stdout), delimiter=",", skiprows=1, usecols=(3, 4)
    ).T
    np.testing.assert_allclose(10 ** (db / 20) * np.exp(1j * np.deg2rad(degrees)), gamma, atol=1e-4)


@pytest.mark.parametrize(
    ("words", "tolerance"), [(("cell", "solve"), 1e-7), (("surrogate", "predict"), 0.03)]
)
def test_a_stack_file_sets_the_film(tmp_path, words, tolerance):
    stack = DEFAULT_STACK.with_film(25)
    (tmp_path / "stack.yaml").write_text(stack.to_yaml())
    result = meta_opt(*words, LOOP, "--stack", tmp_path / "stack.yaml")
    freq_hz, gamma = read_spectrum(io.StringIO(result.stdout))
    np.testing.assert_allclose(
        gamma, solve_cells(read_pattern(LOOP), freq_hz, stack), rtol=0, atol=tolerance
    )


def test_cell_export(tmp_path):
    assert meta_opt("cell", "export", LOOP, "--out", tmp_path / "loop.gds").returncode == 0
    assert np.array_equal(rasterised(tmp_path / "loop.gds", 80, 8)[0], read_pattern(LOOP))


def test_dataset_generate_states_its_least_accurate_sample(tmp_path):
    result = meta_opt("dataset", "generate", "default", "--count", 4, "--out", tmp_path / "a.h5")
    change = read_dataset(tmp_path / "a.h5").grid_change.max()
    assert result.stderr.endswith(f"on the last grid was {change:.2g}\n")


def test_surrogate_evaluate_prints_json():
    scores = json.loads(
        meta_opt("surrogate", "evaluate", "default", "--count", 20, "--seed", 4).stdout
    )
    assert (scores["count"], scores["seed"]) == (20, 4)
    assert scores["skill"] == pytest.approx(1 - scores["mse"] / scores["mean_curve_mse"])


def test_ctrl_c_stops_a_command_even_if_a_library_swallows_it():
    with progress_bars() as progress:
        progress("stage", 0, 2)
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            progress("stage", 1, 2)


def test_init_copies_a_listed_study_once(tmp_path):
    assert meta_opt("study", "list").stdout.startswith("rcs_pair.yaml  A 0/1 cell pair")
    assert meta_opt("study", "init", "rcs_pair", cwd=tmp_path).returncode == 0
    (tmp_path / "rcs_pair.yaml").write_text("sead: 1")
    assert "has changed since" in meta_opt("study", "init", "rcs_pair", cwd=tmp_path).stderr
    assert "line 1: sead" in meta_opt("study", "run", "rcs_pair.yaml", cwd=tmp_path).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("cell", "solve", "none.txt"), "none.txt: No such file"),
        (("cell", "solve", "."), "Is a directory"),
        (("cell", "solve", LOOP, "--ghz", "6e9:18e9:49"), "from 0 to 1000 GHz"),
        (("cell", "solve", LOOP, "--ghz", "6-18"), "START:STOP:COUNT"),
        (("cell", "solve", LOOP, "--sheet-ohms", "-1"), "sheet_ohms: must be from 0"),
        (("cell", "export", LOOP, "--out", "no/folder.gds"), "cannot be written"),
        (("cell", "export", LOOP, "--out", "a.step"), "must end in .gds"),
        (
            ("dataset", "generate", "nothing", "--count", 1, "--out", "a.h5"),
            "use default, flexible",
        ),
        (("dataset", "generate", "default", "--count", 0, "--out", "a.h5"), "count must be from 1"),
        (("study", "run", "xx.yaml"), "use rcs_pair, absorber"),
        (("study", "run", "rcs_pair.yaml", "--out", LOOP / "out"), "Not a directory"),
        (("study", "run", "rcs_pair.yaml", "--storage", "study.db"), "SQLAlchemy URL"),
        (("study", "report", "."), "not a study's output folder"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_exit(tmp_path, words, message):
    result = meta_opt(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert message in line


@pytest.mark.parametrize(
    "words", [["--help"], ["study", "run", "rcs_pair.yaml", "--set", "sead=1"]]
)
def test_help_and_file_errors_load_nothing_heavy(words):
    script = (
        "import atexit, sys; from meta_opt.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, *words], capture_output=True, text=True
    ).stdout.split()
    assert "typer" in loaded
    assert not {"torch", "optuna", "pymoo", "matplotlib", "numba", "scipy"} & set(loaded)
