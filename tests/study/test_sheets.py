import csv
import io
import json
import shutil

import numpy as np
import optuna
import pytest
from support import DATA, check_links, meta_opt

from meta_opt.datasets.shapes import solve_shapes
from meta_opt.errors import InputError
from meta_opt.formats.targets import read_shape
from meta_opt.networks.sheets.model import load_sheet_model
from meta_opt.problems.base import Space
from meta_opt.problems.sector import sector_problem
from meta_opt.study.dashboard import _DrawnArtifacts
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.sheets import uncertainty
from meta_opt.study.storage.database import storage_url

SECTOR = {"theta_deg": [40, 60], "phi_deg": 90, "polarisation": "V"}


def worst_case(model, *changes):
    search = "search={population: 4, evaluations: 400, options: {iterations: 50, step: 0.1}}"
    changes = [f"model={model}", f"sector={SECTOR}", search, "candidates=2", *changes]
    return Study.find("flexible_worst_case.yaml", changes)


def columns(text):
    rows = list(csv.DictReader(io.StringIO(text)))
    return {key: np.array([row[key] for row in rows], float) for key in rows[0]}


def sector_dbsm(table):
    inside = (table["phi_deg"] == 90) & (abs(table["theta_deg"] - 50) <= 10)
    return 10 * np.log10((10 ** (table["V_total_dbsm"][inside] / 10)).mean())


def on_mesh(summary):
    """The highest, the lowest and the flat sheet's, on the mesh that the surrogate learnt from."""
    return [each["mesh_sector_dbsm"] for each in summary["designs"]]


