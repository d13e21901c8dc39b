"""The monotonic clock, readable inside a kernel."""

import time
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC)


@intrinsic
def kernel_now_ns(typing: Any) -> Any:
    """`now_ns` for kernels."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32, int64 = ir.IntType(32), ir.IntType(64)
        timespec = cgutils.alloca_once(builder, ir.LiteralStructType([int64, int64]))
        prototype = ir.FunctionType(int32, [int32, timespec.type])
        read = cgutils.get_or_insert_function(builder.module, prototype, "clock_gettime")
        builder.call(read, [int32(time.CLOCK_MONOTONIC), timespec])
        seconds, nanoseconds = cgutils.unpack_tuple(builder, builder.load(timespec), 2)
        return builder.add(builder.mul(seconds, int64(10**9)), nanoseconds)

    return types.int64(), build
