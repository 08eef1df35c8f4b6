"""Users' own problems and optimisers, named in a study file."""

import hashlib
import inspect
import pkgutil
import runpy
import sys
from pathlib import Path
from typing import Any

from meta_opt.errors import InputError


def is_code(name: str) -> bool:
    """Whether `name` is ``package.module.Name``, ``package.module:Name`` or ``file.py:Name``."""
    return "." in name or ":" in name


def code_file(name: str) -> str | None:
    file = name.rpartition(":")[0]
    return file if file.endswith(".py") else None


def load_code(name: str) -> Any:
    """Runs the user's module. What a file defines is pickled by value, so any worker can use it."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if not (file := code_file(name)):
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"{name}: {error}") from None
    defined, wanted = runpy.run_path(file), name.rpartition(":")[2]
    if wanted not in defined:
        raise InputError(f"{file} defines no {wanted}")
    return defined[wanted]


def code_hash(name: str) -> str:
    """Of the one file that defines it."""
    module = None if code_file(name) else inspect.getmodule(load_code(name))
    file = code_file(name) or getattr(module, "__file__", None)
    return hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()
