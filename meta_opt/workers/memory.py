"""How much more memory this process may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_GROUP_FILES = {  # the limit, the use, and the part of that which is cached files
    "": ("memory.max", "memory.current", "inactive_file"),  # version 2
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_bytes() -> int:
    """The least that is left of the machine's memory, a container's or job's, and ``ulimit``'s."""
    left = [psutil.virtual_memory().available, *_left_in_groups(), *_left_by_ulimit()]
    return max(0, min(left))


def _left_by_ulimit() -> Iterator[int]:
    if hasattr(psutil, "RLIMIT_AS"):  # other systems enforce none
        used = (process := psutil.Process()).memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _left_in_groups() -> Iterator[int]:
    """In this process's control group and each one above it, as Docker and Slurm set them."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        *files, cached = _GROUP_FILES[controller]
        for each in (own := Path(group.lstrip("/")), *own.parents):
            folder = _GROUPS / controller / each
            with contextlib.suppress(OSError, ValueError):  # out of sight, or its limit is "max"
                limit, used = (int((folder / file).read_text()) for file in files)
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - used + int(counts.get(cached, 0))
