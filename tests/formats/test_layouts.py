import os
import re
import subprocess

import gdstk
import gerbonara
import klayout.db as db
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from layouts import drawn, keeps_rule, pixels_of, read_film
from openems_check import SYSTEM_PYTHON, require_openems
from support import DATA, TWO_FILMS, in_process, random_cell, read_spectrum

from meta_opt.errors import InputError
from meta_opt.formats import gerber
from meta_opt.formats.layout import Layout, outlines
from meta_opt.formats.openems import openems_script
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.rule_report import check_layout
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.geometry import rules
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.report.fabrication import write_fabrication, write_layout
from meta_opt.solvers.periodic.cell import solve_cells

PHYSICS = DATA / "faults" / "physics"
PATCH = np.pad(np.ones((6, 6), bool), 2)
METAL, SLAB = {"sheet_ohms": 0}, {"thickness_mm": 2.1, "eps_r": 2.65, "tan_delta": 0.02}


@pytest.mark.parametrize("suffix", [".gds", ".dxf", ".gbr"])
@settings(max_examples=12)
@given(arrays(bool, (2, 2, 10, 10), fill=st.nothing()), arrays(bool, (2, 3)))
def test_any_panel_reads_back_as_drawn(suffix, tmp_path_factory, cells, coding):
    path = tmp_path_factory.mktemp("layout") / f"panel{suffix}"
    write_layout(path, Layout.of(cells, Panel.of(coding, 2, 5)))
    for film in (0, 1):
        expected = drawn(cells[:, film], coding, 2)
        assert np.array_equal(pixels_of(read_film(path, film + 1), expected.shape, 0.5), expected)


@pytest.mark.parametrize("suffix", [".gds", ".dxf", ".gbr"])
@settings(max_examples=6)
@given(arrays(bool, (2, 4, 10), fill=st.nothing()), arrays(bool, (2, 3)))
def test_a_rectangular_lattice_reads_back_as_drawn(suffix, tmp_path_factory, cells, coding):
    path = tmp_path_factory.mktemp("layout") / f"panel{suffix}"
    write_layout(path, Layout.of(cells, Panel.of(coding, 2, (5, 3))))
    expected = drawn(cells, coding, 2)
    assert np.array_equal(pixels_of(read_film(path), expected.shape, (0.5, 0.75)), expected)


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


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([(3.6, 2), (1.8, 3), (2.4, 2)]))
def test_the_rule_on_oblong_pixels_changes_where_klayouts_does(tmp_path_factory, seed, period_mm):
    rng, cell = np.random.default_rng(seed), np.zeros((20, 24), bool)
    for top, left in (rng.integers(0, 3, 2), rng.integers(9, 13, 2)):  # two boxes, corner to corner
        cell[top : top + 8, left : left + 8] = True
    layout = Layout.of([cell], Panel.of(alternating(2, 2), 1, period_mm))
    (path,) = write_layout(tmp_path_factory.mktemp("rule") / "panel.gds", layout)
    for rule_mm in (0.13, 0.21, 0.33, 0.47):
        assert check_layout(layout, rule_mm)[0].passes == keeps_rule(read_film(path), rule_mm)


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


def corners_mm(path):
    """Of all that a layout draws."""
    if path.suffix == ".gbr":
        return np.ravel(gerbonara.GerberFile.open(path).bounding_box(gerbonara.utils.MM))
    layout, options = db.Layout(), db.LoadLayoutOptions()
    options.dxf_unit, options.dxf_dbu, options.dxf_polyline_mode = 1000, 1, 2
    layout.read(str(path), options)
    box = layout.top_cell().dbbox()
    return np.array([box.left, box.bottom, box.right, box.top]) / 1000