@pytest.fixture(scope="module")
def extremes(tiny_sheet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("extremes")
    return folder, run_study(worst_case(tiny_sheet), folder)


@pytest.mark.slow
def test_the_reported_extremes_are_the_solvers_for_the_exported_files(extremes, tiny_sheet):
    folder, summary = extremes
    for design in summary["designs"]:
        table = columns((folder / design["path"] / "rcs.csv").read_text())
        assert sector_dbsm(table) == pytest.approx(design["sector_dbsm"], abs=1e-3)
    files = folder / summary["designs"][0]["path"]
    solved = meta_opt("target", "solve", files / "sheet.obj", "--mhz", 300, "--theta", "0:180:37")
    assert sector_dbsm(columns(solved.stdout)) == pytest.approx(on_mesh(summary)[0], abs=2e-3)
    predicted = meta_opt("surrogate", "predict", files / "shape.csv", "--model", tiny_sheet)
    expected = summary["designs"][0]["predicted_sector_dbsm"]
    assert sector_dbsm(columns(predicted.stdout)) == pytest.approx(expected, abs=1e-3)
    page = check_links(folder)
    assert "Bending takes it up to" in page and "train a model on a finer one" in page
    assert report_study(folder) == summary


@pytest.mark.slow
def test_the_extremes_lie_beyond_many_random_shapes(extremes, tiny_sheet):
    problem = sector_problem(model=str(tiny_sheet), sector=SECTOR)
    levels = problem.evaluate(problem.sample(2000, np.random.default_rng(0)))
    highest, lowest, _ = on_mesh(extremes[1])
    assert lowest < levels.min() < levels.max() < highest


@pytest.mark.slow
def test_each_search_has_its_own_optuna_study_and_each_shape_its_files(extremes):
    folder, summary = extremes
    url = storage_url(folder, None)
    studies = {
        kind: optuna.load_study(study_name=name, storage=url)
        for kind, name in summary["optuna_studies"].items()
    }
    assert studies["predicted-lowest"].best_value == pytest.approx(on_mesh(summary)[1], abs=0.2)
    best = studies["verified"].best_trial
    assert (best.value, best.params["role"]) == (summary["highest_dbsm"], "highest")
    files = _DrawnArtifacts(url)
    picture, table = (key.partition(":")[2] for key in sorted(best.system_attrs))
    assert files.open_reader(picture).read(4) == b"\x89PNG"
    assert files.open_reader(table).read(17) == b"phi_deg,theta_deg"


@pytest.mark.slow
def test_a_raised_budget_ends_where_one_run_would(extremes, tiny_sheet, tmp_path):
    run_study(worst_case(tiny_sheet, "search.evaluations=30"), tmp_path)
    raised, whole = run_study(worst_case(tiny_sheet), tmp_path), extremes[1]
    assert raised["evaluations"]["predicted"] == whole["evaluations"]["predicted"] == 800
    for key in ("highest_dbsm", "lowest_dbsm"):
        assert raised[key] == pytest.approx(whole[key], abs=1e-3)


@pytest.mark.slow
def test_a_study_that_began_with_no_correction_goes_on_with_none(tmp_path, monkeypatch):
    folder = shutil.copytree(DATA / "sheets1" / "worst_case", tmp_path / "study")
    stored = json.loads((folder / "summary.json").read_text())
    monkeypatch.chdir(DATA / "sheets1")  # where its model is
    summary = run_study(Study.load(folder / "study.resolved.yaml", ["candidates=3"]), folder)
    assert summary["evaluations"]["verified"] > stored["evaluations"]["verified"]
    assert summary["mesh_correction_db"] is None
    assert on_mesh(summary) == [each["sector_dbsm"] for each in summary["designs"]]
    assert summary["flat_dbsm"] == pytest.approx(stored["flat_dbsm"], abs=1e-3)
    assert "with no correction" in check_links(folder)


@pytest.mark.slow
def test_another_optimiser_keeps_to_a_part_of_the_range(tiny_sheet, tmp_path):
    changes = ("search={optimiser: pso, evaluations: 100}", "heights_m=[0.02, 0.03]")
    summary = run_study(worst_case(tiny_sheet, *changes), tmp_path)
    surface = load_sheet_model(tiny_sheet).recipe.dataset.sheet.surface
    heights = read_shape(tmp_path / summary["designs"][0]["path"] / "shape.csv", surface)
    assert 0.02 <= heights.min() < heights.max() <= 0.03
    assert summary["lowest_dbsm"] < summary["flat_dbsm"] < summary["highest_dbsm"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sector.phi_deg=45", "only the cuts 0, 90"),
        ("sector.theta_deg=[41, 44]", "none of the model's angles"),
        ("heights_m=[0, 50]", "covers heights"),
        ("search={optimiser: binary-pso}", "search.optimiser: binary-pso"),
        ("model=default", "not of flexible sheets"),
    ],
)
def test_a_study_that_cannot_run_writes_nothing(tiny_sheet, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run_study(worst_case(tiny_sheet, change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["mean", "peak"])
def test_the_gradient_is_that_of_the_solver(tiny_sheet, measure):
    problem = sector_problem(model=str(tiny_sheet), sector={**SECTOR, "measure": measure})
    x, step = np.full((1, 12), 0.025), 1e-3 * np.sin(np.arange(12))
    change = np.diff(problem.verify(np.r_[x - step, x + step]).values[:, 0]) / 2
    assert problem.gradient(x)[1] @ step == pytest.approx(change, rel=0.02)


@pytest.mark.slow
def test_the_spread_agrees_with_the_solvers_own_sample(tiny_sheet, tmp_path):
    def run(count):
        changes = [f"model={tiny_sheet}", "shapes=5000", f"solver_shapes={count}"]
        return run_study(Study.find("flexible_uncertainty.yaml", changes), tmp_path)

    run(3)
    summary = run(40)
    for each in summary["agreement"].values():
        assert each["on_the_same_shapes"] < 0.3 < each["rms_standard_errors"]
        assert each["chance"] > 0.01
    trials = optuna.load_study(study_name=None, storage=storage_url(tmp_path, None)).trials
    heights = [[each.params[f"h{i}_{j}"] for i, j in np.ndindex(3, 4)] for each in trials]
    assert len(np.unique(heights, axis=0)) == 40
    data = load_sheet_model(tiny_sheet).recipe.dataset
    solved = data.rcs_dbsm(solve_shapes(data, heights).field_m)[..., 1].reshape(40, -1)
    table = columns((tmp_path / "spread.csv").read_text())
    np.testing.assert_allclose(table["H_solver_sd_db"], solved.std(axis=0, ddof=1), atol=5e-3)
    inside = (table["H_predicted_q5_dbsm"] < solved) & (solved < table["H_predicted_q95_dbsm"])
    assert inside.mean() == pytest.approx(0.9, abs=0.07)
    rise = table["H_converged_mean_dbsm"] - table["H_solver_mean_dbsm"]
    assert np.median(rise) == pytest.approx(summary["mesh_correction_db"], abs=0.1)
    assert "Standard deviation" in check_links(tmp_path)


def test_the_statistics_of_a_known_distribution(monkeypatch):
    class Uniform:
        def predict_shapes(self, x):
            return 10 * x - 50

    monkeypatch.setattr(uncertainty, "_NUMBERS", 30_000)
    space, rng = Space.box([0, 0], [1, 2]), np.random.default_rng(0)
    found = uncertainty.predicted_spread(Uniform(), space, 100_000, [0.1, 0.5], rng)
    np.testing.assert_allclose(found.mean_dbsm, [-45, -40], atol=0.05)
    np.testing.assert_allclose(found.deviation_db, np.array([10, 20]) / 12**0.5, rtol=0.01)
    np.testing.assert_allclose(found.kurtosis, 1.8, rtol=0.01)
    np.testing.assert_allclose(found.quantiles_dbsm, [[-49, -48], [-45, -40]], atol=0.1)
    assert found.chances([1.73, 0]) == pytest.approx([0.05, 1], abs=0.01)  # chi-square of two
    samples = rng.uniform(0, 10, (4000, 30))
    seen = [samples.mean(axis=1).std(), samples.std(axis=1, ddof=1).std()]
    np.testing.assert_allclose(np.array(found.standard_errors(30))[:, 0], seen, rtol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tune_flexible", "ablate_flexible_features"])
def test_a_sheets_recipe_is_tuned_like_a_cells(tiny_sheet, tmp_path, name):
    changes = [f"recipe={tiny_sheet}", "changes={network.predictor: published}"]
    changes += ["validation_samples=10", "trials=2"]
    if name != "tune_flexible":
        changes += ["space=[{key: network.features, choices: [[], [first]]}]"]
    summary = run_study(Study.find(name, changes), tmp_path)
    assert summary["evaluations"]["complete"] == 2
    assert summary["designs"][0]["test_rmse"] ** 2 == pytest.approx(
        summary["designs"][0]["test_mse"]
    )
    assert "validation shapes" in check_links(tmp_path)
    assert "test" in meta_opt("study", "report", tmp_path).stdout


@pytest.mark.slow
def test_optimisers_are_compared_on_a_sector(tiny_sheet, extremes, tmp_path):
    study = Study.of(
        {
            "problems": [{"sector": SECTOR, "model": str(tiny_sheet), "aim": "lowest"}],
            "optimisers": ["adam", "random"],
            "seeds": 1,
            "budget": {"evaluations": 400},
            "tuning": {"trials": 1},
        }
    )
    first, second = run_study(study, tmp_path)["tables"]["ranking"]
    assert first["optimiser"] == "adam"
    assert on_mesh(extremes[1])[1] - 0.5 < first["value"] < second["value"]
