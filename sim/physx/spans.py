"""Arrays handed to a kernel by address, so that one call can take any number, of any lengths."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from common.records import Record


class Span(Record):
    address: int
    length: int


def span_of(array: Any) -> tuple[int, int]:
    """Return the fields of a `Span`. The caller must keep the array alive."""
    array = np.asarray(array)
    assert array.flags.c_contiguous
    return array.ctypes.data, len(array)


@intrinsic
def view(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """Numba's own `carray` needs reference counting, which kernels are without."""
    array_type = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        lengths = [builder.extract_value(arguments[1], axis) for axis in range(len(shape))]
        size = context.get_abi_sizeof(context.get_data_type(dtype.dtype))
        strides = [context.get_constant(types.intp, size)]
        for length in lengths[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(arguments[0], array.data.type)
        populate_array(array, data, lengths, strides, strides[-1], meminfo=None)
        return array._getvalue()

    return array_type(address, shape, dtype), generate
