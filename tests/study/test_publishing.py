"""Optuna's trials follow from our own tables, so a report brings them back."""

import shutil
import sqlite3
from contextlib import closing

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna_dashboard import get_note, save_note
from optuna_dashboard._serializer import serialize_frozen_trial
from support import DATA

from meta_opt.problems.base import Objective
from meta_opt.study.folder import open_folder
from meta_opt.study.results import outcome_of, report_study
from meta_opt.study.storage.database import storage_url
from meta_opt.study.storage.optuna_notes import Notes
from meta_opt.study.storage.publishing import Published, Trial, artifact_id, parse_artifact_id

pytestmark = pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")


def studies(folder):
    url = storage_url(folder, None)
    return {
        name: optuna.load_study(study_name=name, storage=url)
        for name in optuna.get_all_study_names(url)
    }


def publish(folder):
    """As a report does, without drawing one."""
    with open_folder(folder, None) as store:
        for each in outcome_of(store).published(store):
            store.publish(each)


def trial_of(study, number):
    return optuna.Trial(study, study.trials[number]._trial_id)


@pytest.mark.parametrize(
    "sample",
    [
        *("format1/study", "format2/tuning", "format3/pair", "format4/stack", "format4/coding"),
        *("format5/inverse", "sheets1/worst_case", "sheets1/uncertainty"),
    ],
)
def test_deleted_optuna_studies_come_back_as_an_earlier_release_wrote_them(sample, tmp_path):
    folder = shutil.copytree(DATA / sample, tmp_path / "study")
    before = {name: (each.directions, each.trials) for name, each in studies(folder).items()}
    for name in before:
        optuna.delete_study(study_name=name, storage=storage_url(folder, None))
    publish(folder)
    after = studies(folder)
    assert after.keys() == before.keys()
    for name, (directions, trials) in before.items():
        assert after[name].directions == directions
        for old, new in zip(trials, after[name].trials, strict=True):
            stands_for = after[name].trials[new.user_attrs.get("same_as_trial", new.number)]
            assert stands_for.values == pytest.approx(old.values, abs=0.01)
            assert new.params == old.params
        if "predicted" not in name:
            assert after[name].best_trials[0].user_attrs["rank"] == 1


@pytest.mark.slow
def test_a_report_restores_deleted_trials_and_keeps_what_the_user_added(small_run, tmp_path):
    folder = shutil.copytree(small_run[0], tmp_path / "study")
    study = studies(folder)["rcs_pair-verified"]
    before = [(each.values, each.params, each.user_attrs) for each in study.trials]
    last = len(before) - 1
    for owner in (study, trial_of(study, 0), trial_of(study, last)):
        save_note(owner, get_note(owner) + "\n\nSent to the board house.")
    notes = [get_note(owner) for owner in (study, trial_of(study, 0), trial_of(study, last))]
    study.set_user_attr("project", "mine")
    with closing(sqlite3.connect(folder / "study.db")) as database, database:
        ids = [study.trials[k]._trial_id for k in (2, last)]
        for table in ("trials", "trial_values"):
            database.execute(f"delete from {table} where trial_id in (?, ?)", ids)

    assert report_study(folder) == small_run[1]
    study = studies(folder)["rcs_pair-verified"]
    assert [(each.values, each.params, each.user_attrs) for each in study.trials] == before
    assert [get_note(study), get_note(trial_of(study, 0))] == notes[:2]
    assert get_note(trial_of(study, last)).endswith(")\n\nSent to the board house.")
    assert study.user_attrs["project"] == "mine"

    study.add_trial(optuna.trial.create_trial(values=[1, 2]))
    publish(folder)
    assert studies(folder)["rcs_pair-verified"].trials[last + 1].values == [1, 2]


def test_a_pair_study_of_format_4_gets_its_ranking_figure_and_keeps_numbers_and_notes(tmp_path):
    folder = shutil.copytree(DATA / "format4" / "pair", tmp_path / "study")
    save_note(studies(folder)["rcs_pair-verified"], "Ours.")
    (best,) = report_study(folder)["designs"]
    study = studies(folder)["rcs_pair-verified"]
    assert [(each.number, each.values[0]) for each in study.best_trials] == [
        (3, best["objective_db"])
    ]
    assert study.trials[2].user_attrs["same_as_trial"] == 3
    assert get_note(study).endswith("\n\nOurs.")
    assert get_note(trial_of(study, 3)).count("![design.png]") == 1


def test_a_note_follows_its_trial_and_outlives_it(tmp_path):
    folder = shutil.copytree(DATA / "format4" / "coding", tmp_path / "study")

    def published(*keys):
        with open_folder(folder, None) as store:
            objectives = outcome_of(store).published(store)[0].objectives
            trials = [Trial([1.0], {}, {}, key=key, note=f"Of {key}.") for key in keys]
            store.publish(Published("more", {}, trials, objectives))
            return studies(folder)[store.optuna_name("more")]

    save_note(trial_of(published("a", "b"), 1), "Of b.\n\nLucky.")
    assert get_note(trial_of(published("c", "b", "a"), 1)) == "Of b.\n\nLucky."
    assert get_note(trial_of(published("b", "a"), 0)) == "Of b.\n\nLucky."
    study = published("a")
    assert len(study.trials) == 1 and get_note(study).endswith("trial 0:\n\nLucky.")


def test_an_infeasible_trial_is_not_the_best(tmp_path):
    folder = shutil.copytree(DATA / "format4" / "coding", tmp_path / "study")
    rows = [(1.0, 0.5), (2.0, -1.0), (3.0, 0.0), (0.0, float("inf"))]
    trials = [Trial([cost], {}, {}, constraints={"loss": excess}) for cost, excess in rows]
    with open_folder(folder, None) as store:
        objectives = [Objective("cost", False)]
        store.publish(Published("more", {}, trials, objectives, constraints=["loss"]))
        study = studies(folder)[store.optuna_name("more")]
    assert [each.number for each in (study.best_trial, *study.best_trials)] == [1, 1]
    assert study.best_trial.constraints == {"loss": -1}
    assert study.trials[0].constraints["loss"] == 0.5
    assert study.user_attrs["constraints"] == ["loss"]
    in_dashboard = [serialize_frozen_trial(0, each, {})["constraints"] for each in study.trials]
    assert in_dashboard == [[0.5], [], [], [1e30]]


@given(st.text(max_size=5000).map(str.strip), st.text("ab \n", max_size=3000).map(str.strip))
def test_a_users_text_survives_any_change_of_ours(theirs, ours):
    notes = Notes({})
    notes.write(7, ours, theirs)
    notes.write(7, "New.", notes.users_text(7, ours))
    assert notes.users_text(7, "New.") == theirs


@given(st.text(min_size=1), st.text())
def test_an_artifacts_id_says_what_to_draw(name, path):
    assert parse_artifact_id(artifact_id(name, path)) == (name, path)
