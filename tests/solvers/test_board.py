"""The endless chessboard, solved as one cell."""

import numpy as np
import pytest
from support import DATA, TWO_FILMS, random_cell

from meta_opt.errors import AccuracyWarning, InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.patterns import subdivide
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.board import board_stack, chessboard, solve_board
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.iteration import currents, krylov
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
    coarse = sweep(
        tables_for(DEFAULT_STACK, FREQ_HZ, 40), A[None, :20, :20], [100], 1e-5, [Port(False)]
    ).gamma
    assert abs([each.specular[0, 0, 1] for each in board.orders] - coarse).max() < 1e-3
    assert max(each.diffracted[0] for each in board.orders) < 1e-6


def test_a_board_of_unlike_cells_matches_openems():
    square, grid = np.pad(np.ones((6, 6), bool), 1), np.zeros((8, 8), bool)
    grid[3:5] = grid[:, 3:5] = True
    ghz, re, im, uncertainty = np.loadtxt(
        DATA / "openems" / "board.csv", delimiter=",", skiprows=1
    ).T
    board = solve_board(square, grid, ghz * 1e9, DEFAULT_STACK.with_film(25), supercell=2)
    assert (abs(board.gamma - re - 1j * im) < uncertainty).all()
    assert abs(board.local.mean(axis=0) - re - 1j * im).max() > 10 * uncertainty.max()


def thin_copper():
    cells = [read_pattern(DATA / "faults" / "physics" / name) for name in ("bJ.txt", "bB.txt")]
    return *cells, np.array([7.5e9, 9e9]), Stack.load(DATA / "faults" / "physics" / "cu.yaml")


@pytest.mark.parametrize(
    ("ohms", "accuracy"), [(0.03, "draft"), (0.03, "standard"), (10, "standard")]
)
def test_a_board_is_refined_until_it_matches_a_far_finer_grid(ohms, accuracy):
    first, second, freq_hz, stack = thin_copper()
    stack = stack.with_film(ohms)
    board = solve_board(first, second, freq_hz, stack, 1, accuracy)
    # The quarter of one period that lies between four cells' centres, on 320 pixels a cell.
    quarter = subdivide(np.block([[first, second], [second, first]])[None, 20:60, 20:60], 8)
    exact = sweep(
        tables_for(board_stack(stack, 1), freq_hz, 80, 8), quarter, [ohms], 3e-3, [Port(False)]
    ).gamma
    assert abs(board.gamma - exact).max() < {"draft": 0.05, "standard": 0.005}[accuracy]


def test_a_board_that_may_not_be_refined_says_how_far_off_it_is():
    settled = solve_board(*thin_copper(), supercell=1)
    with pytest.warns(AccuracyWarning, match="misses 0.01 at 2 of 2 frequencies"):
        coarse = solve_board(*thin_copper(), supercell=1, max_pixels=40)
    assert 0.1 < abs(coarse.gamma - settled.gamma).max() < 2 * coarse.grid_change.max()
    assert abs(coarse.gamma).max() <= 1 and settled.grid_change.max() < 0.01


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
    job = (tables, pattern, stack.films_ohms, 3e-4, [Port(wave.is_te)])
    monkeypatch.setattr(currents, "_GUIDED_WAVELENGTHS", 0)
    guided = sweep(*job).gamma
    monkeypatch.setattr(currents, "_GUIDED_WAVELENGTHS", np.inf)
    monkeypatch.setattr(krylov, "RESTARTS", (4000,))  # so that it never turns to the guided modes
    assert 0 < abs(guided - sweep(*job).gamma).max() < 3e-4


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
