import io

import numpy as np
import pytest
from support import random_cell
from typer.testing import CliRunner

from meta_opt.cli.main import app
from meta_opt.errors import InputError
from meta_opt.formats.patterns import write_pattern

PANEL = "a.txt b.txt --ghz 9:12:2 --panel 3x4 --accuracy draft"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pattern("a.txt", random_cell(1, 2, n=20))
    write_pattern("b.txt", random_cell(2, 2, n=20))
    (tmp_path / "row.csv").write_text("0,0,0,0")
    (tmp_path / "level.csv").write_text("0.01,0.01,0.01\n0.01,0.01,0.01\n")


def table(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return np.genfromtxt(io.StringIO(result.stdout), delimiter=",", names=True)


def test_a_bend_is_set_against_metal_of_its_shape(tmp_path):
    rows = table(f"array bend {PANEL} --radius-mm 110,FLAT --pattern p.csv --plot p.png")
    flat = table(f"array rcs {PANEL}")
    assert rows["radius_mm"].tolist() == [110, 110, np.inf, np.inf]
    assert rows["rcs_dbsm"][2:] == pytest.approx(flat["rcs_dbsm"], abs=0.01)
    textbook = 2 * np.pi * 0.110 * 0.144**2 * rows["f_ghz"][:2] / 0.2998
    assert rows["metal_dbsm"][:2] == pytest.approx(10 * np.log10(textbook), abs=1)
    cuts = np.genfromtxt(tmp_path / "p.csv", delimiter=",", names=True)
    above = cuts[(cuts["theta_deg"] == 0) & (cuts["phi_deg"] == 90)]
    assert above["rcs_dbsm"] == pytest.approx(rows["rcs_dbsm"], abs=1e-3)
    assert (tmp_path / "p.png").stat().st_size > 20_000
    level = table(f"array bend {PANEL} --shape level.csv")
    assert level["reduction_db"] == pytest.approx(flat["reduction_db"], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give either --radius-mm"),
        ("--radius-mm 200 --shape level.csv", "give either --radius-mm"),
        ("--radius-mm 20cm", "must be a radius in mm"),
        ("--radius-mm 200,80", "needs 3 wavelengths"),
        ("--radius-mm 200 --cut-theta 120", "the lit side"),
        ("--radius-mm 200 --ghz 0:12:3", "above zero"),
        ("--radius-mm 200 --ghz 9:12:1500", "2,000 at most"),
        ("--shape row.csv", "needs 2 x 2 heights"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        table(f"array bend {PANEL} {options}")
