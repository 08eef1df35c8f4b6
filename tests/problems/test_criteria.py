"""Objectives and constraints, against closed forms and the solver's own 2 x 2 matrices."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.objectives.bands import as_bands, cut_at_edges, in_bands
from meta_opt.problems.objectives.criteria import Preference
from meta_opt.problems.refinement.solving import BAND_POINTS, design_hz, solve_vectors
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

FREQ_HZ = np.array([7e9, 11e9])
OPEN = Stack(
    period_mm=8, layers=[{"sheet_ohms": 40}, {"thickness_mm": 2, "eps_r": 2.5}], backing="open"
)
BAR, ELL = np.zeros((2, 8, 8), bool)
BAR[3:5, 1:7] = ELL[1:3, 1:7] = ELL[1:6, 1:3] = True
bands = st.lists(
    st.tuples(st.integers(2, 60), st.integers(1, 20)).map(lambda b: (b[0] / 2, sum(b) / 2)),
    min_size=1,
    max_size=6,
)


def worst(keys, vectors):
    criteria = Study(cells=1, **keys).criteria
    return criteria.worst(torch.tensor([vectors], dtype=torch.complex128), np.array([9e9])).tolist()


@given(bands)
def test_a_designs_frequencies_cover_its_bands_and_nothing_else(given_bands):
    pieces, merged = cut_at_edges([[each] for each in given_bands]), as_bands(given_bands)
    freq_hz = design_hz(pieces)
    assert as_bands(pieces) == merged and len(freq_hz) == BAND_POINTS
    assert (np.diff(freq_hz) >= 0).all() and in_bands(freq_hz, merged).all()
    assert set(np.ravel(given_bands)) <= set((freq_hz[::2] / 1e9).round(9))


@pytest.mark.parametrize(
    ("symmetry", "cell", "theta_deg", "phi_deg"),
    [
        ("p4m", BAR | BAR.T, 0, 30),
        ("p4m", BAR | BAR.T, 40, 0),
        ("p4m", BAR | BAR.T, 40, 25),
        ("two_mirrors", BAR, 0, 30),
        ("two_mirrors", BAR, 40, 90),
        ("none", ELL, 0, 70),
        ("none", ELL, 30, 20),
    ],
)
def test_a_response_holds_the_solvers_matrices(symmetry, cell, theta_deg, phi_deg):
    wave = {"theta_deg": theta_deg, "phi_deg": phi_deg}
    study = Study(
        cells=1, stack=OPEN, symmetry=symmetry, objectives={"maximise": "absorption", **wave}
    )
    criteria, code = study.criteria, study.cell_symmetry.code_of(cell)[None]
    vectors, _ = solve_vectors(code, OPEN, criteria.sampling(FREQ_HZ), criteria.symmetry, "draft")
    response = criteria.response(criteria.objectives[0], torch.tensor(vectors), FREQ_HZ)
    exact = scatter(cell, FREQ_HZ, OPEN, theta_deg, phi_deg, "draft")
    np.testing.assert_allclose(response.reflection[0, 0], exact.reflection, atol=1e-3)
    np.testing.assert_allclose(response.transmission[0, 0], exact.transmission, atol=1e-3)
    absorbed = criteria.worst(torch.tensor(vectors), FREQ_HZ).item()
    assert absorbed == pytest.approx(exact.absorbed.min(), abs=1e-3)


def test_wave_plates_have_their_conversion_ratio_and_axial_ratio():
    names = ("conversion_ratio", "axial_ratio_db", "reflection_db")
    keys = {
        "symmetry": "two_mirrors",
        "objectives": [{"minimise": k, "phi_deg": 45} for k in names],
    }
    assert worst(keys, [1, -1]) == pytest.approx([1, 60, 0])
    assert worst(keys, [0.5, 0.5j]) == pytest.approx([0.5, 0, 20 * np.log10(0.5)], abs=1e-6)
    assert worst(keys, [1, 0.5j])[1] == pytest.approx(20 * np.log10(2))


def test_each_term_keeps_to_its_own_band_and_a_constraint_gives_its_excess():
    study = Study(
        cells=1,
        objectives={"minimise": "reflection_db", "band_ghz": [[6, 8], [14, 18]]},
        constraints={"quantity": "reflection_db", "band_ghz": [10, 12], "min": -3, "max": -1},
    )
    freq_hz, gamma = np.array([7, 11, 15]) * 1e9, torch.tensor([[0.1, 0.5, 0.2]]) + 0j
    values = study.criteria.values(gamma, freq_hz)
    assert values.tolist() == pytest.approx([-13.979, -3 + 6.021, -6.021 + 1], abs=1e-3)
    assert [each.name for each in study.criteria.constraints] == [
        "reflection_db_2_min",
        "reflection_db_2_max",
    ]
    loss = study.criteria.loss(gamma, freq_hz, Preference())
    assert loss == pytest.approx(-13.979 + 3.021, abs=1e-2)
    assert study.criteria.cost(values, Preference()).item() == pytest.approx(loss.item(), abs=1e-2)


def test_a_target_spectrum_is_an_objective(tmp_path):
    (tmp_path / "t.csv").write_text("f_ghz,re,im\n8,0.5,0\n10,0.5,0\n")
    target = {"minimise": "target_mse", "options": {"file": str(tmp_path / "t.csv")}}
    keys = {"band_ghz": [8, 10], "objectives": target}
    assert worst(keys, [0.5]) == [0] and worst(keys, [0.2]) == pytest.approx([0.3**2 / 3])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objectives": {"maximise": "absorbtion"}}, "or one of rcs_reduction_db"),
        ({"objectives": {"band_ghz": [6, 9]}}, "either maximise or minimise"),
        ({"constraints": {"quantity": "absorption"}}, "needs min or max"),
        ({"objectives": {"maximise": "transmission_db"}}, "backing: open"),
        ({"cells": 1, "objectives": {"minimise": "phase_error_deg"}}, "about 2 cells"),
        ({"objectives": {"maximise": "absorption", "options": {"x": 1}}}, "absorption: .*'x'"),
        (
            {"objectives": {"maximise": "absorption", "band_ghz": [6, 20], "theta_deg": 70}},
            "19.32 GHz",
        ),
        ({"objectives": {"maximise": "absorption"}, "angles_deg": 30}, "its own theta_deg"),
        ({"band_ghz": [[6, 9], [14, 12]]}, "low < high"),
        ({"symmetry": "hexagonal"}, "two_mirrors"),
        ({"polish": {"goals": [{"weights": [1, 1, 1]}]}}, "up to 2 weights"),
        ({"objectives": "absorption"}, "needs a direction"),
        ({"constraints": {"quantity": "absorption", "min": 90}}, "from 0 to 1"),
        ({"objectives": {"maximise": "conversion_ratio", "phi_deg": 45}}, "no p4m cell turns"),
        ({"objectives": {"minimise": "axial_ratio_db"}, "symmetry": "two_mirrors"}, "phi_deg: 45"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_study(Study(stack=DEFAULT_STACK, **keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()
