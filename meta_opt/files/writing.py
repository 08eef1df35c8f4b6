"""Replacing and removing files, under one rule.

A file is replaced only if it is empty, already has the same bytes, or is our own unchanged output;
and a command never replaces a file that it reads. External a command, a Python program may also
write back a single file that it has read.
"""

import itertools
import os
import stat
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from meta_opt.errors import InputError, InputWarning
from meta_opt.files.reading import is_command_input, is_program_input
from meta_opt.files.record import RECORD_FILE, Entry, Record, file_hash
from meta_opt.files.scratch import new_scratch, sweep_scratch

EARLIER_FOLDER = "earlier-release"
_LOCK_FILES = (".lock", ".meta-opt.lock")
_MOST_NAMED = 12  # in one warning
_IS_INPUT = "is an input of this command; choose another name for the output"
_ADVICE = "move or delete it, or choose another name for the output"


@dataclass
class _Output:
    """A folder that is being filled."""

    folder: Path
    earlier_files: Callable[[], Iterable[Path]] | None
    kept: dict[Path, None] = field(default_factory=dict)
    has_moved_aside: bool = False


_outputs = ContextVar[tuple[_Output, ...]]("outputs", default=())


def _located(path: Path) -> Path:
    """One spelling for each place. A link at its end stays a link."""
    return Path(os.path.realpath(path.parent), path.name)


def _output_of(place: Path) -> _Output | None:
    return next((each for each in _outputs.get() if place.is_relative_to(each.folder)), None)


def _records(place: Path) -> list[Record]:
    """Those that may list a file. The first that can be written takes new entries."""
    if output := _output_of(place):
        if earlier_files := output.earlier_files:
            output.earlier_files = None
            inherit(earlier_files())
        return [Record.inside(output.folder)]
    return [Record.in_cache(place.parent), *map(Record.inside, place.parents)]


def _entries(path: Path) -> set[Entry]:
    place = _located(path)
    return set[Entry]().union(*(record.entries(place) for record in _records(place)))


def _add(entries: list[tuple[Path, Entry]]) -> None:
    """For files that share a record. It lies beside them if the cache cannot be written."""
    entries = [(_located(path), entry) for path, entry in entries]
    first, *others = _records(entries[0][0])
    try:
        first.add(entries)
    except OSError:
        if not others:
            raise
        others[0].add(entries)


def _objection(path: Path) -> str | None:
    """Why other bytes may not take the place of `path`, if they may not."""
    try:
        status = path.lstat()
    except FileNotFoundError, NotADirectoryError:
        return None
    if path.exists() and is_command_input(path.stat()):
        return _IS_INPUT
    if path.is_dir():
        return "is a folder; name a file"
    if not stat.S_ISREG(status.st_mode):
        return "is a link or a device; name a plain file"
    if not status.st_size:
        return None
    if not (entries := _entries(path)):
        return f"exists, and meta-opt has no record of writing it; {_ADVICE}"
    if file_hash(path) not in {each.sha256 for each in entries}:
        return f"has changed since meta-opt wrote it; {_ADVICE}"
    return None


def is_recorded(path: Path) -> bool:
    """Whether we have ever written a file of this name, whatever it holds now."""
    return bool(_entries(path))


def is_own(path: Path) -> bool:
    """Whether `path` is our own unchanged output, and no input of the running command."""
    return path.is_file() and is_recorded(path) and not _objection(path)


def check_replaceable(*paths: Path) -> None:
    """Raise `InputError` for the first of `paths` that exists and may not be replaced.

    Call it before costly work.
    """
    for path in paths:
        if objection := _objection(path):
            raise InputError(f"{path}: {objection}")


def check_together(*paths: Path) -> None:
    """`check_replaceable`, before the first of several files that belong together.

    In an `output_folder` it refuses none, since there each is kept or written on its own.
    """
    check_replaceable(*(path for path in paths if not _output_of(_located(path))))


def check_writable(*paths: Path) -> None:
    """`check_replaceable`, which also refuses a file whose folder is missing or read-only."""
    for path in paths:
        check_replaceable(path)
        _scratch_for(path).unlink()


