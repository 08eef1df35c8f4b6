import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from support import rasterised

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import read_cell, read_pattern, write_pattern
from meta_opt.geometry.patterns import coarsest
from meta_opt.geometry.stack import Stack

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
        ("a.txt", lambda path: path.write_text("0,1\n#REF!,1\n1,1\n"), "line 2: .* found '#'"),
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


def oblong_stack(films):
    layers = [{"sheet_ohms": 50}, {"thickness_mm": 1, "eps_r": 2}] * films
    return Stack(period_mm=[6, 4], layers=layers)


def rows_of(cell):
    return cell.reshape(-1, cell.shape[-1])


@pytest.mark.parametrize("films", [1, 2, 8])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("parted.txt", write_pattern),
        ("unparted.csv", lambda path, p: np.savetxt(path, rows_of(p), "%d", ",")),
        ("spaced.txt", lambda path, p: np.savetxt(path, rows_of(p), "%d", newline="\n\n")),
        ("array.npy", np.save),
        ("image.png", lambda path, p: Image.fromarray(rows_of(p)).save(path)),
        ("layout.gds", lambda path, p: write_gds(path, p, (6, 4))),
    ],
)
def test_a_rectangular_lattice_takes_unequal_rows_and_columns(tmp_path, films, name, save):
    cell = np.squeeze(np.random.default_rng(films).random((films, 6, 9)) > 0.5)
    save(tmp_path / name, cell)
    assert np.array_equal(read_cell(tmp_path / name, oblong_stack(films)), cell)


def test_films_may_have_titles_and_a_layout_is_read_on_its_fewest_pixels(tmp_path):
    (tmp_path / "a.txt").write_text("Top film\n110\n010\nLower film\n001\n000\n")
    cell = read_cell(tmp_path / "a.txt", oblong_stack(2))
    assert cell.astype(int).tolist() == [[[1, 1, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 0]]]
    write_gds(tmp_path / "a.gds", fine := cell.repeat(5, axis=1).repeat(2, axis=2), (6, 4))
    assert np.array_equal(read_cell(tmp_path / "a.gds", oblong_stack(2)), cell)
    assert coarsest(fine).shape == fine.shape
    with pytest.raises(InputError, match=r"0 to 6 mm along x and 0 to 4 mm .* one 4 x 6 mm cell"):
        read_cell(tmp_path / "a.gds", oblong_stack(2).replace(period_mm=[4, 6]))


@pytest.mark.parametrize(
    ("text", "films", "message"),
    [
        ("011\n010\n\n110\n100\n", 1, "has 1 film of .* parts of 2, 2 rows"),
        ("011\n010\n110\n\n100\n", 2, "has 2 films of .* parts of 3, 1 rows"),
        ("011\n010\n110\n", 2, "has 2 films of equally many rows, but the file has 3"),
    ],
)
def test_the_wrong_number_of_films_on_a_rectangular_lattice(tmp_path, text, films, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_cell(tmp_path / "a.txt", oblong_stack(films))


def test_oblong_pixels_are_mentioned_and_a_square_lattice_refuses_them(tmp_path):
    write_pattern(path := tmp_path / "a.txt", np.eye(3, 2))
    with pytest.warns(InputWarning, match="3 rows and 2 columns, whose pixels are 3 x 1.33333 mm"):
        read_cell(path, oblong_stack(1))
    with pytest.raises(InputError, match=r"not N x N; .* period_mm: \[x, y\]"):
        read_cell(path, oblong_stack(1).replace(period_mm=6))
