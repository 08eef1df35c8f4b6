import json
import math
import re

import ioh
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.formats.iohprofiler import LoggedRun, iohprofiler_files
from meta_opt.formats.tables import Table


def test_a_latex_table():
    rows = [
        {"a": "x_1", "b": 1.234e-5, "c": None, "d": 12_000},
        {"a": "x_1", "b": -16.555, "c": math.nan, "d": math.inf},
    ]
    text = Table("95% & more", {"a": "A", "b": "B", "c": "C", "d": "D"}, rows).latex("t")
    assert r"\caption{95\% \& more}" in text
    assert text.splitlines()[3:10] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"A & B & D \\",
        r"\midrule",
        r"x\_1 & $1.23\times10^{-5}$ & $12{,}000$ \\",
        r" & $-16.55$ & never \\",
        r"\bottomrule",
    ]


@given(st.text(r"ab \{}$&#^_%~[]*<>|", min_size=1))
def test_text_never_becomes_latex(text):
    line = Table("", {"a": "A"}, [{"a": text}]).latex("t").splitlines()[7].removesuffix(r" \\")
    assert not set(re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[*]\}", "", line)) - set("ab ]")


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_a_number_keeps_three_figures(value):
    assert float(Table.text(value).replace(",", "")) == pytest.approx(value, rel=5.1e-3, abs=1e-320)


def test_iohprofiler_files_are_those_of_its_own_logger(tmp_path):
    logger = ioh.logger.Analyzer(
        root=str(tmp_path), folder_name="a", algorithm_name="alg", algorithm_info=""
    )
    runs = []
    for instance in (1, 2):
        problem = ioh.get_problem(1, instance, 2)
        problem.attach_logger(logger)
        points = problem.optimum.x + np.array([[2, 0], [0, 1], [0.5, 0]])
        for point in points:
            problem(point)
        runs.append(LoggedRun(np.arange(1, 4), np.array([4, 1, 0.25]), points[-1].tolist()))
        problem.reset()
    logger.close()
    (index, ours), (data, rows) = iohprofiler_files("alg", (1, "Sphere"), False, 2, runs).items()

    def rounded(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 9))

    theirs = rounded((tmp_path / "a" / index).read_text())
    assert rounded(ours) == {**theirs, "suite": "meta-opt"}
    assert rows.split() == [
        str(float(word)) if "." in word else word
        for word in (tmp_path / "a" / data).read_text().split()
    ]
