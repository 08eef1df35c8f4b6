"""Files that are still being written. Each is named after its process, and replaces nothing."""

import hashlib
import os
import platform
import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path


@cache
def _prefix() -> str:
    return f".meta-opt-{hashlib.sha256(platform.node().encode()).hexdigest()[:8]}-"


def new_scratch(folder: Path) -> Path:
    """A new, empty file. Raises `OSError` if `folder` cannot be written."""
    _sweep_once(folder)
    scratch = folder / f"{_prefix()}{os.getpid()}-{os.urandom(4).hex()}.partial"
    scratch.touch(exist_ok=False)
    return scratch


def sweep_scratch(folder: Path) -> None:
    """Remove what killed processes of this machine have left in `folder`."""
    for path in folder.glob(f"{_prefix()}*.partial"):
        from psutil import pid_exists

        found = re.fullmatch(r"(\d+)-[0-9a-f]{8}\.partial", path.name.removeprefix(_prefix()))
        if found and not pid_exists(int(found[1])):
            with suppress(OSError):  # another user's, or just swept
                path.unlink()


_sweep_once = lru_cache(maxsize=256)(sweep_scratch)
