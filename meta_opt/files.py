"""Reading users' files within a size limit, replacing ours safely, and finding bundled ones."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meta_opt.errors import InputError


def check_size(path: Path, max_bytes: int) -> None:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB")


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ended by a newline.

    Raises `InputError` for a file that is larger than `max_bytes`, or is not text.
    """
    from charset_normalizer import from_bytes

    check_size(path, max_bytes)
    text = from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=10,  # tables of numbers and symbols look like noise to its test for prose
        preemptive_behaviour=False,
    ).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252")
    return io.StringIO(str(text), newline=None).read()


def check_format(path: Path, found: object, latest: int) -> int:
    """The version that a file states, unless it comes from a later release."""
    if str(found) not in map(str, range(1, latest + 1)):
        raise InputError(
            f"{path}: format version {found}, but this release reads up to {latest}; "
            "upgrade meta-opt"
        )
    return int(str(found))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` on success, so that a kill leaves no half-written file."""
    scratch = path.with_name(f"{path.name}.partial")
    try:
        scratch.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


@contextmanager
def sole_writer(folder: Path, wait: bool = False) -> Iterator[None]:
    """Create `folder` and hold it against a second run. The lock ends with the process."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=wait)
    except Timeout:
        raise InputError(f"{folder}: another meta-opt run is writing here") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{folder}: the folder cannot be written ({cause})") from None
    with lock:
        yield


def is_file(word: Path | str) -> bool:
    """Unlike `Path.is_file`, for any text, even one too long to be a name."""
    return os.path.isfile(word)  # noqa: PTH113


def check_writable(path: Path) -> None:
    """Refuse, before the work that would fill it, a file that cannot be written."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("META_OPT_CACHE") or user_cache_path("meta-opt")).resolve()


def bundled(folder: str) -> Path:
    """`studies` or `surrogates`: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
