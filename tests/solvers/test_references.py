"""The solver against closed forms and other programs."""

import numpy as np
import pytest
from support import DATA, ROOT, read_spectrum

from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.sweep import sweep
from meta_opt.solvers.periodic.tables import tables_for

C0, ETA0 = 299_792_458.0, 376.730313412
PSSFSS = ROOT.parent / "shared" / "reference" / "periodic" / "pssfss"
needs_pssfss = pytest.mark.skipif(not PSSFSS.is_dir(), reason=f"outside data is absent: {PSSFSS}")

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


def closed_form(stack, freq_hz, has_film):
    """Input impedance, layer by layer from the backing up."""
    z = np.full(len(freq_hz), 0j if stack.backing == "metal" else ETA0 + 0j)
    for layer in reversed(stack.layers):
        if hasattr(layer, "sheet_ohms"):
            z = z * layer.sheet_ohms / (z + layer.sheet_ohms) if has_film else z
            continue
        index = np.sqrt(layer.eps_r * (1 - 1j * layer.tan_delta))
        line, t = ETA0 / index, np.tan(2 * np.pi * freq_hz / C0 * index * layer.thickness_mm * 1e-3)
        z = line * (z + 1j * line * t) / (line + 1j * z * t)
    return (z - ETA0) / (z + ETA0)


def table(name):
    lines = [line for line in (PSSFSS / name).read_text().splitlines() if not line.startswith("#")]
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
    exact = closed_form(stack, freq_hz, has_film)
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=1e-6)
    # A uniform film takes a short cut, so the moment method gets the same test. On copper it
    # answers in single precision.
    gamma = sweep(tables_for(stack, freq_hz, 40), np.full((40, 40), has_film), ohms, 1e-3)[0]
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=1e-6 if ohms >= 10 else 5e-6)


@pytest.mark.parametrize("name", ["patch", "loop", "cross"])
@pytest.mark.parametrize("accuracy", ["draft", "standard", "fine"])
def test_openems_curves(name, accuracy):
    freq_hz, reference = read_spectrum(DATA / "openems" / f"{name}.csv")
    gamma = solve_cells(read_pattern(DATA / "openems" / f"{name}.txt"), freq_hz, accuracy=accuracy)
    assert abs(gamma - reference).max() < 7e-4  # the reference's own uncertainty


@needs_pssfss
def test_metal_strips_match_the_exact_series():
    rows = table("strip_grating.csv")
    stack = Stack(period_mm=10, layers=[{"sheet_ohms": 0}], backing="open")
    across = np.tile([False, True, True, False], (4, 1))
    gamma = solve_cells([across, across.T], rows["period_over_wavelength"] * C0 / 0.01, stack)
    exact = [rows[f"{field}_re"] + 1j * rows[f"{field}_im"] for field in ("perp", "par")]
    np.testing.assert_allclose(gamma, exact, rtol=0, atol=2e-3)


@needs_pssfss
@pytest.mark.parametrize(("outer_pixels", "ohms"), [(10, 15), (12, 40), (14, 70)])
def test_resistive_loops_match_published_curves(outer_pixels, ohms):
    rows = table("loop_absorber.csv")
    rows = rows[rows["ohm_sq"] == ohms]
    stack = Stack(period_mm=11, layers=[{"sheet_ohms": ohms}, {"thickness_mm": 5, "eps_r": 1}])
    gamma = solve_cells(square(16, outer_pixels) & ~square(16, 8), rows["f_ghz"] * 1e9, stack)
    assert abs(abs(gamma) - 10 ** (rows["r_db"] / 20)).max() < 0.06  # digitised from a figure
