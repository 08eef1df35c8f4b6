import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import optuna
import pytest
from support import (
    COMMAND,
    DATA,
    SMALL_STUDY,
    all_but_the_clock,
    meta_opt,
    stored_batches,
    toy_study,
)

from meta_opt.errors import InputError
from meta_opt.study.design.pair import PairProblem
from meta_opt.study.folder import open_folder
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

pytestmark = pytest.mark.slow


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, f"ended too soon: {process.stderr.read()}"
        time.sleep(0.005)


def test_killed_at_twenty_random_moments_it_ends_as_an_unbroken_run_does(toy_run, tmp_path):
    file, whole = toy_run
    out, rng = tmp_path / "out", np.random.default_rng(0)
    words = [COMMAND, "study", "run", file, "--out", out]
    slow = {**os.environ, "TOY_LOG": str(tmp_path / "log")}

    def chunks():
        return stored_batches(out, "searched") + stored_batches(out, "tuning-searched")

    for kill in range(20):
        with subprocess.Popen(
            words, env=slow, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            if kill < 3:  # while the tables are made
                (out / ".lock").unlink(missing_ok=True)
                wait_for((out / ".lock").exists, process)
            elif kill < 19:
                wait_for(lambda before=chunks(): chunks() > before, process)  # noqa: B008
            else:
                wait_for((out / "designs").exists, process)
            time.sleep(rng.uniform(0, 0.25))
            assert process.poll() is None
            if kill % 4 == 3:
                os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
            else:
                process.kill()
            assert "Traceback" not in process.stderr.read()  # it ends when the workers have gone
        assert process.returncode
        assert (stored_batches(out, "returned") < 20) == (kill < 19)
    assert meta_opt(*words[1:]).returncode == 0
    np.testing.assert_equal(all_but_the_clock(out), all_but_the_clock(whole))


def test_a_full_disk_is_one_line_and_the_same_command_resumes(toy_run, tmp_path):
    file, whole = toy_run
    words = [COMMAND, "study", "run", file, "--out", tmp_path]
    for most_bytes in (60_000, 900_000):

        def limit(size=most_bytes):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        result = subprocess.run(words, preexec_fn=limit, capture_output=True, text=True)
        assert result.returncode == 1
        assert "Traceback" not in result.stderr
        assert "the same command resumes" in result.stderr.splitlines()[-1]
    assert stored_batches(tmp_path, "tuning-searched")
    run_study(Study.find(file), tmp_path)
    np.testing.assert_equal(all_but_the_clock(tmp_path), all_but_the_clock(whole))


def test_a_raised_comparison_evaluates_only_what_is_new(toy_run, tmp_path, monkeypatch):
    file, whole = toy_run
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    run_study(Study.find(file, ["seeds=3", "budget.evaluations=110"]), tmp_path)
    (tmp_path / "log").unlink()
    summary = run_study(Study.find(file), tmp_path)
    np.testing.assert_equal(all_but_the_clock(tmp_path)[:2], all_but_the_clock(whole)[:2])
    new = (5 * 150 - 3 * 110) * 3.5  # a gradient is charged two
    assert new - summary["evaluations"]["failed"] <= (tmp_path / "log").stat().st_size <= new


def test_any_other_change_is_refused_and_touches_nothing(toy_run, tmp_path):
    file = toy_study(tmp_path)
    study = Study.find(file, ["seeds=1", "tuning.trials=1", "optimisers=[pso]"])
    run_study(study, out := tmp_path / "out")
    before = {each: each.read_bytes() for each in out.rglob("*.*") if each.is_file()}
    for changes, difference in (
        ({"budget": {"evaluations": 100}}, "budget.evaluations was 150, is now 100"),
        ({"budget": {"seconds": 200}}, "budget.seconds was None, is now 200"),
        ({"seeds": 2, "gradient_cost": 3}, r"\(gradient_cost was 2, is now 3\)"),
        ({"optimisers": [{"optimiser": "pso", "options": {"w": 0.5}}]}, "w was 0.9, is now 0.5"),
    ):
        with pytest.raises(InputError, match=difference):
            run_study(Study.of({**study.model_dump(), **changes}), out)
    with (tmp_path / "toy.py").open("a") as code:
        code.write("Toy.space = Space.box([-1] * 3, [1] * 3)\n")
    with pytest.raises(InputError, match="code file has changed"):
        run_study(study, out)
    assert before == {each: each.read_bytes() for each in before}


def test_during_a_run_it_can_be_read_and_reported_but_not_run_again(toy_run, tmp_path):
    words = ["study", "run", toy_run[0], "--out", tmp_path, "--set", "seeds=200"]
    slow = {**os.environ, "TOY_LOG": str(tmp_path / "log")}
    with subprocess.Popen([COMMAND, *words], env=slow, stderr=subprocess.PIPE) as process:
        try:
            wait_for(lambda: stored_batches(tmp_path, "returned") >= 8, process)
            study = optuna.load_study(study_name="toy-Toy", storage=storage_url(tmp_path, None))
            seen = len(study.trials)
            wait_for(lambda: len(study.trials) > seen, process)
            assert "another meta-opt run is writing here" in meta_opt(*words).stderr
            assert 1 <= report_study(tmp_path)["seeds"] < 200
            assert "The study is unfinished" in (tmp_path / "report.html").read_text("utf-8")
            assert process.poll() is None
        finally:
            process.kill()


def verified(folder):
    url = storage_url(folder, None)
    return optuna.load_study(study_name="rcs_pair-verified", storage=url).trials


def test_a_raised_pair_study_keeps_its_designs_and_adds_those_of_the_larger_one(
    small_run, tmp_path, unreported
):
    def designs(folder):
        return [each.values for each in verified(folder)]

    whole = designs(small_run[0])
    run_study(
        Study.find("rcs_pair", [*SMALL_STUDY, "search.generations=2", "polish.rounds=0"]), tmp_path
    )
    first = designs(tmp_path)
    run_study(Study.find("rcs_pair", [*SMALL_STUDY, "polish.rounds=0"]), tmp_path)
    summary = run_study(Study.find("rcs_pair", SMALL_STUDY), tmp_path)
    trials = verified(tmp_path)
    assert designs(tmp_path) == first + [each for each in whole if each not in first]
    assert summary["evaluations"]["predicted"] == 64
    for design in summary["designs"]:
        assert trials[design["trial"]].values[0] == pytest.approx(design["rcs_reduction_db"])
    assert json.loads((tmp_path / "summary.json").read_text()) == report_study(tmp_path)


@pytest.mark.parametrize(
    "search",
    [
        "{optimiser: tpe, population: 4, generations: 4}",
        "{optimiser: CMA-ES, population: 8, generations: 2}",
        "{optimiser: adam, starts: 16, iterations: 5}",
        "{optimiser: pymoo.algorithms.moo.sms.SMSEMOA, population: 8, generations: 2}",
        "{optimiser: pymoo.algorithms.soo.nonconvex.ga.GA, population: 8, generations: 2}",
    ],
)
def test_a_pair_study_takes_any_optimiser_and_survives_its_failures(
    search, tmp_path, monkeypatch, unreported
):
    evaluate = PairProblem.evaluate

    def unreliable(self, x):
        if (x[:, 0] > 0.5).any():
            raise FloatingPointError("overflow")
        return evaluate(self, x)

    monkeypatch.setattr(PairProblem, "evaluate", unreliable)
    changes = [f"search={search}", "polish={starts: 2, rounds: 0}", "full_wave.rounds=0"]
    study = Study.find("rcs_pair", changes)
    summary = run_study(study, tmp_path)
    assert summary["evaluations"] == {"predicted": 16, "verified": 2, "failed": 0}
    assert 0 < summary["failed_predictions"]["FloatingPointError: overflow"] < 16
    url = storage_url(tmp_path, None)
    trials = optuna.load_study(study_name="rcs_pair-predicted", storage=url).trials
    assert any(trial.user_attrs.get("failure") for trial in trials)


@pytest.mark.parametrize(
    ("search", "raised", "counts"),
    [
        ("{starts: 4, iterations: 3}", "search.iterations=60", (8, 16)),
        ("{optimiser: pso, population: 8, generations: 1}", "search.generations=12", (16, 192)),
    ],
)
def test_a_raised_inverse_design_searches_on_for_each_target(
    search, raised, counts, tmp_path, monkeypatch
):
    monkeypatch.setattr("meta_opt.study.inverse.outcome.InverseOutcome.page", lambda *_: "")
    target = f"target=[example_spectrum.csv, {DATA / 'openems' / 'loop.csv'}]"
    changes = [target, f"search={search}", "polish={flips: 0, steps: 0}"]
    before, after = (
        run_study(Study.find("inverse_design", changes + more), tmp_path) for more in ([], [raised])
    )
    assert (before["evaluations"]["predicted"], after["evaluations"]["predicted"]) == counts
    assert len(after["designs"]) == 2
    assert after["evaluations"]["verified"] == 2 * before["evaluations"]["verified"]
    with open_folder(tmp_path, None) as store:
        x = np.concatenate([batch["x"] for batch in store.batches("predicted")])
    first, later = np.split(x, counts[:1])
    assert set(later[:, -1]) == {0, 1}
    assert not np.array_equal(first, later[: len(first)])
