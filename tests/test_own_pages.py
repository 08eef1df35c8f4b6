"""The manual's pages on users' own data and code, run as they are written."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import (
    DATA,
    ROOT,
    blocks,
    check_links,
    cst_export,
    in_process,
    published_mse,
    random_cell,
)

from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import Stack
from meta_opt.networks.model import load_model
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

EARLIER_PAGE = DATA / "manual-0.6.0" / "own-code.md"
pytestmark = pytest.mark.slow


def test_cst_exports_become_a_model_and_a_design(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in zip(
        ("stack.yaml", "design.yaml"), blocks("own-data.md", "yaml"), strict=True
    ):
        Path(name).write_text(text)
    stack, freq_hz = Stack.load("stack.yaml"), np.linspace(6e9, 18e9, 1001)
    cells = np.array([random_cell(seed) for seed in range(60)])
    gamma = solve_cells(cells, freq_hz, stack, "draft")
    Path("exports").mkdir()
    for k in range(40):
        Image.fromarray(cells[k]).save(f"exports/cell_{k + 1:03d}.png")
        at_port = gamma[k] * np.exp(-4j * np.pi * freq_hz / 299_792_458 * 0.0125)
        Path(f"exports/cell_{k + 1:03d}.txt").write_text(cst_export(freq_hz, at_port))
    for line in blocks("own-data.md", "sh")[0].splitlines():
        done = in_process(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stderr
    predicted = load_model("my-model").predict(cells[40:], freq_hz, stack)
    assert (
        published_mse(predicted, gamma[40:]).mean()
        < 0.05 * published_mse(gamma[:20], gamma[40:]).mean()
    )
    (design,) = json.loads(Path("my-design/summary.json").read_text())["designs"]
    cell = read_pattern(Path("my-design", design["path"], "cell.txt"))
    assert abs(solve_cells(cell, np.linspace(9e9, 15e9, 31), stack)).max() < 10 ** (-12 / 20)
    assert "cell_001 is" in check_links(Path("my-design"))


@pytest.fixture
def example(tmp_path):
    def best(number, *changes, page="own-code.md"):
        (tmp_path / "mine.py").write_text("\n".join(blocks(page, "python")))
        (tmp_path / "a.yaml").write_text(blocks(page, "yaml")[number])
        return run_study(Study.find(tmp_path / "a.yaml", changes), tmp_path / "out")["designs"][0]

    return best


def test_the_documented_verifier_is_the_bundled_one():
    bundled = re.sub(r"(?m) *#.*$", "", (ROOT / "studies" / "verify_openems.yaml").read_text())
    assert blocks("own-code.md", "yaml")[0].split() == bundled[bundled.index("verifier") :].split()


def test_the_example_of_an_evaluator(example):
    design = example(1)
    assert design["verifier_mse"] == pytest.approx(design["surrogate_mse"], abs=1e-8)
    assert 0 < design["verifier_difference"] < 0.01


def test_the_example_of_a_module_steers_the_search(example, tmp_path):
    design = example(2, "target.max_db=-40", "polish={flips: 0, steps: 0, candidates: 1}")
    assert read_pattern(tmp_path / "out" / design["path"] / "cell.txt").mean() == pytest.approx(
        0.4, abs=0.03
    )


def test_the_earlier_example_of_an_objective(example, tmp_path):
    design = example(3, page=EARLIER_PAGE)
    cell = read_pattern(tmp_path / "out" / design["path"] / "cell.txt")
    assert design["value"] == pytest.approx(abs(solve_cells(cell, 12e9)[0]), abs=1e-3)
    assert design["value"] < 0.03


def test_the_earlier_example_of_named_variables(example):
    assert example(4, page=EARLIER_PAGE)["value"] < 1e-3


def test_the_example_of_a_search(example):
    best = example(3)  # with three turns, the limit on the length holds the width to 1.5
    found = [best[key] for key in ("width", "gap", "turns", "mismatch")]
    assert found == pytest.approx([1.5, 0.4, 3, 0.25], abs=0.1) and best["length"] <= 4.5


def test_the_example_of_a_comparison_on_named_variables(example):
    assert example(4)["evaluations"] == 64
