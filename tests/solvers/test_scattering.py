"""Cells of any symmetry, at any angle: invariants, and agreement among the solver's own paths."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from support import TWO_FILMS, random_cell

from meta_opt.errors import InputError
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.grid import Axis
from meta_opt.solvers.periodic.iteration import currents, krylov, transforms
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.scattering import scatter, two_port

FREQ_HZ = np.linspace(6e9, 18e9, 4)
SLAB = {"thickness_mm": 1, "eps_r": 2}
LOSSLESS = Stack(
    period_mm=12, layers=[SLAB, {"sheet_ohms": "90j"}, SLAB, {"sheet_ohms": 0}], backing="open"
)


def blobs(seed, films=2):
    noise = np.random.default_rng(seed).standard_normal((films, 20, 20))
    return ndimage.gaussian_filter(noise, (0, 2.5, 2.5), mode="wrap") > 0


def series(axis, on_edges, is_sine):
    """The matrix from an axis's points to its modes, written out."""
    points = np.arange(axis.side) + 0.5 * (not on_edges)
    angles = np.outer(axis.modes, points) * 2 * np.pi / axis.period
    if not axis.is_mirrored:
        return 1j**is_sine * np.exp(-1j * angles) * axis.mode_norms[:, None]
    shares = axis.edge_shares if on_edges else points < axis.pixels
    return (np.sin if is_sine else np.cos)(angles) * shares * axis.mode_norms[:, None]


axes = st.builds(lambda n, is_half: Axis(n << is_half, is_half), st.integers(1, 70), st.booleans())


@settings(max_examples=120)
@given(axes, axes, st.integers(0, 2), st.booleans())
def test_the_fft_equals_the_series_written_out(y, x, field, adjoint):
    shape = (y.side, x.side, 8)
    source = np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64)
    down, across = series(y, field == 1, field == 1), series(x, field == 0, field > 0)
    if adjoint:
        down, across = down.conj().T, across.conj().T
    result = np.empty_like(source)
    transforms.transform((transforms.plan(y), transforms.plan(x)), field, adjoint, source, result)
    expected = np.einsum("my,nx,yxf->mnf", down, across, source, optimize=True)
    np.testing.assert_allclose(result, expected, atol=2e-5)


@settings(max_examples=40)
@given(st.integers(2, 40), st.integers(0, 2))
def test_half_the_work_gives_the_same_for_a_field_of_even_modes(n, field):
    plan, places = transforms.plan(Axis(2 * n, True)), np.indices((n + 1, n + 1))
    modes = np.random.default_rng(0).standard_normal((n + 1, n + 1, 8), np.float32).view("c8")
    modes[places.sum(axis=0) % 2 == 1] = 0
    results = np.full((2, 2, *modes.shape), np.nan, np.complex64)
    for is_centred, (points, again) in zip((False, True), results, strict=True):
        plans = (plan._replace(is_centred=is_centred), plan)
        transforms.transform(plans, field, True, modes, points)
        transforms.transform(plans, field, False, points, again)
    np.testing.assert_allclose(*results, atol=2e-5, equal_nan=False)


def test_lossless_films_keep_the_power_and_are_reciprocal():
    there, back = (scatter(blobs(1), FREQ_HZ, LOSSLESS, 45, phi, "draft") for phi in (25, 205))
    assert there.diffracted.max() > 0.05 and abs(there.reflection[:, 0, 1]).max() > 0.05
    assert abs(there.absorbed).max() < 1e-3
    np.testing.assert_allclose(there.reflection, back.reflection.swapaxes(1, 2), atol=1e-3)


@pytest.mark.parametrize(("theta_deg", "phi_deg"), [(0, 0), (0, 30), (55, 0), (55, 90), (40, 45)])
def test_a_shifted_lattice_loses_its_mirrors_but_not_its_answer(theta_deg, phi_deg):
    cell = np.array([random_cell(1, n=10), random_cell(2, n=10)])
    cell[0, 3:-3, 6] = cell[0, 3:-3, -7] = True  # so that x and y differ
    waves, shifted = (
        scatter(
            each, FREQ_HZ, TWO_FILMS.with_corners("open"), theta_deg, phi_deg, "draft"
        ).reflection
        for each in (cell, np.roll(cell, (3, 7), axis=(1, 2)))
    )
    np.testing.assert_allclose(waves, shifted, atol=7e-4)


def test_a_sweep_by_interpolated_starts_equals_single_frequencies():
    freq_hz, wave = np.linspace(6e9, 18e9, 61), Wave(50, 10)
    swept = solve_cells(blobs(2), freq_hz, TWO_FILMS, "draft", wave=wave)
    alone = solve_cells(blobs(2), freq_hz[3::15], TWO_FILMS, "draft", wave=wave)
    np.testing.assert_allclose(swept[3::15], alone, atol=1e-3)


