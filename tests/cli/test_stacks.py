"""The commands on rectangular lattices, named metals and sheet backings, and over many angles."""

import io
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import skrf
from support import in_process

from meta_opt.errors import AccuracyWarning, ConvergenceError
from meta_opt.formats.patterns import write_pattern
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.solvers.angles import over_angles
from meta_opt.solvers.panel import largest_lobes

PATCH, BAR = np.pad(np.ones((6, 6), bool), 1), np.pad(np.ones((2, 6), bool), ((3, 3), (1, 1)))
SLAB = "{thickness_mm: 2.5, eps_r: 2.2}"
STACKS = {
    "wide": f"period_mm: [9, 6]\nlayers: [{{sheet_ohms: 40}}, {SLAB}]",
    "tall": f"period_mm: [6, 9]\nlayers: [{{sheet_ohms: 40}}, {SLAB}]",
    "hex": f"period_mm: [14, 24.249]\nlayers: [{{sheet_ohms: 40}}, {SLAB}]",
    "ito": f"period_mm: 8\nlayers: [{{sheet_ohms: 40}}, {SLAB}]\nbacking: {{sheet_ohms: 10}}",
    "copper": f"period_mm: 8\nlayers: [{{material: Copper}}, {SLAB}]\nbacking: copper",
}
WAVELENGTH_MM = 299.792458 / 12


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spot = np.pad(np.ones((2, 2), bool), 3)
    cells = {"a": PATCH, "b": BAR, "turned": BAR.T, "spots": spot | np.roll(spot, 4, (0, 1))}
    for name, cell in cells.items():
        write_pattern(f"{name}.txt", cell)
    for name, text in STACKS.items():
        Path(f"{name}.yaml").write_text(text)


def run(line):
    result = in_process(*line.split())
    assert result.returncode == 0, result.stderr
    return result


def table(line):
    return np.genfromtxt(io.StringIO(run(line).stdout), delimiter=",", names=True)


def test_a_sweep_of_angles_is_each_angle_in_turn():
    line = "cell solve b.txt --stack ito.yaml --ghz 8:12:2 --accuracy draft --polarisation te --all"
    header, *rows = run(f"{line} --theta 0:45:3 --touchstone s.s2p").stdout.splitlines()
    for k, theta in enumerate((0, 22.5, 45)):
        names, *alone = run(f"{line} --theta {theta} --touchstone one.s2p").stdout.splitlines()
        assert header == f"{names},theta_deg"
        swept, alone = (np.loadtxt(each, delimiter=",") for each in (rows[2 * k :][:2], alone))
        np.testing.assert_allclose(swept, np.c_[alone, [theta] * 2], atol=1e-4)
        network = skrf.Network(f"s-theta{theta}.s2p")
        assert network.z0[0, 0] == pytest.approx(376.7303 / np.cos(np.radians(theta)))
        np.testing.assert_allclose(network.s, skrf.Network("one.s2p").s, atol=1e-4)


def test_a_warning_or_a_failure_names_its_angle():
    def solve(theta_deg):
        if theta_deg == 30:
            warnings.warn("a little short", AccuracyWarning, stacklevel=1)
        if theta_deg > 40:
            raise ConvergenceError("no answer")
        return 2 * theta_deg

    with pytest.warns(AccuracyWarning, match="^at theta 30 degrees, a little short$"):
        assert over_angles(solve, [0, 30, 40]) == [0, 60, 80]
    with pytest.raises(ConvergenceError, match=r"^at theta 50 degrees, no answer$"):
        over_angles(solve, [0, 50, 60])


def test_the_pattern_of_a_rectangular_panel_is_its_aperture_integral():
    cells = [table(f"cell solve {name}.txt --stack wide.yaml --ghz 12") for name in "ab"]
    gamma = np.array([each["re"] + 1j * each["im"] for each in cells])
    panel = "a.txt b.txt --stack wide.yaml --ghz 12 --panel 4x6 --supercell 5"
    rows = table(f"array pattern {panel} --theta 0:60:121")
    assert np.unique(rows["phi_deg"]) == pytest.approx([0, np.degrees(np.arctan(9 / 6)), 90])
    theta, phi = np.radians([rows["theta_deg"], rows["phi_deg"]])
    u, v = np.sin(theta) * [np.cos(phi), np.sin(phi)] / WAVELENGTH_MM
    field = sum(
        gamma[(row + column) % 2] * np.exp(2j * np.pi * (45 * column * u - 30 * row * v))
        for row, column in np.ndindex(4, 6)
    )
    field *= 45 * 30 * np.sinc(45 * u) * np.sinc(30 * v) * (1 + np.cos(theta)) / 2
    rcs_m2 = 4 * np.pi * abs(field / WAVELENGTH_MM) ** 2 * 1e-6
    np.testing.assert_allclose(10 ** (rows["rcs_dbsm"] / 10), rcs_m2, atol=1e-5 * rcs_m2.max())


def test_the_largest_lobe_of_a_rectangular_chessboard():
    panel = Panel.of(alternating(40, 40), 5, (9, 6))
    _, theta, phi = largest_lobes(panel, np.array([[1], [-1]]), np.array([12e9]))
    expected = WAVELENGTH_MM / 2 / np.array([45, 30])
    found = np.sin(np.radians(theta)) * abs(np.r_[np.cos(np.radians(phi)), np.sin(np.radians(phi))])
    assert found == pytest.approx(expected, rel=2e-3)


