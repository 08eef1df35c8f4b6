"""One relational database holds a study: Optuna's tables to browse, and ours with everything.

`docs/formats.md` describes our two tables.
"""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import sqlalchemy as sql

from meta_opt import __version__
from meta_opt.errors import InputError
from meta_opt.files import check_format
from meta_opt.problems.base import Objective
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import Locks, allow_readers, connected
from meta_opt.study.storage.optuna_tables import OptunaWriter, Tables, optuna_tables
from meta_opt.study.storage.publishing import Published

FORMAT_VERSION = 6
LEARNT, INPUTS, OUTGROWN = "learnt", "inputs", "outgrown"
FINISHED = "finished"
SPREAD, SOLVED, CHECKED = "spread", "solved", "checked"
"""Kinds of batch that hold no trials."""
_MARKS_ITS_END = 6  # the first format that does
_ADVICE = "use another --out, or with --storage another name"
_WORTH_COMPRESSING = 0.2  # the share of a batch's bytes that are not real numbers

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
Key = tuple[str, int, int]
"""A batch's kind, round and number."""


class Setup(NamedTuple):
    """A study that is ready to begin."""

    model_sha256: str
    inputs: Arrays
    """What the study read from other files, which its database keeps."""
    objectives: Mapping[str, Sequence[Objective]]
    """Of each kind of trial."""
    work: Callable[[Store], None]
    """Does whatever the store does not hold yet."""


@contextmanager
def open_store(url: str, name: str) -> Iterator[Store]:
    """The study `name` at `url`. Database failures inside the block become plain messages."""
    with connected(url, name) as engine, closing(Locks(engine, name)) as locks:
        yield Store(engine, name, locks)


