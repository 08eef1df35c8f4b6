import pickle

import numpy as np
import optuna
import pytest
from joblib import wrap_non_picklable_objects
from support import published_mse

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.formats.spectra import read_spectrum
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.optimisers.plugins import OptunaObjective, PymooProblem
from meta_opt.problems.cell_contests import CellInstances, cell_problem
from meta_opt.problems.specs import Approach, InverseSpec, PairSpec
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import Wave

APPROACHES = [
    {"space": space, "evaluator": evaluator}
    for space in ("latent", "pixels")
    for evaluator in ("surrogate", "solver")
]


@pytest.mark.parametrize("approach", APPROACHES, ids=str)
def test_every_evaluator_estimates_what_the_solver_says_of_the_same_pair(approach):
    problem = cell_problem("pair", films_ohms=[25, 50, 100], caution=0, **approach)
    x = problem.sample(8, np.random.default_rng(0))
    verified = problem.verify(x)
    codes, films = verified.designs["codes"], verified.designs["sheet_ohms"]
    assert len(set(films)) > 1
    assert (codes == codes.swapaxes(2, 3)).all()
    assert not rules.violations(codes, rules.width_in_pixels(0.2, 8, codes.shape[-1])).any()
    a, b = solve_cells(
        whole_cell(codes[0]), np.linspace(6e9, 18e9, 241), DEFAULT_STACK.with_film(films[0])
    )
    assert verified.values[0, 0] == pytest.approx(-20 * np.log10(abs(a + b).max() / 2))
    assert np.median(abs(problem.evaluate(x) - verified.values)) < 0.15


def test_a_limit_on_the_phase_is_paid_for_in_decibels():
    front, limited = cell_problem("pair", front=True), cell_problem("pair", phase_error_deg=40)
    x = front.sample(4, np.random.default_rng(0))
    reduction, error = front.evaluate(x).T
    assert limited.evaluate(x)[:, 0] == pytest.approx(reduction - 0.3 * (error - 40), abs=1e-4)


def test_each_seed_has_its_own_target_and_tuning_has_others():
    instances = CellInstances(InverseSpec())
    cases = [(0, False), (1, False), (0, True), (0, False)]
    problems = [instances.problem(Approach(), *case) for case in cases]
    x = problems[0].sample(1, np.random.default_rng(0))
    errors = [each.verify(x).values.item() for each in problems]
    assert len(set(errors)) == 3
    assert errors[0] == errors[3]


def test_an_inverse_designs_value_is_the_published_mse():
    problem = cell_problem("inverse", target="example_spectrum.csv")
    wanted = read_spectrum(bundled("studies") / "example_spectrum.csv").gamma
    verified = problem.verify(problem.sample(1, np.random.default_rng(0)))
    assert verified.values.item() == pytest.approx(
        published_mse(verified.designs["gamma"][0, 0], wanted)
    )


def test_an_inverse_design_takes_a_symmetry_and_constraints():
    keys = {"target": "example_spectrum.csv", "symmetry": "two_mirrors", "space": "pixels"}
    limit = {"quantity": "reflection_db", "band_ghz": [19, 20], "max": -10}
    free = cell_problem("inverse", pixels=4, **keys)
    limited = cell_problem("inverse", pixels=4, constraints=limit, **keys)
    x = free.sample(1, np.random.default_rng(0))
    plain, verified = free.verify(x), limited.verify(x)
    cell = whole_cell(verified.designs["codes"][0, 0])
    worst = abs(solve_cells([cell, cell.T], np.linspace(19e9, 20e9, 11))).max()
    assert (cell != cell.T).any() and limited.constraints == ("reflection_db",)
    assert verified.values[0, 0] == pytest.approx(plain.values.item(), rel=0.01)
    assert verified.values[0, 1] == pytest.approx(20 * np.log10(worst) + 10, abs=0.02)
    assert verified.designs["gamma"] == pytest.approx(plain.designs["gamma"], abs=0.01)
    assert limited.evaluate(x)[0, 1] == pytest.approx(verified.values[0, 1], abs=0.3)


