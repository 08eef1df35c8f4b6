import io
import json

import numpy as np
import pytest
from layouts import drawn, pixels_of, read_film
from support import TWO_FILMS, random_cell
from typer.testing import CliRunner

from meta_opt.cli.main import app
from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern, write_pattern
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import Wave

A, B = random_cell(1, 2, n=20), random_cell(2, 2, n=20)
FREQ_HZ = np.array([6e9, 12e9, 18e9])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pattern in {"a": A, "b": B, "ab": [A, B], "code": [[1, 0, 0], [0, 0, 1]]}.items():
        write_pattern(f"{name}.txt", np.array(pattern))
    (tmp_path / "two.yaml").write_text(TWO_FILMS.model_copy(update={"backing": "open"}).to_yaml())


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


def test_rcs_is_the_cells_mean_against_a_plate():
    result, gamma = run("array rcs a.txt b.txt --ghz 6:18:3"), solve_cells([A, B], FREQ_HZ)
    rows = table(result.stdout)
    assert rows.dtype.names[:2] == ("f_ghz", "reduction_db")
    assert rows["reduction_db"] == pytest.approx(-20 * np.log10(abs(gamma.mean(axis=0))))
    plate = 10 * np.log10(4 * np.pi * (0.384**2 * FREQ_HZ / 299_792_458) ** 2)
    assert rows["rcs_dbsm"] + rows["reduction_db"] == pytest.approx(plate)
    assert "384 x 384 mm" in result.stderr and "local periodicity" in result.stderr
    coded = table(run("array rcs a.txt b.txt --ghz 6:18:3 --coding code.txt").stdout)
    assert coded["re"] + 1j * coded["im"] == pytest.approx((2 * gamma[0] + gamma[1]) / 3)
    tilted = table(run("array rcs a.txt b.txt --ghz 6:18:3 --theta 40 --polarisation TE").stdout)
    gamma = solve_cells([A, B], FREQ_HZ, wave=Wave(40, 0, True))
    assert tilted["re"] + 1j * tilted["im"] == pytest.approx(gamma.mean(axis=0))


def test_full_wave_lists_the_orders_that_travel(tmp_path):
    result = run("array rcs a.txt b.txt --ghz 12 --supercell 3 --orders o.csv --plot p.png")
    row, orders = table(result.stdout), table((tmp_path / "o.csv").read_text())
    assert "full-wave" in result.stderr and row["reduction_db"] != row["local_reduction_db"]
    sine = np.hypot(orders["m"], orders["n"]) * 299.792458 / 12 / 48
    assert len(orders) == 9 and np.sin(np.radians(orders["theta_deg"])) == pytest.approx(sine)
    assert orders["reflected"][0] == pytest.approx(row["re"] ** 2 + row["im"] ** 2, abs=3e-3)
    assert (tmp_path / "p.png").stat().st_size > 20_000


def test_the_pattern_peaks_where_rcs_says():
    lobe = table(run("array rcs a.txt b.txt --ghz 9 --panel 4x6 --sheet-ohms 10").stdout)
    line = f"--ghz 9 --panel 4X6 --sheet-ohms 10 --phi {lobe['lobe_phi_deg']}"
    rows = table(run(f"array pattern a.txt b.txt {line}").stdout)
    assert rows["rcs_dbsm"].max() == pytest.approx(lobe["lobe_dbsm"], abs=0.02)
    assert rows["plate_dbsm"].max() == pytest.approx(lobe["plate_dbsm"])


def test_tolerance_and_export(tmp_path):
    found = json.loads(run("array tolerance a.txt b.txt --set etch_mm=0 --set pass_db=1").stdout)
    assert found["worst_case_db"] < found["reduction_db"] and "etch" not in found["worst_corner"]
    assert found["yield"] == 1
    result = run("array export a.txt b.txt --coding code.txt --supercell 2 --out fab")
    assert result.stdout == (tmp_path / "fab" / "rules.txt").read_text()
    expected = drawn([A, B], [[1, 0, 0], [0, 0, 1]], 2)
    for name in ("panel.gds", "panel.dxf", "panel.gbr"):
        region = read_film(tmp_path / "fab" / "layout" / name)
        assert np.array_equal(pixels_of(region, expected.shape, 0.2), expected)


def test_a_two_bit_code_takes_four_cells(tmp_path):
    cells, coding = [A, B, ~A, ~B], [[0, 1, 2], [3, 3, 3]]
    for name, pattern in {"c": ~A, "d": ~B, "code": coding}.items():
        write_pattern(f"{name}.txt", np.array(pattern))
    panel = "a.txt b.txt c.txt d.txt --coding code.txt --supercell 2"
    row = table(run(f"array rcs {panel} --ghz 12 --plot p.png").stdout)
    gamma = solve_cells(cells, FREQ_HZ[1:2])[:, 0]
    assert row["re"] + 1j * row["im"] == pytest.approx(gamma @ [1, 1, 1, 3] / 6)
    above = table(run(f"array pattern {panel} --phi 0 --theta 0").stdout)
    assert above["rcs_dbsm"] == pytest.approx(row["rcs_dbsm"])
    assert above["plate_dbsm"] == pytest.approx(row["plate_dbsm"])
    run(f"array export {panel} --out panel.gds")
    expected = np.block([[np.tile(cells[code], (2, 2)) for code in line] for line in coding])
    assert np.array_equal(
        pixels_of(read_film(tmp_path / "panel.gds"), expected.shape, 0.2), expected
    )
    with pytest.raises(InputError, match="line 2: the code 3 has no cell; 3 cells have the codes"):
        run("array rcs a.txt b.txt c.txt --coding code.txt")


