import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from meta_opt.errors import InputError
from meta_opt.formats.layout import Layout
from meta_opt.formats.patterns import read_coding, write_pattern
from meta_opt.geometry.panel import Panel
from meta_opt.solvers.panel import mean_gamma


@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.integers(0, 15)),
    st.sampled_from(["{}", "{:x}", "{:X}", "{:02}", "{:04b}", "{:.1f}", "{:.18e}"]),
    st.sampled_from([" ", ",", ", ", ";", "\t"]),
)
def test_any_coding_reads_back(tmp_path_factory, coding, spelling, separator):
    path = tmp_path_factory.mktemp("coding") / "coding.txt"
    write_pattern(path, coding)
    assert np.array_equal(read_coding(path), coding)
    path.write_text("\n".join(separator.join(map(spelling.format, row)) for row in coding))
    assert np.array_equal(read_coding(path), coding)


@pytest.mark.parametrize(
    ("text", "kinds", "expected"),
    [
        ("00 01\n10 11", 4, [[0, 1], [2, 3]]),
        ("00 01\n10 11", 12, [[0, 1], [10, 11]]),
        ("00 01\n10 11", 2, [[0, 0, 0, 1], [1, 0, 1, 1]]),
        ("012 321\n333 000", 4, [[0, 1, 2, 3, 2, 1], [3, 3, 3, 0, 0, 0]]),
        ("2-bit code\n\nA,B\n0,3 # top\n2,1", 4, [[0, 3], [2, 1]]),
        ("[[0, 2],\n [1, 0]]", 3, [[0, 2], [1, 0]]),
        ("TRUE;FALSE\n0,0;1,0", 2, [[1, 0], [0, 1]]),
        ("```\n1e1,2e0\n0,1\n```", 16, [[10, 2], [0, 1]]),
        ("face\n1e01", 16, [[15, 10, 12, 14], [1, 14, 0, 1]]),
    ],
)
def test_codings_as_people_write_them(tmp_path, text, kinds, expected):
    (tmp_path / "code.txt").write_text(text)
    assert read_coding(tmp_path / "code.txt", kinds).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 4", "line 2: the code 4 has no cell; 4 cells have the codes 0 to 3"),
        ("0 1\n2 -1", "line 2: '-1' is no code"),
        ("0 1.5", "line 1: '1.5' is no code"),
        ("012\n01", "line 2: 2 codes, but the first row has 3"),
        ("# nothing", "no rows of codes"),
        ("0" * 257, "1 to 256 supercells"),
    ],
)
def test_a_bad_coding_is_named(tmp_path, text, message):
    (tmp_path / "code.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_coding(tmp_path / "code.txt", 4)


def test_a_code_with_no_cell_is_refused_in_python():
    panel = Panel.of([[0, 2]])
    with pytest.raises(InputError, match="the code 2 has no cell"):
        mean_gamma(panel, np.ones(2))
    with pytest.raises(InputError, match="the code 2 has no cell"):
        Layout.of([np.ones((2, 2), bool)] * 2, panel)
