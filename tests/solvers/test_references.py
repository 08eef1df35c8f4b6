"""The solver against closed forms and other programs."""

import numpy as np
import pytest
from support import DATA, read_spectrum, shared

from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.band import Port
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.periodic.scattering import scatter, scatter_wave
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import tables_for

C0, ETA0 = 299_792_458.0, 376.730313412

LAYERED = Stack(
    period_mm=10,
    layers=[
        {"thickness_mm": 0.5, "eps_r": 4.4, "tan_delta": 0.02},
        {"thickness_mm": 2, "eps_r": 1.05},
        {"sheet_ohms": 50},
        {"thickness_mm": 0.025, "eps_r": 3.5},
        {"thickness_mm": 3, "eps_r": 2.2, "tan_delta": 0.001},
    ],
)


def closed_form(stack, freq_hz, has_film, wave=NORMAL):
    """Reflection and transmission by the product of the layers' ABCD matrices."""
    sine, matrix = np.sin(np.radians(wave.theta_deg)), np.eye(2)

    def line(eps):
        root = np.sqrt(eps - sine**2)
        return root, ETA0 / root if wave.is_te else ETA0 * root / eps

    for layer in stack.layers:
        if hasattr(layer, "sheet_ohms"):
            matrix = matrix @ np.array([[1, 0], [has_film / layer.sheet_ohms, 1]])
            continue
        root, z = line(layer.eps_r * (1 - 1j * layer.tan_delta))
        phase = 2 * np.pi * freq_hz / C0 * root * layer.thickness_mm * 1e-3
        cos, sin = np.cos(phase), 1j * np.sin(phase)
        matrix = matrix @ np.array([[cos, sin * z], [sin / z, cos]]).transpose(2, 0, 1)
    air = line(1)[1]
    load = air * (stack.backing == "open")
    volts, amps = (matrix @ np.array([load, 1])).T
    return (volts - air * amps) / (volts + air * amps), 2 * load / (volts + air * amps)


def table(name):
    text = shared(f"reference/periodic/pssfss/{name}").read_text()
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return np.genfromtxt(lines, delimiter=",", names=True)


def square(pixels, side):
    return np.pad(np.ones((side, side), bool), (pixels - side) // 2)


@pytest.mark.parametrize(
    "stack", [DEFAULT_STACK, LAYERED, LAYERED.model_copy(update={"backing": "open"})]
)
@pytest.mark.parametrize("ohms", [1e-9, 0.03, 25, 100, 1000])
@pytest.mark.parametrize("has_film", [False, True])
def test_bare_and_uniform_films_match_the_closed_form(stack, ohms, has_film):
    freq_hz, stack = (
        np.linspace(0 if stack.backing == "metal" else 0.05e9, 20e9, 81),
        stack.with_film(ohms),
    )
    gamma = solve_cells(np.full((80, 80), has_film), freq_hz, stack)
    exact = closed_form(stack, freq_hz, has_film)[0]
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=1e-6)
    # A uniform film takes a short cut, so the moment method gets the same test. On copper it
    # answers in single precision.
    gamma = sweep(
        tables_for(stack, freq_hz, 80), np.full((1, 40, 40), has_film), [ohms], 1e-3, [Port(False)]
    ).gamma
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=1e-6 if ohms >= 10 else 5e-6)


@pytest.mark.parametrize("backing", ["metal", "open"])
@pytest.mark.parametrize("wave", [NORMAL, Wave(60, 0, True), Wave(60), Wave(35, 200, True)])
def test_two_reactive_films_match_the_closed_form_at_any_angle(backing, wave):
    layers = ({"sheet_ohms": "200-90j"}, *LAYERED.with_film(50 + 30j).layers)
    stack = Stack(period_mm=10, layers=layers, backing=backing)
    freq_hz, cell, own = np.linspace(2e9, 14e9, 7), np.ones((2, 2, 2), bool), int(not wave.is_te)
    reflected, transmitted = closed_form(stack, freq_hz, True, wave)
    np.testing.assert_allclose(solve_cells(cell, freq_hz, stack, wave=wave), reflected, atol=1e-9)
    waves = scatter_wave(cell, freq_hz, stack, wave, "draft")  # which takes no short cut
    np.testing.assert_allclose(waves.reflection[:, own], reflected, atol=2e-4)
    np.testing.assert_allclose(waves.transmission[:, own], transmitted, atol=5e-4)
    assert abs(waves.reflection[:, 1 - own]).max() < 5e-4