def test_a_cell_of_two_films_gives_every_wave_and_a_two_port(tmp_path):
    line = "cell solve ab.txt --stack two.yaml --ghz 6:18:3 --theta 30 --phi 20 --accuracy draft"
    rows = table(run(f"{line} --all --touchstone c.s2p").stdout)
    waves = [
        rows[f"{name}re"] + 1j * rows[f"{name}im"] for name in ("", "t_", "cross_", "t_cross_")
    ]
    assert (abs(np.array(waves)) ** 2).sum(axis=0) + rows["absorbed"] == pytest.approx(1, abs=1e-6)
    ports = np.loadtxt(tmp_path / "c.s2p", comments=("!", "#"))
    assert (
        pytest.approx(np.array(waves[:2]), abs=1e-7) == (ports[:, 1:5:2] + 1j * ports[:, 2:5:2]).T
    )


def test_films_may_have_titles_in_a_pattern_file(tmp_path):
    first, second = (tmp_path / "ab.txt").read_text().split("\n\n")
    (tmp_path / "titled.txt").write_text(f"Film one\n{first}\nFilm two\n{second}")
    np.save("ab.npy", [A, B])
    for name in ("ab.txt", "titled.txt", "ab.npy"):
        assert np.array_equal(read_pattern(name, 2), [A, B])


def test_a_spoilt_first_row_of_a_coding_matrix_is_no_title(tmp_path):
    (tmp_path / "code.txt").write_text("nan,0,1\n1,0,0\n")
    with pytest.raises(InputError, match="line 1: 'nan' is no code"):
        run("array rcs a.txt b.txt --coding code.txt")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("array pattern a.txt b.txt --incidence 30 0", "needs --full-wave"),
        ("array pattern a.txt b.txt --currents c.txt", "--currents c.txt: the name must"),
        ("array pattern a.txt b.txt --currents c.png --plot c.png", "need a file each"),
        ("array monostatic a.txt b.txt --theta 0:90:4", "from -85 to 85"),
        ("array monostatic a.txt b.txt --ghz 6:18:99", "limit of 2,000 rows"),
        ("array rcs a.txt b.txt --endless --coding code.txt", "this panel is none"),
        ("array rcs a.txt", "give 2 to 16 pattern files"),
        ("array pattern a.txt b.txt code.txt", "arrange 3 with --coding"),
        ("array rcs a.txt b.txt --panel 8x0", "1 to 256 supercells"),
        ("array rcs a.txt b.txt --panel wide", "such as 8x8"),
        ("array rcs a.txt b.txt --panel 4 --coding code.txt", "not both"),
        ("array rcs a.txt b.txt --supercell 0", "1 to 64 cells"),
        ("array rcs a.txt b.txt --plot a.doc", "must end in .png"),
        ("array rcs a.txt b.txt --full-wave --ghz 6:18:3000", "at most 2,001"),
        ("array rcs ab.txt ab.txt", "if these are 2 films, give their --stack"),
        ("array rcs a.txt b.txt --stack two.yaml", "not 2N x N"),
        ("array rcs ab.txt ab.txt --stack two.yaml --sheet-ohms 5", "the stack has 2 films"),
        ("array pattern a.txt b.txt --theta 0,120", "the lit side"),
        ("array tolerance a.txt b.txt --set etch=1", "did you mean etch_mm"),
        ("array export a.txt b.txt --out panel.step", "must end in .gds, .dxf or .gbr"),
        ("cell solve a.txt --touchstone a.s2p", "one port"),
        ("surrogate predict a.txt --sheet-ohms 20+5j", "real sheet_ohms"),
    ],
)
def test_bad_input_is_named(line, message):
    with pytest.raises(InputError, match=message):
        run(line)


@pytest.mark.slow
def test_the_finite_panels_commands_agree_with_each_other(tmp_path):
    panel = "a.txt b.txt --coding code.txt --supercell 2 --ghz 12"
    done = run(f"array rcs {panel} --full-wave --theta 30 --phi 180 --polarisation te --plot r.png")
    row = table(done.stdout)
    assert "model: full-wave finite panel" in done.stderr
    assert abs(row["reduction_db"] - row["local_reduction_db"]) > 0.1
    lit = f"array pattern {panel} --incidence 30 0 --polarisation te --currents c.png"
    cut = table(run(f"{lit} --phi 0 --theta -30,30").stdout)
    assert cut["rcs_dbsm"][0] == pytest.approx(row["rcs_dbsm"], abs=0.01)
    assert cut["plate_dbsm"][0] == pytest.approx(row["plate_dbsm"])
    top = table(run(f"{lit} --phi {row['lobe_phi_deg']} --theta {row['lobe_theta_deg']}").stdout)
    assert top["rcs_dbsm"] == pytest.approx(row["lobe_dbsm"], abs=0.01)
    back = table(run(f"array monostatic {panel} --theta 30 --plot m.png").stdout)
    assert back["te_rcs_dbsm"] == pytest.approx(cut["rcs_dbsm"][1], abs=0.1)
    assert back["plate_dbsm"] == pytest.approx(cut["plate_dbsm"][1])
    assert all((tmp_path / f"{name}.png").stat().st_size > 10_000 for name in "rcm")
