"""Running independent jobs on all cores, or on the cluster."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from meta_opt.collector import collect_seldom
from meta_opt.errors import MetaOptError
from meta_opt.workers.cluster import cluster_client

MOST_WORKERS, MOST_TORCH_WORKERS = 256, 12
"""Of one machine. Each of the second kind holds its own copy of torch."""
_JOBS_A_THREAD = 4  # submitted ahead of the one that is awaited
_MOST_LOSSES = 3  # of a worker, with no result in between


def in_processes[Result](
    jobs: Sequence[Callable[[], Result]],
    most_workers: int = MOST_WORKERS,
    is_local: bool = False,
    skip: int = 0,
) -> Iterator[Result]:
    """The jobs' results in order, from single-threaded processes that later calls reuse.

    Jobs that use this machine's files need `is_local`, which keeps them off the cluster. The first
    `skip` are left out, and the rest run just where they would have, so that they round alike.

    When a worker dies, the unfinished jobs run again. If that keeps happening, the iterator raises
    `MetaOptError`.
    """
    if (client := cluster_client()) and not is_local:
        return _on_cluster(client, jobs[skip:])
    if len(jobs) == 1 or skip == len(jobs):  # a lone job is done before a worker could have started
        return (job() for job in jobs[skip:])
    return _despite_losses(lambda done: _in_pool(jobs[skip + done :], most_workers))


def _despite_losses[Result](results_from: Callable[[int], Iterator[Result]]) -> Iterator[Result]:
    done = losses = 0
    while losses < _MOST_LOSSES:
        try:
            for result in results_from(done):
                done, losses = done + 1, 0
                yield result
            return
        except TerminatedWorkerError:
            losses += 1
    raise MetaOptError(
        f"a worker process died {_MOST_LOSSES} times in a row: it is killed, crashes, or runs out "
        "of memory. The same command resumes, and LOKY_MAX_CPU_COUNT=1 uses least memory"
    )


def _in_pool[Result](jobs: Sequence[Callable[[], Result]], most_workers: int) -> Iterator[Result]:
    # loky replaces a worker that has grown between two jobs, and says so. Nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(
            min(cpu_count(), most_workers),
            return_as="generator",
            batch_size=1,
            initializer=end_with,
            initargs=(os.getpid(),),
        )
        return pool(delayed(job)() for job in jobs)


def _on_cluster[Result](client: Any, jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """The scheduler gives a dead worker's jobs to the others."""
    waiting, submitted = deque(jobs), deque[Any]()
    while waiting or submitted:
        ahead = _JOBS_A_THREAD * max(1, sum(client.nthreads().values()))
        while waiting and len(submitted) < ahead:
            submitted.append(client.submit(waiting.popleft(), pure=False))
        yield submitted.popleft().result()


def end_with(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and stay behind no parent that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
