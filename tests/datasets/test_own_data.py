import contextlib
import csv
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY_MODEL, as_options, cst_export, in_process, random_cell

from meta_opt.datasets.exporting import export_batch
from meta_opt.datasets.hdf5 import read_dataset
from meta_opt.datasets.importing import import_dataset
from meta_opt.datasets.manifest import rows_of
from meta_opt.datasets.samples import TRAINING, solve_chunk
from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import read_cell, write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import Stack
from meta_opt.networks.own_data import recipe_for, split_imported
from meta_opt.networks.recipe import Recipe
from meta_opt.solvers.periodic.cell import solve_cells

FREQ_HZ = np.linspace(6e9, 18e9, 25)


@pytest.fixture(scope="module")
def solved():
    cells = np.array([random_cell(seed, 2, 16) for seed in range(30)])
    return cells, solve_cells(cells, FREQ_HZ, accuracy="draft")


def fill(folder, cells, gamma):
    for k, (cell, each) in enumerate(zip(cells, gamma, strict=True)):
        np.save(folder / f"c{k:02d}.npy", cell)
        (folder / f"c{k:02d}.txt").write_text(cst_export(FREQ_HZ, each))


def test_every_form_is_imported_and_every_bad_row_is_named(tmp_path, solved):
    cells, gamma = solved
    (spectra := tmp_path / "in" / "spectra").mkdir(parents=True)
    folder, fine_hz = spectra.parent, np.linspace(5e9, 19e9, 200)
    write_pattern(folder / "a.txt", cells[0])
    (spectra / "A.TXT").write_text(cst_export(FREQ_HZ[::-1], gamma[0, ::-1]))
    Image.fromarray(cells[1].repeat(2, 0).repeat(2, 1)).save(folder / "b.png")
    write_touchstone(folder / "b.s1p", FREQ_HZ, gamma[1])
    write_gds(folder / "c.gds", cells[2], 8)
    (folder / "c.csv").write_text(
        spectrum_csv(fine_hz, solve_cells(cells[2], fine_hz, accuracy="draft"))
    )
    good = spectrum_csv(FREQ_HZ, gamma[3])
    bad = {
        "has no phase": (cells[3], spectrum_csv(FREQ_HZ, gamma[3], has_phase=False)),
        "covers 6 to 12 GHz": (cells[4], spectrum_csv(FREQ_HZ[:13], gamma[4, :13])),
        "too wide": (cells[5], spectrum_csv(FREQ_HZ[::12], gamma[5, ::12])),
        "magnitude reaches": (cells[6], spectrum_csv(FREQ_HZ, 9 * gamma[6])),
        "line 26": (cells[7], good[:-30]),
        "mirror": (np.roll(cells[8], 3, 0), good),
        "transpose": (np.pad(np.ones((2, 4)), ((3, 3), (2, 2))), good),
        "cannot draw its 202": (np.pad(np.ones((200, 200)), 1), good),
        "the same cell as a": (cells[0], good),
        "no spectrum": (cells[9], None),
        "no pattern": (None, good),
    }
    for k, (cell, text) in enumerate(bad.values()):
        if cell is not None:
            np.save(folder / f"x{k:02d}.npy", cell)
        if text:
            (folder / f"x{k:02d}.csv").write_text(text)
    done = in_process("dataset", "import", folder, "--out", tmp_path / "a.h5")
    _, *rows = csv.reader(done.stdout.splitlines())
    assert [row for row, _ in rows] == [f"x{k:02d}" for k in range(len(bad))]
    assert [
        wanted for wanted, (_, reason) in zip(bad, rows, strict=True) if wanted not in reason
    ] == []
    samples = read_dataset(tmp_path / "a.h5")
    np.testing.assert_array_equal(whole_cell(samples.code), cells[:3])
    np.testing.assert_allclose(samples.gamma, gamma[:3], atol=3e-4)  # the third is solved apart


def test_an_import_names_a_column_that_it_leaves_out_once(tmp_path, solved):
    cells, gamma = solved
    for k in range(3):
        np.save(tmp_path / f"c{k}.npy", cells[k])
        columns = np.c_[FREQ_HZ, gamma[k].real, gamma[k].imag, 1 - abs(gamma[k]) ** 2]
        header = f"Hz\tS1,1 ({k}) [Re]\tS1,1 ({k}) [Im]\tabsorbed"
        np.savetxt(tmp_path / f"c{k}.txt", columns, delimiter="\t", header=header)
    with pytest.warns(InputWarning, match="c0.txt: left out: 'absorbed'") as caught:
        import_dataset(tmp_path, tmp_path / "a.h5")
    assert len(caught) == 1
    np.testing.assert_allclose(read_dataset(tmp_path / "a.h5").gamma, gamma[:3], atol=1e-6)


def test_a_manifest_finds_a_name_however_it_is_stored_and_refuses_an_ambiguous_number(tmp_path):
    (stored := tmp_path / "Ce\N{COMBINING ACUTE ACCENT}.png").touch()
    rows = "".join(f"cé.PNG;a.csv;{ohms}\n" for ohms in ("12,5", "1.250", "1,250", "0,125"))
    (tmp_path / "manifest.csv").write_text("pattern;spectrum;sheet_ohms\n" + rows, "utf-8")
    found = rows_of(tmp_path)[0]
    assert found[0].pattern == stored
    assert ["ambiguous" in row.fault for row in found] == [False, True, True, False]


