"""Reaching a database: its URL, its failures as plain messages, and locks between processes."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import optuna
import sqlalchemy as sql

from meta_opt.errors import InputError, MetaOptError

DATABASE_FILE = "study.db"
_DAMAGED = "; restore a copy of it, or use another --out"
_SCHEMA_LOCK = zlib.crc32(b"meta-opt")
# The server frees a vanished machine's locks after about a minute, not after hours.
_KEEPALIVES = {"idle": 30, "interval": 10, "count": 3}


def storage_url(folder: Path, storage: str | None) -> str:
    database = str(folder.resolve() / DATABASE_FILE)
    return storage or sql.URL.create("sqlite", database=database).render_as_string()


def _engine(text: str) -> sql.Engine:
    """No message repeats the URL, which may hold a password."""
    try:
        url = sql.make_url(text)
        if url.get_backend_name() != "sqlite" and text.split(":", 2)[-1].count("@") > 1:
            raise InputError("--storage: write an @ in a password as %40")
        engine = sql.create_engine(url)
    except InputError:
        raise
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(
            "--storage: expected a SQLAlchemy URL, such as sqlite:///study.db or "
            "postgresql://USER@HOST/DATABASE"
        ) from None
    except ImportError as error:
        fix = f"pip install {error.name}"
        if error.name == "psycopg":
            fix = "install meta-opt with its extra [postgresql]"
        raise InputError(f"--storage: this database needs a driver; {fix}") from None
    if engine.dialect.name == "sqlite" and url.database in (None, "", ":memory:"):
        raise InputError("--storage: a database in memory would lose the study; name a file")
    return engine


@contextmanager
def connected(url: str, name: str) -> Iterator[sql.Engine]:
    """Database failures inside the block become plain messages about the study `name`."""
    engine = _engine(url)
    try:
        yield engine
    except sql.exc.IntegrityError:
        raise being_written(name) from None
    except (sql.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        text = str(cause).strip().splitlines()[0]
        advice = "; make room, and the same command resumes" * ("disk" in text or "space" in text)
        if "malformed" in text or "not a database" in text:
            text, advice = "the database is cut short or damaged", _DAMAGED
        raise MetaOptError(f"{engine.url.database or '--storage'}: {text}{advice}") from None
    except (zipfile.BadZipFile, zlib.error):
        raise MetaOptError(f"{engine.url.database}: a stored batch is damaged{_DAMAGED}") from None
    finally:
        engine.dispose()


def being_written(name: str) -> MetaOptError:
    return MetaOptError(f"another run is writing the study '{name}' to this database")


class Locks:
    """PostgreSQL's advisory locks, which end with the process that holds them.

    Other databases grant every lock. There, the batches' primary key stops a second writer.
    """

    def __init__(self, engine: sql.Engine, study_name: str) -> None:
        self._engine, self._study = engine, zlib.crc32(study_name.encode()) >> 1
        self.are_real = engine.dialect.name == "postgresql"

    @cached_property
    def _connection(self) -> sql.Connection:
        connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        for key, value in _KEEPALIVES.items():
            connection.exec_driver_sql(f"SET tcp_keepalives_{key} = {value}")
        return connection

    def _call(self, action: str, *keys: int) -> bool:
        kind = sql.Integer if len(keys) == 2 else sql.BigInteger
        call = getattr(sql.func, f"pg_{action}")(*(sql.cast(key, kind) for key in keys))
        return not self.are_real or bool(self._connection.scalar(sql.select(call)))

    def claim(self, key: int) -> bool:
        return self._call("try_advisory_lock", self._study, key)

    def release(self, key: int) -> None:
        self._call("advisory_unlock", self._study, key)

    @contextmanager
    def creating_tables(self) -> Iterator[None]:
        self._call("advisory_lock", _SCHEMA_LOCK)
        yield
        self._call("advisory_unlock", _SCHEMA_LOCK)

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.invalidate()
            self._connection.close()
