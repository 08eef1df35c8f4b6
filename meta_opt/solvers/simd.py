"""A numba type for eight floats in one vector register, or four complex numbers.

The cell solver steps four frequencies together and the surface solver eight triangles, so even
their sparse and branching loops run at full vector width, which numba's own vectoriser cannot do
for them. `load` and `store` count in whole groups of eight from the start of a C-contiguous array
or from a pointer, and check no bounds.

A kernel hands `pointers` to the functions that it calls. numba passes an array as seven or more
values and counts its references, which takes most of the time of compiling.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import config
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
COMPLEX_WIDTH = FREQUENCIES = WIDTH // 2
_FEATURES = config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
GROUPS = 2 if "+avx512f" in _FEATURES else 1
"""How many groups of eight the processor's widest register holds."""


def address_of(array: np.ndarray) -> int:
    """Where a writable, contiguous array begins. `array.ctypes.data` is much slower."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))


def aligned(shape: tuple[int, ...], fill: np.ndarray | float | None = 0.0) -> np.ndarray:
    """A complex64 array ``(*shape, 4)``, placed so that no group crosses a cache line."""
    size = math.prod(shape) * FREQUENCIES
    spare = np.empty(size + 2 * FREQUENCIES, np.complex64)
    start = -address_of(spare) % 64 // spare.itemsize
    array = spare[start : start + size].reshape(*shape, FREQUENCIES)
    if fill is not None:
        array[...] = fill
    return array


_INDEX = ir.IntType(32)
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self, scalar: Any, width: int = WIDTH) -> None:
        self.scalar, self.width = scalar, width
        super().__init__(name=f"Lanes({scalar}, {width})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        scalar = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.width))


def _lanes_of(array: Any, groups: int = 1) -> _Lanes:
    if getattr(array, "layout", "C") != "C":
        raise numba.TypingError("lanes need a C-contiguous array")
    return _Lanes(getattr(array.dtype, "underlying_float", array.dtype), WIDTH * groups)


def _data(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    is_array = isinstance(kind, types.Array)
    return context.make_array(kind)(context, builder, value).data if is_array else value


def _address(context: Any, builder: Any, signature: Any, args: Any, wanted: Any) -> Any:
    """Of the group that the first two arguments name, as a pointer to the LLVM type `wanted`."""
    array, data = signature.args[0], _data(context, builder, signature.args[0], args[0])
    groups = builder.bitcast(data, context.get_value_type(_lanes_of(array)).as_pointer())
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(groups, [index]), wanted.as_pointer())


def _shuffle(builder: Any, vector: Any, source: Callable[[int], int]) -> Any:
    """Each lane from the lane that `source` gives for it."""
    order = [*map(source, range(vector.type.count))]
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _in_pairs(vector: Any, real: float, imag: float) -> Any:
    return vector.type([real, imag] * (vector.type.count // 2))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.scalar)
    first = builder.insert_element(context.get_value_type(lanes)(None), scalar, _INDEX(0))
    return _shuffle(builder, first, lambda _: 0)


def _with_pointers(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise numba.TypingError("a pointer needs a C-contiguous array")
        return types.CPointer(kind.dtype)
    if isinstance(kind, types.BaseTuple):
        parts = [*map(_with_pointers, kind)]
        return types.BaseTuple.from_types(parts, getattr(kind, "instance_class", None))
    return kind


@intrinsic
def pointers(_: Any, value: Any) -> Any:
    """An array as a pointer to its first element, or a tuple with each of its arrays as one.

    A pointer keeps nothing alive, so take it only of a kernel's own arguments.
    """

    def convert(context: Any, builder: Any, kind: Any, given: Any) -> Any:
        if not isinstance(kind, types.BaseTuple):
            return _data(context, builder, kind, given)
        parts = [
            convert(context, builder, each, builder.extract_value(given, k))
            for k, each in enumerate(kind)
        ]
        return context.make_tuple(builder, _with_pointers(kind), parts)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert(context, builder, value, args[0])

    return _with_pointers(value)(value), build


@intrinsic
def ahead(_: Any, pointer: Any, groups: Any) -> Any:
    """The pointer so many groups of eight further on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _address(context, builder, signature, args, context.get_data_type(pointer.dtype))

    return pointer(pointer, groups), build


