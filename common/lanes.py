"""Eight floats handled at once, in SIMD registers. For kernels only.

LLVM leaves loops as short as ours scalar, so the vectors are spelt out. They compile to two AVX2
registers, or to whatever the CPU has.
"""

import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8

if TYPE_CHECKING:

    class Lanes:
        def __add__(self, other: "Lanes") -> "Lanes": ...
        def __sub__(self, other: "Lanes") -> "Lanes": ...
        def __mul__(self, other: "Lanes") -> "Lanes": ...
        def __rmul__(self, other: float) -> "Lanes": ...

else:
    Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    """Round `count` up to whole lanes."""
    return -(-count // WIDTH) * WIDTH


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    index += [context.get_constant(types.intp, 0)] * (array_type.ndim - len(index))
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(element, _VECTOR.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)([0] * WIDTH))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read eight floats of a contiguous array from an index tuple, whose missing end is zeros."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _LANES(array, index), build


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write eight floats where `load` would read them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, index, _LANES), build


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Repeat a float in every lane."""
    return _LANES(types.float64), lambda _, builder, __, values: _broadcast(builder, values[0])


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    """Return one of the floats."""
    signature = types.float64(_LANES, types.intp)
    return signature, lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """Return the sum of the floats."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for half in (4, 2, 1):
            low, high = (
                builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, half)(list(part)))
                for part in (range(half), range(half, 2 * half))
            )
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(_LANES), build


def _define(operation: Any, instruction: str) -> None:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (_broadcast(builder, value) for value in arguments)
        return getattr(builder, instruction)(left, right, flags=("contract",))

    type_callable(operation)(
        lambda _: lambda a, b: _LANES if b == _LANES and a in (_LANES, types.float64) else None
    )
    lower_builtin(operation, _LANES, _LANES)(build)
    lower_builtin(operation, types.float64, _LANES)(build)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
