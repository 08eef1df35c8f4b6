import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from layouts import drawn, keeps_rule, pixels_of, read_film
from support import TWO_FILMS, random_cell, read_spectrum

from meta_opt.errors import InputError
from meta_opt.formats import gerber
from meta_opt.formats.layout import Layout, outlines
from meta_opt.formats.openems import openems_script
from meta_opt.formats.rule_report import check_layout
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.geometry import rules
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.report.fabrication import write_fabrication, write_layout
from meta_opt.solvers.periodic.cell import solve_cells

SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.mark.parametrize("suffix", [".gds", ".dxf", ".gbr"])
@settings(max_examples=12)
@given(arrays(bool, (2, 2, 10, 10), fill=st.nothing()), arrays(bool, (2, 3)))
def test_any_panel_reads_back_as_drawn(suffix, tmp_path_factory, cells, coding):
    path = tmp_path_factory.mktemp("layout") / f"panel{suffix}"
    write_layout(path, Layout.of(cells, Panel.of(coding, 2, 5)))
    for film in (0, 1):
        expected = drawn(cells[:, film], coding, 2)
        assert np.array_equal(pixels_of(read_film(path, film + 1), expected.shape, 0.5), expected)


@given(arrays(bool, (12, 12), fill=st.nothing()))
def test_outlines_have_no_cut_lines(pattern):
    """A cut line to a hole would add to the perimeter twice, along the same edge."""
    for points in outlines(pattern, 12):
        ends = np.stack([points, np.roll(points, 1, axis=0)], axis=1).round().astype(int)
        steps = [
            tuple(np.minimum(a, b) * 2 + (2 * k + 1) * (a != b))
            for a, b in ends
            for k in range(abs(b - a).sum())
        ]
        assert len(set(steps)) == len(steps)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([1, 2]), st.booleans())
def test_the_rule_report_agrees_with_klayout(tmp_path_factory, seed, width, supercell, is_mended):
    codes = np.array([random_cell(seed + k, 3, n=10)[:10, :10] for k in (0, 1)])
    codes = rules.repair_together(codes, width) if is_mended else rules.repair(codes, width)
    layout = Layout.of(whole_cell(codes), Panel.of(alternating(2, 2), supercell, 4))
    (path,) = write_layout(tmp_path_factory.mktemp("rule") / "panel.gds", layout)
    passes = check_layout(layout, 0.2 * width)[0].passes
    assert passes == keeps_rule(read_film(path), 0.2 * width)
    assert passes or not is_mended


def test_cells_that_pass_alone_can_fail_where_they_meet():
    full, bare = np.ones((4, 4), bool), np.zeros((4, 4), bool)
    assert check_layout(Layout.of([full, bare], Panel.of([[0, 1]])), 0.2)[0].passes
    assert not check_layout(Layout.of([full, bare], Panel.of(alternating())), 0.2)[0].passes


def test_a_panel_is_stored_by_reference_and_a_huge_gerber_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(gerber, "MAX_FLASHES", 2000)
    layout = Layout.of([random_cell(1), random_cell(2)], Panel.of(alternating()))
    assert "Not written: panel.gbr" in write_fabrication(tmp_path, layout, DEFAULT_STACK)
    sizes = {each.name: each.stat().st_size for each in (tmp_path / "layout").iterdir()}
    assert sizes["panel.gds"] < sizes["cell0.gds"] + sizes["cell1.gds"] + 4000
    assert sizes["panel.dxf"] < 2 * (sizes["cell0.dxf"] + sizes["cell1.dxf"])
    assert "supercell1.gbr" in sizes and "panel.gbr" not in sizes


def test_touchstone_is_as_the_standard_says(tmp_path):
    s = np.arange(8).reshape(2, 2, 2) * (0.1 - 0.05j)
    write_touchstone(tmp_path / "a.s2p", np.array([6e9, 7e9]), s)
    text = (tmp_path / "a.s2p").read_text()
    assert "# GHz S RI R 376.73" in text
    rows = np.loadtxt(text.splitlines(), comments=("!", "#"))
    assert rows[:, 0].tolist() == [6, 7]
    np.testing.assert_allclose(rows[:, 1::2] + 1j * rows[:, 2::2], s.swapaxes(1, 2).reshape(2, 4))


def test_openems_is_refused_what_it_cannot_model():
    with pytest.raises(InputError, match="no periodic boundary"):
        openems_script(np.eye(4), DEFAULT_STACK, np.array([1e10]))
    with pytest.raises(InputError, match="real sheet_ohms"):
        openems_script(np.ones((2, 4, 4)), TWO_FILMS, np.array([1e10]))


@pytest.mark.parametrize("backing", ["metal", "open"])
def test_the_openems_script_converges_toward_the_solver(backing, tmp_path):
    stack = TWO_FILMS.with_films([80, 25]).model_copy(update={"backing": backing})
    cell, freq_hz = np.array([random_cell(k, 1, n=4) for k in (3, 4)]), np.linspace(6e9, 18e9, 13)
    script = openems_script(cell, stack, freq_hz)
    compile(script, "cell.py", "exec")
    probe = [SYSTEM_PYTHON, "-c", "import openEMS"]
    if sys.platform != "linux" or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("Debian's python3-openems is not installed")
    (tmp_path / "cell.py").write_text(script)
    runs = []
    for steps in ("3", "6"):
        words = [SYSTEM_PYTHON, "cell.py", steps, "out.csv"]
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
        runs.append(read_spectrum(tmp_path / "out.csv")[1] - solve_cells(cell, freq_hz, stack))
    coarse, fine, extrapolated = (abs(each).max() for each in (*runs, 2 * runs[1] - runs[0]))
    assert extrapolated < fine / 2 and fine < 0.65 * coarse
