"""The names at the top of the package."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import meta_opt

PUBLIC = {name: getattr(meta_opt, name) for name in meta_opt.__all__}
CALLED = {
    **{
        name: each
        for name, each in PUBLIC.items()
        if callable(each)
        and not (inspect.isclass(each) and issubclass(each, Exception))
        and name not in ("Design", "StudyResult", "Response", "Wave")  # plain data, or made by us
    },
    **{
        f"Study.{name}": getattr(meta_opt.Study, name) for name in ("find", "load", "of", "replace")
    },
    **{
        f"{owner.__name__}.{name}": each
        for owner in (meta_opt.Design, meta_opt.StudyResult)
        for name, each in vars(owner).items()
        if inspect.isfunction(each) and not name.startswith("_")
    },
}


def test_importing_the_package_loads_no_library():
    program = "import sys; a = {*sys.modules}; import meta_opt; print(*{*sys.modules} - a)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [each for each in loaded if each.split(".")[0] not in sys.stdlib_module_names] == [
        "meta_opt"
    ]


def test_editors_and_the_manual_know_the_names_that_a_program_gets():
    tree = ast.parse(Path(meta_opt.__file__).read_text("utf-8"))
    typed = {
        name.asname: getattr(sys.modules[node.module], name.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("meta_opt")
        for name in node.names
    }
    assert typed == PUBLIC and set(PUBLIC) <= set(dir(meta_opt))
    assert not hasattr(meta_opt, "run_studies")
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in PUBLIC if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", CALLED)
def test_a_public_name_documents_its_arguments_result_and_errors(name):
    text, signature = inspect.getdoc(CALLED[name]), inspect.signature(CALLED[name])
    arguments = {"keys"} if name == "Study" else set(signature.parameters) - {"self"}
    assert [each for each in arguments if f"\n    {each}: " not in text] == []
    assert inspect.isclass(CALLED[name]) or "\nReturns:" in text
    assert name == "quantity" or "\nRaises:" in text


@pytest.mark.slow
def test_mypy_checks_a_users_program(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import meta_opt\n"
        "study = meta_opt.Study(band_ghz=(8, 12)).replace(seed=2)\n"
        "period: float = meta_opt.run_study(study).best.stack.side_mm\n"
        "wrong: str = meta_opt.load_result('out').best.trial\n"
        "meta_opt.run_studies\n"
    )
    words = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "mine.py"]
    said = subprocess.run(words, capture_output=True, text=True, cwd=ROOT).stdout
    assert [each.split(":")[1] for each in said.splitlines() if ": error:" in each] == ["4", "5"]