@pytest.mark.parametrize("name", ["patch", "loop", "cross"])
@pytest.mark.parametrize("accuracy", ["draft", "standard", "fine"])
def test_openems_curves(name, accuracy):
    freq_hz, reference = read_spectrum(DATA / "openems" / f"{name}.csv")
    gamma = solve_cells(read_pattern(DATA / "openems" / f"{name}.txt"), freq_hz, accuracy=accuracy)
    assert abs(gamma - reference).max() < 7e-4  # the reference's own uncertainty


def test_metal_strips_match_the_exact_series():
    rows = table("strip_grating.csv")
    stack = Stack(period_mm=10, layers=[{"sheet_ohms": 0}], backing="open")
    across = np.tile([False, True, True, False], (4, 1))
    gamma = solve_cells([across, across.T], rows["period_over_wavelength"] * C0 / 0.01, stack)
    exact = [rows[f"{field}_re"] + 1j * rows[f"{field}_im"] for field in ("perp", "par")]
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=2e-3)


@pytest.mark.parametrize(("outer_pixels", "ohms"), [(10, 15), (12, 40), (14, 70)])
def test_resistive_loops_match_published_curves(outer_pixels, ohms):
    rows = table("loop_absorber.csv")
    rows = rows[rows["ohm_sq"] == ohms]
    stack = Stack(period_mm=11, layers=[{"sheet_ohms": ohms}, {"thickness_mm": 5, "eps_r": 1}])
    gamma = solve_cells(square(16, outer_pixels) & ~square(16, 8), rows["f_ghz"] * 1e9, stack)
    assert abs(abs(gamma) - 10 ** (rows["r_db"] / 20)).max() < 0.06  # digitised from a figure


def test_oblique_strips_match_ticra_in_both_polarisations_and_across():
    stack, cell = (
        Stack(period_mm=50, layers=[{"sheet_ohms": 0}], backing="open"),
        np.zeros((50, 50)),
    )
    cell[24:26, 5:45] = 1
    for row in table("dipole_oblique.csv"):
        te, one, two, tm = (
            row[f"{name}_re"] + 1j * row[f"{name}_im"] for name in ("te", "cross1", "cross2", "tm")
        )
        waves = scatter(cell, [3e9], stack, row["theta_deg"], row["phi_deg"])
        # Their TE points the other way, which turns the cross terms round.
        np.testing.assert_allclose(waves.reflection[0], [[te, -one], [-two, tm]], atol=0.02, rtol=0)
        np.testing.assert_allclose(waves.transmission, np.eye(2) + waves.reflection, atol=1e-3)


@pytest.mark.parametrize("ohms", [0, 10, 30, 100])
def test_resistive_patches_match_published_curves(ohms):
    rows = table("resistive_patch.csv")
    rows = rows[(rows["ohm_sq"] == ohms) & (rows["f_ghz"] < 25)]  # where the data is good
    stack = Stack(period_mm=10, layers=[{"sheet_ohms": ohms}], backing="open")
    gamma = solve_cells(square(4, 2), rows["f_ghz"] * 1e9, stack)
    assert abs(abs(gamma) - rows["r_mag"]).max() < 0.05


def test_two_films_match_a_published_absorber():
    rows, silicone = (
        table("two_sheet_absorber.csv"),
        {"thickness_mm": 4, "eps_r": 2.9, "tan_delta": 0.1},
    )
    foam = {"thickness_mm": 6, "eps_r": 1.05, "tan_delta": 0.02}
    layers = [silicone, {"sheet_ohms": 400}, silicone, {"sheet_ohms": 120}, foam]
    x = (np.arange(80) + 0.5) / 4 - 10
    cell = np.array([np.hypot(x, x[:, None]) < 9, square(80, 76)])
    gamma = solve_cells(cell, rows["f_ghz"] * 1e9, Stack(period_mm=20, layers=layers))
    assert abs(abs(gamma) - 10 ** (rows["r_db"] / 20)).max() < 0.05


@pytest.mark.parametrize("eps_r", [1, 2, 4])
def test_metal_crosses_on_a_slab_match_published_curves(eps_r):
    rows, bar = table("cross_on_substrate.csv"), np.zeros((32, 32), bool)
    rows, bar[15:17, 5:27] = rows[rows["eps_r"] == eps_r], True
    layers = [{"sheet_ohms": 0}, {"thickness_mm": 3, "eps_r": eps_r}]
    gamma = solve_cells(
        bar | bar.T, rows["f_ghz"] * 1e9, Stack(period_mm=10, layers=layers, backing="open")
    )
    error = abs(abs(gamma) - rows["r_mag"])
    assert error.max() < 0.1 and np.median(error) < 0.03
