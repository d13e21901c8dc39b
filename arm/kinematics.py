"""Closed-form kinematics of the delta arm.

The delta frame D has the body's axes and its origin at the centre of the servo shafts. `e` is the
platform's centre in D. Joint angles count down from horizontal.
"""

import math
from typing import Annotated

import numpy as np

from common.kernel import inlined
from common.records import Array, Record
from common.vectors import Vec3, add, add_scaled, clamp, cross, dot, norm, scale, sub, unit, vec
from common.vehicle import Arm


class Delta(Record):
    # The platform never turns, so it shrinks to a point if each leg moves in by its radius.
    shoulder_radius: float
    upper_arm: float
    rod: float
    leg_direction: Annotated[Array, 3, 2]
    joint_min: float
    joint_max: float
    # Each elbow at either end of its travel. A joint is in range exactly when the platform is more
    # than a rod from the raised elbow and less than a rod from the lowered one.
    raised_elbow: Annotated[Array, 3, 3]
    lowered_elbow: Annotated[Array, 3, 3]
    ceiling: float
    max_sweep: float


def build_delta(arm: Arm) -> Delta:
    bearings = np.radians(arm.leg_deg)
    delta = Delta.new(
        shoulder_radius=arm.base_radius - arm.platform_radius,
        upper_arm=arm.upper_arm,
        rod=arm.rod,
        leg_direction=np.column_stack([np.cos(bearings), np.sin(bearings)]),
        joint_min=math.radians(arm.joint_range_deg[0]),
        joint_max=math.radians(arm.joint_range_deg[1]),
        ceiling=arm.stow_height,
        max_sweep=arm.max_sweep,
    )
    for leg in range(3):
        delta.raised_elbow[leg] = elbow(delta, leg, delta.joint_min)
        delta.lowered_elbow[leg] = elbow(delta, leg, delta.joint_max)
    return delta


@inlined
def elbow(delta: Delta, leg: int, angle: float) -> Vec3:
    radius = delta.shoulder_radius + delta.upper_arm * math.cos(angle)
    direction = delta.leg_direction[leg]
    return radius * direction[0], radius * direction[1], -delta.upper_arm * math.sin(angle)


@inlined
def platform_position(delta: Delta, joints: Vec3) -> Vec3:
    """Return `e`: the lower of the two points that lie a rod away from all three elbows."""
    first = elbow(delta, 0, joints[0])
    a, b = sub(elbow(delta, 1, joints[1]), first), sub(elbow(delta, 2, joints[2]), first)
    normal = cross(a, b)
    chord = sub(scale(dot(a, a), b), scale(dot(b, b), a))
    circumcentre = scale(0.5 / dot(normal, normal), cross(chord, normal))
    depth = math.sqrt(max(delta.rod**2 - dot(circumcentre, circumcentre), 0.0))
    return add_scaled(add(first, circumcentre), -math.copysign(depth, normal[2]), unit(normal))


@inlined
def joint_angles(delta: Delta, e: Vec3) -> Vec3:
    """Return the elbow-out joint angles for a platform position in the workspace."""
    return _joint_angle(delta, 0, e), _joint_angle(delta, 1, e), _joint_angle(delta, 2, e)


@inlined
def _joint_angle(delta: Delta, leg: int, e: Vec3) -> float:
    cos, sin = delta.leg_direction[leg, 0], delta.leg_direction[leg, 1]
    outward = cos * e[0] + sin * e[1] - delta.shoulder_radius
    sideways = cos * e[1] - sin * e[0]
    in_plane = math.sqrt(outward**2 + e[2] ** 2)
    cosine = (in_plane**2 + sideways**2 + delta.upper_arm**2 - delta.rod**2) / (
        2.0 * delta.upper_arm * in_plane
    )
    return math.atan2(-e[2], outward) - math.acos(clamp(cosine, -1.0, 1.0))


@inlined
def workspace_excess(delta: Delta, e: Vec3) -> tuple[float, Vec3]:
    """Return how far `e` lies outside the workspace (negative inside), and the way further out."""
    nearest, farthest = 0, 0
    least, most = math.inf, 0.0
    for leg in range(3):
        raised = sub(e, vec(delta.raised_elbow[leg]))
        lowered = sub(e, vec(delta.lowered_elbow[leg]))
        if dot(raised, raised) < least:
            nearest, least = leg, dot(raised, raised)
        if dot(lowered, lowered) > most:
            farthest, most = leg, dot(lowered, lowered)
    too_high = e[2] - delta.ceiling
    too_wide = norm((e[0], e[1], 0.0)) - delta.max_sweep
    too_near = delta.rod - math.sqrt(least)
    too_far = math.sqrt(most) - delta.rod
    excess = max(max(too_high, too_wide), max(too_near, too_far))
    if excess == too_high:
        return excess, (0.0, 0.0, 1.0)
    if excess == too_wide:
        return excess, unit((e[0], e[1], 0.0))
    if excess == too_near:
        return excess, unit(sub(vec(delta.raised_elbow[nearest]), e))
    return excess, unit(sub(e, vec(delta.lowered_elbow[farthest])))


@inlined
def into_workspace(delta: Delta, e: Vec3) -> Vec3:
    """Return `e`, or a point near it on the workspace's boundary if it lies outside."""
    for _ in range(8):
        excess, outward = workspace_excess(delta, e)
        if excess <= 1e-6:
            break
        e = add_scaled(e, -excess, outward)
    return e