@intrinsic
def floats_at(_: Any, address: Any) -> Any:
    """A pointer to the single-precision array at this address, which the caller keeps alive."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(address), build


def _load(groups: int) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            wanted = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, signature, args, wanted), align=4)

        return _lanes_of(array, groups)(array, index), build

    return intrinsic(load)


def _zero(groups: int) -> Any:
    def zero(_: Any, array: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.get_value_type(signature.return_type)(None)

        return _lanes_of(array, groups)(array), build

    return intrinsic(zero)


load, load_wide = _load(1), _load(GROUPS)
"""One group, or `GROUPS` of them in a row."""
zero, zero_wide = _zero(1), _zero(GROUPS)
"""Zero in the precision of an array."""


def _element(context: Any, builder: Any, signature: Any, args: Any, further: Any = 0) -> Any:
    data = _data(context, builder, signature.args[0], args[0])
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
    """Write one group, or as many as `value` holds."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    fits = getattr(value, "scalar", None) == _lanes_of(array).scalar
    return (types.none(array, index, value), build) if fits else None


@intrinsic
def in_double(_: Any, value: Any) -> Any:
    """Single-precision lanes in double precision."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(args[0], context.get_value_type(signature.return_type))

    return _Lanes(types.float64, value.width)(value), build


def _complex_product(conjugate: bool) -> Any:
    def product(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = args
            real = _shuffle(builder, a, lambda lane: lane & ~1)
            imag = _shuffle(builder, a, lambda lane: lane | 1)
            signs = _in_pairs(a, 1, -1) if conjugate else _in_pairs(a, -1, 1)
            cross = builder.fmul(builder.fmul(imag, signs), _swapped(builder, b))
            return builder.fadd(builder.fmul(real, b, flags=_FUSE), cross, flags=_FUSE)

        return left(left, right), build

    return intrinsic(product)


times = _complex_product(conjugate=False)
"""a b, for complex numbers."""
conj_times = _complex_product(conjugate=True)
"""conj(a) b, for complex numbers."""


def _swapped(builder: Any, a: Any) -> Any:
    return _shuffle(builder, a, lambda lane: lane ^ 1)


def _squared_size(builder: Any, a: Any) -> Any:
    squares = builder.fmul(a, a)
    return builder.fadd(squares, _swapped(builder, squares))


def _of_complex(formula: Callable[[Any, Any], Any]) -> Any:
    """A function of each complex number in the lanes, from the builder's formula for it."""

    def function(_: Any, value: Any) -> Any:
        return value(value), lambda context, builder, signature, args: formula(builder, *args)

    return intrinsic(function)


times_j = _of_complex(lambda b, a: b.fmul(_swapped(b, a), _in_pairs(a, -1, 1), flags=_FUSE))
"""j a."""
reciprocal = _of_complex(lambda b, a: b.fdiv(b.fmul(a, _in_pairs(a, 1, -1)), _squared_size(b, a)))
"""1 / a."""
real_part = _of_complex(lambda b, a: b.fmul(a, _in_pairs(a, 1, 0), flags=_FUSE))
imaginary_part = _of_complex(lambda b, a: b.fmul(a, _in_pairs(a, 0, 1), flags=_FUSE))
"""j Im a."""
squared_size = _of_complex(_squared_size)
"""|a|^2, in the lanes of both the real and the imaginary part."""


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

    def result(left: Any, right: Any) -> Any:
        return next((each for each in (left, right) if isinstance(each, _Lanes)), None)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (
            _as_lanes(context, builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        )
        return getattr(builder, instruction)(a, b, flags=_FUSE)

    for each in (operation, in_place):
        type_callable(each)(lambda _: result)
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(each, *kinds)(build)


_define(operator.add, operator.iadd, "fadd")
_define(operator.sub, operator.isub, "fsub")
_define(operator.mul, operator.imul, "fmul")
_define(operator.truediv, operator.itruediv, "fdiv")
