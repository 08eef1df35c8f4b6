"""Users' own problems, optimisers, simulators and objectives, named in a study file."""

import hashlib
import inspect
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from meta_opt.errors import InputError, reason_for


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
            hint = f"; write {name}:NAME" * name.endswith(".py")
            raise InputError(f"{name}: {error}{hint}") from None
    Path(file).stat()  # a missing file gets the plain message
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    try:
        defined, wanted = runpy.run_path(file), name.rpartition(":")[2]
    except (Exception, SystemExit) as error:
        lines = [
            each.lineno
            for each in traceback.extract_tb(error.__traceback__)
            if each.filename == file
        ]
        raise InputError(
            f"{file}{f', line {lines[-1]}' if lines else ''}: {reason_for(error)}"
        ) from None
    if wanted not in defined:
        raise InputError(f"{file} defines no {wanted}")
    return defined[wanted]


def load_callable(name: str) -> Any:
    if not callable(found := load_code(name)):
        raise InputError(f"{name} is no function or class")
    return found


def code_beside(beside: Callable[[str, str], str], key: str, name: str) -> str:
    """`name`, with any file in it where `beside` finds that."""
    file = code_file(name) or (name if name.endswith(".safetensors") else None)
    return beside(key, file) + name.removeprefix(file) if file else name


def code_hash(name: str) -> str:
    """Of the one file that defines it."""
    module = None if code_file(name) else inspect.getmodule(load_code(name))
    file = code_file(name) or getattr(module, "__file__", None)
    return hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()
