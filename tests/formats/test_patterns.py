import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from support import rasterised

from meta_opt.errors import InputError
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import read_pattern, write_pattern

patterns = st.integers(1, 12).flatmap(lambda n: arrays(bool, (n, n)))
PATTERN = np.array([[0, 1, 1], [0, 0, 1], [1, 0, 0]], bool)


@given(
    patterns,
    st.sampled_from(["", " ", ",", ", ", ";", "\t"]),
    st.sampled_from(["\n", "\r\n", "\n\n", " \n"]),
    st.sampled_from(["", "\ufeff", "# 1 is film\n", "Cell 01, 8 mm\n", ",,\n"]),
)
def test_text_reads_the_same_however_it_is_saved(
    tmp_path_factory, pattern, separator, ending, head
):
    path = tmp_path_factory.getbasetemp() / "cell.txt"
    path.write_bytes(
        (head + ending.join(separator.join(str(int(v)) for v in row) for row in pattern)).encode()
    )
    assert np.array_equal(read_pattern(path), pattern)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("ours.txt", write_pattern),
        ("floats.txt", np.savetxt),
        (
            "german.csv",
            lambda path, p: path.write_text(
                "\n".join(";".join(f"{v:d},0" for v in row) for row in p.astype(int))
            ),
        ),
        ("words.csv", lambda path, p: np.savetxt(path, p, "%s", ",")),
        ("array.npy", lambda path, p: np.save(path, p.astype(float))),
        ("bits.PNG", lambda path, p: Image.fromarray(p).save(path)),
        ("colour.png", lambda path, p: Image.fromarray(p).convert("RGB").save(path)),
    ],
)
def test_other_forms(tmp_path, name, save):
    save(tmp_path / name, PATTERN)
    assert np.array_equal(read_pattern(tmp_path / name), PATTERN)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.txt", lambda path: path.write_text("01\n0O\n"), "line 2: .* found 'O'"),
        ("a.txt", lambda path: path.write_text("01\n011\n"), "line 2: 3 pixels"),
        ("a.txt", lambda path: path.write_text("011\n011\n"), "N x N"),
        ("a.txt", lambda path: path.write_text("0.5 1\n1 0\n"), "line 1"),
        ("a.txt", lambda path: path.write_text("NaN,1\n0,1\n"), "line 1 was taken for a title"),
        ("a.txt", lambda path: path.write_text("01O1\n0110\n"), "line 1: .* found 'O'"),
        ("a.txt", lambda path: path.write_text(""), "no rows"),
        ("a.txt", lambda path: path.write_bytes(b"\x81\0\x8d"), "not text"),
        ("a.txt", lambda path: path.write_text("0" * 600), "at most 512"),
        ("a.npy", lambda path: np.save(path, np.array([{}], object)), "not a NumPy"),
        ("a.npy", lambda path: np.save(path, np.ones((2, 2, 2))), "one N x N"),
        ("a.png", lambda path: Image.new("L", (4, 4), 128).save(path), "only opaque white"),
        ("a.png", lambda path: Image.new("1", (5000, 5000)).save(path), "at most 512"),
        ("a.png", lambda path: path.write_text("01\n10"), "not a PNG"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_pattern(tmp_path / name)


@given(st.text("01 ,;.e#\n\tx-", max_size=30), st.sampled_from([".txt", ".npy", ".png"]))
def test_any_text_gives_a_square_or_an_input_error(tmp_path_factory, text, suffix):
    path = (tmp_path_factory.getbasetemp() / "any").with_suffix(suffix)
    path.write_text(text)
    with contextlib.suppress(InputError):
        rows, columns = read_pattern(path).shape
        assert rows == columns


@given(patterns)
def test_a_layout_covers_the_film_once_with_plain_rectangles(tmp_path_factory, pattern):
    path = tmp_path_factory.getbasetemp() / "cell.gds"
    write_gds(path, pattern, period_mm=6)
    covered, polygons = rasterised(path, len(pattern), 6)
    assert np.array_equal(covered, pattern)
    assert all(len(each.points) == 4 for each in polygons)
    assert sum(each.area() for each in polygons) == pytest.approx(36 * pattern.mean(), rel=1e-5)
