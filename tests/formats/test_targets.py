import contextlib
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError
from meta_opt.formats.obj import read_obj, write_obj
from meta_opt.formats.targets import read_shape, write_shape
from meta_opt.geometry.mesh import Mesh
from meta_opt.geometry.nurbs import Surface

CLEAN = "v 0 0 0\nv 0.5 0 0\nv 0.5 0.25 0\nv 0 0.25 -1e-2\nf 1 2 3\nf 1 3 4\n"
SURFACE = Surface(control_points=(2, 3), degree=(1, 2))
HEIGHTS = "0.01,0.02,0\n-0.03,0.045,0.05\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "file"

    def save(text):
        path.write_bytes(text.encode(errors="ignore"))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "My plate\n" + CLEAN.upper().replace(" ", "\t"),
        CLEAN.replace(".", ","),
        CLEAN.replace(".", ",").replace(" ", ";"),
        CLEAN.replace("f 1 2 3\nf 1 3 4", "o a\ns off\nvn 0 0 1\nf 1//1 2//1 3//1 4//1 # a quad"),
        CLEAN.replace("f 1 2 3\nf 1 3 4", "f -4/1 -3/2 \\\n -2/3\nf 1 3 4"),
        CLEAN.replace("f 1 3 4", "v 0 0 0 1 1 1\nv 0.5 0.25 0 1\nf 5 6 4 4"),
    ],
)
def test_a_mesh_as_programs_and_people_save_it(saved, text):
    clean, mesh = read_obj(saved(CLEAN)), read_obj(saved(text))
    np.testing.assert_array_equal(mesh.triangles, clean.triangles)
    np.testing.assert_array_equal(mesh.corners_m, clean.corners_m)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "f 1 2 9", "line 7: the face names a vertex"),
        (CLEAN + "f 0 1 2", "line 7: .* from 1"),
        (CLEAN + "v 1 2", "line 7: a vertex needs three"),
        (CLEAN + "v 1 2 nan", "line 7: a vertex needs three"),
        (CLEAN + "surf 0 1 0 1", "line 7: 'surf' is not part"),
        (CLEAN + "v 0.4 0.1 0\nf 1 2 3 5\nf 1 5 3 2\nf 2 3 5 1\nf 3 5 1 2", "not convex"),
        ("solid a\nfacet normal 0 0 1\n", "as an OBJ mesh has"),
    ],
)
def test_a_faulty_mesh_file_names_its_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_obj(saved(text))


def test_a_mesh_comes_back_as_it_was_written(tmp_path):
    vertices = np.random.default_rng(0).normal(size=(4, 3))
    mesh = Mesh(vertices, [[0, 1, 2], [0, 2, 3]], ("thin film", "b"), [0, 1])
    write_obj(tmp_path / "a.obj", mesh)
    back = read_obj(tmp_path / "a.obj", "mm")
    assert (back.names, back.material.tolist()) == (mesh.names, [0, 1])
    np.testing.assert_array_equal(back.corners_m, 1e-3 * mesh.corners_m)


@pytest.mark.parametrize(
    "text",
    [
        HEIGHTS,
        "\ufeffRun 3, heights\r\ny0,y1,y2\r\n,,\r\n" + HEIGHTS.replace(",", ", "),
        HEIGHTS.replace(",", ";").replace(".", ","),
        HEIGHTS.replace(",", " ").replace(".", ","),
        HEIGHTS.replace(",", "\n"),
        HEIGHTS.replace(",", "\n").replace(".", ","),
        HEIGHTS.replace("\n", ","),
        re.sub("([^,\n]+)", r'"\1"', HEIGHTS),
        re.sub("([^,\n]+)", lambda cell: f'"{cell[0].replace(".", ",")}"', HEIGHTS),
        "[[0.01, 0.02, 0],\n [-0.03, 0.045, 0.05]]",
    ],
)
def test_a_shape_as_people_save_it(saved, text):
    assert read_shape(saved(text), SURFACE).tolist() == [0.01, 0.02, 0, -0.03, 0.045, 0.05]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,4\n5,6\n", "needs 2 rows of 3 heights.* found 3 rows of 2"),
        (HEIGHTS.replace("0.045", "O.045"), "line 2: expected a number"),
        (HEIGHTS.replace("0.02", "#N/A"), "line 1: expected a number, found '#N/A'"),
        ("height (mm)\n" + HEIGHTS, "in metres, not mm"),
        ("", "found 0 rows"),
    ],
)
def test_a_faulty_shape_file_says_why(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_shape(saved(text), SURFACE)


@given(st.lists(st.floats(-1000, 1000), min_size=6, max_size=6))
def test_a_shape_comes_back_as_it_was_written(saved, heights):
    write_shape(path := saved(""), SURFACE, np.array(heights))
    assert read_shape(path, SURFACE).tolist() == heights


@given(
    st.integers(0, 70), st.integers(0, 9), st.text('vf 0123-.,/\\\n#e"', max_size=12) | st.text()
)
def test_a_damaged_file_gives_a_result_or_our_own_error(saved, at, lost, noise):
    with contextlib.suppress(InputError):
        assert np.isfinite(read_obj(saved(CLEAN[:at] + noise + CLEAN[at + lost :])).corners_m).all()
    with contextlib.suppress(InputError):
        assert read_shape(saved(HEIGHTS[:at] + noise + HEIGHTS[at + lost :]), SURFACE).shape == (6,)
