import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from meta_opt.geometry.panel import Panel, alternating
from meta_opt.problems.bandwidth import bandwidths
from meta_opt.solvers import panel as far
from meta_opt.solvers.surface.directions import on_cuts

C0 = 299_792_458.0
PUBLISHED, OPPOSITE = Panel.of(alternating()), np.array([1, -1])
SKY = on_cuts(np.arange(0, 360, 1.0), np.arange(0, 90, 0.25))


@pytest.mark.parametrize("freq_hz", [6e9, 12e9, 18e9])
def test_a_metal_plate_gives_the_textbook_rcs_and_nulls(freq_hz):
    wavelength = C0 / freq_hz
    directions = np.array([[0, 0], [np.degrees(np.arcsin(wavelength / 0.384)), 90]])
    peak, null = far.bistatic_m2(PUBLISHED, -np.ones(2), freq_hz, directions)
    assert peak == pytest.approx(4 * np.pi * 0.384**4 / wavelength**2, rel=1e-12)
    assert null < 1e-20 * peak


@pytest.mark.parametrize("freq_hz", [6e9, 12e9, 18e9])
def test_a_chessboard_has_four_lobes_where_the_grating_equation_puts_them(freq_hz):
    rcs = far.bistatic_m2(PUBLISHED, OPPOSITE, freq_hz, SKY)
    peaks = SKY[(rcs == ndimage.maximum_filter(rcs, 5)) & (rcs > rcs.max() / 2)]
    assert peaks[:, 1].tolist() == [45, 135, 225, 315]
    # Each supercell's own pattern falls with angle, which draws the peaks in by under 3%.
    grating = np.sqrt(2) * C0 / freq_hz / 0.096
    assert np.sin(np.radians(peaks[:, 0])) == pytest.approx([grating] * 4, rel=0.03)
    large = far.largest_lobes(
        Panel.of(alternating(128, 128)), OPPOSITE[:, None], np.array([freq_hz])
    )
    assert np.sin(np.radians(large.theta_deg)) == pytest.approx(grating, rel=2e-4)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 9), st.floats(1e9, 18e9))
def test_no_direction_beats_the_largest_lobe(seed, rows, columns, freq_hz):
    rng = np.random.default_rng(seed)
    gamma = np.exp(6j * rng.random(2 ** rng.integers(1, 5)))
    panel = Panel.of(rng.integers(len(gamma), size=(rows, columns)), 4)
    rcs, theta, phi = far.largest_lobes(panel, gamma[:, None], np.array([freq_hz]))
    assert far.bistatic_m2(panel, gamma, freq_hz, np.c_[theta, phi]) == pytest.approx(rcs)
    assert far.bistatic_m2(panel, gamma, freq_hz, SKY[::2, ::2]).max() <= rcs * 1.002


def test_the_pattern_is_the_integral_over_the_drawn_aperture():
    """With the matrix's first row furthest along y, as in the layouts."""
    panel, gamma, k = (
        Panel.of([[1, 0, 0], [0, 0, 2]], 2, 10),
        np.array([0.3j, -0.8, 0.5]),
        2 * np.pi * 1e10 / C0,
    )
    x, y = np.meshgrid((np.arange(300) + 0.5) * 2e-4, (np.arange(200) + 0.5) * 2e-4)
    aperture = np.where((x < 0.02) & (y > 0.02), gamma[1], gamma[0])
    aperture[(x > 0.04) & (y < 0.02)] = gamma[2]
    theta, phi = np.radians([35, 110])
    field = (aperture * np.exp(1j * k * np.sin(theta) * (x * np.cos(phi) + y * np.sin(phi)))).sum()
    exact = (k * abs(field) * 4e-8 * (1 + np.cos(theta)) / 2) ** 2 / np.pi
    assert far.bistatic_m2(panel, gamma, 1e10, np.array([35, 110])) == pytest.approx(
        exact, rel=1e-3
    )


def test_bandwidth_is_the_widest_unbroken_band_between_its_crossings():
    ghz = np.arange(2.0, 21)
    reduction = np.interp(ghz, [2, 6, 10, 14, 18, 20], [0, 16, 0, 24, 24, 18])
    ten, fifteen, twenty = bandwidths(ghz * 1e9, reduction)
    assert (ten["low_ghz"], ten["high_ghz"], ten["is_cut"]) == (pytest.approx(35 / 3), 20, True)
    assert fifteen["fraction"] == pytest.approx(2 * 7.5 / 32.5)
    assert (twenty["high_ghz"], twenty["is_cut"]) == (pytest.approx(58 / 3), False)
    assert bandwidths(ghz * 1e9, reduction / 3) == []
