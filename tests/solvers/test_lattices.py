"""Rectangular and centred lattices, named metals, sheet backings and many films."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from meta_opt.geometry.corners import bridged, corner_contacts
from meta_opt.geometry.patterns import is_centred
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import Wave, grating_onset_hz
from meta_opt.solvers.periodic.scattering import scatter, two_port

C0, ETA0, MU0 = 299_792_458, 376.730313412, 4e-7 * np.pi
FREQ_HZ = np.array([7e9, 12e9, 17e9])
SLAB = {"thickness_mm": 1.2, "eps_r": 2.2}
HEXAGONAL_MM = (7, 7 * 3**0.5)
FEW = settings(max_examples=5)

seeds, thetas = st.integers(0, 10**6), st.sampled_from([0, 25, 50])
phis = st.sampled_from([0, 30, 90, 125])
lattices = st.sampled_from([((12, 8), False), ((6, 11), False), (HEXAGONAL_MM, True)])


def blobs(seed, period_mm, centred=False):
    """A cell of no symmetry and no corner contacts, on nearly square pixels."""
    shape = [2 * round(mm * 0.8) for mm in period_mm[::-1]]
    noise = np.random.default_rng(seed).standard_normal(shape)
    field = ndimage.gaussian_filter(noise, 1.5, mode="wrap")
    if centred:
        field = field + np.roll(field, np.array(shape) // 2, axis=(0, 1))
    cell = field > np.median(field)
    while corner_contacts(cell).any():
        cell = bridged(cell)
    return cell


def one_film(period_mm, ohms=60, backing="metal"):
    return Stack(period_mm=period_mm, layers=[{"sheet_ohms": ohms}, SLAB], backing=backing)


def specular(cell, stack, theta_deg, phi_deg, accuracy="draft"):
    """``(reflected or transmitted, n_freq, leaving, incident)``."""
    return np.array(scatter(cell, FREQ_HZ, stack, theta_deg, phi_deg, accuracy)[:2])


@FEW
@given(seeds, lattices, thetas, phis, st.sampled_from(["metal", "open", {"sheet_ohms": "-200j"}]))
def test_a_lossless_stack_keeps_the_power(seed, lattice, theta_deg, phi_deg, backing):
    stack = one_film(lattice[0], "90j", backing)
    waves = scatter(blobs(seed, *lattice), FREQ_HZ, stack, theta_deg, phi_deg, "draft")
    assert abs(waves.absorbed).max() < 1e-3


@FEW
@given(seeds, lattices, thetas, phis)
def test_reflection_is_reciprocal(seed, lattice, theta_deg, phi_deg):
    cell, stack = blobs(seed, *lattice), one_film(lattice[0], backing={"sheet_ohms": 40})
    there, back = (specular(cell, stack, theta_deg, phi)[0] for phi in (phi_deg, phi_deg + 180))
    np.testing.assert_allclose(there, back.mT, atol=1e-3)


@FEW
@given(seeds, lattices, thetas, phis)
def test_a_quarter_turn_swaps_the_periods(seed, lattice, theta_deg, phi_deg):
    cell, period_mm = blobs(seed, *lattice), lattice[0]
    upright = specular(cell, one_film(period_mm, backing="open"), theta_deg, phi_deg)
    stack = one_film(period_mm[::-1], backing="open")
    turned = specular(np.rot90(cell), stack, theta_deg, phi_deg + 90)
    np.testing.assert_allclose(turned, upright, atol=1e-3)


@FEW
@given(seeds, lattices, thetas, phis, st.tuples(st.integers(0, 9), st.integers(1, 9)))
def test_a_shifted_cell_scatters_alike(seed, lattice, theta_deg, phi_deg, shift):
    cell, stack = blobs(seed, *lattice), one_film(lattice[0], backing="open")
    both = (cell, np.roll(cell, shift, axis=(0, 1)))
    np.testing.assert_allclose(*(specular(c, stack, theta_deg, phi_deg) for c in both), atol=1e-3)


@FEW
@given(seeds, st.sampled_from([(1, 2), (2, 1), (3, 1)]), thetas, phis, st.booleans())
def test_a_rectangular_cell_equals_the_square_that_it_tiles(seed, copies, theta_deg, phi_deg, te):
    period_mm, wave = (12 / copies[1], 12 / copies[0]), Wave(theta_deg, phi_deg, te)
    cell = blobs(seed, period_mm)
    alone = solve_cells(cell, FREQ_HZ, one_film(period_mm), wave=wave)
    tiled = solve_cells(np.tile(cell, copies), FREQ_HZ, one_film(12), wave=wave)
    np.testing.assert_allclose(alone, tiled, atol=2e-3)


@pytest.mark.parametrize("cuts", [(1, 1), (1, 4), (5, 1)])
def test_the_shape_of_the_pixels_does_not_matter(cuts):
    patch, stack = np.pad(np.ones((2, 3), bool), 1), one_film((10, 5))
    on_square_pixels = solve_cells(np.kron(patch, np.ones((5, 8))), FREQ_HZ, stack, "fine")
    gamma = solve_cells(np.kron(patch, np.ones(cuts)), FREQ_HZ, stack)
    np.testing.assert_allclose(gamma, on_square_pixels, atol=2e-3)


def test_a_symmetric_pattern_on_a_rectangular_lattice_is_not_isotropic():
    patch = np.pad(np.ones((6, 6), bool), 1)
    te, tm = specular(patch, one_film((10, 6)), 0, 0)[0].diagonal(axis1=1, axis2=2).T
    assert abs(te - tm).max() > 0.1
    np.testing.assert_allclose(
        te, solve_cells(patch, FREQ_HZ, one_film((6, 10)), "draft"), atol=1e-3
    )


def hexagonal_discs(columns=30, rows=52):
    y, x = (np.indices((rows, columns)) + 0.5) / [[[rows]], [[columns]]]
    disc = np.hypot((x - 0.5) * HEXAGONAL_MM[0], (y - 0.5) * HEXAGONAL_MM[1]) < 2.8
    return disc | np.roll(disc, (rows // 2, columns // 2), axis=(0, 1))


@pytest.mark.parametrize(("theta_deg", "phi_deg"), [(0, 0), (40, 90)])
def test_a_hexagonal_lattice_diffracts_only_above_its_own_onset(theta_deg, phi_deg):
    cell, stack = hexagonal_discs(), one_film(HEXAGONAL_MM)
    onset_hz = C0 / (7e-3 * 3**0.5 / 2 * (1 + np.sin(np.radians(theta_deg))))
    assert is_centred(cell) and not is_centred(cell[1:])
    assert grating_onset_hz(stack, theta_deg, is_centred=True) == pytest.approx(onset_hz)
    freq_hz = onset_hz * np.array([0.7, 0.98, 1.03])
    *below, above = scatter(cell, freq_hz, stack, theta_deg, phi_deg, "draft").diffracted
    assert np.max(below) < 1e-6 and above.min() > 1e-4


def test_a_hexagonal_lattice_of_discs_is_nearly_isotropic():
    reflection = specular(hexagonal_discs(), one_film(HEXAGONAL_MM), 0, 0)[0]
    np.testing.assert_allclose(reflection[:, 0, 0], reflection[:, 1, 1], atol=0.01)


def sheet_ohms(sheet, freq_hz):
    """From the skin depth, apart from the product's code."""
    if "sheet_ohms" in sheet:
        return complex(sheet["sheet_ohms"]) + 0 * freq_hz
    sigma = {"copper": 5.8e7, "gold": 4.1e7}[sheet["material"]]
    g = (1 + 1j) * np.sqrt(np.pi * freq_hz * MU0 * sigma)
    return g / sigma / np.tanh(g * sheet.get("thickness_mm", 0.035) * 1e-3)


