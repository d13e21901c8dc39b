"""Rotations as unit quaternions (w, x, y, z). `q_WB` takes body vectors into the world.

World: z up, floor at z = 0. Body: x forward, y left, z up.
"""

import math
from typing import Annotated

from common.kernel import inlined
from common.records import Array
from common.vectors import GRAVITY, Vec3, add, add_scaled, cross, norm, scale, unit

Quat = tuple[float, float, float, float]
Stored4 = Annotated[Array, 4]  # a quaternion in a record: see `quat` and `put_quat`

IDENTITY = (1.0, 0.0, 0.0, 0.0)


@inlined
def quat(values: Array) -> Quat:
    return values[0], values[1], values[2], values[3]


@inlined
def put_quat(values: Array, q: Quat) -> None:
    """Store q at unit length, so that rounding never accumulates."""
    k = 1.0 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    values[0], values[1], values[2], values[3] = k * q[0], k * q[1], k * q[2], k * q[3]


@inlined
def compose(a: Quat, b: Quat) -> Quat:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@inlined
def inverse(q: Quat) -> Quat:
    return q[0], -q[1], -q[2], -q[3]


@inlined
def rotate(q: Quat, v: Vec3) -> Vec3:
    axis = (q[1], q[2], q[3])
    swing = scale(2.0, cross(axis, v))
    return add(add_scaled(v, q[0], swing), cross(axis, swing))


@inlined
def unrotate(q: Quat, v: Vec3) -> Vec3:
    return rotate(inverse(q), v)


@inlined
def from_rotation_vector(v: Vec3) -> Quat:
    angle = max(norm(v), 1e-12)
    k = math.sin(0.5 * angle) / angle
    return math.cos(0.5 * angle), k * v[0], k * v[1], k * v[2]


@inlined
def to_rotation_vector(q: Quat) -> Vec3:
    """Return axis times angle, the short way round."""
    axis = (q[1], q[2], q[3])
    sine = max(norm(axis), 1e-12)
    return scale(math.copysign(2.0 * math.atan2(sine, abs(q[0])) / sine, q[0]), axis)


@inlined
def about_z(yaw: float) -> Quat:
    return math.cos(0.5 * yaw), 0.0, 0.0, math.sin(0.5 * yaw)


@inlined
def turned(v: Vec3, cos: float, sin: float) -> Vec3:
    """Return v turned about z by the angle that has this cosine and sine."""
    return cos * v[0] - sin * v[1], sin * v[0] + cos * v[1], v[2]


@inlined
def tilt(z_B: Vec3) -> Quat:
    """Return the shortest rotation from world z to the unit vector z_B."""
    w = math.sqrt(max(0.5 + 0.5 * z_B[2], 1e-12))
    return w, -0.5 * z_B[1] / w, 0.5 * z_B[0] / w, 0.0


@inlined
def yaw_of(q: Quat) -> float:
    """Return the yaw for which q = tilt(z_B) * about_z(yaw), between -pi and pi."""
    return math.atan2(2.0 * q[0] * q[3], q[0] * q[0] - q[3] * q[3])


@inlined
def specific_thrust(a_WB: Vec3) -> Vec3:
    return a_WB[0], a_WB[1], a_WB[2] + GRAVITY


@inlined
def flat_attitude(a_WB: Vec3, yaw: float) -> Quat:
    """Return the attitude at which thrust and gravity alone give this acceleration."""
    return compose(tilt(unit(specific_thrust(a_WB))), about_z(yaw))
