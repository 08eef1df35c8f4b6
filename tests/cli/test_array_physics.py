"""Panels of the cells that the field builds: converters, copper, and periods that guide waves."""

import io
import json
import re

import numpy as np
import pytest
from support import DATA, in_process

from meta_opt.formats.patterns import read_pattern, write_pattern
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

CELLS = DATA / "faults" / "physics"


def run(line):
    words = [CELLS / word if (CELLS / word).is_file() else word for word in line.split()]
    done = in_process("array", *words)
    assert done.returncode == 0, done.stderr
    return done


def table(line):
    return np.genfromtxt(io.StringIO(run(line).stdout), delimiter=",", names=True)


def power(*levels_db):
    return sum(10 ** (each / 10) for each in levels_db)


@pytest.mark.parametrize("model", ["", "--endless"])
def test_a_panel_of_converters_is_as_bright_as_metal(model):
    row = table(f"rcs diag.txt diag.txt --stack pcm.yaml --ghz 14 {model}")
    assert row["reduction_db"] == pytest.approx(0.02, abs=0.01)
    assert row["co_reduction_db"] == pytest.approx(24.6, abs=0.1)
    assert power(row["rcs_dbsm"]) == pytest.approx(power(row["co_rcs_dbsm"], row["cross_rcs_dbsm"]))
    assert row["lobe_dbsm"] == pytest.approx(row["plate_dbsm"], abs=0.03)


def test_converters_are_as_bright_off_normal():
    row = table("rcs diag.txt diag.txt --stack pcm.yaml --ghz 12 --theta 20 --accuracy draft")
    assert row["reduction_db"] < 0.1 and row["co_reduction_db"] > 10


def test_the_tolerances_of_converters_count_both_polarisations():
    line = "tolerance diag.txt diag.txt --stack pcm.yaml --ghz 14 --set etch_mm=0"
    found = json.loads(run(line).stdout)
    for key in ("reduction_db", "worst_case_db", "kept_by_90_percent_db"):
        assert found[key] == pytest.approx(0.02, abs=0.015)


def test_mirrored_converters_send_their_power_into_four_cross_polarised_lobes():
    pair = "diag.txt anti.txt --stack pcm.yaml --ghz 14"
    row, seen = table(f"rcs {pair}"), table(f"pattern {pair} --theta 18.4 --phi 45")
    # A +1/-1 chessboard's first order has the amplitude (2 / pi)^2, times the obliquity.
    order_db = 20 * np.log10((2 / np.pi) ** 2 * (1 + np.cos(np.radians(18.4))) / 2)
    assert seen["rcs_dbsm"] == pytest.approx(row["plate_dbsm"] + order_db, abs=0.1)
    assert row["lobe_dbsm"] == pytest.approx(19.8, abs=0.05) and row["reduction_db"] > 24
    assert row["cross_lobe_dbsm"] == pytest.approx(row["lobe_dbsm"]) and seen["co_rcs_dbsm"] < -50


def test_a_board_with_converters_returns_what_its_specular_order_carries(tmp_path):
    line = "rcs diag.txt patch.txt --stack pcm.yaml --sheet-ohms 20 --ghz 11 --supercell 1"
    row = table(f"{line} --orders {tmp_path / 'o.csv'}")
    orders = np.genfromtxt(tmp_path / "o.csv", delimiter=",", names=True)
    assert power(-row["cross_reduction_db"]) > 0.01
    assert power(-row["reduction_db"]) == pytest.approx(orders["reflected"], abs=3e-3)
    assert table(f"{line} --endless")["reduction_db"] == pytest.approx(row["reduction_db"])


def test_a_coding_study_of_converters_lowers_their_true_lobes(tmp_path):
    for k, name in enumerate(("diag.txt", "anti.txt")):
        write_pattern(tmp_path / f"cell{k}.txt", read_pattern(CELLS / name))
    (tmp_path / "stack.yaml").write_text((CELLS / "pcm.yaml").read_text().replace("0.03", "2"))
    given = {"problem": "coding", "pair": str(tmp_path), "band_ghz": [13.9, 14.1], "candidates": 1}
    given |= {"panel": {"rows": 4, "columns": 4}, "search": {"evaluations": 64, "population": 32}}
    given["full_wave"] = {"finalists": 0}
    best, board = run_study(Study.of(given), tmp_path / "out")["designs"]
    # Sixteen supercells that reflect nearly all cannot keep every lobe 12 dB under the plate.
    assert 7 < board["lobe_reduction_db"] < best["lobe_reduction_db"] < 12


def test_the_worst_reduction_is_found_between_the_samples():
    done = run("rcs patch.txt loop.txt --stack p12.yaml")
    worst_db, ghz = map(
        float, re.search(r"reduction (\S+) dB, at (\S+) GHz\n", done.stderr).groups()
    )
    assert worst_db == pytest.approx(5.04, abs=0.011) and 15.25 < ghz < 15.5
    assert len(done.stdout.splitlines()) == 1 + 49


def test_a_corner_of_the_tolerances_has_its_own_worst_frequency():
    line = "tolerance patch.txt loop.txt --stack p12.yaml --set etch_mm=0 --ghz"
    found, fine = (json.loads(run(f"{line} {ghz}").stdout) for ghz in ("15:16:5", "15:16:101"))
    assert found["reduction_db"] == pytest.approx(5.04, abs=0.011)
    assert found["worst_case_db"] == pytest.approx(fine["worst_case_db"], abs=0.05)
    assert found["worst_case_db"] < found["reduction_db"]


@pytest.mark.slow
def test_a_copper_board_of_thin_lines_is_refined_and_passive():
    rows = table("rcs bJ.txt bB.txt --stack cu.yaml --endless --supercell 1 --ghz 6:9:13")
    gamma = rows["re"] + 1j * rows["im"]
    assert abs(gamma).max() <= 1 and abs(gamma[6] - (0.92 - 0.31j)) < 0.01


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the chessboard's Γ is good to")
def test_a_large_copper_board_is_refined_to_its_converged_reduction():
    row = table("rcs bJ.txt bB.txt --stack cu.yaml --endless --ghz 9")
    assert row["reduction_db"] == pytest.approx(7.2, abs=0.05)


def test_grating_lobes_of_the_cells_themselves_are_mentioned():
    assert "grating" not in run("pattern patch.txt loop.txt --stack p12.yaml --ghz 24").stderr
    assert "above 24.98 GHz" in run("pattern patch.txt loop.txt --stack p12.yaml --ghz 26").stderr