@pytest.mark.parametrize("suffix", [".gds", ".dxf", ".gbr"])
@pytest.mark.parametrize(("rows", "columns", "period_mm"), [(2, 50, 8), (45, 1, 8), (1, 40, 1000)])
def test_a_panel_of_many_metres_is_all_there(tmp_path, suffix, rows, columns, period_mm):
    write_pattern(cell := tmp_path / "cell.txt", PATCH)
    (stack := tmp_path / "s.yaml").write_text(
        Stack(period_mm=period_mm, layers=[METAL, SLAB]).to_yaml()
    )
    out, size = tmp_path / f"big{suffix}", f"{rows}x{columns}"
    in_process("array", "export", cell, cell, "--stack", stack, "--panel", size, "--out", out)
    expected = period_mm * np.array([0.2, 0.2, 6 * columns - 0.2, 6 * rows - 0.2])
    np.testing.assert_allclose(corners_mm(out), expected, rtol=0, atol=1e-3)
    if suffix == ".gbr":
        digits = int(re.search(r"%FSLAX(\d)6", out.read_text())[1])
        assert expected.max() < 10**digits


def test_gds_keeps_nanometres_while_they_fit_and_gerber_refuses_a_kilometre(tmp_path):
    for columns, unit_m in ((44, 1e-9), (45, 1e-8)):
        write_layout(tmp_path / "a.gds", Layout.of([PATCH], Panel.of(alternating(1, columns))))
        assert gdstk.gds_units(tmp_path / "a.gds") == pytest.approx((1e-6, unit_m), rel=1e-9, abs=0)
    with pytest.raises(InputError, match="1,000,000 mm long"):
        write_layout(tmp_path / "a.gbr", Layout.of([PATCH], Panel.of(alternating(1, 250), 4, 1000)))


def file_functions(folder, stem):
    return {
        each.stem: re.search(r"TF.FileFunction,(.*)\*", each.read_text())[1]
        for each in folder.glob(f"{stem}*.gbr")
    }


def test_a_copper_design_has_copper_layers_and_a_ground(tmp_path):
    cells, stack = (PHYSICS / "bJ.txt", PHYSICS / "bB.txt"), ("--stack", PHYSICS / "cu.yaml")
    in_process("array", "export", *cells, *stack, "--panel", "2x3", "--out", tmp_path)
    assert file_functions(tmp_path / "layout", "panel") == {
        "panel": "Copper,L1,Top",
        "panel-ground": "Copper,L2,Bot,Plane",
        "panel-profile": "Profile,NP",
    }
    in_process("array", "export", *cells, *stack, "--panel", "1x1", "--out", tmp_path / "a.gbr")
    in_process("cell", "export", cells[0], *stack, "--out", tmp_path / "b.gbr")
    for stem in "ab":
        copper = {stem: "Copper,L1,Top", f"{stem}-ground": "Copper,L2,Bot,Plane"}
        assert file_functions(tmp_path, stem) == copper
    (plane,) = gerbonara.GerberFile.open(tmp_path / "layout" / "panel-ground.gbr").objects
    assert set(plane.outline) == {(0, 0), (144, 0), (144, 96), (0, 96)} and plane.polarity_dark


@pytest.mark.parametrize(
    ("films_ohms", "backing", "functions"),
    [
        ([0, 0.03], "metal", ["Copper,L1,Top", "Copper,L2,Inr", "Copper,L3,Bot,Plane"]),
        ([0, 0], "open", ["Copper,L1,Top", "Copper,L2,Bot"]),
        ([25, 0], "metal", ["Other,Resistive film 1", "Copper,L1,Top", "Copper,L2,Bot,Plane"]),
        ([25, 50], "metal", ["Other,Resistive film 1", "Other,Resistive film 2"]),
    ],
)
def test_copper_layers_are_numbered_from_the_lit_side(tmp_path, films_ohms, backing, functions):
    stack = TWO_FILMS.with_films(films_ohms).model_copy(update={"backing": backing})
    files = write_layout(tmp_path / "a.gbr", Layout.of_cell(np.array([PATCH] * 2), 8), stack)
    found = file_functions(tmp_path, "a")
    assert [found[each.stem].removesuffix(" from the lit side") for each in files] == functions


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
    with pytest.raises(InputError, match="real sheet_ohms"):
        openems_script(PATCH, DEFAULT_STACK.replace(backing={"sheet_ohms": "5j"}), np.array([1e10]))


