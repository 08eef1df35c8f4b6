import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.problems import chessboard
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.criteria import Preference

reflections = st.complex_numbers(min_magnitude=0.01, max_magnitude=1)


def pair(first, second):
    return torch.tensor([[first], [second]], dtype=torch.complex128)


def objectives(gamma, floor, uncertainty=None):
    criteria = DesignSettings(gamma_floor=floor).criteria
    return criteria.values(gamma, np.array([9e9]), uncertainty=uncertainty)


def shortfall_db(gamma, limit_deg, floor):
    criteria = DesignSettings(gamma_floor=floor).criteria
    return criteria.loss(gamma, np.array([9e9]), Preference(phase_error_deg=limit_deg))


@pytest.mark.parametrize("degrees", [143.13, 216.87])
def test_lossless_cells_37_degrees_off_give_10_db_by_cancellation(degrees):
    gamma = pair(1j, 1j * np.exp(1j * np.deg2rad(degrees)))
    assert objectives(gamma, 0.15).tolist() == pytest.approx([10, 36.87], abs=1e-3)
    assert chessboard.phase_offset_deg(gamma).item() == pytest.approx(degrees - 180)
    assert chessboard.absorption_db(gamma).item() == pytest.approx(0, abs=1e-12)


def test_equal_cells_only_absorb():
    gamma = pair(0.1j, 0.1j)
    assert chessboard.reduction_db(gamma).item() == pytest.approx(20)
    assert chessboard.absorption_db(gamma).item() == pytest.approx(20)


def test_a_phase_below_the_floor_does_not_count():
    assert objectives(pair(0.14, -0.2), 0.15)[1] == 180
    assert objectives(pair(0.16, -0.2), 0.15)[1] == 0


@given(reflections, reflections)
def test_cancellation_is_never_negative(first, second):
    gamma = pair(first, second)
    assert chessboard.reduction_db(gamma) >= chessboard.absorption_db(gamma) - 1e-9


def test_the_shortfall_charges_only_for_passing_a_limit():
    gamma = pair(0.5, -0.5 * np.exp(1j * np.deg2rad(40)))
    free = -chessboard.reduction_db(gamma).item()
    assert shortfall_db(gamma, 45, 0.15).item() == pytest.approx(free)
    assert shortfall_db(gamma, 30, 0.15).item() == pytest.approx(free + 3)
    assert shortfall_db(gamma, 45, 0.6).item() == pytest.approx(free + 6)


def test_uncertainty_moves_both_objectives_the_wrong_way():
    gamma = torch.tensor([[[0.5], [-0.3]]], dtype=torch.complex128)
    doubtful = objectives(gamma, 0.15, torch.tensor([[0.01, 0.03]], dtype=torch.float64))
    expected = [-20 * np.log10(0.1 + 0.02), np.rad2deg(0.01 / 0.5 + 0.03 / 0.3)]
    np.testing.assert_allclose(doubtful[0], expected)
