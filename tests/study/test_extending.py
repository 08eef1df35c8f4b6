"""What `docs/architecture.md` says of adding a kind of study or a symmetry."""

import numpy as np
import pytest
from support import in_process

from meta_opt import DEFAULT_STACK, load_result
from meta_opt.geometry.symmetry import QUARTER_TURN, SYMMETRIES, Symmetry
from meta_opt.problems.refinement import jobs
from meta_opt.problems.refinement.verifying import verify
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.design.settings import PairSettings
from meta_opt.study.design.starts import random_start
from meta_opt.study.kinds import KINDS, Kind

PACKAGE = {
    "settings": """
from meta_opt.study.search.settings import SearchStudy

class GreetingStudy(SearchStudy):
    problem: str = "greeting"
    greet: str
""",
    "run": "from meta_opt.study.search.run import prepare",
    "outcome": "from meta_opt.study.search.outcome import outcome",
    "estimate": "from meta_opt.study.search.estimate import stages",
    "terminal": """
from meta_opt.study.search.terminal import next_step

def show(summary):
    print("Shown by", summary["problem"])
""",
}
STUDY = """
greet: all
variables: {x: [-1, 1]}
evaluator: {function: "mine.py:square"}
search: {optimiser: random, evaluations: 20}
"""


@pytest.mark.slow
def test_a_kind_is_one_package_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "greeting").mkdir()
    for name, code in PACKAGE.items():
        (tmp_path / "greeting" / f"{name}.py").write_text(code)
    (tmp_path / "mine.py").write_text("def square(x):\n    return x * x\n")
    (tmp_path / "study.yaml").write_text("problem: greeting" + STUDY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(KINDS, "greeting", Kind("greeting", "GreetingStudy"))

    assert in_process("study", "check", tmp_path / "study.yaml").returncode == 0
    shown = in_process("study", "run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert "Shown by greeting" in shown.stdout
    assert len(load_result(tmp_path / "out").evaluations()) == 20


@pytest.mark.slow
def test_a_symmetry_is_one_line(monkeypatch):
    monkeypatch.setitem(SYMMETRIES, "quarter_turn", Symmetry("quarter_turn", (QUARTER_TURN,)))
    settings = PairSettings(
        cells=1,
        symmetry="quarter_turn",
        min_feature_mm=0.5,
        band_ghz=(9, 12),
        objectives={"maximise": "absorption"},
        polish={"steps": 20},
    )
    codes = random_start(settings, 8, 1, np.random.default_rng(0))
    (start,) = verify(settings, [(codes, DEFAULT_STACK)], "candidate", 0)
    (polished,) = jobs.polish([start], None, "polish 1", 0)
    cell = polished.cells[0, 0]
    assert (cell == np.rot90(cell)).all() and (cell != cell.T).any()
    absorbed = scatter(cell, np.linspace(9e9, 12e9, 13), DEFAULT_STACK).absorbed.min()
    assert start.worst[0] < polished.worst[0] == pytest.approx(absorbed, abs=3e-3)
