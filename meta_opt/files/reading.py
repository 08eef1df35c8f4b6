"""Reading users' files within a size limit, and remembering which ones were read."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from meta_opt.errors import InputError

_ENCODINGS = ["utf_8", "cp1252", "utf_16"]  # by preference, where several can read a file
_Identity = tuple[int, int, int, int]

_command_inputs = ContextVar[set[_Identity] | None]("command_inputs", default=None)
_program_inputs = set[_Identity]()
"""What a Python program has read, outside any command."""


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """A command's duration: a file that is read in it is not replaced or removed in it.

    What a nested block reads is forgotten at that block's end.
    """
    token = _command_inputs.set(set())
    try:
        yield
    finally:
        _command_inputs.reset(token)


def _identity(status: os.stat_result) -> _Identity:
    """The same under every name and link. The time tells apart files that reuse an inode."""
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def is_command_input(status: os.stat_result) -> bool:
    return _identity(status) in (_command_inputs.get() or ())


def is_program_input(status: os.stat_result) -> bool:
    return _command_inputs.get() is None and _identity(status) in _program_inputs


def check_size(path: Path, max_bytes: int) -> None:
    """Every reader's first step. Notes `path` as an input, and raises `InputError` if too large."""
    status, inputs = path.stat(), _command_inputs.get()
    (_program_inputs if inputs is None else inputs).add(_identity(status))
    if status.st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB")


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ended by a newline.

    Raises `InputError` for a file that is larger than `max_bytes`, or is not text.
    """
    from charset_normalizer import from_bytes

    check_size(path, max_bytes)
    readings = from_bytes(
        path.read_bytes(),
        cp_isolation=_ENCODINGS,
        threshold=10,  # tables of numbers and symbols look like noise to its test for prose
        preemptive_behaviour=False,
    )
    text = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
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


def is_file(word: Path | str) -> bool:
    """Unlike `Path.is_file`, for any text, even one too long to be a name."""
    return os.path.isfile(word)  # noqa: PTH113
