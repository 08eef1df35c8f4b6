"""The record of what we wrote: names and hashes. `docs/formats.md` describes it.

It is only ever appended to, so it needs no lock, and a kill can spoil no more than its last line.
A line that is lost makes a file count as the user's, which is the safe side.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from meta_opt.files.places import cache_folder

RECORD_FILE, RECORD_VERSION = ".meta-opt-files.jsonl", 1


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Entry(NamedTuple):
    """One content that a file has had from us."""

    sha256: str
    inherited: bool = False
    """Found in the output of a release that kept no record, so it may hold a user's edits."""


class Record(NamedTuple):
    """The `file` that lists what we wrote under `folder`. All paths are resolved."""

    file: Path
    folder: Path

    @classmethod
    def inside(cls, folder: Path) -> Record:
        return cls(folder / RECORD_FILE, folder)

    @classmethod
    def in_cache(cls, folder: Path) -> Record:
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
        return cls(cache_folder() / "written" / f"{name}.jsonl", folder)

    def entries(self, path: Path) -> set[Entry]:
        return _reader(self.file).read().get(self._name(path), set())

    def add(self, entries: Iterable[tuple[Path, Entry]]) -> None:
        """Append in one write. Raises `OSError` if the record cannot be written."""
        text = "".join(
            json.dumps({"version": RECORD_VERSION, "name": self._name(path), **entry._asdict()})
            + "\n"
            for path, entry in entries
        )
        if not self.file.exists():
            self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            is_torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * is_torn + text.encode())

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


@dataclass
class _Reader:
    """Parses each line once, so that a look-up stays quick in a record of many files."""

    file: Path
    _entries: dict[str, set[Entry]] = field(default_factory=dict)
    _last_line: tuple[int, bytes] = (0, b"")
    """Where it begins, and its bytes."""

    def read(self) -> dict[str, set[Entry]]:
        start, last = self._last_line
        try:
            with self.file.open("rb") as file:
                file.seek(start)
                if file.read(len(last)) != last:  # another file has taken its place
                    self._entries, start, last = {}, file.seek(0), b""
                lines = [line for line in file if line.endswith(b"\n")]
        except OSError:
            return {}
        for line in lines:
            start, last = start + len(last), line
            with suppress(ValueError, TypeError, KeyError):
                found = json.loads(line)
                if found["version"] == RECORD_VERSION:
                    entry = Entry(found["sha256"], found["inherited"])
                    self._entries.setdefault(found["name"], set()).add(entry)
        self._last_line = start, last
        return self._entries


_reader = lru_cache(maxsize=64)(_Reader)
