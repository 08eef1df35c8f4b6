"""Pixels that touch at a corner alone."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support import in_process, shared

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.corners import corner_contacts, with_joined_corners
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.cell import solve_cells

CHECKER = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]], bool)
SCREEN = Stack(period_mm=8, layers=[{"sheet_ohms": 0}], backing="open")
HONG = """
period_mm: 5.4
layers: [{sheet_ohms: 0}, {thickness_mm: 0.05, eps_r: 3.28, tan_delta: 0.007}]
backing: open
"""


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_joining_connects_just_what_touched_and_leaves_no_contact(seed, size):
    cell = np.pad(np.random.default_rng(seed).random((size, size)) < 0.5, 1)
    joined = with_joined_corners(cell)
    assert not corner_contacts(joined).any()
    assert ndimage.label(joined)[1] == ndimage.label(cell, np.ones((3, 3)))[1]
    assert 0 <= joined.mean() - cell.mean() + 1e-12 < 3e-3


def test_a_checkerboard_screen_is_asked_about_and_then_passes_or_blocks_long_waves():
    with pytest.raises(InputError, match=r"row 1, column 1 \(4 in all\).*--corners joined"):
        solve_cells(CHECKER, [0.3e9], SCREEN)
    apart, joined = (
        solve_cells(CHECKER, [0.3e9], SCREEN.with_corners(each), "draft")
        for each in ("open", "joined")
    )
    assert abs(apart) < 0.1 and abs(joined + 1) < 0.1


def test_contacts_that_change_nothing_need_no_answer():
    cell = np.pad(np.ones((20, 20), bool), 10)
    cell[[19, 20], [19, 20]] = False  # two holes in a patch
    assert corner_contacts(cell).sum() == 1
    unsaid, apart = (DEFAULT_STACK, DEFAULT_STACK.with_corners("open"))
    assert solve_cells(cell, [9e9], unsaid) == solve_cells(cell, [9e9], apart)


def test_contacts_between_a_chessboards_supercells_are_asked_about_too():
    full, bare = np.ones((2, 2)), np.zeros((2, 2))
    with pytest.raises(InputError, match="at a corner alone in the chessboard"):
        solve_board(full, bare, [0.3e9], SCREEN, supercell=1)
    apart, joined = (
        solve_board(full, bare, [0.3e9], SCREEN.with_corners(each), 1, "draft").gamma
        for each in ("open", "joined")
    )
    assert abs(apart) < 0.15 and abs(joined + 1) < 0.15


def test_a_stack_that_is_silent_on_corners_is_stored_as_it_always_was():
    assert "corners" not in DEFAULT_STACK.model_dump_json() + DEFAULT_STACK.to_yaml()
    joined = DEFAULT_STACK.with_corners("joined")
    assert Stack.model_validate_json(joined.model_dump_json()) == joined


@pytest.mark.slow
def test_a_published_filter_with_joined_corners_has_the_nulls_and_peak_of_hfss(tmp_path):
    pattern = shared("reference/periodic/pssfss/gallery/hong2021_pattern.txt")
    (tmp_path / "hong.yaml").write_text(HONG)
    command = ("cell", "solve", pattern, "--stack", tmp_path / "hong.yaml", "--all")
    asked = in_process(*command, "--ghz", "22.75")
    assert asked.returncode == 1 and "--corners open or --corners joined" in asked.stderr
    done = in_process(*command, "--ghz", "22.75", "--corners", "joined", "--accuracy", "draft")
    row = np.genfromtxt(io.StringIO(done.stdout), delimiter=",", names=True)
    assert np.hypot(row["t_re"], row["t_im"]) < 0.1
    # So thin a slab transmits about 1 + Γ, which changes sign within 2% of each of HFSS's nulls.
    freq_hz = np.outer([22.75e9, 27.35e9, 32.85e9], [0.98, 1.02])
    stack = Stack.load(tmp_path / "hong.yaml").with_corners("joined")
    gamma = solve_cells(read_pattern(pattern), freq_hz.ravel(), stack, "draft").reshape(3, 2)
    below, above = (1 + gamma).T
    assert ((below * above.conj()).real < 0).tolist() == [True, False, True]
    assert abs(1 + gamma[1]).min() > 0.85
