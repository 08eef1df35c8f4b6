"""A numba type for eight floats in one vector register, or four complex numbers.

The cell solver steps four frequencies together and the surface solver eight triangles, so even
their sparse and branching loops run at full vector width, which numba's own vectoriser cannot do
for them. `load` and `store` count in whole groups of eight from the start of a C-contiguous array,
and check no bounds.
"""

import contextlib
import hashlib
import operator
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import caching, config
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
COMPLEX_WIDTH = FREQUENCIES = WIDTH // 2


@cache
def _stamp(folder: Path) -> str:
    """Of all the kernels of one solver, since each holds the code of those that it calls."""
    sources = (each.read_bytes() for each in sorted([Path(__file__), *folder.glob("*.py")]))
    return hashlib.sha256(b"".join(each for each in sources if b"simd" in each)).hexdigest()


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


def kernel(function: Any = None, **options: Any) -> Any:
    """Compiled on first use, and kept in the first of those three places that can be written."""
    if function is None:
        return partial(kernel, **options)
    compiled, others = (
        numba.njit(function, nogil=True, error_model="numpy", **options),
        config.CACHE_LOCATOR_CLASSES,
    )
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


# For functions that only kernels call: without Python wrappers they compile sooner.
inner: Any = partial(kernel, no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined: Any = partial(inner, forceinline=True)

_INDEX = ir.IntType(32)
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(name=f"Lanes({scalar})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        scalar = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, WIDTH))


def _lanes_of(array: Any) -> _Lanes:
    if array.layout != "C":
        raise numba.TypingError("lanes need a C-contiguous array")
    return _Lanes(getattr(array.dtype, "underlying_float", array.dtype))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    vectors = builder.bitcast(data, context.get_value_type(_lanes_of(array)).as_pointer())
    return builder.gep(vectors, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.scalar)
    first = builder.insert_element(context.get_value_type(lanes)(None), scalar, _INDEX(0))
    return _shuffle(builder, first, [0] * WIDTH)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _lanes_of(array)(array, index), build


def _element(context: Any, builder: Any, signature: Any, args: Any, further: Any = 0) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.load(builder.gep(data, [builder.add(offset, offset.type(further))]))


@intrinsic
def spread(_: Any, array: Any, offset: Any) -> Any:
    """One element of a real array, counted from its start, in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _element(context, builder, signature, args)
        return _as_lanes(context, builder, value, array.dtype, _lanes_of(array))

    return _lanes_of(array)(array, offset), build


@intrinsic
def across(_: Any, array: Any, offset: Any) -> Any:
    """As `spread`, but that element's lane of eight groups in a row."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in range(WIDTH):
            value = _element(context, builder, signature, args, lane * WIDTH)
            lanes = builder.insert_element(lanes, value, _INDEX(lane))
        return lanes

    return _lanes_of(array)(array, offset), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (types.none(array, index, value), build) if value == _lanes_of(array) else None


@intrinsic
def zero(_: Any, array: Any) -> Any:
    """Zero in the precision of `array`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _lanes_of(array)(array), build


def _complex_product(conjugate: bool) -> Any:
    def product(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = args
            real = _shuffle(builder, a, [lane & ~1 for lane in range(WIDTH)])
            imag = _shuffle(builder, a, [lane | 1 for lane in range(WIDTH)])
            swapped = _shuffle(builder, b, [lane ^ 1 for lane in range(WIDTH)])
            signs = a.type(([1.0, -1.0] if conjugate else [-1.0, 1.0]) * FREQUENCIES)
            cross = builder.fmul(builder.fmul(imag, signs), swapped)
            return builder.fadd(builder.fmul(real, b, flags=_FUSE), cross, flags=_FUSE)

        return left(left, right), build

    return intrinsic(product)


times = _complex_product(conjugate=False)
"""a b, for four complex numbers."""
conj_times = _complex_product(conjugate=True)
"""conj(a) b, for four complex numbers."""


@intrinsic
def times_j(_: Any, value: Any) -> Any:
    """j a, for four complex numbers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        swapped = _shuffle(builder, args[0], [lane ^ 1 for lane in range(WIDTH)])
        return builder.fmul(swapped, swapped.type([-1.0, 1.0] * FREQUENCIES), flags=_FUSE)

    return value(value), build


@intrinsic
def reciprocal(_: Any, value: Any) -> Any:
    """1 / a, for four complex numbers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (a,) = args
        squares = builder.fmul(a, a)
        norm = builder.fadd(squares, _shuffle(builder, squares, [k ^ 1 for k in range(WIDTH)]))
        return builder.fdiv(builder.fmul(a, a.type([1.0, -1.0] * FREQUENCIES)), norm)

    return value(value), build


def _function(name: str) -> Any:
    """One of LLVM's functions of a real number, lane by lane."""

    def function(_: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type])
            label = f"llvm.{name}.v{WIDTH}f{value.scalar.bitwidth}"
            return builder.call(get_or_insert_function(builder.module, kind, label), args)

        return value(value), build

    function.__qualname__ = function.__name__ = name
    return intrinsic(function)


sqrt, fabs, rint = map(_function, ("sqrt", "fabs", "rint"))


def _define(operation: Callable[..., Any], in_place: Callable[..., Any], instruction: str) -> None:
    """Make a Python operator act lane by lane, with a real scalar allowed on either side."""

    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, _Lanes) else right

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a = _as_lanes(context, builder, args[0], signature.args[0], lanes)
            b = _as_lanes(context, builder, args[1], signature.args[1], lanes)
            return getattr(builder, instruction)(a, b, flags=_FUSE)

        return lanes(left, right), build

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(left, _Lanes) or isinstance(right, _Lanes):
            return lambda left, right: lanewise(left, right)
        return None

    overload(operation)(choose)
    overload(in_place)(choose)


_define(operator.add, operator.iadd, "fadd")
_define(operator.sub, operator.isub, "fsub")
_define(operator.mul, operator.imul, "fmul")
_define(operator.truediv, operator.itruediv, "fdiv")
