"""The hardware and libraries that a figure came from. It names no host and no user."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from joblib import cpu_count

from meta_opt import __version__

_LIBRARIES = ("numpy", "scipy", "torch", "numba", "optuna", "pymoo", "cma", "cmaes", "moocore")


@cache
def describe_machine() -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": get_host_cpu_name(),
        "cores": cpu_count(),
        "python": platform.python_version(),
        "meta-opt": __version__,
        **{name: version(name) for name in _LIBRARIES},
    }
