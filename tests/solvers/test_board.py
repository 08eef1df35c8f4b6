"""The endless chessboard, solved as one cell."""

import numpy as np
import pytest
from support import TWO_FILMS, random_cell

from meta_opt.errors import InputError
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.board import board_stack, chessboard, solve_board
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import tables_for

FREQ_HZ = np.linspace(6e9, 18e9, 4)
A, B = random_cell(1, 2, n=20), random_cell(2, 2, n=20)


def patch(side):
    return np.pad(np.ones((side, side), bool), (40 - side) // 2)


def test_two_equal_cells_give_that_cell():
    board = solve_board(A, A, FREQ_HZ, with_orders=True)
    assert abs(board.gamma - solve_cells(A, FREQ_HZ)).max() < 1e-3
    # Before the grid's error is taken out, it is the cell on the same grid.
    coarse = sweep(tables_for(DEFAULT_STACK, FREQ_HZ, 40), A[None, :20, :20], [100], 1e-5)[0]
    assert abs([each.specular[0, 0, 1] for each in board.orders] - coarse).max() < 1e-3
    assert max(each.diffracted[0] for each in board.orders) < 1e-6


def test_lossless_orders_add_up_to_one_and_most_leave_along_the_diagonals():
    slab = {"thickness_mm": 3.5, "eps_r": 3}
    stack = Stack(period_mm=8, layers=[slab, {"sheet_ohms": 0}, slab])
    board = solve_board(patch(36), patch(16), FREQ_HZ, stack, accuracy="draft", with_orders=True)
    assert [each.power.sum() for each in board.orders] == pytest.approx([1] * 4, abs=1e-3)
    indices, power, _ = board.orders[0]
    strongest = indices[power[0, 0].argsort()[-4:]]
    assert sorted(map(tuple, strongest)) == [(-1, -1), (-1, 1), (1, -1), (1, 1)]


@pytest.mark.parametrize(("wave", "supercell"), [(Wave(), 3), (Wave(30, 0, True), 2)])
def test_the_guided_preconditioner_changes_nothing(wave, supercell, monkeypatch):
    cells = np.array([[A, B], [B, A.T]])
    stack, freq_hz = board_stack(TWO_FILMS, supercell), np.array([7e9, 9e9])
    wave = wave._replace(phi_deg=90 * wave.is_te)
    tables = tables_for(stack, freq_hz, 80 * supercell, 1, wave)
    pattern = chessboard(cells, supercell)[:, : tables.grid.y.pixels, : tables.grid.x.pixels]
    assert tables.guides_waves
    guided = sweep(tables, pattern, stack.films_ohms, 1e-3)[0]
    monkeypatch.setattr(tables, "guides_waves", False)
    assert abs(guided - sweep(tables, pattern, stack.films_ohms, 1e-3)[0]).max() < 3e-4


def test_a_sweep_equals_its_frequencies_solved_alone():
    freq_hz = np.linspace(6e9, 18e9, 61)
    swept = solve_board(A, B, freq_hz, supercell=3, threads=1)
    alone = solve_board(A, B, freq_hz[7::16], supercell=3, with_orders=True)
    assert abs(swept.gamma[7::16] - alone.gamma).max() < 1e-3


def test_the_coupling_fades_as_supercells_grow():
    boards = [solve_board(patch(36), patch(16), FREQ_HZ, supercell=size) for size in (2, 6)]
    small, large = (abs(each.gamma - each.local.mean(axis=0)).mean() for each in boards)
    assert 0.003 < large < small / 2


def test_cells_of_no_symmetry_and_unlike_pixels_make_a_board():
    """Shifting both cells alike moves the seams, which matters little if they stay bare."""
    cells = [patch(24), np.pad(np.ones((2, 2), bool), 4)]
    moved = [np.roll(each, (len(each) // 10, len(each) // 10), axis=(0, 1)) for each in cells]
    boards = [solve_board(*each, FREQ_HZ[:2], supercell=1) for each in (cells, moved)]
    assert abs(boards[0].gamma - boards[1].gamma).max() < 1e-3


def test_a_board_too_large_is_refused_at_once():
    with pytest.raises(InputError, match="needs 2560 pixels"):
        solve_board(A, B, FREQ_HZ, supercell=64)
