import contextlib

import gdstk
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import TWO_FILMS

from meta_opt.errors import InputError
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import read_cell
from meta_opt.geometry.patterns import coarsest
from meta_opt.geometry.stack import DEFAULT_STACK

LOOP = np.pad(np.pad([[False] * 4] * 4, 1, constant_values=True), 1)


def layout(path, *shapes, unit=1e-3):
    library = gdstk.Library(unit=unit, precision=unit * 1e-4)
    library.new_cell("TOP").add(*shapes)
    library.add(*(each.cell for each in shapes if isinstance(each, gdstk.Reference)))
    library.write_gds(path / "a.gds")
    return path / "a.gds"


@given(st.integers(1, 13).flatmap(lambda n: arrays(bool, (2, n, n))))
def test_a_written_cell_reads_back(tmp_path_factory, films):
    path = tmp_path_factory.getbasetemp() / "cell.GDS"
    for cell, stack in ((films, TWO_FILMS), (films[0], DEFAULT_STACK)):
        write_gds(path, cell, 8)
        np.testing.assert_array_equal(read_cell(path, stack), coarsest(cell))


def test_another_program_may_centre_it_cut_holes_and_draw_the_substrate(tmp_path):
    ring = gdstk.boolean(
        gdstk.rectangle((-3, -3), (3, 3)), gdstk.rectangle((-2, -2), (2, 2)), "not", layer=7
    )
    backward = gdstk.Polygon([(-3, -3), (-3, 3), (-2, 3), (-2, -3)], layer=7)
    path = layout(tmp_path, *ring, backward, gdstk.rectangle((-4, -4), (4, 4)))
    np.testing.assert_array_equal(read_cell(path, DEFAULT_STACK), LOOP)


def square(layer=0):
    return gdstk.rectangle((1, 1), (7, 7), layer)


@pytest.mark.parametrize(
    ("shapes", "unit", "message"),
    [
        ([square()], 1e-6, "check its units"),
        ([square()], 1, "spans 1000 to 7000 mm"),
        ([square(1), square(2)], 1e-3, r"layers \[1, 2\]"),
        ([gdstk.Polygon([(1, 1), (7, 1), (4, 7)])], 1e-3, "slanted"),
        ([gdstk.ellipse((4, 4), 3)], 1e-3, "no grid"),
        (
            [
                gdstk.Reference(
                    gdstk.Cell("A").add(square()), columns=30_000, rows=30_000, spacing=(1, 1)
                )
            ],
            1e-3,
            "limit",
        ),
    ],
)
def test_what_is_no_cell_is_refused(tmp_path, shapes, unit, message):
    with pytest.raises(InputError, match=message):
        read_cell(layout(tmp_path, *shapes, unit=unit), DEFAULT_STACK)


@settings(max_examples=1500)
@given(st.integers(0, 370), st.binary(max_size=4), st.booleans())
def test_a_damaged_layout_gives_a_cell_or_an_input_error(tmp_path_factory, start, junk, is_cut):
    path = tmp_path_factory.getbasetemp() / "damaged.gds"
    write_gds(path, LOOP, 8)
    data = path.read_bytes()
    path.write_bytes(data[:start] + junk + data[start + len(junk) :] * (not is_cut))
    with contextlib.suppress(InputError):
        assert read_cell(path, DEFAULT_STACK).dtype == bool
        assert not is_cut or start >= len(data) - 4


def test_a_record_of_any_other_kind_gives_a_cell_or_an_input_error(tmp_path):
    write_gds(tmp_path / "whole.gds", LOOP, 8)
    data, place, refused = (tmp_path / "whole.gds").read_bytes(), 0, 0
    while place < len(data):
        for kind in range(0x3C):
            (tmp_path / "a.gds").write_bytes(data[: place + 2] + bytes([kind]) + data[place + 3 :])
            try:
                assert read_cell(tmp_path / "a.gds", DEFAULT_STACK).dtype == bool
            except InputError:
                refused += 1
        place += int.from_bytes(data[place : place + 2])
    assert refused > 500
