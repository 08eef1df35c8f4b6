"""Writing finished trials straight into Optuna's tables.

Optuna's own calls store some thirty trials a second, each in its own transaction, and cannot change
a finished trial. Bulk statements are hundreds of times faster and commit with our batch, but they
depend on Optuna's private schema. That knowledge stays in this module, which checks its version.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sql
from optuna.distributions import distribution_to_json

from meta_opt.errors import MetaOptError
from meta_opt.optimisers.base import FAILED
from meta_opt.study.storage.optuna_notes import Notes
from meta_opt.study.storage.publishing import Published, Trial, artifact_id

SCHEMA_VERSION = 12
OUR_STUDY = "meta_opt:study"
"""A system attribute of each Optuna study that we publish: our part of its note, and so on."""
_OUR_TRIAL = "meta_opt:trial:"  # and a key: the trial's id, its digest and our part of its note
_OF_A_TRIAL = (
    "trial_params",
    "trial_values",
    "trial_intermediate_values",
    "trial_user_attributes",
    "trial_system_attributes",
)
_OF_A_STUDY = ("trials", "study_directions", "study_user_attributes", "study_system_attributes")

_TYPES = {"png": "image/png", "svg": "image/svg+xml", "csv": "text/csv"}

Rows = list[dict[str, Any]]
Tables = Mapping[str, sql.Table]


def optuna_tables(connection: sql.Connection) -> Tables:
    """By name. Raises `MetaOptError` if they are of another version than we write."""
    metadata = sql.MetaData()
    metadata.reflect(connection, only=("version_info", *_OF_A_STUDY, *_OF_A_TRIAL))
    found = connection.scalar(sql.select(metadata.tables["version_info"].c.schema_version))
    if found != SCHEMA_VERSION:
        raise MetaOptError(
            f"Optuna's database schema is version {found}, but this meta-opt writes version "
            f"{SCHEMA_VERSION}; install the Optuna release that meta-opt asks for"
        )
    return metadata.tables


class OptunaWriter:
    """One change to one Optuna study, inside the caller's transaction. It creates a missing one."""

    def __init__(
        self, connection: sql.Connection, tables: Tables, name: str, published: Published
    ) -> None:
        self._connection, self._tables = connection, tables
        self._name, self._published = name, published
        self._encoded = {k: distribution_to_json(v) for k, v in published.distributions.items()}
        studies, full_name = tables["studies"], f"{name}-{published.kind}"
        # Writing the row locks it, which keeps other processes from numbering trials meanwhile.
        is_named = studies.c.study_name == full_name
        connection.execute(studies.update().where(is_named).values(study_name=full_name))
        self._id = connection.scalar(sql.select(studies.c.study_id).where(is_named))
        self._is_writable = self._id is not None or bool(published.objectives)
        if self._id is None and published.objectives:
            connection.execute(studies.insert().values(study_name=full_name))
            self._id = connection.scalar(sql.select(studies.c.study_id).where(is_named))

    def add(self, started: datetime) -> None:
        """Append the trials that are new, and replace those whose key the study has.

        A deleted study that cannot be created here is left to the next `replace`.
        """
        if not self._is_writable:
            return
        trials, table = self._published.trials, self._tables["trials"]
        count = self._connection.execute(
            sql.select(sql.func.count()).where(table.c.study_id == self._id)
        ).scalar_one()
        trials = _keyed(trials, count)
        stored = self._attributes([_OUR_TRIAL + each.key for each in trials])
        if stored:  # their notes are needed too
            stored = self._attributes()
        attributes = dict(stored)
        notes, records = Notes(attributes), _records(stored)
        ids = self._existing({key: record["id"] for key, record in records.items()})
        users = {key: notes.users_text(each["id"], each["note"]) for key, each in records.items()}
        new = [each for each in trials if each.key not in ids]
        for each in new:
            attributes.pop(_OUR_TRIAL + each.key, None)
        ids |= self._insert(dict(enumerate(new, start=count)), started)
        self._write_trials(trials, ids, attributes, users)
        self._write_objectives()
        self._save("study_system_attributes", stored, attributes)

    def replace(self, keeps_others: bool) -> None:
        """Make the study hold these trials in this order, with this note and these attributes.

        Trials that a user added come after them. With `keeps_others`, so do our other trials,
        which a run may have added since these were read.
        """
        trials, stored = _keyed(self._published.trials, 0), self._attributes()
        attributes, records, numbers = dict(stored), _records(stored), self._numbers()
        ids = self._existing({key: record["id"] for key, record in records.items()})
        unkeyed = self._unkeyed(numbers, set(ids.values()), trials)
        ids = unkeyed | ids
        notes = Notes(attributes)
        users = {key: notes.users_text(each, None) for key, each in unkeyed.items()}
        users |= {key: notes.users_text(each["id"], each["note"]) for key, each in records.items()}

        wanted = {each.key for each in trials}
        kept = wanted | (records.keys() & ids.keys() if keeps_others else set())
        gone = {key: each for key, each in ids.items() if key not in kept}
        self._delete(("trials", *_OF_A_TRIAL), gone.values())
        ids = {key: each for key, each in ids.items() if key in kept}
        remaining = numbers.keys() - gone.values()
        for trial_id in set(notes.trial_ids()) - remaining:
            notes.remove(trial_id)
        for key in records.keys() - (ids.keys() - unkeyed.keys()):
            del attributes[_OUR_TRIAL + key]

        ours = {ids[each.key]: number for number, each in enumerate(trials) if each.key in ids}
        others = sorted(remaining - ours.keys(), key=numbers.__getitem__)
        order = ours | {each: number for number, each in enumerate(others, start=len(trials))}
        self._update("number", {k: number for k, number in order.items() if numbers[k] != number})
        new = {number: each for number, each in enumerate(trials) if each.key not in ids}
        ids |= self._insert(new, datetime.now(UTC))
        self._write_trials(trials, ids, attributes, users)
        orphans = [
            f"Your note on the former trial {numbers.get(gone.get(key, -1), key)}:\n\n{text}"
            for key, text in users.items()
            if text and key not in kept
        ]
        self._write_heading(attributes, orphans)
        self._save("study_system_attributes", stored, attributes)

    def head(self) -> None:
        """Write the study's note and attributes. Trials stay, and so do the objectives of any."""
        if self._numbers():
            self._published = self._published._replace(objectives=())
        stored = self._attributes()
        attributes = dict(stored)
        self._write_heading(attributes, [])
        self._save("study_system_attributes", stored, attributes)

    def _attributes(
        self, keys: Sequence[str] | None = None, name: str = "study_system_attributes"
    ) -> dict[str, Any]:
        table = self._tables[name]
        query = sql.select(table.c.key, table.c.value_json).where(table.c.study_id == self._id)
        query = query if keys is None else query.where(table.c.key.in_(keys))
        return {key: json.loads(text) for key, text in self._connection.execute(query)}

    def _save(self, name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
        table = self._tables[name]
        changed = {k: v for k, v in after.items() if k not in before or before[k] != v}
        self._each(
            table.delete().where(table.c.study_id == self._id, table.c.key == sql.bindparam("old")),
            [{"old": key} for key in (*changed, *(before.keys() - after.keys()))],
        )
        rows = [{"key": key, "value_json": json.dumps(value)} for key, value in changed.items()]
        self._each(table.insert().values(study_id=self._id), rows)

    def _each(self, statement: sql.Executable, rows: Rows) -> None:
        if rows:
            self._connection.execute(statement, rows)

    def _numbers(self, first: int = 0) -> dict[int, int]:
        """Each trial's number by its id, from the number `first` on."""
        table = self._tables["trials"]
        query = sql.select(table.c.trial_id, table.c.number).where(
            table.c.study_id == self._id, table.c.number >= first
        )
        return {row.trial_id: row.number for row in self._connection.execute(query)}

    def _existing(self, ids: Mapping[str, int]) -> dict[str, int]:
        """SQLite uses a deleted trial's id again, so an id that two keys claim is neither's."""
        found, claims = self._numbers() if ids else {}, Counter(ids.values())
        return {key: each for key, each in ids.items() if each in found and claims[each] == 1}

    def _unkeyed(
        self, numbers: Mapping[int, int], keyed: set[int], trials: Sequence[Trial]
    ) -> dict[str, int]:
        """The ids of our trials from before format 6, which stored no keys, by key.

        Each takes the key of a trial that is named after its number, or else has its values.
        """
        if not numbers.keys() - keyed:
            return {}
        table, attributes, values = (
            self._tables[name] for name in ("trials", "trial_user_attributes", "trial_values")
        )
        is_here = table.c.study_id == self._id
        ours = sql.select(attributes.c.trial_id).join(table)
        ours = ours.where(is_here, attributes.c.key.in_(("source", "run")))
        found: dict[int, tuple[float, ...]] = dict.fromkeys(self._connection.scalars(ours), ())
        query = sql.select(values.c.trial_id, values.c.value).join(table).where(is_here)
        for trial_id, value in self._connection.execute(query.order_by(values.c.objective)):
            if trial_id in found:
                found[trial_id] += (value,)
        keys, ids = {each.key for each in trials}, dict[str, int]()
        by_values = {tuple(each.values): each.key for each in trials if each.values}
        for trial_id in sorted(found.keys() - keyed):
            number = str(numbers[trial_id])
            key = number if number in keys else by_values.pop(found[trial_id], None)
            ids[key or f"former {trial_id}"] = trial_id
        return ids

    def _insert(self, trials: Mapping[int, Trial], started: datetime) -> dict[str, int]:
        """Rows for new trials, given by their numbers. Returns their ids by key."""
        if not trials:
            return {}
        begin, end = (
            moment.astimezone(UTC).replace(tzinfo=None) for moment in (started, datetime.now(UTC))
        )
        shared = {"study_id": self._id, "datetime_start": begin, "datetime_complete": end}
        rows = [{**shared, "number": k, "state": each.state} for k, each in trials.items()]
        self._each(self._tables["trials"].insert(), rows)
        ids = {number: each for each, number in sorted(self._numbers(min(trials)).items())}
        return {each.key: ids[number] for number, each in trials.items()}

    def _update(self, column: str, values: Mapping[int, Any]) -> None:
        table = self._tables["trials"]
        statement = table.update().where(table.c.trial_id == sql.bindparam("id"))
        rows = [{"id": trial_id, "new": value} for trial_id, value in values.items()]
        self._each(statement.values({column: sql.bindparam("new")}), rows)

    def _delete(self, names: Sequence[str], ids: Iterable[int]) -> None:
        rows = [{"id": each} for each in ids]
        for table in (self._tables[name] for name in reversed(names)):
            self._each(table.delete().where(table.c.trial_id == sql.bindparam("id")), rows)

    def _write_trials(
        self,
        trials: Sequence[Trial],
        ids: Mapping[str, int],
        attributes: dict[str, Any],
        users_notes: Mapping[str, str],
    ) -> None:
        """Fill in the trials that differ from their records in `attributes`, and renew those."""
        changed, notes = dict[int, Trial](), Notes(attributes)
        for trial in trials:
            trial_id = ids[trial.key]
            fields = [*trial[:-1], *_constraints(trial).items()]
            content = json.dumps([fields, [self._encoded[name] for name in trial.params]])
            record = {
                "id": trial_id,
                "digest": hashlib.sha256(content.encode()).hexdigest()[:16],
                "note": self._note(trial.note, trial.artifacts, f"{self._id}/{trial_id}"),
            }
            if attributes.get(_OUR_TRIAL + trial.key) != record:
                changed[trial_id], attributes[_OUR_TRIAL + trial.key] = trial, record
                notes.write(trial_id, str(record["note"]), users_notes.get(trial.key, ""))
        self._delete(_OF_A_TRIAL, changed)
        self._update("state", {trial_id: each.state for trial_id, each in changed.items()})
        parts = {trial_id: self._rows(each) for trial_id, each in changed.items()}
        for k, name in enumerate(_OF_A_TRIAL):
            rows = [{"trial_id": key, **row} for key, each in parts.items() for row in each[k]]
            self._each(self._tables[name].insert(), rows)

    def _rows(self, trial: Trial) -> tuple[Rows, ...]:
        """For each table of `_OF_A_TRIAL`."""
        distributions = self._published.distributions
        params = [
            {
                "param_name": name,
                "param_value": distributions[name].to_internal_repr(value),
                "distribution_json": self._encoded[name],
            }
            for name, value in trial.params.items()
        ]
        values = [
            {"objective": k, "value": value, "value_type": "FINITE"}
            for k, value in enumerate(trial.values or ())
        ]
        curve = [
            {"step": step, "intermediate_value": value, "intermediate_value_type": "FINITE"}
            for step, value in trial.curve
        ]
        user, system = (
            [{"key": key, "value_json": json.dumps(value)} for key, value in each.items()]
            for each in (trial.attributes, self._artifacts(trial.artifacts) | _constraints(trial))
        )
        return params, values, curve, user, system

    def _artifacts(self, paths: Sequence[str]) -> dict[str, str]:
        """As system attributes."""
        return {
            f"artifacts:{artifact_id(self._name, path)}": json.dumps(
                {
                    "artifact_id": artifact_id(self._name, path),
                    "filename": path.rpartition("/")[2],
                    "mimetype": _TYPES[path.rpartition(".")[2]],
                    "encoding": None,
                }
            )
            for path in paths
        }

    def _note(self, text: str, paths: Sequence[str], owner: str) -> str:
        pictures = [
            f"![{path.rpartition('/')[2]}](/artifacts/{owner}/{artifact_id(self._name, path)})"
            for path in paths
            if path.endswith((".png", ".svg"))
        ]
        return "\n\n".join([text.strip(), *pictures]).strip()

    def _write_objectives(self) -> None:
        if not (objectives := self._published.objectives):
            return
        table = self._tables["study_directions"]
        self._connection.execute(table.delete().where(table.c.study_id == self._id))
        rows = [
            {"objective": k, "direction": v.direction.upper()} for k, v in enumerate(objectives)
        ]
        self._each(table.insert().values(study_id=self._id), rows)
        names = {"study:metric_names": [each.name for each in objectives]}
        self._save("study_system_attributes", {}, names)
        if constraints := self._published.constraints:
            self._save("study_user_attributes", {}, {"constraints": list(constraints)})

    def _write_heading(self, attributes: dict[str, Any], more_text: Sequence[str]) -> None:
        """What belongs to the whole study. `more_text` joins the user's part of its note."""
        published, notes = self._published, Notes(attributes)
        last = attributes.get(OUR_STUDY, {"note": "", "artifacts": [], "attributes": []})
        note = self._note(published.note, published.artifacts, str(self._id))
        notes.write(None, note, notes.users_text(None, last["note"]), *more_text)
        artifacts = self._artifacts(published.artifacts)
        for key in last["artifacts"]:
            attributes.pop(key, None)
        attributes |= artifacts
        listed = {"artifacts": list(artifacts), "attributes": list(published.attributes)}
        attributes[OUR_STUDY] = {"note": note, **listed}
        before = self._attributes(last["attributes"], "study_user_attributes")
        self._save("study_user_attributes", before, published.attributes)
        self._write_objectives()


def _constraints(trial: Trial) -> dict[str, Any]:
    """As system attributes. The dashboard reads only Optuna's older form, a list with no names.

    So an infeasible trial also has its total excess in that form, which Optuna names ``0``.
    """
    excess = np.nan_to_num([*trial.constraints.values()], nan=FAILED).clip(-FAILED, FAILED)
    names = (f"constraints:{name}" for name in trial.constraints)
    total = float(excess.clip(min=0).sum())
    return dict(zip(names, excess.tolist(), strict=True)) | (
        {"constraints": [total]} if total else {}
    )


def _keyed(trials: Sequence[Trial], first: int) -> list[Trial]:
    """A trial that has no key is known by its number."""
    return [each._replace(key=each.key or str(k)) for k, each in enumerate(trials, start=first)]


def _records(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        k.removeprefix(_OUR_TRIAL): v for k, v in attributes.items() if k.startswith(_OUR_TRIAL)
    }
