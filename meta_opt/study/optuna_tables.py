"""Writing finished trials straight into Optuna's tables.

Optuna's own calls store some thirty trials a second, each in its own transaction. A bulk insert is
hundreds of times faster and commits with our batch, but it depends on Optuna's private schema. That
knowledge stays in this module, which checks the schema's version.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sql
from optuna.distributions import BaseDistribution, distribution_to_json

from meta_opt.errors import MetaOptError

SCHEMA_VERSION = 12
_TABLES = (
    "version_info",
    "trials",
    "trial_params",
    "trial_values",
    "trial_intermediate_values",
    "trial_user_attributes",
    "trial_system_attributes",
    "study_system_attributes",
)


class Artifact(NamedTuple):
    artifact_id: str
    filename: str
    mimetype: str
    encoding: None = None


class Trial(NamedTuple):
    values: Sequence[float] | None
    """None for a failed trial."""
    params: Mapping[str, Any]
    attributes: Mapping[str, Any]
    artifacts: Sequence[Artifact] = ()
    """The first, a picture, also goes in the trial's note, where the dashboard shows it large."""
    curve: Iterable[tuple[int, float]] = ()
    """Its intermediate values, each after its step."""
    is_pruned: bool = False

    @property
    def state(self) -> str:
        return "FAIL" if self.values is None else "PRUNED" if self.is_pruned else "COMPLETE"


class Published(NamedTuple):
    """The trials that go with a batch."""

    kind: str
    """Names the Optuna study."""
    distributions: Mapping[str, BaseDistribution]
    trials: Sequence[Trial]


class OptunaTables:
    def __init__(self, connection: sql.Connection) -> None:
        metadata = sql.MetaData()
        metadata.reflect(connection, only=_TABLES)
        self._tables = metadata.tables
        found = connection.scalar(sql.select(self._tables["version_info"].c.schema_version))
        if found != SCHEMA_VERSION:
            raise MetaOptError(
                f"Optuna's database schema is version {found}, but this meta-opt writes version "
                f"{SCHEMA_VERSION}; install the Optuna release that meta-opt asks for"
            )

    def insert(
        self,
        connection: sql.Connection,
        study_name: str,
        published: Published,
        started: datetime,
    ) -> None:
        """Append trials to an existing study, inside the caller's transaction."""
        _, distributions, trials = published
        studies, table = self._tables["studies"], self._tables["trials"]
        # The row's lock keeps other processes from giving out the same trial numbers.
        study_id = connection.scalar(
            sql.select(studies.c.study_id)
            .where(studies.c.study_name == study_name)
            .with_for_update()
        )
        if study_id is None:
            raise MetaOptError(
                f"the Optuna study '{study_name}' was renamed or deleted during the run"
            )
        first = connection.execute(
            sql.select(sql.func.count()).where(table.c.study_id == study_id)
        ).scalar_one()
        begin, end = (
            moment.astimezone(UTC).replace(tzinfo=None) for moment in (started, datetime.now(UTC))
        )
        shared = {"study_id": study_id, "datetime_start": begin, "datetime_complete": end}
        connection.execute(
            table.insert(),
            [
                {**shared, "number": number, "state": trial.state}
                for number, trial in enumerate(trials, start=first)
            ],
        )
        added = sql.select(table.c.trial_id).where(
            table.c.study_id == study_id, table.c.number >= first
        )
        encoded = {name: distribution_to_json(each) for name, each in distributions.items()}
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _TABLES[2:]}
        for trial_id, trial in zip(
            connection.scalars(added.order_by(table.c.number)).all(), trials, strict=True
        ):
            rows["trial_params"] += [
                {
                    "trial_id": trial_id,
                    "param_name": name,
                    "param_value": distributions[name].to_internal_repr(value),
                    "distribution_json": encoded[name],
                }
                for name, value in trial.params.items()
            ]
            rows["trial_values"] += [
                {"trial_id": trial_id, "objective": k, "value": value, "value_type": "FINITE"}
                for k, value in enumerate(trial.values or ())
            ]
            rows["trial_intermediate_values"] += [
                {
                    "trial_id": trial_id,
                    "step": step,
                    "intermediate_value": value,
                    "intermediate_value_type": "FINITE",
                }
                for step, value in trial.curve
            ]
            artifacts = {
                f"artifacts:{each.artifact_id}": json.dumps(each._asdict())
                for each in trial.artifacts
            }
            for name, attributes in (
                ("trial_user_attributes", trial.attributes),
                ("trial_system_attributes", artifacts),
            ):
                rows[name] += [
                    {"trial_id": trial_id, "key": key, "value_json": json.dumps(value)}
                    for key, value in attributes.items()
                ]
            for picture in trial.artifacts[:1]:
                link = (
                    f"![{picture.filename}](/artifacts/{study_id}/{trial_id}/{picture.artifact_id})"
                )
                rows["study_system_attributes"] += [
                    {
                        "study_id": study_id,
                        "key": f"dashboard:{trial_id}:{key}",
                        "value_json": json.dumps(value),
                    }
                    for key, value in (("note_ver", "1"), ("note_str:0", link))
                ]
        for name, some in rows.items():
            if some:
                connection.execute(self._tables[name].insert(), some)
