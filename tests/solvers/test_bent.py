import curved
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_opt import DEFAULT_STACK, AccuracyWarning, InputError, Stack, Wave
from meta_opt.geometry.bends import Cylinder, NurbsShape
from meta_opt.geometry.nurbs import Surface
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.solvers import panel as far
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.periodic.scattering import reflect_cells, scatter
from meta_opt.solvers.surface.directions import on_cuts

STACK, FREQ_HZ = DEFAULT_STACK.with_film(30), np.array([9e9, 13e9])
HOOK = np.zeros((8, 8), bool)
HOOK[1:7, 1:3] = HOOK[5:7, 1:7] = True  # with one diagonal mirror
FLAG = HOOK & (np.arange(8) < 5)  # with none
PANEL = Panel.of([[0, 1, 1], [1, 1, 0]], 6)
NET = Surface(control_points=(4, 5))


@pytest.fixture(scope="module")
def model():
    return BentPanel([HOOK, FLAG], STACK, PANEL, FREQ_HZ, accuracy="draft")


@pytest.mark.parametrize(
    ("z", "wavelengths"), [(0.7 + 0.2j, 3), (0.1 - 1j, 3), (1.3 + 0j, 10), (None, 3)]
)
def test_a_whole_cylinder_follows_its_series(z, wavelengths):
    """Of an impedance surface, or of the default stack with each layer at its own radius."""
    stack = curved.impedance_stack(z) if z else DEFAULT_STACK
    faces = curved.impedance_face(z) if z else curved.coated_face(stack), curved.impedance_face(0)
    radius_mm, theta = wavelengths * curved.WAVELENGTH_MM, np.arange(0, 31.0, 3)
    ours, length_mm = curved.whole_cylinder(stack, radius_mm, theta)
    exact = np.array([curved.series_m(each, radius_mm, length_mm, theta) for each in faces])
    assert abs(20 * np.log10(abs(ours / exact))).max() < 1
    assert abs(np.angle(ours / exact, deg=True)).max() < 10


@pytest.mark.slow
@pytest.mark.parametrize("coding", [np.ones((2, 2)), alternating(2, 2)], ids=["film", "chessboard"])
def test_the_main_lobe_has_the_surface_solvers_level(coding):
    """On 4 x 4 wavelengths, at a radius of 3. The rim's ripple on that level is left out."""
    ours, solved = curved.tiled_sheets(Cylinder(90), coding, tile_mm=60, ohms=150, gap_mm=5)
    assert curved.main_lobe_errors_db(ours, solved)[0].max() < 1
    assert (solved[0].max(axis=0) < solved[1].max(axis=0) / 2).all()  # the tiles do something


@pytest.mark.parametrize("wave", [Wave(0, 30), Wave(20, 110)])
def test_a_flat_panel_reflects_its_cells_mean(wave):
    flat = BentPanel([HOOK, FLAG], STACK, PANEL, FREQ_HZ, wave, "draft")
    field = flat.solve(Cylinder(), np.array(wave[:2]))
    plate = np.sqrt(far.plate_m2(PANEL, FREQ_HZ)) * np.cos(np.radians(wave.theta_deg))
    assert field.metal_m2 == pytest.approx(np.array([plate, plate]) ** 2, rel=1e-4)
    for lit, is_te in enumerate((True, False)):
        gamma = reflect_cells([HOOK, FLAG], FREQ_HZ, STACK, "draft", wave._replace(is_te=is_te))
        expected = far.mean_gamma(PANEL, gamma)
        assert abs(expected[1]).max() > 0.05
        assert field.panel_m[lit] / -field.metal_m[lit, 0] == pytest.approx(expected, abs=0.01)


def test_a_flat_panel_has_the_pattern_of_its_coding(model):
    directions = on_cuts([20, 100, 250], [4, 8, 12])
    gamma = reflect_cells([HOOK, FLAG], FREQ_HZ, STACK, "draft")[..., 0]
    expected = far.bistatic_m2(PANEL, gamma, FREQ_HZ[0], directions)
    found = model.solve(Cylinder(), directions).rcs_m2[..., 1, 0]
    assert np.sqrt(found) == pytest.approx(np.sqrt(expected), abs=0.02 * np.sqrt(expected.max()))


