"""Reaching a database: its URL, its failures as plain messages, and locks between processes."""

import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import optuna
import psutil
import sqlalchemy as sql

from meta_opt.errors import InputError, MetaOptError

DATABASE_FILE = "study.db"
_DAMAGED = "; restore a copy of it, or use another --out"
_SCHEMA_LOCK = zlib.crc32(b"meta-opt")
# The server frees a vanished machine's locks after about a minute, not after hours.
_KEEPALIVES = {"idle": 30, "interval": 10, "count": 3}
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "davfs", "9p", "vboxsf", "virtiofs"),
    *("lustre", "gpfs", "beegfs", "ceph", "gluster", "panfs", "wekafs", "fuse."),
)
_WAL_BYTE, _WAL_VERSION = 18, b"\x02"  # in the header of a SQLite file


def storage_url(folder: Path, storage: str | None) -> str:
    """The SQLAlchemy URL of a study's database, which Optuna can open too.

    Args:
        folder: The study's output folder.
        storage: The URL that the study ran with, or None for the folder's own database.
    """
    try:
        own = sql.URL.create("sqlite", database=str(folder.resolve() / DATABASE_FILE))
        url = sql.make_url(storage or own)
    except sql.exc.ArgumentError, ValueError:
        return str(storage)  # `connected` says what is wrong with it
    if url.get_backend_name() == "sqlite" and _is_stuck_in_wal(file := Path(url.database or "")):
        fixed = url.set(database=file.resolve().as_uri(), query={"immutable": "1", "uri": "true"})
        return fixed.render_as_string()
    return storage or url.render_as_string()


def _is_stuck_in_wal(file: Path) -> bool:
    """Whether SQLite would need to make a log beside `file` just to read it, and could not."""
    is_writable = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    if is_writable or not file.is_file() or Path(f"{file}-wal").exists():
        return False
    with file.open("rb") as stream:
        return stream.read(_WAL_BYTE + 1)[_WAL_BYTE:] == _WAL_VERSION


def allow_readers(engine: sql.Engine) -> None:
    """Let a dashboard read a SQLite database without holding up the run that writes it.

    The database is in WAL mode until `engine` is disposed of, and then becomes a plain file again,
    which opens in a read-only folder. WAL needs memory that all readers share, so a database on a
    network drive keeps SQLite's ordinary journal. Other kinds of database are left as they are.
    """
    if engine.dialect.name != "sqlite":
        return
    mode = "DELETE" if _is_on_network(Path(str(engine.url.database)).resolve()) else "WAL"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"PRAGMA journal_mode={mode}")
    sql.event.listen(engine, "engine_disposed", _leave_wal, once=True)


def _leave_wal(engine: sql.Engine) -> None:
    """SQLite refuses while a dashboard has the database open. `storage_url` allows for that."""
    uri = f"{Path(str(engine.url.database)).resolve().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, timeout=0, uri=True)) as database:
        database.execute("PRAGMA journal_mode=DELETE")


def _is_on_network(file: Path) -> bool:
    mounts = [m for m in psutil.disk_partitions(all=True) if file.is_relative_to(m.mountpoint)]
    if not mounts:
        return file.drive.startswith("\\\\")  # a Windows share
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))  # the last one shows
    return mount.fstype.startswith(_NETWORK_FILE_SYSTEMS) or "remote" in mount.opts.split(",")


def check_own_database(folder: Path) -> None:
    """Refuse an output folder whose ``study.db`` is the user's, before a run adds to it.

    Raises:
        InputError: If the file holds tables or Optuna studies, and none of meta-opt's.
    """
    if not (file := folder / DATABASE_FILE).is_file():
        return
    with connected(storage_url(folder, None), "") as engine, engine.connect() as connection:
        tables = sql.inspect(connection).get_table_names()
        if not tables or "meta_opt_studies" in tables:
            return
        # A run that was killed as it began leaves Optuna's tables, empty.
        if "studies" not in tables or connection.exec_driver_sql("SELECT 1 FROM studies").first():
            raise InputError(f"{file} is not meta-opt's, and is left as it is; use another --out")


def _engine(text: str) -> sql.Engine:
    """No message repeats the URL, which may hold a password."""
    try:
        url = sql.make_url(text)
        if url.get_backend_name() != "sqlite" and text.split(":", 2)[-1].count("@") > 1:
            raise InputError("--storage: write an @ in a password as %40")
        engine = sql.create_engine(url)
    except InputError:
        raise
    except sql.exc.ArgumentError, ValueError:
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
        elif "readonly" in text:
            text, advice = "the study is read-only", "; copy its folder to where you can write"
        elif "unable to open" in text and Path(f"{engine.url.database}-wal").exists():
            advice = "; its run was cut short, so copy the whole folder to where you can write"
        raise MetaOptError(f"{engine.url.database or '--storage'}: {text}{advice}") from None
    except zipfile.BadZipFile, zlib.error:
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