def test_a_rectangular_lattice_says_which_polarisation_it_shows():
    line = "a.txt b.txt --stack wide.yaml --ghz 12"
    assert "--polarisation te gives the other" in run(f"array rcs {line}").stderr
    assert "432 x 288 mm" in run(f"array rcs {line}").stderr
    te = table(f"array rcs {line} --polarisation te")["rcs_dbsm"]
    turned = table("array rcs a.txt turned.txt --stack tall.yaml --ghz 12")["rcs_dbsm"]
    seen = table(f"array pattern {line} --polarisation te --theta 0 --phi 0")["rcs_dbsm"]
    assert te == pytest.approx(turned, abs=0.02) and te == pytest.approx(seen, abs=1e-4)


@pytest.mark.parametrize("polarisation", ["te", "tm"])
def test_the_orders_of_a_rectangular_chessboard(polarisation):
    line = "--supercell 2 --ghz 16 --accuracy draft --orders"
    run(f"array rcs a.txt b.txt --stack wide.yaml --polarisation {polarisation} {line} wide.csv")
    other = {"te": "tm", "tm": "te"}[polarisation]
    run(f"array rcs a.txt turned.txt --stack tall.yaml --polarisation {other} {line} tall.csv")
    wide, tall = (np.genfromtxt(f"{k}.csv", delimiter=",", names=True) for k in ("wide", "tall"))
    sines = np.hypot(wide["m"] / 36, wide["n"] / 24) * 299.792458 / 16
    np.testing.assert_allclose(np.sin(np.radians(wide["theta_deg"])), sines, atol=1e-6)
    assert len(wide) == 9 and wide["reflected"][(wide["m"] + wide["n"]) % 2 == 1].max() < 1e-6
    wide, tall = np.sort(wide, order=["m", "n"]), np.sort(tall, order=["n", "m"])
    assert wide["reflected"][0] > 1e-3
    np.testing.assert_allclose(wide["reflected"], tall["reflected"], atol=1e-3)


def test_a_hexagonal_lattice_is_warned_of_its_own_grating_lobes_alone():
    line = "--stack hex.yaml --accuracy draft --ghz"
    assert "above 12.36 GHz" in run(f"array rcs a.txt a.txt {line} 20").stderr
    assert "grating" not in run(f"array rcs spots.txt spots.txt {line} 20").stderr
    assert "above 24.73 GHz" in run(f"array rcs spots.txt spots.txt {line} 25").stderr


@pytest.mark.slow
def test_tolerances_on_a_rectangular_lattice_hold_for_both_fields():
    wide, tall = (
        json.loads(run(f"array tolerance a.txt {name} --ghz 11:12:5").stdout)
        for name in ("b.txt --stack wide.yaml", "turned.txt --stack tall.yaml")
    )
    each = "array rcs a.txt b.txt --stack wide.yaml --ghz 11:12:5 --polarisation"
    worst = [table(f"{each} {name}")["reduction_db"].min() for name in ("te", "tm")]
    assert np.ptp(worst) > 1 and wide["reduction_db"] == pytest.approx(min(worst), abs=0.01)
    assert wide["worst_case_db"] == pytest.approx(tall["worst_case_db"], abs=0.02)


def test_named_metals_are_copper_layers_and_are_named_in_the_drawing():
    run("array export a.txt b.txt --stack copper.yaml --panel 2 --supercell 1 --out made")
    assert "Copper,L2,Bot,Plane" in Path("made/layout/panel-ground.gbr").read_text()
    assert len(re.findall("35 µm copper", Path("made/stack.svg").read_text("utf-8"))) == 2
    run("cell export a.txt --stack ito.yaml --sheet-ohms copper --out a.gbr")
    assert "Copper,L1,Top" in Path("a.gbr").read_text() and not Path("a-ground.gbr").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cell solve a.txt --theta 0:90:4", "--theta 0:90:4: theta must be from 0 to 85"),
        ("cell solve a.txt --theta nan", "theta must be from 0 to 85"),
        ("cell solve a.txt --theta 0:60", "expected START:STOP:COUNT in degrees"),
        ("cell solve a.txt --theta 22,5", "expected START:STOP:COUNT in degrees"),
        ("cell solve a.txt --theta 60:0:3", "the start must not be above the stop"),
        ("cell solve a.txt --theta 0:60:1", "2 to 171 for a sweep"),
        ("cell solve a.txt --theta 0:60:61 --ghz 6:18:10000", "500,000 at most"),
        ("cell solve a.txt --stack copper.yaml --theta 0:9:2 --touchstone a.s2p", "error: a stack"),
        ("cell solve a.txt --stack ito.yaml --ghz 0:9:4", "a backing that transmits"),
        ("surrogate predict a.txt --stack wide.yaml", "need a square lattice"),
        ("surrogate predict a.txt --stack copper.yaml", "not a named metal"),
        ("dataset import . --stack wide.yaml --out a.h5", "need a square lattice"),
        ("study check absorber.yaml --set period_mm=[9,6]", "needs a square lattice"),
        ("study check coding_sequence.yaml --set pair=.", "need a square lattice"),
        ("study check rcs_pair.yaml --set stack=WIDE", "need a square lattice"),
        ("study check rcs_pair.yaml --set stack=COPPER", "not a named metal"),
    ],
)
def test_bad_input_gets_one_line(line, message):
    for name, copy in {
        "a.txt": "cell0.txt",
        "b.txt": "cell1.txt",
        "wide.yaml": "stack.yaml",
    }.items():
        Path(name).copy(copy)
    words = line.split()
    if name := re.search("stack=([A-Z]+)", line):
        words[-1] = "stack={" + STACKS[name[1].lower()].replace("\n", ", ") + "}"
    result = in_process(*words)
    assert result.returncode == 1 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1