@pytest.mark.parametrize(("evaluator", "length"), [("guide", 0.003), ("surrogate", 0.15)])
def test_the_gradient_has_the_value_of_evaluate_and_points_uphill(evaluator, length):
    problem = cell_problem("pair", evaluator=evaluator)
    x = 0.7 * problem.sample(24, np.random.default_rng(0))
    values, slopes = problem.gradient(x)
    assert values == pytest.approx(problem.evaluate(x), abs=1e-3)
    size = np.linalg.norm(slopes, axis=1, keepdims=True)
    step = length * slopes / size
    ratio = (problem.evaluate(x + step) - problem.evaluate(x - step)) / (2 * length * size)
    if evaluator == "guide":
        assert np.median(ratio) == pytest.approx(1, abs=0.02)
    assert (ratio > 0).mean() >= 0.85  # chance would give a half


def test_stock_optuna_and_pymoo_see_the_same_values():
    problem = cell_problem("pair", front=True, films_ohms=[25, 100])
    objective = OptunaObjective(problem)
    study = optuna.create_study(directions=objective.directions)
    study.optimize(objective, 3)
    values = np.array([trial.values for trial in study.trials])
    assert PymooProblem(problem).evaluate(objective.x(*study.trials)) == pytest.approx(
        values * [-1, 1], abs=1e-2
    )


def test_what_the_model_does_not_cover_is_left_to_the_solver():
    with pytest.raises(InputError, match="400"):
        cell_problem("pair", films_ohms=[400])
    problem = cell_problem("pair", films_ohms=[400], space="pixels")
    assert np.isfinite(problem.evaluate(problem.sample(1, np.random.default_rng(0)))).all()


def some_points(problem, count):
    return problem.sample(count, np.random.default_rng(0))


def test_each_objective_and_constraint_is_taken_in_its_own_bands():
    problem = cell_problem(
        "pair",
        cells=1,
        caution=0,
        objectives=[{"maximise": "absorption", "band_ghz": [[6, 8], [14, 18]]}],
        constraints=[{"quantity": "reflection_db", "band_ghz": [10, 12], "max": -10}],
    )
    assert [each.name for each in problem.objectives] == ["absorption"]
    assert (problem.constraints, problem.space.names[0]) == (("reflection_db",), "z00")
    x = some_points(problem, 2)
    verified = problem.verify(x)
    cell = whole_cell(verified.designs["codes"][0, 0])
    outer, inner = (
        abs(solve_cells(cell, 1e9 * ghz)).max()
        for ghz in (np.r_[np.linspace(6, 8, 41), np.linspace(14, 18, 81)], np.linspace(10, 12, 41))
    )
    assert verified.values[0] == pytest.approx([1 - outer**2, 20 * np.log10(inner) + 10], abs=0.01)
    assert problem.evaluate(x)[:, 0] == pytest.approx(verified.values[:, 0], abs=0.03)


@pytest.mark.slow
def test_the_solver_judges_the_angles_that_a_network_cannot_see():
    keys = {"band_ghz": [11, 12], "space": "pixels", "pixels": 4}
    normal, oblique = (
        cell_problem("pair", angles_deg=angles, evaluator="surrogate", **keys)
        for angles in ([], [45])
    )
    x = some_points(normal, 1)
    assert oblique.evaluate(x) == pytest.approx(normal.evaluate(x))
    verified = oblique.verify(x)
    cells, freq_hz = whole_cell(verified.designs["codes"][0]), verified.designs["freq_hz"][0]
    waves = [Wave(), Wave(45, 0, True), Wave(45, 0, False)]
    worst = max(abs(solve_cells(cells, freq_hz, wave=each).mean(axis=0)).max() for each in waves)
    assert verified.values.item() == pytest.approx(-20 * np.log10(worst), abs=0.01)
    assert verified.values.item() < normal.verify(x).values.item() - 0.1
    drafted = cell_problem("pair", angles_deg=[45], evaluator="solver", **keys).evaluate(x)
    assert drafted == pytest.approx(verified.values, abs=0.2)


