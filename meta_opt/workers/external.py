"""Users' commands and functions, each call in a process that may crash or hang on its own."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from meta_opt.errors import EvaluationError, reason_for
from meta_opt.user_code import load_code
from meta_opt.workers.actors import one_worker

OUTPUT_FILE, _ERRORS_FILE = "stdout.txt", "stderr.txt"
_TAIL_BYTES = 4000

_idle = SimpleQueue[ProcessPoolExecutor]()
_loaded = cache(lambda name, digest: load_code(name))


class Calls:
    """Some threads' calls. Leaving the block ends those that still run, with all they started."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s, self._running = timeout_s, set[int]()
        self.stopped = threading.Event()

    def stop(self) -> None:
        self.stopped.set()
        for pid in list(self._running):
            _kill_tree(pid)

    @contextlib.contextmanager
    def _watching(self, pid: int) -> Any:
        self._running.add(pid)
        try:
            if self.stopped.is_set():
                _kill_tree(pid)
            yield
        except subprocess.TimeoutExpired, TimeoutError:
            _kill_tree(pid)
            raise EvaluationError(f"no result within the limit of {self._timeout_s:g} s") from None
        finally:
            self._running.discard(pid)

    def command(self, words: Sequence[str], folder: Path) -> None:
        """With no shell, in `folder`, which also takes what it prints."""
        with (folder / OUTPUT_FILE).open("wb") as out, (folder / _ERRORS_FILE).open("wb") as errors:
            try:
                process = subprocess.Popen(
                    words, stdin=subprocess.DEVNULL, stdout=out, stderr=errors, cwd=folder
                )
            except OSError as error:
                raise EvaluationError(f"{words[0]}: {error.strerror}") from None
            with process, self._watching(process.pid):
                status = process.wait(self._timeout_s)
        if status:
            ending = f"exit status {status}" if status > 0 else f"signal {-status}"
            said = last_line(folder / _ERRORS_FILE) or last_line(folder / OUTPUT_FILE)
            raise EvaluationError(f"the command ended with {ending}{': ' * bool(said)}{said}")

    def function(self, name: str, digest: str, *args: Any, options: Mapping[str, Any]) -> Any:
        """In a worker that later calls reuse. `digest` tells an edited file from the loaded one."""
        try:
            worker = _idle.get_nowait()
        except Empty:
            worker = one_worker()
        try:
            pid = worker.submit(_load, name, digest).result()  # which the time limit leaves out
            with self._watching(pid):
                call = worker.submit(_call, name, digest, args, options)
                result, failure = call.result(self._timeout_s)
        except BaseException as error:
            worker.shutdown(wait=False, kill_workers=True)
            if isinstance(error, BrokenExecutor):
                raise EvaluationError("the function's process crashed") from None
            raise
        _idle.put(worker)
        if failure:
            raise EvaluationError(failure)
        return result


def last_line(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return "".join(file.read().decode(errors="replace").strip().splitlines()[-1:])


def _kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _load(name: str, digest: str) -> int:
    os.dup2(2, 1)  # standard output is for results
    _loaded(name, digest)
    return os.getpid()


def _call(
    name: str, digest: str, args: Sequence[Any], options: Mapping[str, Any]
) -> tuple[Any, str]:
    import numpy as np

    try:
        return np.array(_loaded(name, digest)(*args, **options), complex), ""
    except (Exception, SystemExit) as error:
        return None, reason_for(error)
