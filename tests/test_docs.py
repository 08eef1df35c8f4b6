import re

from support import ROOT

from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.tuning import TuningProblem
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.settings import Study


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert abs(names["gamma"] - names["predicted"]).mean() < 0.01
    assert names["slope"].abs().max() > 0
    found = solve_cells(names["found"], names["freq_hz"], names["stack"])
    assert abs(found - names["gamma"][0]).max() < 0.02
    best = names["best"]
    assert names["trials"].trials[best["trial"]].values[0] == best["rcs_reduction_db"]


def test_the_documented_study_files_are_valid(tmp_path):
    for page in ("inverse-design.md", "tuning.md"):
        (tmp_path / page).write_text(*blocks(page, "yaml"))
    assert len(Study.find(tmp_path / "inverse-design.md").bands) == 2
    assert TuningProblem(Study.find(tmp_path / "tuning.md")).base.training.epochs == 6


def test_the_documented_default_stack_is_the_default(tmp_path):
    (text,) = blocks("study-files.md", "yaml")
    (tmp_path / "stack.yaml").write_text(text)
    assert Stack.load(tmp_path / "stack.yaml") == DEFAULT_STACK
