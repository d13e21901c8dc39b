"""How much room a part of the vehicle has to spare beside a solid, and that room's derivative."""

import math

from common.kernel import inlined, kernel
from common.vectors import ZERO, Vec3, dot, scale, sub, vec
from planner.envelope import Hull, Part, Sphere, sphere_offset
from planner.motion import Motion, Pose, axis_slope, point_in_world, point_slope
from planner.solids import Form, Solid, distance, gate_axes


@inlined
def spare_room(
    pose: Pose, e: Vec3, sphere: Sphere, hull: Hull, solid: Solid, segment: int, stride: float
) -> tuple[float, Motion, bool]:
    """Also return whether the part has to come close to the solid, and so gets a small margin.

    `stride` is how far the body may move before the next look; it makes a gate that much deeper.
    """
    if solid.form == Form.GATE and sphere.part == Part.BODY:
        gap, slope = _hull_beside_gate(pose, hull, solid, stride)
        return gap - hull.clearance, slope, True
    p_B = sphere_offset(sphere, e)
    gap, away = distance(solid, point_in_world(pose, p_B))
    slope = point_slope(pose, p_B, sphere.follows_arm, away)
    if solid.form == Form.GATE:
        return gap - sphere.keep_out_of_gate, slope, True
    if solid.touchable and sphere.follows_arm > 0.0:
        return math.inf, slope, True
    if segment < solid.support_until:
        return gap - sphere.keep_out_of_support, slope, sphere.follows_arm > 0.0
    return gap - sphere.keep_out, slope, False


@inlined
def has_at_least(room: float, e: Vec3, sphere: Sphere, solid: Solid, body_distance: float) -> bool:
    """Return True only if `spare_room` is that much at any attitude. It is far quicker."""
    p_B, spare = sphere_offset(sphere, e), body_distance - sphere.keep_out - room
    return solid.form != Form.GATE and spare > 0.0 and dot(p_B, p_B) < spare**2


@kernel
def _hull_beside_gate(pose: Pose, hull: Hull, gate: Solid, stride: float) -> tuple[float, Motion]:
    """It is clear if wholly on one side of the wall, or wholly in line with the slot."""
    offset, axes = sub(pose.p, vec(gate.center)), gate_axes(gate)
    gap = math.inf
    toward = by_axis = ZERO
    for side in range(4):
        n = scale(1.0 - 2.0 * (side % 2), axes[1 + side // 2])
        extent, slope = _extent(pose.z_B, hull, n)
        within = gate.half_size[1 + side // 2] - dot(n, offset) - extent
        if within < gap:
            gap, toward, by_axis = within, n, slope
    n = scale(-math.copysign(1.0, dot(offset, axes[0])), axes[0])
    extent, slope = _extent(pose.z_B, hull, n)
    ahead = -gate.half_size[0] - stride - dot(n, offset) - extent
    if ahead > gap:
        gap, toward, by_axis = ahead, n, slope
    by_a = axis_slope(pose, scale(-1.0, by_axis))
    return gap, Motion(scale(-1.0, toward), ZERO, by_a, ZERO, ZERO, ZERO)


@inlined
def _extent(z_B: Vec3, hull: Hull, n: Vec3) -> tuple[float, Vec3]:
    """Return how far the hull reaches along n from the body origin, and its slope in z_B."""
    cos = dot(z_B, n)
    sin = math.sqrt(1.0 - cos**2 + 0.02**2)  # rounds off the kink where the hull lies flat
    end = hull.top if cos > 0.0 else -hull.bottom
    return hull.radius * sin + end * cos, scale(end - hull.radius * cos / sin, n)