def test_an_exported_batch_comes_back_as_the_generated_dataset(tmp_path):
    recipe = Recipe.find(
        "default", ["dataset.sweep={start_ghz: 6, stop_ghz: 18, count: 25}"]
    ).dataset
    manifest = export_batch(recipe, 4, tmp_path / "batch")
    for row in list(csv.DictReader(manifest.read_text().splitlines()))[:3]:
        stack = Stack.load(manifest.with_name("stack.yaml")).with_film(row["sheet_ohms"])
        layout = manifest.with_name(row["pattern"])
        layout.with_suffix(".txt").write_text(
            cst_export(FREQ_HZ, solve_cells(read_cell(layout, stack), FREQ_HZ, stack))
        )
    found = import_dataset(manifest.parent, tmp_path / "a.h5")
    assert found.skipped == [("line 5", "cell_000004.s1p: No such file or directory")]
    ours, theirs = solve_chunk(recipe, TRAINING, 0, 3), read_dataset(tmp_path / "a.h5")
    np.testing.assert_array_equal(theirs.code, ours.code)
    np.testing.assert_allclose(theirs.gamma, ours.gamma, atol=3e-4)  # films have four digits
    with pytest.raises(InputError, match="not empty"):
        export_batch(recipe, 4, manifest.parent)


def test_a_manifest_picks_traces_from_one_sweep_as_a_spreadsheet_saved_it(tmp_path, solved):
    cells, gamma = solved
    (tmp_path / "sub").mkdir()
    fill(tmp_path / "sub", cells[:2], gamma[:2])
    rows = [
        f"{k},{f / 1e9},{g.real},{g.imag}\n"
        for k in (0, 1)
        for f, g in zip(FREQ_HZ, gamma[k], strict=True)
    ]
    (tmp_path / "all.csv").write_text(
        '"n []","Freq [GHz]","re(S(1,1)) []","im(S(1,1)) []"\n' + "".join(rows)
    )
    (tmp_path / "list.csv").write_bytes(
        "\ufeffMy cells\r\nNote;Pattern;SPECTRUM;Trace;Sheet ohms\r\n;;;;\r\n"
        "x;sub\\c01.npy;all.csv;n=1;99,5\r\ny;sub/c00.npy;all.csv;n=0;\r\nz;sub/c00.npy;all.csv;;\r\n".encode()
    )
    found = import_dataset(tmp_path / "list.csv", tmp_path / "a.h5")
    samples = read_dataset(tmp_path / "a.h5")
    np.testing.assert_allclose(samples.gamma, gamma[1::-1], atol=1e-6)
    assert samples.sheet_ohms.tolist() == [99.5, 100] and found.recipe.sheet_ohms == (99.5, 100)
    assert [(row, "several traces" in why) for row, why in found.skipped] == [("line 6", True)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.conj, "wrong sign"),
        (lambda gamma: gamma * np.exp(-4j * np.pi * FREQ_HZ / 3e8 * 0.02), "plane 20.0 mm"),
    ],
)
def test_a_wrong_plane_or_sign_is_refused_until_the_gap_is_stated(tmp_path, solved, spoil, message):
    fill(tmp_path, solved[0][:3], spoil(solved[1][:3]))
    with pytest.raises(InputError, match=message):
        import_dataset(tmp_path, tmp_path / "a.h5")
    assert import_dataset(tmp_path, tmp_path / "a.h5", gap_mm=0).difference > 0.1
    with pytest.raises(InputError, match="holds another dataset"):
        import_dataset(tmp_path, tmp_path / "a.h5", gap_mm=20)


@pytest.mark.slow
def test_imported_cells_train_a_model_that_is_tested_on_others_of_them(tmp_path, solved):
    fill(tmp_path, *solved)
    data, out = tmp_path / "a.h5", tmp_path / "model"
    import_dataset(tmp_path, data)
    changes = [TINY_MODEL[2], "training.epochs=40", "training.learning_rate=0.01"]
    done = in_process(
        "surrogate", "train", "default", "--dataset", data, "--out", out, *as_options(changes)
    )
    assert done.returncode == 0, done.stderr
    curve = np.loadtxt(out / "curve.csv", delimiter=",", skiprows=1)[:, 1]
    assert curve[-1] < curve[0] / 2
    assert "On 3 imported cells" in (out / "card.md").read_text("utf-8")
    learnt, tested = split_imported(recipe_for(out, data, ["training.seed=5"]), data)
    assert len({each.tobytes() for each in (*learnt.code, *tested.code)}) == 30
    shutil.copy(data, tmp_path / "copy.h5")
    for line, message in {
        f"surrogate evaluate {out} --dataset {tmp_path}/copy.h5": "learnt from",
        f"surrogate train {out} --out {out}2": "--dataset",
        f"dataset generate {out} --count 5 --out {data}2": "imported",
        f"surrogate fine-tune default --dataset {data} --out {out}3": "cannot draw",
    }.items():
        assert message in in_process(*line.split()).stderr
    assert json.loads(in_process("surrogate", "evaluate", out, "--count", 4).stdout)["count"] == 4


@given(
    st.lists(
        st.sampled_from([*',;\t\n"\\/.\0# ', "pattern", "spectrum", "gap_mm", "a.npy", "x" * 300]),
        max_size=12,
    )
)
def test_a_damaged_manifest_gives_rows_or_an_input_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text("pattern,spectrum" + "".join(pieces))
    with contextlib.suppress(InputError):
        assert all(row.place.startswith("line") for row in rows_of(path)[0])
        import_dataset(path, path.with_suffix(".h5"))
