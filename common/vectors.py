"""3-vectors as tuples, which live in registers where a small array would need the heap."""

import math
from typing import Annotated

from common.kernel import inlined
from common.records import Array

Vec3 = tuple[float, float, float]
Stored3 = Annotated[Array, 3]  # a vector in a record: read it with `vec`, write it with `put`

ZERO = (0.0, 0.0, 0.0)
UP = (0.0, 0.0, 1.0)
GRAVITY = 9.81


@inlined
def vec(values: Array) -> Vec3:
    return values[0], values[1], values[2]


@inlined
def put(values: Array, v: Vec3) -> None:
    values[0], values[1], values[2] = v


@inlined
def add(a: Vec3, b: Vec3) -> Vec3:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def sub(a: Vec3, b: Vec3) -> Vec3:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(k: float, v: Vec3) -> Vec3:
    return k * v[0], k * v[1], k * v[2]


@inlined
def add_scaled(a: Vec3, k: float, b: Vec3) -> Vec3:
    """Return a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inlined
def times(a: Vec3, b: Vec3) -> Vec3:
    """Return the elementwise product."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def norm(v: Vec3) -> float:
    return math.sqrt(dot(v, v))


@inlined
def unit(v: Vec3) -> Vec3:
    """Return the direction of v, or zero if it has none."""
    return scale(1.0 / max(norm(v), 1e-12), v)


@inlined
def shortened(v: Vec3, length: float) -> Vec3:
    """Return v, scaled down to `length` if it is longer."""
    return scale(length / max(norm(v), length), v)


@inlined
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