class Store:
    def __init__(self, engine: sql.Engine, name: str, locks: Locks) -> None:
        self._engine, self.name, self.locks = engine, name, locks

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
        return Study.of(json.loads(row.settings)).as_stored(), row.model_sha256

    def history(self) -> list[Any]:
        """The study's settings before each raise of its budget, and then as they are."""
        earlier = (json.loads(batch["settings"].item()) for batch in self.batches(OUTGROWN))
        return [*(Study.of(each).as_stored() for each in earlier), self.study()]

    def is_finished(self) -> bool | None:
        """Whether the study has run to the end of its budget. None if its format does not say."""
        query = sql.select(_STUDIES.c.format_version).where(_STUDIES.c.name == self.name)
        with self._engine.connect() as connection:
            if connection.execute(query).scalar_one() < _MARKS_ITS_END:
                return None
        return bool(self.keys(FINISHED, len(self.keys(OUTGROWN))))

    def finish(self) -> None:
        """Record that the study has run to its end. Processes that share it may each do so."""
        if not self.is_finished():
            with suppress(sql.exc.IntegrityError):
                self.add((FINISHED, len(self.keys(OUTGROWN)), 0), {})

    def check(self, study: Study) -> None:
        """Refuse a database that cannot be reached, or holds another study of this name."""
        if stored := self._stored():
            study.refuse_unless_grown(
                stored[0], f"the database holds a different '{self.name}'; {_ADVICE}"
            )

    def inputs(self) -> Arrays:
        """What the study read from other files when it began."""
        return dict(next(self.batches(INPUTS), {}))

    def begin(self, study: Study, setup: Setup) -> None:
        """Prepare for `add`. A stored study must be the same one, on the same model and inputs."""
        model_sha256, inputs, objectives, _ = setup
        with self.locks.creating_tables():
            self.check(study)
            if stored := self._stored():
                if stored[1] != model_sha256:
                    raise InputError(f"the model has changed since this study began; {_ADVICE}")
                if not all(np.array_equal(v, inputs.get(k, ())) for k, v in self.inputs().items()):
                    raise InputError(
                        f"a pair, target, recipe or code file has changed since this study began; "
                        f"{_ADVICE}"
                    )
            allow_readers(self._engine)
            url = self._engine.url.render_as_string(hide_password=False)
            storage = optuna.storages.RDBStorage(url)
            try:
                _METADATA.create_all(self._engine)
                if stored:
                    self._update(stored[0], study)
                else:
                    self._claim(study, setup, optuna.get_all_study_names(storage))
                is_finished = bool(self.is_finished())
                for kind, each in objectives.items():
                    self._open_optuna_study(Published(kind, {}, [], each).with_status(is_finished))
            finally:
                storage.remove_session()
                storage.engine.dispose()

    def _claim(self, study: Study, setup: Setup, taken: list[str]) -> None:
        model_sha256, inputs, objectives, _ = setup
        if set(map(self.optuna_name, objectives)) & set(taken):
            raise InputError(
                f"the database has other Optuna studies named after '{self.name}'; use another name"
            )
        row = (self.name, FORMAT_VERSION, __version__, study.model_dump_json(), model_sha256)
        with self._engine.begin() as connection:
            connection.execute(_STUDIES.insert().values(row))
            self._insert(connection, (INPUTS, 0, 0), inputs)

    def _update(self, stored: Study, study: Study) -> None:
        """Record a raised budget. An older format becomes this one, since our rows follow."""
        raises = len(self.keys(OUTGROWN))
        row = {"format_version": FORMAT_VERSION, "settings": study.model_dump_json()}
        with self._engine.begin() as connection:
            connection.execute(_STUDIES.update().where(_STUDIES.c.name == self.name).values(row))
            if stored.model_dump() != study.model_dump():
                arrays = {"settings": np.array(stored.model_dump_json())}
                self._insert(connection, (OUTGROWN, raises, 0), arrays)

    @cached_property
    def _optuna_tables(self) -> Tables:
        with self._engine.connect() as connection:
            return optuna_tables(connection)

    @contextmanager
    def _writing(self, published: Published) -> Iterator[tuple[sql.Connection, OptunaWriter]]:
        tables = self._optuna_tables
        with self._engine.begin() as connection:
            yield connection, OptunaWriter(connection, tables, self.name, published)

    def _open_optuna_study(self, published: Published) -> None:
        with self._writing(published) as (_, writer):
            writer.head()

    def publish(self, published: Published, keeps_others: bool = False) -> None:
        """Make `published` the whole of its Optuna study, which is created if it is missing.

        Users' notes and trials stay. With `keeps_others`, so do trials that a run has just added.
        """
        with self._writing(published) as (_, writer):
            writer.replace(keeps_others)

    def keys(self, kind: str, round_number: int | None = None) -> list[Key]:
        """Of the stored batches, in order: of one round, or of all."""
        columns = (_BATCHES.c.kind, _BATCHES.c.round, _BATCHES.c.number)
        query = sql.select(*columns).where(_BATCHES.c.study == self.name, columns[0] == kind)
        if round_number is not None:
            query = query.where(_BATCHES.c.round == round_number)
        with self._engine.connect() as connection:
            return [tuple(row) for row in connection.execute(query.order_by(*columns))]

    def batch(self, key: Key) -> Arrays:
        place = zip(_BATCHES.primary_key, (self.name, *key), strict=True)
        query = sql.select(_BATCHES.c.arrays).where(*(column == each for column, each in place))
        with self._engine.connect() as connection:
            blob = connection.execute(query).scalar_one()
        with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
            return dict(arrays)

    def batches(self, kind: str, round_number: int | None = None) -> Iterator[Arrays]:
        """One at a time, so that neither memory nor a transaction lasts."""
        return map(self.batch, self.keys(kind, round_number))

    def _insert(self, connection: sql.Connection, key: Key, arrays: Arrays) -> None:
        blob, sizes = io.BytesIO(), [(a.nbytes, a.dtype.kind in "fc") for a in arrays.values()]
        plain = sum(size for size, is_real in sizes if not is_real)
        is_worth = plain > _WORTH_COMPRESSING * sum(size for size, _ in sizes)
        (np.savez_compressed if is_worth else np.savez)(blob, allow_pickle=False, **arrays)
        connection.execute(_BATCHES.insert().values((self.name, *key, blob.getvalue())))

    def set_aside(self, kind: str, round_number: int) -> None:
        """Keep a round's batches under another kind, so that the round can begin again."""
        aside, table = f"{kind}-old", _BATCHES
        moved = {"kind": aside, "number": table.c.number + len(self.keys(aside, round_number))}
        rows = (table.c.study == self.name, table.c.kind == kind, table.c.round == round_number)
        with self._engine.begin() as connection:
            connection.execute(table.update().where(*rows).values(moved))

    def add(
        self,
        key: Key,
        arrays: Arrays,
        published: Published | None = None,
        started: datetime | None = None,
    ) -> None:
        """Commit a batch and its Optuna trials in one transaction."""
        if not (published and published.trials):
            with self._engine.begin() as connection:
                self._insert(connection, key, arrays)
            return
        with self._writing(published) as (connection, writer):
            self._insert(connection, key, arrays)
            writer.add(started or datetime.now(UTC))