def _scratch_for(path: Path) -> Path:
    try:
        return new_scratch(path.absolute().parent)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` on success, so that a kill leaves no half-written file.

    Raises `InputError` if the rule forbids it. In an `output_folder`, that file is kept instead.
    """
    scratch = _scratch_for(path)
    try:
        yield scratch
        _put(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _put(scratch: Path, path: Path) -> None:
    entry = Entry(file_hash(scratch))
    if not os.path.lexists(path) or _make_way(path, entry, scratch.stat().st_size):
        _add([(path, entry)])  # first, so that after a kill both the old and the new are known
        scratch.replace(path)


def _make_way(path: Path, new: Entry, size: int) -> bool:
    """Apply the rule to an existing file. Returns whether `new` is to take its place."""
    objection, output = _objection(path), _output_of(_located(path))
    is_same = path.is_file() and path.stat().st_size == size and file_hash(path) == new.sha256
    if is_same and (output or objection != _IS_INPUT):
        if _is_plain(path) and new not in _entries(path):
            _add([(path, new)])
        return False
    if objection and output:
        output.kept[path] = None
        return False
    if objection and not (_is_plain(path) and is_program_input(path.stat())):
        raise InputError(f"{path}: {objection}")
    _move_aside_if_inherited(path)
    return True


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, as `replacing` does."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_bytes(path: Path, data: bytes) -> None:
    """Write `data`, as `replacing` does."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def inherit(paths: Iterable[Path], keep_copy: bool = True) -> None:
    """Take over files of one folder that the caller knows for our output, though no record does.

    Those that are missing or already recorded are passed over. The others may hold edits, so they
    move into `EARLIER_FOLDER` when they are replaced or removed. Without `keep_copy` they do not,
    which suits a file whose whole content goes into its successor.
    """
    if unknown := [each for each in paths if _is_plain(each) and not is_recorded(each)]:
        _add([(each, Entry(file_hash(each), keep_copy)) for each in unknown])


def _move_aside_if_inherited(path: Path) -> None:
    entries = _entries(path)
    if not any(each.inherited for each in entries) or Entry(file_hash(path)) in entries:
        return
    place = _located(path)
    output = _output_of(place)
    folder = output.folder if output else place.parent
    aside = folder / EARLIER_FOLDER / place.relative_to(folder)
    names = (aside.with_stem(f"{aside.stem}-{k}") if k else aside for k in itertools.count())
    aside.parent.mkdir(parents=True, exist_ok=True)
    path.rename(next(each for each in names if not os.path.lexists(each)))
    if output:
        output.has_moved_aside = True


def remove_own(*paths: Path) -> list[Path]:
    """Remove our own unchanged files among `paths` and under them, and folders that this empties.

    Links are not followed. Returns what stays: the user's files, edited ones, and inputs.
    """
    left = []
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            sweep_scratch(path)
            for each in sorted(path.iterdir()):
                if each.is_dir() and not any(each.iterdir()):
                    left.append(each)
                elif not _is_bookkeeping(each):
                    left += remove_own(each)
            if all(map(_is_bookkeeping, rest := list(path.iterdir()))):
                for each in rest:
                    each.unlink(missing_ok=True)
                with suppress(OSError):  # another process has just put a file there
                    path.rmdir()
        elif is_own(path):
            _move_aside_if_inherited(path)
            path.unlink(missing_ok=True)
        elif os.path.lexists(path):
            left.append(path)
    return left


def _is_bookkeeping(path: Path) -> bool:
    return path.name == RECORD_FILE or (path.name in _LOCK_FILES and _is_empty_file(path))


def _is_empty_file(path: Path) -> bool:
    return _is_plain(path) and not path.stat().st_size


@contextmanager
def output_folder(
    folder: Path, earlier_files: Callable[[], Iterable[Path]] | None = None
) -> Iterator[bool]:
    """Fill a folder that carries its own record. Nothing is created until a file is written.

    A file in it that may not be replaced is kept, and one `InputWarning` at the end names them all.
    `earlier_files` lists what to `inherit` before the first change. Yields whether `folder` is a
    whole output: inside another that is being filled, it is only a part of that one.
    """
    place = Path(os.path.realpath(folder))
    if outer := _output_of(place):
        outer.earlier_files = outer.earlier_files or earlier_files
        yield False
        return
    output = _Output(place, earlier_files)
    token = _outputs.set((*_outputs.get(), output))
    try:
        yield True
    finally:
        _outputs.reset(token)
    if output.has_moved_aside:
        _warn(
            f"{folder} had no record of its files, so those that were renewed have moved to "
            f"{folder / EARLIER_FOLDER}; delete that folder unless you had edited them"
        )
    if kept := list(map(str, output.kept)):
        more = f" and {len(kept) - _MOST_NAMED} more" * (len(kept) > _MOST_NAMED)
        _warn(
            f"kept as edited or given, and not written again: {', '.join(kept[:_MOST_NAMED])}"
            f"{more}; move a file away to have it written"
        )


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


@contextmanager
def sole_writer(folder: Path, wait: bool = False) -> Iterator[None]:
    """Create an `output_folder` and hold it against a second run. The lock ends with the process.

    Raises `InputError` if it cannot be written, or if another run holds it and we do not `wait`.
    """
    from filelock import FileLock, Timeout

    usual, spare = (folder / name for name in _LOCK_FILES)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_users = os.path.lexists(usual) and not _is_empty_file(usual)  # locking would empty it
        lock = FileLock(spare if is_users else usual).acquire(blocking=wait)
    except Timeout:
        raise InputError(f"{folder}: another meta-opt run is writing here") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{folder}: the folder cannot be written ({cause})") from None
    with lock, output_folder(folder):
        yield
