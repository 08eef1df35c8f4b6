import numpy as np
import pytest

from meta_opt.geometry.lattice import Lattice
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.solvers.periodic.layers import grating_onset_hz
from meta_opt.solvers.periodic.scattering import scatter


def test_a_rule_is_kept_along_the_axis_with_the_smaller_pixels():
    assert Lattice(8, 4).pixels_spanning(0.2, 80) == Lattice(4, 8).pixels_spanning(0.2, 80) == 4


def test_a_panel_is_as_wide_as_its_columns_and_as_tall_as_its_rows():
    size_mm = Panel.of(np.zeros((2, 3)), supercell=5, period_mm=8).size_mm
    assert (*size_mm, size_mm.area_mm2) == (120, 80, 9600)


@pytest.mark.parametrize("theta_deg", [0, 30])
def test_the_solver_finds_diffracted_power_only_above_the_onset(theta_deg):
    freq_hz = grating_onset_hz(DEFAULT_STACK, theta_deg) * np.array([0.99, 1.01])
    patch = np.pad(np.ones((4, 4)), 2)
    below, above = scatter(patch, freq_hz, theta_deg=theta_deg, accuracy="draft").diffracted
    assert below.max() == 0 < above.min()
