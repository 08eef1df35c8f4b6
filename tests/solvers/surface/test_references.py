"""The surface solver against other programs and closed forms."""

import numpy as np
import pytest
import surfaces
from support import shared
from surfaces import BEMPP_CASES, CUTS, mie_field, sphere

from meta_opt.geometry.grading import Grading, plate
from meta_opt.geometry.materials import Material
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.solvers.vacuum import C0_M_PER_S, ETA0_OHM

K = 2 * np.pi  # at C0_M_PER_S hertz


@pytest.fixture
def austin():
    shared("reference/surface/austin")


needs_austin = pytest.mark.usefixtures("austin")


@pytest.mark.parametrize("case", BEMPP_CASES)
def test_it_agrees_with_bempp_on_the_same_mesh(case):
    assert surfaces.bempp_difference(*case) < 0.005


@needs_austin
def test_the_austin_sphere():
    assert max(surfaces.austin_sphere()[1]) < 0.1


@needs_austin
@pytest.mark.parametrize(
    ("case", "most_db"), [("II.A.s1.f10", 0.1), ("II.A.sx1.f9", 0.1), ("II.C.sx1.f9", 0.5)]
)
def test_the_austin_plates(case, most_db):
    assert max(surfaces.austin_plate(case)[1]) < most_db


def mie_miss(material, coefficients, radius_m=0.25):
    field = SheetSolver(sphere(radius_m, 300), C0_M_PER_S, material).solve().far_field(CUTS)
    exact = mie_field(coefficients, K, CUTS[0, :, 0])
    return abs([field[0, :, 0, 0], field[1, :, 0, 1]] - exact).max() / abs(exact).max()


@pytest.mark.parametrize("ohms", [0, 100, 30 + 40j, 50 - 400j])
def test_a_spherical_film_has_the_complex_field_of_mie(ohms):
    assert mie_miss(Material(sheet_ohms=ohms), surfaces.film_coefficients(K * 0.25, ohms)) < 0.01


def test_a_dielectric_shell_needs_and_has_its_normal_current():
    eps, d = 2.5 - 0.5j, 0.004
    exact = surfaces.shell_coefficients(K * (0.25 - d / 2), K * (0.25 + d / 2), eps)
    layer = {"thickness_mm": 1e3 * d, "eps_r": 2.5}
    by_conduction = {"conductivity_s_per_m": 0.5 * K / ETA0_OHM}
    for loss in ({"tan_delta": 0.2}, by_conduction):
        assert mie_miss(Material(layers=[layer | loss]), exact) < 0.01
    tangential_only = Material(sheet_ohms=ETA0_OHM / (1j * K * (eps - 1) * d))
    assert mie_miss(tangential_only, exact) > 0.1


def test_a_tiny_sphere_scatters_as_rayleigh_says():
    """Its magnetic dipole is a loop of current, which single precision would lose."""
    radius_m = 1e-5
    back = SheetSolver(sphere(radius_m, 150), C0_M_PER_S).solve().far_field([0, 0])[0, 0]
    assert abs(back) ** 2 == pytest.approx(9 * np.pi * radius_m**2 * (K * radius_m) ** 4, rel=0.01)


def test_a_faint_plate_scatters_as_born_says_on_a_coarse_mesh():
    """Without its side walls, this mesh would lose a tenth of the current."""
    material = Material(layers=[{"thickness_mm": 0.05, "eps_r": 2.5}])
    solver = SheetSolver(plate((0.4, 0.3), Grading(largest_mm=50, strips=0)), C0_M_PER_S, material)
    volume, at_60 = 0.4 * 0.3 * 5e-5, np.sinc(2 * 0.4 * np.sin(np.pi / 3))
    back = solver.monostatic([[0, 0], [60, 0]]) / (K**2 * volume * 1.5 / np.sqrt(4 * np.pi))
    expected = [[1, 1], [at_60 * (0.25 + 0.75 / 2.5), at_60]]
    np.testing.assert_allclose(back[:, [0, 1], [0, 1]], expected, atol=0.01)
