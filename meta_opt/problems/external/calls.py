"""Calls of a user's command or function: several at once, and none of them twice."""

import hashlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from meta_opt.errors import EvaluationError, InputError, did_you_mean
from meta_opt.files import cache_folder, is_file, replacing
from meta_opt.problems.external.settings import External
from meta_opt.user_code import code_file, code_hash, load_callable
from meta_opt.workers.external import OUTPUT_FILE, Calls

_SCRIPTS = {".py", ".sh", ".m", ".jl", ".r", ".lua", ".bas", ".vbs", ".bat", ".ps1"}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_POLL_S = 0.02


class Caller:
    """Calls a user's command or function, and keeps the results in the cache.

    Make it before any long work: it raises `InputError` if the code cannot be found.
    """

    def __init__(self, settings: External, key: str, placeholders: Collection[str]) -> None:
        self.settings, self._failures = settings, dict[str, str]()
        digests = [
            settings.model_dump_json(
                include={"options", "output", "version", "trace", "gap_mm", "columns"}
            )
        ]
        try:
            if name := settings.function:
                load_callable(name)
                digests += [code_hash(name), name.rpartition(":")[2]]
                file = code_file(name)
                self._function = (
                    str(Path(file).resolve()) + name.removeprefix(file) if file else name
                )
            self._words = _located(settings.command or (), {*placeholders, "out"})
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        self.digest = _digest(*digests, *map(_identity, self._words))
        """A hash of the code and its options. Results in the cache are filed under it."""
        self.wanted = {name for word in self._words for name in _PLACEHOLDER.findall(word)}
        self._folder = cache_folder() / "calls" / self.digest

    def results[Job](
        self, jobs: Mapping[bytes, Job], run: Callable[[Job, Calls, Path], np.ndarray]
    ) -> Generator[np.ndarray | str]:
        """Each job's result or its cause of failure, in order. A job's key says what it is.

        `run` is given an empty folder. A failure is not kept, since it may be a missing licence.
        """
        calls = Calls(self.settings.timeout_s)
        self._folder.mkdir(parents=True, exist_ok=True)

        def result(job: tuple[bytes, Job]) -> np.ndarray | str:
            name = hashlib.sha256(job[0]).hexdigest()[:32]
            file, folder = self._folder / f"{name}.npy", self._folder / name
            if name not in self._failures and not file.exists():
                with self._any_of([name], calls):  # another study may be at the same job
                    if not file.exists():
                        self._make(file, folder, calls, lambda: run(job[1], calls, folder))
            return self._failures.get(name) or np.load(file)

        with ThreadPoolExecutor(self.settings.workers) as pool:
            try:
                yield from pool.map(result, jobs.items())
            finally:
                calls.stop()

    def _make(self, file: Path, folder: Path, calls: Calls, run: Callable[[], np.ndarray]) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            with self._any_of([f"worker{k}" for k in range(self.settings.workers)], calls):
                values = run()
            if not np.isfinite(values).all():
                raise EvaluationError("the result holds NaN or infinity")
        except (EvaluationError, InputError) as error:
            if calls.stopped.is_set():
                raise
            self._failures[folder.name] = str(error).replace(f"{folder}{os.sep}", "")
            shutil.rmtree(kept := self._folder.with_name("last-failure"), ignore_errors=True)
            with suppress(OSError):  # another thread's has just taken its place
                folder.rename(kept)
        else:
            with replacing(file) as scratch, scratch.open("wb") as stream:
                np.save(stream, values)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _any_of(self, names: Sequence[str], calls: Calls) -> Iterator[None]:
        """Hold one of these locks, which all processes with this cache share."""
        with ExitStack() as held:
            for count, name in enumerate(itertools.cycle(names), start=1):
                if calls.stopped.is_set():
                    raise EvaluationError("stopped")
                with suppress(Timeout):
                    held.enter_context(
                        FileLock(self._folder / f"{name}.lock").acquire(blocking=False)
                    )
                    break
                time.sleep(_POLL_S * (count % len(names) == 0))
            yield

    def call_function(self, calls: Calls, /, *args: Any, **named: Any) -> np.ndarray:
        options = {**self.settings.options, **named}
        return calls.function(self._function, self.digest, *args, options=options)

    def run_command(self, calls: Calls, folder: Path, values: Mapping[str, object]) -> Path:
        """Run the command with its placeholders filled in. Returns the file of its result."""
        out = folder / (
            self.settings.output or ("result.csv" if "out" in self.wanted else OUTPUT_FILE)
        )
        given = {**values, "out": out}
        calls.command(
            [
                _PLACEHOLDER.sub(lambda name: str(given.get(name[1], name[0])), each)
                for each in self._words
            ],
            folder,
        )
        if not out.is_file():
            raise EvaluationError(f"the command wrote no {out.name}")
        return out


def succeeded[Result](results: Iterable[Result | str]) -> list[Result]:
    """Raises the first failure, once all have ended."""
    ended = list(results)
    if failures := [each for each in ended if isinstance(each, str)]:
        raise EvaluationError(failures[0])
    return ended  # type: ignore[return-value]


def _located(words: Sequence[str], placeholders: Collection[str]) -> list[str]:
    """With whole paths for the program and for any file, since it runs in another folder."""
    for word in words:
        if (name := _PLACEHOLDER.fullmatch(word)) and name[1] not in placeholders:
            raise InputError(f"the command has {word}; {did_you_mean(name[1], placeholders)}")
        if (
            Path(word).suffix.lower() in _SCRIPTS
            and re.fullmatch(r"[\w./-]+", word)
            and not is_file(word)
        ):
            raise InputError(f"the command's {word} is no file")
    if words and not (program := shutil.which(words[0]) or shutil.which(Path.cwd() / words[0])):
        raise InputError(f"the command's {words[0]} is not a program that can be run here")
    found = [str(program), *words[1:]] if words else []
    return [str(Path(each).absolute()) if is_file(each) else each for each in found]


def _identity(word: str) -> str:
    """A script counts by its text, wherever it lies."""
    if Path(word).suffix.lower() in _SCRIPTS and is_file(word):
        return hashlib.sha256(Path(word).read_bytes()).hexdigest()
    return word


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