@pytest.mark.parametrize(
    ("name", "free"),
    [("p4m", 10), ("two_mirrors", 16), ("diagonal_mirrors", 20), ("half_turn", 32), ("none", 64)],
)
def test_pixels_are_those_that_the_symmetry_leaves_free(name, free):
    problem = cell_problem("pair", cells=1, symmetry=name, space="pixels", pixels=4)
    symmetry, codes = SYMMETRIES[name], problem.decode(some_points(problem, 20))[0]
    cells = symmetry.cell_of(codes)
    assert len(problem.space.names) == free and cells.shape[-2:] == (8, 8)
    assert not rules.violations(codes, 1, symmetry).any()
    for other in SYMMETRIES.values():
        assert other.holds_for(cells) == (set(other.operations) <= set(symmetry.operations))


def test_only_cells_without_axis_mirrors_convert_polarisation():
    keys = {"cells": 1, "space": "pixels", "pixels": 4, "band_ghz": [11, 12]}
    keys |= {"objectives": [{"maximise": "conversion_ratio"}]}
    with pytest.raises(InputError, match="no two_mirrors cell turns"):
        cell_problem("pair", symmetry="two_mirrors", **keys)
    diagonal = cell_problem("pair", symmetry="diagonal_mirrors", **keys)
    assert diagonal.evaluate(some_points(diagonal, 4)).max() > 1e-3


def test_where_a_constraint_is_broken_the_gradient_lowers_its_excess():
    keys = {"evaluator": "guide", "phase_error_deg": 60}
    limit = {"quantity": "reflection_db", "max": -30}
    free, problem = cell_problem("pair", **keys), cell_problem("pair", constraints=limit, **keys)
    x = 0.7 * some_points(problem, 8)
    values, slopes = problem.gradient(x)
    assert values[:, :1] == pytest.approx(free.evaluate(x), abs=1e-3) and (values[:, 1] > 0).all()
    step = 0.003 * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    assert (problem.evaluate(x + step)[:, 1] < values[:, 1]).all()


def test_a_worker_needs_no_file_of_the_users(tmp_path):
    (file := tmp_path / "own.py").write_text(
        "def level(gamma, hz): return gamma.abs().mean((1, 2))"
    )
    problem = cell_problem("objective", objective=f"{file}:level", cells=3)
    sent, x = pickle.dumps(wrap_non_picklable_objects(problem)), some_points(problem, 2)
    file.unlink()
    assert [each.name for each in problem.objectives] == ["level"]
    assert pickle.loads(sent).evaluate(x) == pytest.approx(problem.evaluate(x))


def test_a_model_serves_the_symmetries_that_its_own_includes():
    def problem(symmetry, **approach):
        changes = {"dataset.patterns.symmetry": "diagonal_mirrors"}
        changes["dataset.patterns.code_pixels"] = 16
        spec = PairSpec(model="auto", changes=changes, symmetry=symmetry)
        return CellInstances(spec, is_dry_run=True).problem(Approach(**approach))

    latents = problem("half_turn")
    codes = latents.decode(some_points(latents, 3))[0]
    assert codes.shape == (3, 2, 16, 16) and SYMMETRIES["diagonal_mirrors"].holds_for(codes)
    pixels = problem("p4m", space="pixels", pixels=4, evaluator="surrogate")
    for each in (latents, pixels):
        assert np.isfinite(each.evaluate(some_points(each, 2))).all()
    with pytest.raises(InputError, match="set symmetry: diagonal_mirrors"):
        problem("two_mirrors")


@pytest.mark.parametrize(
    ("problem", "keys", "message"),
    [
        ("pair", {"front": True, "objectives": [{"maximise": "absorption"}]}, "front: with obj"),
        ("pair", {"phase_error_deg": 30, "cells": 1}, "needs two cells"),
        ("pair", {"objectives": [{"maximise": "transmission_db"}]}, "backing: open"),
        ("pair", {"symmetry": "none", "space": "pixels", "evaluator": "surrogate"}, "reads only"),
        ("pair", {"angles_deg": [30], "verifier": {"function": "math:cos"}}, "normal incidence"),
        ("pair", {"band_ghz": [[6, 9], [14, 40]]}, "covers"),
        ("pair", {"changes": {"training.epochs": 1}}, "auto"),
        ("objective", {"objective": "a.py:f", "objectives": [{"maximise": "absorption"}]}, "both"),
        ("inverse", {"model": "auto"}, "needs a target"),
    ],
)
def test_keys_that_cannot_work_together_are_refused(problem, keys, message):
    with pytest.raises(InputError, match=message):
        cell_problem(problem, **keys)
