import shutil

import numpy as np
import pytest
from support import DATA, TINY_SHEET, as_options, meta_opt

from meta_opt.formats.obj import read_obj
from meta_opt.geometry.materials import Material
from meta_opt.solvers.surface.sheet import SheetSolver

BENT = DATA / "bempp" / "bent.obj"


def table(*words):
    run = meta_opt("target", "solve", *words)
    header, *rows = run.stdout.splitlines() or [run.stderr]
    assert header.startswith("phi_deg,theta_deg,V_total_dbsm,H_total_dbsm,V_theta_dbsm,V_phi_dbsm")
    return np.loadtxt(rows, delimiter=",", ndmin=2)


def test_the_default_table_is_bempps():
    theirs = np.loadtxt(DATA / "bempp" / "bent_100ohm.csv", delimiter=",", skiprows=1)
    theirs, ours = (
        theirs[:, [0, 1, 2, 5, 3, 4, 6, 7]],
        table(BENT, "--mhz", 300, "--sheet-ohms", 100),
    )
    np.testing.assert_allclose(ours[theirs > -30], theirs[theirs > -30], atol=0.02)


def test_the_options_reach_the_solver():
    made_of = ("--sheet-ohms", "30+40j", "--thickness-mm", 0.2, "--eps-r", 3, "--tan-delta", 0.1)
    options = (BENT, "--mhz", 30_000, "--unit", "CM", *made_of, "--theta", 40, "--phi", "-30,10")
    layer = {"thickness_mm": 0.2, "eps_r": 3, "tan_delta": 0.1}
    solver = SheetSolver(read_obj(BENT, "cm"), 30e9, Material(sheet_ohms=30 + 40j, layers=[layer]))
    expected = 20 * np.log10(abs(solver.solve((40, -30)).far_field([40, -30]))).ravel()
    for more in (("--incidence", 40, -30), ("--monostatic",)):
        np.testing.assert_allclose(table(*options, *more)[0, 4:], expected, atol=2e-3)


def test_a_mesh_of_several_materials_is_never_taken_for_metal(tmp_path):
    mesh = tmp_path / "a.obj"
    meta_opt("target", "mesh", "flexible-crosses", "--out", mesh, *as_options(TINY_SHEET))
    beside = table(mesh, "--mhz", 300)
    moved = shutil.move(tmp_path / "a.materials.yaml", tmp_path / "other.yaml")
    assert (
        "describe them with --materials" in meta_opt("target", "solve", mesh, "--mhz", 300).stderr
    )
    np.testing.assert_array_equal(table(mesh, "--mhz", 300, "--materials", moved), beside)
    assert beside[0, 2] < -15  # the whole square of metal would give -5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--mhz", 3000), "too coarse"),
        (("--mhz", "nan"), "frequency"),
        (("--mhz", 300, "--sheet-ohms", "100 ohm"), "such as 100 or 30+40j"),
        (("--mhz", 300, "--eps-r", 3), "thickness_mm: is missing"),
        (("--mhz", 300, "--incidence", -10, 0), "theta must be from 0 to 180"),
        (("--mhz", 300, "--theta", "0:180"), "START:STOP:COUNT"),
        (("--mhz", 300, "--theta", "0:180:1000", "--phi", "0:90:1000"), "limit of 300,000"),
    ],
)
def test_a_mistake_gets_one_line(words, message):
    run = meta_opt("target", "solve", BENT, *words)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (1, "", 1)
    assert message in run.stderr
