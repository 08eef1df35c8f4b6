"""Long jobs that keep their state in a worker, and report back as they go.

An optimiser cannot be pickled from one worker to the next, and only the parent talks to the
database. So each worker holds an *actor*, and the parent leads it through a *script*: a generator
that yields calls to make on the actor, and is sent their results.
"""

import math
import multiprocessing
import os
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from multiprocessing.util import Finalize
from typing import Any, Self

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from meta_opt.errors import MetaOptError
from meta_opt.workers.cluster import cluster_client
from meta_opt.workers.jobs import MOST_TORCH_WORKERS, end_with

Call = Callable[[Any], Any]
Script = Generator[Call, Any]

_POLL_S, _MOST_LOSSES, _MOST_ACTORS = 0.5, 5, 8
_ONE_THREAD = {f"{each}_NUM_THREADS": "1" for each in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
_actors: dict[str, Any] = {}  # of this worker; a cluster's may serve several parents
_starting = threading.Lock()


class _LostError(Exception):
    """The worker has gone, or has come back without its actor."""


def _act(token: str, actor: Any, call: Call) -> Any:
    actor = _actors.pop(token, None) if actor is None else actor
    if actor is None:
        raise _LostError
    _actors[token] = actor
    for stale in list(_actors)[:-_MOST_ACTORS]:
        del _actors[stale]
    return call(actor)


def one_worker(env: Mapping[str, str] | None = None) -> ProcessPoolExecutor:
    """A process of its own that ends with this one, and has the variables `env` besides ours.

    Python allows a daemon, such as a Dask worker, no children, since it would leave them behind.
    Ours watch their parent, so the rule is lifted while one starts.
    """
    worker = ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=env)
    process = multiprocessing.current_process()
    with _starting:
        is_daemon, process.daemon = process.daemon, False
        try:
            worker.submit(int)
        finally:
            process.daemon = is_daemon
    if is_daemon:  # which would otherwise wait for its idle children when it exits
        Finalize(worker, worker.shutdown, kwargs={"kill_workers": True}, exitpriority=100)
    return worker


def _start_worker(parent: int) -> None:
    end_with(parent)
    # loky would take a growing actor for a leak, and replace its process.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize


class _Worker:
    """One worker, and the script that it is playing."""

    def __init__(self, executor: Executor, actor: Any) -> None:
        self.executor, self._unsent, self._token = executor, actor, uuid.uuid4().hex
        self.playing: tuple[int, Script, Future[Any]] | None = None

    def go_on(self, key: int, script: Script, answer: Any) -> None:
        self.playing = None
        try:
            call = script.send(answer)
        except StopIteration:
            return
        try:
            future = self.executor.submit(_act, self._token, self._unsent, call)
        except BrokenExecutor as error:  # it died between two calls
            future = Future()
            future.set_exception(error)
        self.playing, self._unsent = (key, script, future), None


class _Local:
    def workers(self) -> list[Any]:
        return list(range(min(cpu_count(), MOST_TORCH_WORKERS)))

    def open(self, worker: Any) -> Executor:
        return one_worker(_ONE_THREAD)

    def close(self, executor: Any) -> None:
        executor.shutdown(kill_workers=True)


class _Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def workers(self) -> list[Any]:
        return list(self._client.nthreads())

    def open(self, worker: Any) -> Executor:
        return self._client.get_executor(workers=[worker], pure=False)

    def close(self, executor: Any) -> None:
        executor.shutdown(wait=False)


class Pool:
    """Workers that each hold a copy of `actor`. They start when needed, and end with the block."""

    def __init__(self, actor: Any) -> None:
        client = cluster_client()
        self._actor, self._place = actor, _Cluster(client) if client else _Local()
        self._seats: dict[Any, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for seat in self._seats.values():
            self._place.close(seat.executor)

    def play(
        self, keys: Iterable[int], script: Callable[[int], Script], claim: Callable[[int], bool]
    ) -> None:
        """Play every key's script to its end. A key waits until `claim` grants it.

        A script whose worker is lost is begun again, so it must pick up from what it has stored.
        """
        self._todo, self._losses, seats = list(keys), Counter[int](), self._seats
        present, looked = list[Any](), -math.inf
        while self._todo or any(seat.playing for seat in seats.values()):
            if time.monotonic() > looked + _POLL_S:
                present, looked = self._place.workers(), time.monotonic()
            for worker in set(seats) - set(present):
                self._lose(worker)
            for worker in present:
                self._occupy(worker, script, claim)
            busy = {seat.playing[2]: worker for worker, seat in seats.items() if seat.playing}
            if self._todo and not busy:
                time.sleep(_POLL_S)
            for future in wait(busy, _POLL_S, FIRST_COMPLETED).done:
                seat = seats[busy[future]]
                if future.cancelled() or _is_loss(future.exception()):
                    self._lose(busy[future])
                elif seat.playing:
                    seat.go_on(*seat.playing[:2], future.result())

    def _occupy(
        self, worker: Any, script: Callable[[int], Script], claim: Callable[[int], bool]
    ) -> None:
        if worker not in self._seats:
            self._seats[worker] = _Worker(self._place.open(worker), self._actor)
        seat = self._seats[worker]
        while not seat.playing and (key := next(filter(claim, self._todo), None)) is not None:
            self._todo.remove(key)
            seat.go_on(key, script(key), None)

    def _lose(self, worker: Any) -> None:
        seat = self._seats.pop(worker)
        self._place.close(seat.executor)
        if seat.playing:
            key = seat.playing[0]
            self._todo.insert(0, key)
            self._losses[key] += 1
            if self._losses[key] == _MOST_LOSSES:
                raise MetaOptError(
                    f"a worker process died {_MOST_LOSSES} times on the same run: it crashes, "
                    "or runs out of memory"
                )


def _is_loss(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor | _LostError) or type(error).__name__ == "KilledWorker"
