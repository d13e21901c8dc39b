"""The whole-body state at one instant, and where it puts a point of the vehicle.

Polynomials are stored as `coefficients[segment, power, axis]`, in seconds since the segment began.
The axes are body x, y, z in the world, platform x, y, z in the delta frame, yaw, and one unused.
"""

from typing import NamedTuple

from common.kernel import inlined
from common.lanes import Lanes, lane, load
from common.records import Array
from common.rotations import specific_thrust, turned
from common.vectors import ZERO, Vec3, add, add_scaled, dot, norm, scale

POWERS = 6
BODY = slice(0, 3)
ARM = slice(3, 6)
YAW = 6
FREE_AXES = 6  # body and arm; yaw is prescribed


class Motion(NamedTuple):
    """Also holds a residual's derivatives with respect to each of these."""

    p: Vec3 = ZERO  # body position, velocity, acceleration and jerk, in the world
    v: Vec3 = ZERO
    a: Vec3 = ZERO
    j: Vec3 = ZERO
    e: Vec3 = ZERO  # platform position and velocity, in the delta frame
    e_dot: Vec3 = ZERO


class Pose(NamedTuple):
    p: Vec3
    z_B: Vec3
    thrust: float  # m/s2
    cos_yaw: float
    sin_yaw: float


@inlined
def derivatives(
    coefficients: Array, segment: int, t: float
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Return position, velocity, acceleration, jerk and snap on every axis."""
    c5 = load(coefficients, (segment, 5))
    # Horner's rule, repeated: each pass leaves the next Taylor coefficient about t.
    b4 = load(coefficients, (segment, 4)) + t * c5
    b3 = load(coefficients, (segment, 3)) + t * b4
    b2 = load(coefficients, (segment, 2)) + t * b3
    b1 = load(coefficients, (segment, 1)) + t * b2
    b0 = load(coefficients, (segment, 0)) + t * b1
    b4 = b4 + t * c5
    b3 = b3 + t * b4
    b2 = b2 + t * b3
    b1 = b1 + t * b2
    b4 = b4 + t * c5
    b3 = b3 + t * b4
    b2 = b2 + t * b3
    b4 = b4 + t * c5
    b3 = b3 + t * b4
    return b0, b1, 2.0 * b2, 6.0 * b3, 24.0 * (b4 + t * c5)


@inlined
def body_of(axes: Lanes) -> Vec3:
    return lane(axes, 0), lane(axes, 1), lane(axes, 2)


@inlined
def arm_of(axes: Lanes) -> Vec3:
    return lane(axes, 3), lane(axes, 4), lane(axes, 5)


@inlined
def motion_at(coefficients: Array, segment: int, t: float) -> Motion:
    p, v, a, j, _ = derivatives(coefficients, segment, t)
    return Motion(body_of(p), body_of(v), body_of(a), body_of(j), arm_of(p), arm_of(v))


@inlined
def locate(durations: Array, knot: int, offset: float) -> tuple[int, float]:
    """Return the segment, and the time within it, `offset` seconds after a knot."""
    segment = knot
    while segment > 0 and (offset < 0.0 or segment == len(durations)):
        segment -= 1
        offset += durations[segment]
    while segment < len(durations) - 1 and offset > durations[segment]:
        offset -= durations[segment]
        segment += 1
    return segment, offset


@inlined
def pose_of(motion: Motion, cos_yaw: float, sin_yaw: float) -> Pose:
    force = specific_thrust(motion.a)
    thrust = max(norm(force), 1e-6)
    return Pose(motion.p, scale(1.0 / thrust, force), thrust, cos_yaw, sin_yaw)


@inlined
def point_in_world(pose: Pose, p_B: Vec3) -> Vec3:
    return add(pose.p, _tilted(pose.z_B, turned(p_B, pose.cos_yaw, pose.sin_yaw)))


@inlined
def point_slope(pose: Pose, p_B: Vec3, follows_arm: float, direction: Vec3) -> Motion:
    """Return the derivative of dot(direction, point_in_world(pose, p_B))."""
    z, n = pose.z_B, direction
    u = turned(p_B, pose.cos_yaw, pose.sin_yaw)
    h = 1.0 / max(1.0 + z[2], 1e-6)
    along_u, along_n = z[0] * u[0] + z[1] * u[1], z[0] * n[0] + z[1] * n[1]
    by_axis = (
        u[2] * n[0] - n[2] * u[0] - h * (n[0] * along_u + u[0] * along_n),
        u[2] * n[1] - n[2] * u[1] - h * (n[1] * along_u + u[1] * along_n),
        u[2] * n[2] + h * h * along_u * along_n,
    )
    n_B = turned(_tilted((-z[0], -z[1], z[2]), n), pose.cos_yaw, -pose.sin_yaw)
    return Motion(n, ZERO, axis_slope(pose, by_axis), ZERO, scale(follows_arm, n_B), ZERO)


@inlined
def axis_slope(pose: Pose, direction: Vec3) -> Vec3:
    """Return the derivative of dot(direction, z_B) with respect to acceleration."""
    return scale(1.0 / pose.thrust, add_scaled(direction, -dot(direction, pose.z_B), pose.z_B))


@inlined
def _tilted(z: Vec3, u: Vec3) -> Vec3:
    """Rotate u by the shortest rotation from world z to z, in a form that needs no square root."""
    along = z[0] * u[0] + z[1] * u[1]
    lean = u[2] - along / max(1.0 + z[2], 1e-6)
    return u[0] + z[0] * lean, u[1] + z[1] * lean, z[2] * u[2] - along