@pytest.mark.parametrize(("cell", "axis", "slope"), [(HOOK, 0, 0.38), (FLAG, 1, -0.3)])
def test_a_tilted_panel_is_a_flat_one_lit_obliquely(cell, axis, slope):
    panel = Panel.of([[0]], 12)
    shape = NurbsShape(NET, (NET.net[:, axis] - 0.5) * 0.096 * slope)
    theta, phi = np.degrees(np.arctan(abs(slope))), 90 * axis + 180 * (slope > 0)
    tilted = BentPanel([cell], STACK, panel, FREQ_HZ, accuracy="draft")
    field = tilted.solve(shape, np.array([2 * theta, phi]))
    expected = abs(scatter(cell, FREQ_HZ, STACK, theta, phi, "draft").reflection).T
    expected = np.array([expected[axis, :: 1 - 2 * axis], expected[1 - axis, :: 2 * axis - 1]])
    assert abs(field.panel_m / field.metal_m[:, :1]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("axis", "radius_mm"), [("y", 600), ("x", -400)])
def test_a_shallow_cylinder_is_a_parabola(model, axis, radius_mm):
    net, across = Surface(control_points=(3, 3), degree=(2, 2)), int(axis == "x")
    depth_m = PANEL.size_mm[across] ** 2 / 4e3 / radius_mm
    parabola = NurbsShape(net, depth_m * (net.net[:, across] == 0.5))
    assert parabola.severity(PANEL.size_mm).radius_mm == pytest.approx(abs(radius_mm))
    directions = on_cuts([0, 60], [-10, 0, 7])
    one, other = (model.solve(each, directions) for each in (Cylinder(radius_mm, axis), parabola))
    assert np.abs(one) == pytest.approx(np.abs(other), abs=0.01 * np.abs(one).max())


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_no_shape_in_a_range_is_worse_than_its_bound_or_brighter_than_a_plate(model, seed):
    bound = NurbsShape(NET, np.zeros(20)).severity(PANEL.size_mm, 3e-4)
    heights_m = np.random.default_rng(seed).choice([-3e-4, 3e-4], 20)
    radius_mm, slope_deg, *_ = NurbsShape(NET, heights_m).severity(PANEL.size_mm)
    assert radius_mm >= bound.radius_mm - 1e-6 and slope_deg <= bound.slope_deg + 1e-6
    model.admit(bound)
    field, lifted = (model.solve(NurbsShape(NET, heights_m + each)) for each in (0, 0.01))
    assert lifted.rcs_m2 == pytest.approx(field.rcs_m2, rel=1e-3)
    assert (field.metal_m2 <= 1.0001 * far.plate_m2(PANEL, FREQ_HZ)).all()


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (lambda: Cylinder(99), "needs 3 wavelengths: 99.93 mm at 9 GHz.*start at 9.09 GHz"),
        (lambda: Cylinder(-120), "may reflect onto itself"),
        (lambda: Cylinder(20), "overlap itself"),
        (lambda: Cylinder(0), "must be a length"),
        (lambda: NurbsShape(NET, np.eye(4, 5) * 0.01), "needs 3 wavelengths"),
        (lambda: NurbsShape(NET, np.zeros((5, 4))), "4 x 5 finite heights"),
    ],
)
def test_a_shape_outside_the_model_is_refused(model, shape, message):
    with pytest.raises(InputError, match=message):
        model.solve(shape())


def test_a_grating_lobe_that_can_return_is_named():
    stack = Stack(period_mm=20, layers=[{"sheet_ohms": 377}, {"thickness_mm": 5, "eps_r": 1}])
    patch = BentPanel([HOOK], stack, Panel.of([[0]], 10, 20), [13e9], accuracy="draft")
    with pytest.warns(AccuracyWarning, match="above 8.907 GHz the steepest cells"):
        patch.solve(Cylinder(100))