def openems_errors(script, expected, steps_per_mm):
    """The largest at a step, at half of it, and extrapolated. The temporary folder is a link."""
    require_openems()
    folder, runs = script.parent, []
    (folder / "link").symlink_to(folder)
    for steps in (steps_per_mm, 2 * steps_per_mm):
        words = [SYSTEM_PYTHON, script, str(steps), folder / "out.csv"]
        linked = {**os.environ, "TMPDIR": str(folder / "link")}
        result = subprocess.run(words, env=linked, check=True, capture_output=True, text=True)
        assert "unused primitive" not in (result.stdout + result.stderr).lower()
        runs.append(read_spectrum(folder / "out.csv")[1] - expected)
    return [abs(each).max() for each in (*runs, 2 * runs[1] - runs[0])]


@pytest.mark.slow
@pytest.mark.parametrize("backing", ["metal", "open"])
def test_the_openems_script_converges_toward_the_solver(backing, tmp_path):
    stack = TWO_FILMS.with_films([80, 25]).model_copy(update={"backing": backing})
    cell, freq_hz = np.array([random_cell(k, 1, n=4) for k in (3, 4)]), np.linspace(6e9, 18e9, 13)
    (script := tmp_path / "cell.py").write_text(openems_script(cell, stack, freq_hz))
    coarse, fine, extrapolated = openems_errors(script, solve_cells(cell, freq_hz, stack), 3)
    assert extrapolated < fine / 2 and fine < 0.65 * coarse


@pytest.mark.slow
@pytest.mark.parametrize(
    ("film", "backing"),
    [({"sheet_ohms": 60}, {"sheet_ohms": 90}), ({"material": "gold"}, "copper")],
)
def test_openems_takes_a_rectangular_lattice_metals_and_a_sheet_backing(film, backing, tmp_path):
    stack = Stack(period_mm=[8, 4.5], layers=[film, SLAB], backing=backing)
    cell, freq_hz = np.pad(np.ones((2, 4), bool), 2), np.linspace(6e9, 18e9, 13)
    (script := tmp_path / "cell.py").write_text(openems_script(cell, stack, freq_hz))
    coarse, fine, extrapolated = openems_errors(script, solve_cells(cell, freq_hz, stack), 4)
    assert extrapolated < fine / 2 and fine < 0.65 * coarse


@pytest.mark.slow
def test_openems_gives_the_specular_wave_among_grating_lobes(tmp_path):
    stack = Stack(period_mm=32, layers=[{"sheet_ohms": 50}, SLAB], backing="open")
    freq_hz = np.linspace(12e9, 18e9, 4)  # 1.3 to 1.9 wavelengths
    (script := tmp_path / "cell.py").write_text(openems_script(PATCH, stack, freq_hz))
    assert openems_errors(script, solve_cells(PATCH, freq_hz, stack), 3 / 3.2)[1] < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layers", "backing"),
    [
        ([METAL, SLAB], "metal"),
        ([SLAB, METAL, SLAB], "metal"),
        ([SLAB, METAL], "open"),
        ([{"sheet_ohms": 0.03}], "open"),
    ],
)
def test_openems_keeps_metal_at_any_interface_and_stays_stable(
    layers, backing, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    stack = Stack(period_mm=7.3, layers=layers, backing=backing)
    write_pattern("cell.txt", PATCH)
    (tmp_path / "s.yaml").write_text(stack.to_yaml())
    in_process(
        "cell", "export", "cell.txt", "--stack", "s.yaml", "--ghz", "6:18:13", "--out", "a.py"
    )
    expected = solve_cells(PATCH, np.linspace(6e9, 18e9, 13), stack)
    coarse, fine, extrapolated = openems_errors(tmp_path / "a.py", expected, 2 / 0.73)
    assert extrapolated < fine / 2 and fine < 0.65 * coarse
