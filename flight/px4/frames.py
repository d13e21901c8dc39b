"""Between Osprey's axes and PX4's. North is world x, so world and body both flip about x."""

import math

from common.rotations import Quat, about_z, compose, from_rotation_vector
from common.vectors import Vec3, clamp


def flipped(v: Vec3) -> Vec3:
    """Take a world vector to NED or a body vector to FRD, or either back."""
    return v[0], -v[1], -v[2]


def flipped_attitude(q: Quat) -> Quat:
    return q[0], q[1], -q[2], -q[3]


def to_euler(q: Quat) -> Vec3:
    """Return roll, pitch and yaw, applied about z, then y, then x."""
    w, x, y, z = q
    return (
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(clamp(2 * (w * y - x * z), -1.0, 1.0)),
        math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )


def from_euler(roll: float, pitch: float, yaw: float) -> Quat:
    pitched = compose(about_z(yaw), from_rotation_vector((0.0, pitch, 0.0)))
    return compose(pitched, from_rotation_vector((roll, 0.0, 0.0)))
