import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, published_mse, random_cell

from meta_opt.formats.traces import Spectrum
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import quarter_of, whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.networks.model import load_model
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.target_settings import Band, TargetFile
from meta_opt.problems.objectives.targets import Target, read_targets
from meta_opt.problems.refinement.coarse_solver import CoarseSolver
from meta_opt.problems.refinement.pixel_search import flip_to_target
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.inverse.problem import InverseProblem
from meta_opt.study.inverse.settings import InverseSettings

FREQ_HZ = np.linspace(6e9, 18e9, 5)
SPECTRA = st.lists(
    st.complex_numbers(min_magnitude=1e-3, max_magnitude=1), min_size=5, max_size=5
).map(np.array)


@given(SPECTRA, SPECTRA)
def test_the_error_against_a_spectrum_is_the_published_mse(wanted, found):
    full, size = (Target.of_spectrum("", Spectrum(FREQ_HZ, wanted, flag)) for flag in (True, False))
    assert full.mse(found) == pytest.approx(published_mse(wanted, found), abs=1e-12)
    assert size.mse(found) == pytest.approx(((abs(wanted) - abs(found)) ** 2).mean() / 3, abs=1e-12)


@pytest.mark.parametrize(
    ("size", "degrees", "misses"),
    [
        (0.2, -175, (0, 0)),
        (0.2, 171, (0, 0)),
        (0.05, 160, (0.05, 10)),
        (1, -150, (1 - 0.1**0.5, 20)),
    ],
)
def test_limits_hold_across_the_wrap_of_phase(size, degrees, misses):
    target = Target.of_bands([Band(band_ghz=(8, 12), min_db=-20, max_db=-10, phase_deg=(170, 190))])
    gamma = np.full(len(target.freq_hz), size * np.exp(1j * np.deg2rad(degrees)))
    worst = target.worst_misses(gamma)
    assert (worst["amplitude_miss"], worst["phase_miss_deg"]) == pytest.approx(misses)
    assert target.is_reached(gamma, tolerance_mse=1) == (misses == (0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["default", "published"])
def test_the_latent_gradient_is_the_slope_of_the_cost(model):
    wanted = solve_cells([random_cell(0), random_cell(1)], FREQ_HZ)
    targets = [
        Target.of_spectrum("a", Spectrum(FREQ_HZ, wanted[0], True)),
        Target.of_spectrum("b", Spectrum(FREQ_HZ[1:] - 1e8, wanted[1, 1:], True)),
    ]
    settings, surrogate = InverseSettings(target="unused"), load_model(model)
    problem = InverseProblem(settings, surrogate, targets)
    x = problem.starts(3, np.random.default_rng(0))
    cost, slope = problem.guided(x)
    length = np.linalg.norm(slope, axis=1)
    step = 2e-3 * slope / length[:, None]
    rise = problem.guided(x + step)[0] - problem.guided(x - step)[0]
    np.testing.assert_allclose(rise / 4e-3, length, rtol=0.03)
    # A target's cost does not depend on the others in its batch, whatever their frequencies.
    alone = InverseProblem(settings, surrogate, targets[1:]).guided(x[3:])[0]
    np.testing.assert_allclose(alone, cost[3:], rtol=1e-4)


@pytest.mark.parametrize("width", [1, 3])
def test_flips_close_a_gap_and_keep_the_rule(width):
    start = rules.repair(quarter_of(random_cell(4, sigma_pixels=5)), width)
    wanted = solve_cells(whole_cell(start), FREQ_HZ, DEFAULT_STACK.with_film(108))
    before = solve_cells(whole_cell(start), FREQ_HZ)
    target, rng = Target.of_spectrum("", Spectrum(FREQ_HZ, wanted, True)), np.random.default_rng(0)
    coarse = CoarseSolver(DEFAULT_STACK, Sampling(FREQ_HZ))
    ((code,),) = flip_to_target(
        start[None, None], before[None], coarse, lambda g: target.mse(g)[..., 0], width, 200, 0, rng
    )
    after = solve_cells(whole_cell(code), FREQ_HZ)
    assert published_mse(after, wanted) < published_mse(before, wanted) / 5
    assert np.array_equal(code, code.T)
    assert not rules.violations(code, width).any()


def test_a_file_may_be_matched_in_amplitude_or_in_phase_alone():
    file = str(DATA / "user-files" / "hfss_wide.csv")
    entries = [TargetFile(file=file, trace=2, match=each) for each in (None, "amplitude", "phase")]
    targets = read_targets(entries, DEFAULT_STACK)
    gamma = targets[0].limits[0] * np.exp(1j * targets[0].limits[2])
    reached = [
        [each.is_reached(g, 1e-9) for g in (gamma, 1j * gamma, gamma / 2)] for each in targets
    ]
    assert reached == [[True, False, False], [True, True, False], [True, False, True]]
    assert all(each.is_spectrum for each in targets)
