"""Eight floats handled at once, in SIMD registers. For kernels only.

LLVM leaves loops as short as ours scalar, so the vectors are spelt out. They compile to two AVX2
registers, or to whatever the CPU has. `a + b * c` and `a - b * c` are one instruction each.
They are fused here, as LLVM's choice of what to fuse differs from one compilation to the next.
"""

import itertools
import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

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
_MULTIPLY_ADD = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{WIDTH}f64"
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _ProductType(types.Type):  # type: ignore[misc]
    """Two factors, which are multiplied where they are used."""

    def can_convert_to(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if other == _LANES else None


_LANES, _PRODUCT = _LanesType("Lanes"), _ProductType("Product")
register_model(_ProductType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(_VECTOR, 2))
)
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


@lower_cast(_PRODUCT, _LANES)
def _multiply_out(context: Any, builder: Any, _: Any, __: Any, factors: Any) -> Any:
    return builder.fmul(*cgutils.unpack_tuple(builder, factors))


def _define(operation: Any) -> None:
    vectors = _LANES, _PRODUCT

    def result(a: Any, b: Any) -> Any:
        if b in vectors and a in (*vectors, types.float64):
            return _PRODUCT if operation is operator.mul else _LANES
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def operand(side: int) -> Any:
            value, kind = arguments[side], signature.args[side]
            if kind == types.float64:
                return _broadcast(builder, value)
            return context.cast(builder, value, kind, _LANES)

        if operation is operator.mul:
            return cgutils.pack_array(builder, [operand(0), operand(1)])
        left, subtracts = operand(0), operation is operator.sub
        if signature.args[1] == _LANES:
            return (builder.fsub if subtracts else builder.fadd)(left, operand(1))
        factor, other = cgutils.unpack_tuple(builder, arguments[1])
        fused = cgutils.get_or_insert_function(builder.module, *_MULTIPLY_ADD)
        return builder.call(fused, [builder.fneg(factor) if subtracts else factor, other, left])

    type_callable(operation)(lambda _: result)
    for kinds in itertools.product((*vectors, types.float64), vectors):
        lower_builtin(operation, *kinds)(build)


for _operation in operator.add, operator.sub, operator.mul:
    _define(_operation)
