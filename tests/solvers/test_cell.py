import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_cell

from meta_opt.errors import AccuracyWarning, ConvergenceError, InputError
from meta_opt.geometry.generators import field_code
from meta_opt.geometry.patterns import subdivide, whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic import grid_refinement as ladder
from meta_opt.solvers.periodic.cell import solve_cell, solve_cells
from meta_opt.solvers.periodic.iteration import krylov
from meta_opt.solvers.periodic.layers import NORMAL

OPEN = DEFAULT_STACK.with_corners("open")  # for noise, whose pixels touch at corners
FREQ_HZ = np.linspace(0, 20e9, 21)
cells = st.builds(
    lambda seed, fill, sigma: whole_cell(field_code(np.random.default_rng(seed), 40, fill, sigma)),
    st.integers(0, 10**6),
    st.floats(0, 1),
    st.sampled_from([0, 1, 2, 4, 8]),
)
stacks = st.sampled_from([0, 0.03, 1, 10, 25, 100, 1000]).map(OPEN.with_film)


@given(cells, stacks)
def test_every_cell_is_passive(cell, stack):
    # Near a resonance of bare metal, the iteration's own error is a few 1e-4.
    slack = 1e-6 if stack.sheet_ohms >= 1 else 5e-4
    gamma, excess = solve_cell(cell[None], FREQ_HZ, stack, "draft", NORMAL)
    assert abs(gamma).max() <= 1 and excess <= slack


@given(cells, stacks)
def test_moving_the_lattice_by_half_a_period_changes_nothing(cell, stack):
    moved = [cell, np.roll(cell, 40, axis=0), np.roll(cell, 40, axis=1)]
    gamma = solve_cells(moved, FREQ_HZ, stack, "draft")
    assert abs(gamma - gamma[0]).max() < 1e-3


@settings(max_examples=15)
@given(cells)
def test_a_lossless_cell_reflects_everything(cell):
    spacer = {"thickness_mm": 2, "eps_r": 2.2}
    stack = Stack(period_mm=8, layers=[spacer, {"sheet_ohms": 0}, spacer])
    gamma, excess = solve_cell(cell[None], FREQ_HZ, stack, "draft", NORMAL)
    assert abs(gamma).min() >= 1 - 1e-3 and abs(gamma).max() <= 1 and excess <= 1e-3


def test_a_metal_screen_and_its_complement_obey_babinet():
    stack = Stack(period_mm=8, layers=[{"sheet_ohms": 0}], backing="open")
    cell = random_cell(3, sigma_pixels=6)
    gamma = solve_cells([cell, ~cell], np.linspace(0.06e9, 15e9, 8), stack)
    np.testing.assert_allclose(gamma.sum(axis=0), -1, atol=3e-3)


def test_two_by_two_copies_in_twice_the_period_reflect_the_same():
    cell, doubled = random_cell(5, 2, n=20), DEFAULT_STACK.model_copy(update={"period_mm": 16.0})
    tiled = solve_cells(np.tile(cell, (2, 2)), FREQ_HZ, doubled, "fine")
    assert abs(tiled - solve_cells(cell, FREQ_HZ)).max() < 1.5e-3


@pytest.mark.parametrize("ohms", [10, 25, 100, 1000])
@pytest.mark.parametrize("sigma", [0, 1, 3])
def test_standard_agrees_with_fine(ohms, sigma):
    cell, stack = random_cell(7, sigma), DEFAULT_STACK.with_film(ohms)
    standard, fine = (solve_cells(cell, FREQ_HZ, stack, level) for level in ("standard", "fine"))
    assert 0 < abs(standard - fine).max() < 2e-3


@pytest.mark.parametrize("ohms", [0.03, 10, 100])
def test_a_sweep_equals_its_frequencies_solved_alone(ohms):
    cell, stack = random_cell(1, 2), DEFAULT_STACK.with_film(ohms)
    freq_hz = np.random.default_rng(0).uniform(
        0.1e9, 40e9, 200
    )  # unsorted, and past a grating lobe
    swept = solve_cells(cell, freq_hz, stack, "draft")
    alone = [solve_cells(cell, freq, stack, "draft")[0] for freq in freq_hz[::10]]
    assert abs(swept[::10] - alone).max() < 1e-3