def by_transmission_lines(layers, freq_hz, wave):
    """Reflection and transmission of unpatterned layers with air behind them."""

    def medium(eps_r):
        normal = np.sqrt(eps_r - np.sin(np.radians(wave.theta_deg)) ** 2)
        return normal, (normal if wave.is_te else eps_r / normal) / ETA0

    air = medium(1)[1]
    volts, amps = 1 + 0j * freq_hz, air + 0j * freq_hz
    for layer in reversed(layers):
        if "eps_r" not in layer:
            amps = amps + volts / sheet_ohms(layer, freq_hz)
            continue
        normal, admittance = medium(layer["eps_r"])
        phase = 2 * np.pi * freq_hz / C0 * normal * layer["thickness_mm"] * 1e-3
        cos, sin = np.cos(phase), 1j * np.sin(phase)
        volts, amps = cos * volts + sin * amps / admittance, sin * admittance * volts + cos * amps
    incident = (volts + amps / air) / 2
    return volts / incident - 1, 1 / incident


EIGHT = [each for k in range(8) for each in ({"sheet_ohms": f"{3000 - 300 * k}+{90 * k}j"}, SLAB)]


@pytest.mark.parametrize("wave", [Wave(), Wave(50, 20, True), Wave(50, 20)])
@pytest.mark.parametrize(
    ("layers", "backing"),
    [
        ([SLAB, {"material": "copper"}, SLAB], {"sheet_ohms": 300}),
        ([{"material": "gold", "thickness_mm": 2e-6}, SLAB], {"sheet_ohms": "10+25j"}),
        ([{"sheet_ohms": 377}, SLAB], {"material": "copper"}),
        ([{"sheet_ohms": 377}, SLAB], {"material": "gold", "thickness_mm": 1e-5}),
        (EIGHT, {"sheet_ohms": 10}),
    ],
)
def test_uniform_sheets_match_transmission_lines(layers, backing, wave):
    stack = Stack(period_mm=(6, 4), layers=layers, backing=backing)
    cell = np.squeeze(np.ones((len(stack.films), 2, 3), bool))
    reflection, transmission = by_transmission_lines([*layers, backing], FREQ_HZ, wave)
    np.testing.assert_allclose(solve_cells(cell, FREQ_HZ, stack, wave=wave), reflection, atol=1e-6)
    waves, own = scatter(cell, FREQ_HZ, stack, *wave[:2], "draft"), int(not wave.is_te)
    np.testing.assert_allclose(waves.reflection[:, own, own], reflection, atol=5e-4)
    np.testing.assert_allclose(waves.transmission[:, own, own], transmission, atol=5e-4)


