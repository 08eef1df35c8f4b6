import shutil

import numpy as np
import pytest
from support import TINY_CHANGES

from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import Stack
from meta_opt.networks.model import load_model
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

SMALL = (
    TINY_CHANGES,
    "search={population: 8, generations: 2}",
    "polish={starts: 1, rounds: 1, steps: 20}",
    "full_wave.rounds=0",
)


def run(folder, *changes):
    """The summary, and the stages that the run went through."""
    stages = set()
    study = Study.find("new_stack", [*SMALL, *changes])
    summary = run_study(study, folder, progress=lambda stage, *_: stages.add(stage))
    return summary, stages & {"Solving cells", "Training"}


@pytest.mark.slow
def test_one_run_makes_data_model_and_pair_and_later_runs_reuse_them(
    tmp_path, monkeypatch, unreported
):
    monkeypatch.setenv("META_OPT_CACHE", str(tmp_path / "cache"))
    summary, stages = run(tmp_path / "a")
    assert stages == {"Solving cells", "Training"}
    best, stack = summary["designs"][0], Study.find("new_stack").stack
    assert load_model(tmp_path / "a" / "auto-model").recipe.dataset.stack == stack.with_film(100)
    cells = [read_pattern(tmp_path / "a" / best["path"] / f"cell{k}.txt") for k in (0, 1)]
    gamma = solve_cells(cells, np.linspace(5e9, 15e9, 241), stack.with_film(best["sheet_ohms"]))
    assert best["rcs_reduction_db"] == pytest.approx(-20 * np.log10(abs(gamma.mean(0)).max()))

    assert run(tmp_path / "b", "seed=1", "learning={rounds: 1, cells: 16}")[1] == set()
    assert run(tmp_path / "c", "changes.training.epochs=1", "polish.rounds=0")[1] == {"Training"}
    shutil.rmtree(tmp_path / "cache")
    assert run(tmp_path / "a") == (summary, set())


@pytest.mark.slow
def test_an_absorber_on_a_sheet_backing_counts_what_passes_it(tmp_path):
    changes = ("stack.backing={sheet_ohms: 40}", "cells=1", "objectives=[{maximise: absorption}]")
    best = run(tmp_path, *changes, "polish.goals=[{}]")[0].designs[0]
    waves = scatter(best.patterns[0], best.freq_hz, best.stack)
    assert (abs(waves.transmission[:, 1, 1]) ** 2).min() > 0.01
    assert best.figures["objective_absorption"] == pytest.approx(waves.absorbed.min(), abs=2e-3)
    assert Stack.load(next(tmp_path.glob("designs/*/stack.yaml"))).backing.sheet_ohms == 40
