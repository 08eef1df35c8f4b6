"""One relational database holds a study: Optuna's tables to browse, and ours with everything.

`docs/formats.md` describes our two tables.
"""

import io
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import optuna
import sqlalchemy as sql
from optuna.distributions import BaseDistribution

from meta_opt import __version__
from meta_opt.errors import InputError, MetaOptError
from meta_opt.files import check_format
from meta_opt.problems.base import Objective
from meta_opt.problems.optuna_studies import create_quietly
from meta_opt.settings import refuse_changes
from meta_opt.study.optuna_tables import OptunaTables, Trial
from meta_opt.study.settings import Study

FORMAT_VERSION = 2
DATABASE_FILE = "study.db"
LEARNT, INPUTS = "learnt", "inputs"
"""The kinds of batch that hold no trials."""
_ADVICE = "use another --out, or with --storage another name"

_METADATA = sql.MetaData()
_STUDIES = sql.Table(
    "meta_opt_studies",
    _METADATA,
    sql.Column("name", sql.String(200), primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
    sql.Column("written_by", sql.String(50), nullable=False),
    sql.Column("settings", sql.Text, nullable=False),
    sql.Column("model_sha256", sql.String(64), nullable=False),
)
_BATCHES = sql.Table(
    "meta_opt_batches",
    _METADATA,
    sql.Column("study", sql.ForeignKey(_STUDIES.c.name), primary_key=True),
    sql.Column("kind", sql.String(20), primary_key=True),
    sql.Column("round", sql.Integer, primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("arrays", sql.LargeBinary(2**31 - 1), nullable=False),
)

Arrays = Mapping[str, np.ndarray]


def storage_url(folder: Path, storage: str | None) -> str:
    return (
        storage
        or sql.URL.create(
            "sqlite", database=str(folder.resolve() / DATABASE_FILE)
        ).render_as_string()
    )


@contextmanager
def open_store(url: str, name: str) -> Iterator["Store"]:
    """The study `name` at `url`. Database failures inside the block become plain messages."""
    try:
        engine = sql.create_engine(url)
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(
            "--storage: expected a SQLAlchemy URL, such as sqlite:///study.db"
        ) from None
    except ImportError as error:
        raise InputError(
            f"--storage: this database needs a driver; pip install {error.name}"
        ) from None
    if engine.dialect.name == "sqlite" and engine.url.database in (None, "", ":memory:"):
        raise InputError("--storage: a database in memory would lose the study; name a file")
    try:
        yield Store(engine, name)
    except sql.exc.IntegrityError:
        raise MetaOptError(f"another run is writing the study '{name}' to this database") from None
    except sql.exc.DBAPIError as error:
        raise MetaOptError(
            f"{engine.url.database}: {str(error.orig).strip().splitlines()[0]}"
        ) from None
    finally:
        engine.dispose()


class Store:
    def __init__(self, engine: sql.Engine, name: str) -> None:
        self._engine, self.name = engine, name

    def optuna_name(self, kind: str) -> str:
        return f"{self.name}-{kind}"

    def study(self) -> Study:
        stored = self._stored()
        if stored is None:
            raise InputError(f"{self._engine.url.database} holds no study named '{self.name}'")
        return stored[0]

    def _stored(self) -> tuple[Study, str] | None:
        """The study's settings and its model's hash, if it has begun."""
        if not sql.inspect(self._engine).has_table(_STUDIES.name):
            return None
        with self._engine.connect() as connection:
            row = connection.execute(_STUDIES.select().where(_STUDIES.c.name == self.name)).first()
        if row is None:
            return None
        check_format(Path(str(self._engine.url.database)), row.format_version, FORMAT_VERSION)
        return Study.of(json.loads(row.settings)), row.model_sha256

    def check(self, study: Study) -> None:
        """Refuse a database that cannot be reached, or holds another study of this name."""
        if stored := self._stored():
            message = f"the database holds a different '{self.name}'; {_ADVICE}"
            refuse_changes(stored[0], study, message)

    def inputs(self) -> Arrays:
        """What the study read from other files when it began."""
        return dict(next(iter(list(self.batches(INPUTS))), {}))

    def begin(
        self, study: Study, model_sha256: str, inputs: Arrays, objectives: Sequence[Objective]
    ) -> None:
        """Prepare for `add`. A stored study must be the same one, on the same model and inputs."""
        self.check(study)
        if stored := self._stored():
            if stored[1] != model_sha256:
                raise InputError(f"the model has changed since this study began; {_ADVICE}")
            if not all(np.array_equal(each, inputs[key]) for key, each in self.inputs().items()):
                raise InputError(
                    f"a target or recipe file has changed since this study began; {_ADVICE}"
                )
        if self._engine.dialect.name == "sqlite":
            with self._engine.connect() as connection:  # lets the dashboard read during a run
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        storage = optuna.storages.RDBStorage(self._engine.url.render_as_string(hide_password=False))
        try:
            _METADATA.create_all(self._engine)
            with self._engine.begin() as connection:
                self._optuna = OptunaTables(connection)
                if not stored:
                    self._claim(
                        connection, study, model_sha256, optuna.get_all_study_names(storage)
                    )
                    self._insert(connection, (INPUTS, 0, 0), inputs)
            for kind in study.trial_kinds:
                self._create_optuna_study(storage, kind, objectives)
        finally:
            storage.remove_session()
            storage.engine.dispose()

    def _claim(
        self, connection: sql.Connection, study: Study, model_sha256: str, taken: list[str]
    ) -> None:
        if set(map(self.optuna_name, study.trial_kinds)) & set(taken):
            raise InputError(
                f"the database has other Optuna studies named after '{self.name}'; use another name"
            )
        row = (self.name, FORMAT_VERSION, __version__, study.model_dump_json(), model_sha256)
        connection.execute(_STUDIES.insert().values(row))

    def _create_optuna_study(
        self, storage: optuna.storages.RDBStorage, kind: str, objectives: Sequence[Objective]
    ) -> None:
        sense = optuna.study.StudyDirection
        directions = [sense.MAXIMIZE if each.maximise else sense.MINIMIZE for each in objectives]
        study = create_quietly(
            storage=storage,
            study_name=self.optuna_name(kind),
            directions=directions,
            load_if_exists=True,
        )
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            study.set_metric_names([f"{kind}_{each.name}" for each in objectives])

    def batches(self, kind: str, round_number: int | None = None) -> Iterator[Arrays]:
        """The stored batches in order: of one round, or of all."""
        query = sql.select(_BATCHES.c.arrays).where(
            _BATCHES.c.study == self.name, _BATCHES.c.kind == kind
        )
        if round_number is not None:
            query = query.where(_BATCHES.c.round == round_number)
        with self._engine.connect() as connection:
            for blob in connection.scalars(query.order_by(_BATCHES.c.round, _BATCHES.c.number)):
                yield np.load(io.BytesIO(blob), allow_pickle=False)

    def _insert(
        self, connection: sql.Connection, key: tuple[str, int, int], arrays: Arrays
    ) -> None:
        blob = io.BytesIO()
        np.savez_compressed(blob, allow_pickle=False, **arrays)
        connection.execute(_BATCHES.insert().values((self.name, *key, blob.getvalue())))

    def add(
        self,
        key: tuple[str, int, int],
        arrays: Arrays,
        distributions: Mapping[str, BaseDistribution],
        trials: Sequence[Trial],
        started: datetime,
    ) -> None:
        """Commit the batch (kind, round, number) and its Optuna trials in one transaction."""
        with self._engine.begin() as connection:
            self._insert(connection, key, arrays)
            self._optuna.insert(
                connection, self.optuna_name(key[0]), distributions, trials, started
            )
