"""A model refuses what is unlike its training data, and predicts the rest well."""

import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from support import DATA, cst_export, in_process, read_spectrum

from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import TEST, draw_chunk, solve_samples
from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.networks.familiarity import Familiar, own_kind, traits_of
from meta_opt.networks.model import load_model
from meta_opt.networks.sheets.model import load_sheet_model

FAULTS = DATA / "faults" / "physics"
SOLVER = DatasetRecipe(sweep={"start_ghz": 2, "stop_ghz": 20, "count": 37})
FREQ_HZ = SOLVER.sweep.freq_hz
Y, X = abs(np.indices((80, 80)) - 39.5)
FAR, NEAR = np.maximum(X, Y), np.minimum(X, Y)
PATCH = read_pattern(DATA / "openems" / "patch.txt")


def solved(cells, ohms):
    return solve_samples(SOLVER, cells[:, :40, :40], np.full(len(cells), float(ohms))).gamma


def jerusalem_cross(arm, cap, width):
    return (arm > FAR) & ((width > NEAR) | (arm - width < FAR) & (cap > NEAR))


def touching_squares(side):
    return (side > FAR) | (side < NEAR)


DRAWN = np.array(
    [
        *(side > FAR for side in (3, 20, 30, 38, 39)),
        *((side > FAR) & (side - w < FAR) for side in (25, 39) for w in (1, 3, 8)),
        *map(touching_squares, (10, 20, 30)),
        *(jerusalem_cross(arm, 25, w) for arm in (32, 38) for w in (1, 2, 4)),
        *(~jerusalem_cross(arm, 25, w) for arm in (32, 38) for w in (1, 2, 4)),
        *((X % pitch > 1) & (Y % pitch > 1) for pitch in (8, 20)),
        *((X // side + Y // side) % 2 == 1 for side in (1, 5)),
    ]
)


@pytest.mark.parametrize(
    ("pattern", "options", "reason"),
    [
        ("s_checker.txt", "--sheet-ohms 25 --ghz 6.5", "touches at a corner"),
        ("s_patch_gap2.txt", "--model published --ghz 6", "more film"),
    ],
)
def test_the_command_refuses_and_names_the_solver(pattern, options, reason):
    result = in_process("surrogate", "predict", FAULTS / pattern, *options.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert reason in result.stderr and "meta-opt cell solve" in result.stderr


def test_the_default_model_answers_for_the_patch_that_the_published_one_refuses():
    result = in_process("surrogate", "predict", FAULTS / "s_patch_gap2.txt", "--ghz", 6)
    gamma = read_spectrum(io.StringIO(result.stdout))[1]
    assert 20 * np.log10(abs(gamma)) == pytest.approx(-10.35, abs=0.3)
    assert "uncertainty 0.00" in result.stderr


@pytest.mark.parametrize(("name", "ohms", "least"), [("default", 25, 8), ("published", 100, 2)])
def test_drawn_cells_are_predicted_well_or_refused(name, ohms, least):
    model, stack = load_model(name), DEFAULT_STACK.with_film(ohms)
    unchecked = model.predict_codes(DRAWN[:, :40, :40], np.full(len(DRAWN), ohms), FREQ_HZ)
    errors = abs(unchecked - solved(DRAWN, ohms)).max(axis=1)
    is_taken = model.is_familiar(DRAWN, stack)
    assert errors[is_taken].max() < 0.1 < 0.3 < errors.max() and is_taken.sum() >= least
    predicted = model.predict(DRAWN[is_taken], FREQ_HZ, stack)
    np.testing.assert_allclose(predicted, unchecked[is_taken], atol=1e-5)
    first = np.flatnonzero(~is_taken)[0]
    with pytest.raises(InputError, match=rf"pattern \[{first}\], one of {(~is_taken).sum()} such"):
        model.estimate(DRAWN, [5e9], stack)


@pytest.mark.parametrize("name", ["default", "published"])
def test_its_own_kind_of_cell_is_nearly_never_refused(name):
    model = load_model(name)
    codes = np.concatenate([draw_chunk(model.recipe.dataset, TEST, k)[0] for k in range(4)])
    assert model.is_familiar(whole_cell(codes)).mean() >= 0.99


@pytest.mark.parametrize("name", ["default", "published"])
def test_no_uncertainty_is_zero(name):
    """Moved by half a period, the second cell is itself, so both predictions of it are one."""
    model = load_model(name)
    cells = [PATCH, np.ones((80, 80), bool)][: 1 + (name == "default")]
    assert (model.estimate(np.array(cells), FREQ_HZ).uncertainty > 1e-3).all()


def test_a_stacks_word_on_corners_changes_nothing_for_a_cell_without_contacts():
    model, joined = load_model(), DEFAULT_STACK.with_corners("joined")
    assert np.array_equal(model.predict(PATCH, FREQ_HZ, joined), model.predict(PATCH, FREQ_HZ))


def test_a_table_is_passive_between_its_frequencies():
    model, freq_hz = load_model("published"), np.linspace(0, 20e9, 333)
    model.predictors[0].head.bias[0] += 20  # |Γ| = 1 at each of its frequencies, as if lossless
    codes = draw_chunk(model.recipe.dataset, TEST, 0)[0][:20]
    cells = whole_cell(codes)
    assert abs(model.predict_codes(codes, np.full(20, 100), freq_hz)).max() > 1
    assert abs(model.predict(cells[model.is_familiar(cells)], freq_hz)).max() <= 1


@pytest.mark.slow
def test_the_shipped_limits_come_from_the_shipped_recipe():
    model = load_model()
    found = model.familiar_with(*own_kind(model.recipe))
    assert model.familiar.limits == pytest.approx(found.limits, rel=0.01)


@given(arrays(bool, (6, 6)))
def test_traits_count_what_the_whole_lattice_shows(bits):
    code = np.triu(bits) | np.triu(bits).T
    traits, lattice = traits_of(code[None], np.zeros(1)), np.tile(whole_cell(code), (3, 3))
    runs = []
    for row in lattice[:12]:
        groups = [(film, len(list(run))) for film, run in itertools.groupby(row)]
        starts = np.cumsum([0, *(length for _, length in groups)])
        runs += [run for run, start in zip(groups, starts, strict=False) if 12 <= start < 24]
    for width in (1, 2, 4, 8):
        for film, name in enumerate(("gaps", "lines")):
            wanted = sum(run == film and length <= width for run, length in runs)
            assert 4 * traits[f"{name}_{width}"] == wanted
    blocks = np.lib.stride_tricks.sliding_window_view(lattice[:13, :13], (2, 2)).reshape(-1, 4)
    contacts = sum(block in ([0, 1, 1, 0], [1, 0, 0, 1]) for block in blocks.tolist())
    assert 4 * traits["corner_contacts"] == contacts


@pytest.mark.slow
def test_a_model_of_imported_cells_takes_their_kind(tmp_path, monkeypatch):
    """They all touch at corners, which no generated cell does."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cells").mkdir()
    cells = np.array([touching_squares(a) & (b > FAR) for a in range(8, 20) for b in (30, 34, 38)])
    for k, gamma in enumerate(solved(cells[1:], 100), start=1):
        np.save(f"cells/{k}.npy", cells[k])
        (tmp_path / f"cells/{k}.txt").write_text(cst_export(FREQ_HZ, gamma))
    (tmp_path / "stack.yaml").write_text(DEFAULT_STACK.to_yaml())
    tune = "surrogate fine-tune default --dataset a.h5 --out tuned --set training.epochs=4"
    for line in ("dataset import cells --stack stack.yaml --out a.h5", tune):
        result = in_process(*line.split())
        assert result.returncode == 0, result.stderr
    asked = np.array([cells[0], PATCH, DRAWN[-1]])
    assert load_model("tuned").is_familiar(asked).tolist() == [True, True, False]

    (tmp_path / "tuned" / "familiar.json").unlink()  # as an earlier release left it
    with pytest.raises(InputError, match="repeat the command that trained it"):
        load_model("tuned").predict(cells[0], FREQ_HZ)
    weights = (tmp_path / "tuned" / "weights.safetensors").stat().st_mtime_ns
    assert in_process(*tune.split()).returncode == 0
    assert (tmp_path / "tuned" / "weights.safetensors").stat().st_mtime_ns == weights
    assert load_model("tuned").is_familiar(cells[0])


@pytest.mark.parametrize("release", ["format1", "format2", "format5"])
def test_a_stored_model_refuses_too(release):
    model = load_model(DATA / release / "model")
    with pytest.raises(InputError, match="touches at a corner"):
        model.predict(np.array([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]]), [10e9])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "damaged") for text in ("", "[]", '{"format_version": 1, "usual_spread": 1}')),
        ('{"format_version": 1, "usual_spread": 1, "limits": {}}', "damaged"),
        ('{"format_version": 2}', "upgrade meta-opt"),
    ],
)
def test_limits_that_cannot_be_read_are_refused(tmp_path, text, message):
    (tmp_path / "familiar.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Familiar.read(tmp_path / "familiar.json")


@pytest.mark.parametrize("name", ["flexible-crosses", "flexible-loops"])
def test_only_the_field_network_answers_for_a_flat_or_stepped_sheet(name):
    field, published = load_sheet_model(name), load_sheet_model(f"{name}-published")
    sheet = field.recipe.dataset.sheet
    along = np.indices(sheet.surface.control_points)[0].ravel()
    for shape in (
        np.full(len(along), np.mean(sheet.heights_m)),
        np.where(along < 2, *sheet.heights_m),
    ):
        assert np.isfinite(field.predict(shape)).all()
        with pytest.raises(InputError, match="meta-opt target solve"):
            published.predict(shape)
    assert published.is_familiar(sheet.random_shapes(10_000, np.random.default_rng(0))).all()
