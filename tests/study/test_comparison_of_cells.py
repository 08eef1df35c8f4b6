"""A comparison takes the keys of a design study."""

import csv
import shutil

import numpy as np
import pytest
from support import TINY_CHANGES

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import Stack
from meta_opt.networks.weights import model_hash
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.check import check_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

pytestmark = pytest.mark.slow

SHORT = "seeds: 1\nchecks: 0\nbudget: {evaluations: 4}\n"


def test_a_model_is_trained_once_by_the_run_and_never_by_a_check(tmp_path, monkeypatch):
    monkeypatch.setenv("META_OPT_CACHE", str(cache := tmp_path / "cache"))
    (file := tmp_path / "a.yaml").write_text(
        f"{SHORT}optimisers: [adam]\nproblems:\n"
        "  - problem: pair\n    model: auto\n    band_ghz: [5, 8]\n"
        f"    changes: {TINY_CHANGES.partition('=')[2]}\n"
    )

    def run(*changes):
        stages = set()
        summary = run_study(
            Study.find(file, changes), tmp_path / "out", progress=lambda name, *_: stages.add(name)
        )
        return summary, stages & {"Solving cells", "Training"}

    assert "Training, unless it is cached" in [each.name for each in check_study(Study.find(file))]
    with pytest.raises(InputError, match="binary-pso searches bits"):
        run("optimisers=[binary-pso]")
    assert not cache.exists()

    summary, stages = run()
    assert stages == {"Solving cells", "Training"}
    kept = tmp_path / "out" / "auto-model" / "problem-1"
    assert summary["record"]["sha256"]["model of pair"] == model_hash(kept)
    shutil.rmtree(cache)
    raised, stages = run("seeds=2")
    assert (raised["seeds"], stages) == (2, set())


def test_it_takes_a_symmetry_angles_and_a_constraint_beside_the_study_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def level(gamma, freq_hz):\n    return gamma.abs().amax((1, 2))\n"
    )
    (tmp_path / "a.yaml").write_text(
        f"{SHORT}optimisers: [{{optimiser: random, space: pixels, pixels: 3, population: 4}}]\n"
        "problems:\n  - cells: 1\n    symmetry: half_turn\n    band_ghz: [[8, 8.5], [11, 11.5]]\n"
        "    objectives: [{minimise: reflection_db, theta_deg: [0, 20]}]\n"
        "    constraints: [{quantity: 'mine.py:level', max: 2}]\n"
    )
    summary = run_study(Study.find(tmp_path / "a.yaml"), tmp_path / "out")
    path = tmp_path / "out" / summary["designs"][0]["path"]
    cell = read_pattern(path / "cell.txt")
    assert cell.shape == (6, 6)
    assert np.array_equal(cell, cell[::-1, ::-1])
    assert not np.array_equal(cell, cell[::-1])
    (gamma,) = solve_cells([cell], np.array([8e9, 11.5e9]), Stack.load(path / "stack.yaml"))
    (point,) = csv.DictReader((path / "points.csv").read_text("utf-8").splitlines())
    assert 20 * np.log10(abs(gamma).max()) <= float(point["reflection_db"]) + 1e-3
    assert abs(gamma).max() - 2 - 1e-3 <= float(point["level_excess"]) <= -1
