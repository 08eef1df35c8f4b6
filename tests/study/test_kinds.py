"""The engine is handed a kind of study, and names none."""

import ast
from pathlib import Path

import pytest
from support import ROOT, check_links, in_process

from meta_opt import Study, load_result, run_study
from meta_opt.study.kinds import KINDS, Kind

PACKAGE = ROOT / "meta_opt"
ENGINE = [
    *(each for each in (PACKAGE / "study").glob("*.py") if each.name != "kinds.py"),
    *(PACKAGE / "study" / "storage").glob("*.py"),
    *(PACKAGE / "report").glob("*.py"),
    PACKAGE / "cli" / "study.py",
    PACKAGE / "cli" / "summaries.py",
]


@pytest.mark.slow
def test_a_kind_from_outside_the_package_runs_resumes_and_reports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(KINDS, "squares", Kind("squares", "SquaresStudy", ("squares",)))
    out, steps = tmp_path / "out", []

    def stop_at_two(stage, done, total):
        if stage == "Squaring":
            steps.append(done)
            if done == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(Study(squares=4), out, progress=stop_at_two)
    assert [load_result(out)[key] for key in ("total", "finished")] == [1, False]
    assert run_study(Study(squares=4), out, progress=stop_at_two)["total"] == 14
    assert steps == [1, 2, 3, 4]

    (file := tmp_path / "study.yaml").write_text("squares: 5")
    assert "Squaring" in in_process("study", "check", file).stdout
    assert "add up to 30" in in_process("study", "run", file, "--out", out).stdout
    (out / "report.html").unlink()
    assert in_process("study", "report", out).returncode == 0
    assert "add up to 30" in check_links(out)
    result = load_result(out)
    assert result.optuna_study().best_params == {"n": 4}
    assert list(result.evaluations()["square"]) == [0, 1, 4, 9, 16]
    assert (result.best.export(tmp_path / "best") / "square.txt").read_text() == "16"


def kinds_named_in(text):
    """Kinds' packages and classes, and their names wherever a value is compared with one."""
    packages = [each.package for each in KINDS.values()]
    found = [each for each in (*packages, *(k.settings for k in KINDS.values())) if each in text]
    found = [each for each in found if each not in packages or f"{each}." in text]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            imported = (node.module, *(f"{node.module}.{each.name}" for each in node.names))
            found += [each for each in imported if each in packages]
        if isinstance(node, ast.Compare | ast.MatchValue):
            constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
            found += [each for each in constants if each in KINDS]
    return found


def test_no_module_of_the_engine_names_a_kind():
    found = {each.name: kinds_named_in(each.read_text("utf-8")) for each in ENGINE}
    assert {name: kinds for name, kinds in found.items() if kinds} == {}
    for text in (
        "from meta_opt.study import coding",
        "import meta_opt.study.search.run",
        "isinstance(study, PairStudy)",
        "study.problem in ('tune', 'compare')",
    ):
        assert kinds_named_in(text)
