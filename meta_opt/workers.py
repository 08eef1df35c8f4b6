"""Running independent jobs on all cores."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config

Result = TypeVar("Result")


def in_processes(jobs: Sequence[Callable[[], Result]], most_workers: int = 256) -> Iterator[Result]:
    """The jobs' results in order, from single-threaded processes that later calls reuse."""
    # loky replaces a worker that has grown between two jobs, and says so. Nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(
            min(cpu_count(), most_workers),
            return_as="generator",
            batch_size=1,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        return pool(delayed(job)() for job in jobs)


def _end_with(parent: int) -> None:
    """Leave no worker behind when the run is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