def test_a_patterned_metal_has_its_own_impedance_at_each_frequency():
    """A poor and thin metal, so that the skin effect moves Γ by more than the tolerance."""
    loop = np.pad(~np.pad(np.ones((16, 26), bool), 1), 1)
    spacer = {"thickness_mm": 0.3, "eps_r": 2.2}
    stack = Stack(period_mm=(9, 6), layers=[{"material": "titanium"}, spacer])
    freq_hz = np.linspace(7e9, 9e9, 21)
    gamma = solve_cells(loop, freq_hz, stack, "draft")
    each = zip(freq_hz, stack.sheet_impedances(freq_hz)[0].tolist(), strict=True)
    alone = [solve_cells(loop, [hz], stack.with_film(ohms), "draft")[0] for hz, ohms in each]
    np.testing.assert_allclose(gamma, alone, atol=2e-3)
    resistance = stack.with_film(1.0001 * stack.films_ohms[0])
    assert abs(gamma - solve_cells(loop, freq_hz, resistance, "draft")).max() > 0.02


@FEW
@given(seeds, lattices, thetas, phis, st.sampled_from([10, "120-60j"]))
def test_a_sheet_backing_is_a_uniform_last_film(seed, lattice, theta_deg, phi_deg, ohms):
    cell, backed = blobs(seed, *lattice), one_film(lattice[0], backing={"sheet_ohms": ohms})
    opened = Stack(period_mm=lattice[0], layers=[*backed.layers, backed.backing], backing="open")
    np.testing.assert_allclose(
        specular(cell, backed, theta_deg, phi_deg),
        specular(np.array([cell, cell | True]), opened, theta_deg, phi_deg),
        atol=1e-3,
    )


@pytest.mark.parametrize("wave", [Wave(), Wave(40, 0, True)])
def test_the_two_ports_of_a_sheet_backing(wave):
    layers, backing = [SLAB, {"sheet_ohms": 200}, SLAB, SLAB], {"sheet_ohms": "30+20j"}
    stack = Stack(period_mm=(6, 4), layers=layers, backing=backing)
    s11, s21 = by_transmission_lines([*layers, backing], FREQ_HZ, wave)
    s22, s12 = by_transmission_lines([backing, *layers[::-1]], FREQ_HZ, wave)
    s = two_port(np.ones((2, 3), bool), FREQ_HZ, stack, wave, "draft")
    np.testing.assert_allclose(s.transpose(1, 2, 0), [[s11, s12], [s21, s22]], atol=5e-4)
    stack = one_film((9, 6), "90j", {"sheet_ohms": "-200j"})
    s = two_port(np.pad(np.ones((4, 6), bool), 1), FREQ_HZ, stack, wave, "draft")
    np.testing.assert_allclose(s @ s.conj().mT, [np.eye(2)] * 3, atol=2e-3)


@pytest.mark.slow
def test_eight_patterned_films_keep_the_power_and_are_reciprocal():
    layers = [each for k in range(8) for each in ({"sheet_ohms": f"{k}j"}, SLAB)]
    stack = Stack(period_mm=(7.5, 5), layers=layers, backing="open")
    cell = np.array([blobs(k, stack.period_mm) for k in range(8)])
    there, back = (scatter(cell, FREQ_HZ, stack, 30, phi, "draft") for phi in (20, 200))
    assert abs(there.absorbed).max() < 1e-3
    np.testing.assert_allclose(there.reflection, back.reflection.mT, atol=1e-3)
