"""Compiling the solvers' kernels with numba, and keeping them between runs."""

import contextlib
import hashlib
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba import types
from numba.core import caching, codegen, compiler, config


@cache
def _stamp(folder: Path) -> str:
    """Of all of one solver, since each kernel holds the code of those that it calls."""
    here = Path(__file__)
    solver = next((each for each in folder.parents if each.parent == here.parent), folder)
    sources = (
        each.read_bytes()
        for each in [here, here.with_name("simd.py"), *sorted(solver.rglob("*.py"))]
    )
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _Stamped:
    """numba goes by the date of a kernel's own file, and misses a change in one that it calls."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._stamp = _stamp(Path(file).parent)

    def get_source_stamp(self) -> str:
        return self._stamp


class Chosen(_Stamped, caching.UserProvidedCacheLocator):
    """In NUMBA_CACHE_DIR."""


class Beside(_Stamped, caching.InTreeCacheLocator):
    """In the package."""


class Own(_Stamped, caching.UserWideCacheLocator):
    """In the user's cache folder, for a package that is read-only."""


class _Cache(caching.FunctionCache):
    """A cache is only a saving: a kernel that cannot be loaded from it is compiled again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a file that is cut short or damaged can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # such as a full disk
            super().save_overload(sig, data)


def _compiled(function: Any, **options: Any) -> Any:
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    # numba would compile a function again for each constant that a kernel calls it with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keys: template([*map(types.unliteral, args)], keys)
    return compiled


def kernel(function: Any = None, **options: Any) -> Any:
    """Compiled on first use, and kept in the first of those three places that can be written."""
    if function is None:
        return partial(kernel, **options)
    compiled, others = _compiled(function, **options), config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = ",".join(
        f"{__name__}.{each.__name__}" for each in (Chosen, Beside, Own)
    )
    try:
        compiled._cache = _Cache(function)  # as `enable_caching` does with numba's own class
    except RuntimeError:
        warnings.warn(
            "no folder can keep the compiled solver; set NUMBA_CACHE_DIR to one", stacklevel=1
        )
    finally:
        config.CACHE_LOCATOR_CLASSES = others
    return compiled


class _LinkedOnly(codegen.JITCodeLibrary):
    """Code that becomes machine code only as a part of the kernels that call it.

    numba would optimise and assemble it alone, and then again in each caller and each of theirs.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InnerCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "inner")
        return super().define_pipelines()


def inner(function: Any = None, **options: Any) -> Any:
    """For a function that only kernels call."""
    if function is None:
        return partial(inner, **options)
    return _compiled(function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler, **options)


inlined: Any = partial(inner, forceinline=True)
