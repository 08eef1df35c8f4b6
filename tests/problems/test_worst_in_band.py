import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import AccuracyWarning, ConvergenceError
from meta_opt.problems.worst_in_band import Effort, search_band

FREQ_HZ = np.linspace(6e9, 18e9, 49)


def resonant(centre_hz, half_width_hz, strength):
    """A smooth background and one pole, in the cross-polarised part."""

    def solve(hz):
        pole = strength / (1 + 1j * (hz - centre_hz) / half_width_hz)
        return np.array([0.2 * np.exp(-1j * hz / 3e9) * (hz / 12e9), 0.05 + pole])

    return solve


@given(st.floats(6e9, 18e9), st.floats(6.5, 9), st.floats(0.3, 0.8), st.floats(0, 6.28))
def test_a_resonance_far_narrower_than_the_step_is_found(centre_hz, width_exponent, size, turn):
    solve = resonant(centre_hz, 10**width_exponent, size * np.exp(1j * turn))
    band = search_band(solve, FREQ_HZ, solve(FREQ_HZ))
    exact = np.linalg.norm(solve(np.linspace(6e9, 18e9, 200_001)), axis=0).max()
    assert band.is_resolved and band.worst_db == pytest.approx(-20 * np.log10(exact), abs=0.02)
    assert np.array_equal(band.reflection, solve(band.freq_hz))


def test_a_well_sampled_smooth_curve_costs_no_solve():
    freq_hz = np.linspace(6e9, 18e9, 121)
    band = search_band(None, freq_hz, resonant(11.03e9, 2e9, 0.3)(freq_hz))
    assert len(band.freq_hz) == 121 and band.is_resolved


@pytest.mark.parametrize("freq_hz", [[6e9, 18e9], [18e9, 6e9, 6e9], [9.99e9, 10.01e9]])
def test_two_frequencies_span_a_band(freq_hz):
    solve = resonant(10e9, 1e8, 0.7)
    band = search_band(solve, np.array(freq_hz), solve(np.array(freq_hz)))
    assert band.worst_hz == pytest.approx(10e9, rel=1e-3)


def test_a_search_that_is_cut_short_says_so():
    solve = resonant(10.1e9, 1e7, 0.7)

    def fails(hz):
        raise ConvergenceError

    def warns(hz):
        warnings.warn("short", AccuracyWarning, stacklevel=1)
        return solve(hz)

    assert not search_band(solve, FREQ_HZ, solve(FREQ_HZ), Effort(1, 1, 4)).is_resolved
    assert not search_band(fails, FREQ_HZ, solve(FREQ_HZ)).is_resolved
    assert not search_band(warns, FREQ_HZ, solve(FREQ_HZ)).is_resolved