@pytest.mark.parametrize("ohms", [25, 377])
def test_guided_waves_in_a_dense_layer_are_not_missed(ohms):
    slab = {"thickness_mm": 3, "eps_r": 10}
    stack = Stack(period_mm=8, layers=[slab, {"sheet_ohms": ohms}, slab])
    freq_hz, cell = np.linspace(0.5e9, 30e9, 80), random_cell(4, 2)
    alone = [solve_cells(cell, four, stack, "draft") for four in freq_hz.reshape(-1, 4)]
    assert abs(solve_cells(cell, freq_hz, stack, "draft") - np.ravel(alone)).max() < 5e-4


def test_the_answer_depends_on_neither_pixel_size_nor_batch():
    batch = np.array([random_cell(seed) for seed in range(6)]).reshape(2, 3, 80, 80)
    gamma = solve_cells(batch, FREQ_HZ)
    assert (gamma == solve_cells(batch, FREQ_HZ, threads=1)).all()
    assert (gamma[1, 1] == solve_cells(subdivide(batch[1, 1], 3), FREQ_HZ)).all()
    odd = np.pad(np.ones((3, 3)), 1)
    assert (solve_cells(odd, FREQ_HZ) == solve_cells(subdivide(odd, 16), FREQ_HZ)).all()


def test_too_few_iterations_fail_with_the_reason(monkeypatch):
    monkeypatch.setattr(krylov, "RESTARTS", (1, 1))
    with pytest.raises(ConvergenceError, match=r"did not converge in 2 iterations at .* GHz"):
        solve_cells(random_cell(0), FREQ_HZ)


@pytest.mark.slow
def test_unconverged_grids_are_never_silent(monkeypatch):
    noise = whole_cell(field_code(np.random.default_rng(1), 40, 0.55, 0))
    copper, freq_hz = OPEN.with_film(0.03), np.linspace(6e9, 18e9, 8)
    with warnings.catch_warnings(record=True, action="always") as caught:
        gamma = solve_cells(noise, freq_hz, copper)
    assert [each.category for each in caught] == [AccuracyWarning]
    assert abs(gamma).max() <= 1
    monkeypatch.setattr(ladder, "MAX_GRID", 80)
    monkeypatch.setattr(ladder, "_GROSS_CHANGE", 0.05)
    with pytest.raises(ConvergenceError, match="still changed by"):
        solve_cells(noise, freq_hz, copper)


@pytest.mark.slow
def test_an_odd_cell_of_no_symmetry_solves_up_to_the_limit_on_pixels():
    odd, even = np.zeros((511, 511), bool), np.zeros((4, 4), bool)
    odd[:256, :383], even[:2, :3] = True, True
    freq_hz = np.array([8e9])
    assert abs(solve_cells(odd, freq_hz) - solve_cells(even, freq_hz)) < 3e-3
    with pytest.raises(InputError, match="too many pixels for fine accuracy; use standard"):
        solve_cells(odd, freq_hz, accuracy="fine")


def test_a_sweep_reports_its_progress_on_each_grid():
    seen = []
    solve_cells(
        np.pad(np.ones((4, 4)), 2),
        FREQ_HZ,
        OPEN.with_film(1),
        progress=lambda *step: seen.append(step),
    )
    first = [(done, total) for stage, done, total in seen if stage == "Cell on 80 pixels"]
    assert first == sorted(first) and first[-1] == (21, 21) and (4, 21) in first
    assert ("Cell on 160 pixels", 21, 21) in seen


@pytest.mark.parametrize(
    ("pattern", "freq_hz", "message"),
    [
        (np.ones(4), [1e9], "N x N"),
        (np.full((4, 4), 0.5), [1e9], "only 0"),
        (np.ones((600, 600)), [1e9], "at most 512"),
        (np.ones((4, 4)), [6, 18], "in Hz"),
        (np.ones((4, 4)), [np.nan], "finite"),
        (np.ones((4, 4)), [], "1 to 20,001"),
        (np.ones((4, 4)), [2e11], "wavelengths"),
    ],
)
def test_bad_input_is_refused(pattern, freq_hz, message):
    with pytest.raises(InputError, match=message):
        solve_cells(pattern, freq_hz)