def test_the_first_row_is_the_furthest_along_y():
    """Wires that rise to the right, as the file and the layout show them, reflect that field."""
    rows, columns = np.indices((20, 20))
    stack = Stack(period_mm=2, layers=[{"sheet_ohms": 1}], backing="open")
    te, tm = abs(
        scatter((rows + columns) % 10 < 3, [3e9], stack, 0, 45, "draft").reflection[0]
    ).diagonal()
    assert tm > 0.9 and te < 0.1


def test_an_open_stack_is_a_reciprocal_lossless_two_port():
    cell = np.array([random_cell(1, n=10), random_cell(2, n=10)])
    s = two_port(cell, FREQ_HZ[:2], LOSSLESS, Wave(), "draft")
    np.testing.assert_allclose(s, s.swapaxes(1, 2), atol=1e-3)
    np.testing.assert_allclose(s @ s.conj().swapaxes(1, 2), [np.eye(2)] * 2, atol=2e-3)
    assert abs(s[:, 0, 0] - s[:, 1, 1]).min() > 0.05


@pytest.mark.parametrize(
    ("cell", "stack", "theta_deg", "message"),
    [
        (np.eye(4), TWO_FILMS, 0, "the stack has 2 films"),
        (np.ones((2, 4, 4)), DEFAULT_STACK, 0, "give one cell"),
        (np.eye(4), DEFAULT_STACK, 90, "theta must be from 0 to 85"),
        (np.eye(4), DEFAULT_STACK, np.nan, "theta must be"),
    ],
)
def test_bad_input_is_named(cell, stack, theta_deg, message):
    with pytest.raises(InputError, match=message):
        scatter(cell, FREQ_HZ, stack, theta_deg)


@pytest.mark.parametrize(
    ("theta_deg", "phi_deg", "slope"), [(0, 20, 1), (35, 45, 1), (35, 135, -1)]
)
def test_a_diagonal_mirror_halves_the_solves_and_changes_nothing(
    theta_deg, phi_deg, slope, monkeypatch
):
    noise = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal((20, 20)), 2)
    cell = (noise + noise.T > 0)[::-slope]  # rows run against y
    job = (cell, np.linspace(6e9, 14e9, 4), DEFAULT_STACK.with_corners("open"), theta_deg, phi_deg)
    with mock.patch.object(krylov, "iterate", wraps=krylov.iterate) as iterate:
        mirrored, solves = scatter(*job, "draft").reflection, iterate.call_count
        monkeypatch.setattr(currents, "_diagonal", lambda *_: 0)
        plain = scatter(*job, "draft").reflection
    assert (solves, iterate.call_count) == (1, 3) and abs(mirrored - plain).max() < 1e-3


def test_a_turned_field_on_a_mirrored_cell_is_the_sum_that_a_whole_solve_gives():
    cell = np.pad(np.ones((4, 8), bool), ((3, 3), (1, 1)))
    stack, freq_hz = DEFAULT_STACK.replace(backing="open"), np.array([9e9, 42e9])
    summed, whole = (
        scatter(each, freq_hz, stack, 0, 30, "draft")
        for each in (cell, np.roll(cell, (1, 2), (0, 1)))
    )
    assert abs(summed.reflection[:, 0, 1]).min() > 0.01 and summed.diffracted[1].min() > 0.01
    for ours, theirs in zip(summed, whole, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    own = solve_cells(cell, freq_hz, stack, "draft", wave=Wave(0, 30))
    np.testing.assert_allclose(own, whole.reflection[:, 1, 1], atol=1e-3)


WIDE = """
from unittest import mock
import numpy as np
from llvmlite import binding
from meta_opt.solvers import kernels
with mock.patch.object(binding, "get_host_cpu_features") as features:
    features().flatten.return_value = "{}"
    from meta_opt.solvers import simd
from meta_opt.solvers.periodic.grid import Axis
from meta_opt.solvers.periodic.iteration.transforms import plan, transform
field = np.random.default_rng(0).standard_normal((2, 211, 168, 8), np.float32).view("c8")
transform((plan(Axis(420, True)), plan(Axis(168, False))), 0, False, field, field)
np.save("{}", field)
print(simd.GROUPS)
"""


@pytest.mark.slow
def test_registers_of_either_width_give_the_same_transform(tmp_path):
    """LLVM splits a wide register in two, where the processor has none."""
    for groups, features in enumerate(("+avx2", "+avx512f"), start=1):
        code = WIDE.format(features, tmp_path / f"{groups}.npy")
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / features)}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        assert done.stdout == f"{groups}\n", done.stderr
    np.testing.assert_allclose(*(np.load(tmp_path / f"{k}.npy") for k in (1, 2)), atol=1e-5)
