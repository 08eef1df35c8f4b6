"""Rectangular lattices, named metals and sheet backings, as a stack holds them."""

import numpy as np
import pytest

from meta_opt import DEFAULT_STACK, Metal, Stack
from meta_opt.errors import InputError
from meta_opt.geometry.corners import corner_contacts, with_joined_corners
from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.patterns import coarsest, on_one_grid, subdivide

SPACER = {"thickness_mm": 2, "eps_r": 3}
MIXED = Stack(
    period_mm=[8, 6],
    layers=[{"Material": "Aluminum"}, SPACER, {"sheet_ohms": "30+40j"}, SPACER],
    backing={"sheet_ohms": 10},
)


def test_equal_periods_are_stored_as_one_number():
    square = DEFAULT_STACK.replace(period_mm=[8, 8])
    assert square.model_dump_json() == DEFAULT_STACK.model_dump_json()
    assert hash(square) == hash(DEFAULT_STACK)
    assert (square.repeated(3).period_mm, MIXED.repeated(3).period_mm) == (24, (24, 18))


@pytest.mark.parametrize(
    "backing", ["Open", "copper", {"material": "gold"}, {"sheet_ohms": "3+4j"}]
)
def test_a_stack_is_read_back_as_it_was_written(tmp_path, backing):
    stack = MIXED.replace(backing=backing)
    (tmp_path / "stack.yaml").write_text(stack.to_yaml())
    assert Stack.load(tmp_path / "stack.yaml") == stack
    assert Stack.model_validate_json(stack.model_dump_json()) == stack


def test_copper_has_its_textbook_impedance():
    at_dc, at_1_hz, at_10_ghz = Metal(material="copper").impedance(np.array([0, 1, 10e9]))
    assert at_dc == pytest.approx(1 / (5.8e7 * 35e-6)) == pytest.approx(at_1_hz, rel=1e-6)
    assert at_10_ghz == pytest.approx(2.61e-7 * 10e9**0.5 * (1 + 1j), rel=1e-3)
    assert MIXED.sheet_impedances(np.array([1e9, 2e9, 3e9]))[1].tolist() == [30 + 40j] * 3


def test_a_metal_stays_a_metal_until_a_number_is_asked_for():
    assert MIXED.with_films(MIXED.films_ohms) == MIXED
    assert Deviation(sheet=[0.5, 0.1]).of(MIXED).films_ohms == pytest.approx(
        (MIXED.films_ohms[0], 33 + 44j)
    )
    assert Deviation(sheet=0.1).of(MIXED).has_metal_film
    assert not MIXED.with_films([0, 0]).has_metal_film
    assert DEFAULT_STACK.with_film("Copper").films == (Metal(material="copper"),)


@pytest.mark.parametrize(
    ("backing", "transmits"),
    [
        ("metal", False),
        ("copper", False),
        ({"sheet_ohms": 0}, False),
        ("open", True),
        ({"sheet_ohms": 10}, True),
        ({"material": "gold", "thickness_mm": 1e-5}, True),
    ],
)
def test_what_transmits(backing, transmits):
    assert DEFAULT_STACK.replace(backing=backing).transmits is transmits


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"period_mm": [8, 6, 4]}, r"period_mm: must be one number, or two as \[x, y\]"),
        ({"period_mm": [8, 0.006]}, r"period_mm.1: must be from 0.1 to 1000 mm \(is it in metres"),
        ({"period_mm": [8, 0.5]}, "period_mm: one period may be at most 10 times the other"),
        ({"backing": "ITO"}, "backing: must be 'metal' or 'open', or a sheet such as"),
        ({"backing": {"sheet_ohms": -1}}, "backing.sheet_ohms: must be from 0"),
        ({"layers": [{"material": "FR4"}, SPACER]}, "layers.0.material: must be a metal"),
        ({"layers": [{"material": "gold"}, SPACER] * 9}, "needs 1 to 8 layers"),
        ({"layers": [SPACER, {"material": "gold"}], "backing": "gold"}, "lies on the metal"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(InputError, match=message):
        DEFAULT_STACK.replace(**change)


def test_patterns_of_unequal_rows_and_columns():
    cell = np.array([[1, 0, 0], [0, 1, 0]], bool)
    assert np.array_equal(coarsest(subdivide(cell, (4, 6))), subdivide(cell, (2, 3)))
    assert np.array_equal(coarsest(subdivide(cell, (4, 6)), each_axis=True), cell)
    both = on_one_grid([cell, cell.T])
    assert np.array_equal(both, [np.kron(cell, np.ones((3, 2))), np.kron(cell.T, np.ones((2, 3)))])
    assert corner_contacts(cell).sum() == 2
    assert not corner_contacts(with_joined_corners(cell)).any()
