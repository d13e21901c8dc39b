"""The grasp: bring the tool to the object along the gripper's opening, slowly, and lift away."""

import math
from typing import Annotated

from common.kernel import inlined, kernel
from common.records import Array, Record, Table
from common.rotations import turned
from common.vectors import ZERO, Stored3, Vec3, dot, norm, scale, sub, vec
from planner.mission import Object
from planner.motion import Motion, axis_slope, motion_at, point_in_world, point_slope, pose_of
from planner.rows import Instant, Row, add_excess, add_row, extend_row, near_knot

HELD_SPEED_WINDOW = 0.1  # s either side of the grasp, through which min_speed holds
MAX_ROWS = 64
TRAITS = 7

_CLOSING = 0.03  # s either side of the grasp, over which the tool's velocity is averaged
_SPEED_PROBES = (-0.1, -0.05, 0.0, 0.05, 0.1)
_FUNNEL_PROBES = (-0.24, -0.16, -0.08)
_LIFT_PROBES = (0.1, 0.2)


class GraspWeights(Record):
    position: float  # per m
    velocity: Stored3  # per m/s: along the heading, across it and up
    descent: float  # m/s; the tool's preferred sink rate
    axis: float  # per rad between the thrust axis and the one asked for
    funnel: float  # per m outside the approach funnel
    funnel_slope: float  # how much it widens with height
    lift: float  # per m below the climb-out
    lift_acceleration: float  # m/s2; sets the climb-out
    min_speed: float  # per m/s
    speed_margin: float  # m/s


class Grasp(Record):
    knot: int  # the waypoint at which the fingers meet the object
    point: Stored3  # where the tool is to be then
    cos_heading: float  # the direction in which the gripper's opening faces
    sin_heading: float
    cos_yaw: float
    sin_yaw: float
    tool_drop: float
    thrust_axis: Stored3
    min_speed: float
    traits: Annotated[Array, TRAITS]  # see `object_traits`
    weights: GraspWeights


def object_traits(item: Object, heading: float) -> tuple[float, ...]:
    """Describe the object to the critic: its size, its shape and how a box faces the gripper."""
    facing = 4 * (math.radians(item.yaw_deg) - heading)
    box, sphere = float(item.shape == "box"), float(item.shape == "sphere")
    narrow, wide = sorted(item.size[:2])
    return narrow, wide, item.size[2], box, sphere, box * math.cos(facing), box * math.sin(facing)


@inlined
def tool_offset(grasp: Grasp, motion: Motion) -> Vec3:
    """Return the tool's offset from the grasp point: along the heading, across it and up."""
    pose = pose_of(motion, grasp.cos_yaw, grasp.sin_yaw)
    tool = point_in_world(pose, sub(motion.e, (0.0, 0.0, grasp.tool_drop)))
    return turned(sub(tool, vec(grasp.point)), grasp.cos_heading, -grasp.sin_heading)


@inlined
def tool_offset_slope(grasp: Grasp, motion: Motion, direction: Vec3) -> Motion:
    """Return the derivative of dot(direction, tool_offset)."""
    pose = pose_of(motion, grasp.cos_yaw, grasp.sin_yaw)
    direction_W = turned(direction, grasp.cos_heading, grasp.sin_heading)
    return point_slope(pose, sub(motion.e, (0.0, 0.0, grasp.tool_drop)), 1.0, direction_W)


@kernel
def grasp_rows(
    grasp: Grasp, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    count = _meet(grasp, durations, coefficients, rows, count)
    count = _slow_the_tool(grasp, durations, coefficients, rows, count)
    for offset in _FUNNEL_PROBES + _LIFT_PROBES:
        at, motion = probe(grasp, durations, coefficients, offset)
        tool = tool_offset(grasp, motion)
        if offset < 0.0:
            weight = grasp.weights.funnel
            excess, direction = _outside_funnel(tool, grasp.weights.funnel_slope)
        else:
            weight = grasp.weights.lift
            excess = 0.5 * grasp.weights.lift_acceleration * offset**2 - tool[2]
            direction = (0.0, 0.0, -1.0)
        term = excess, tool_offset_slope(grasp, motion, direction)
        count = add_excess(rows, count, at, weight, term)
    return count


@kernel
def min_speed_rows(
    grasp: Grasp, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    if grasp.min_speed > 0.0:
        for offset in _SPEED_PROBES:
            at, motion = probe(grasp, durations, coefficients, offset)
            count = add_excess(rows, count, at, grasp.weights.min_speed, _too_slow(motion, grasp))
    return count


@inlined
def probe(
    grasp: Grasp, durations: Array, coefficients: Array, offset: float
) -> tuple[Instant, Motion]:
    at = near_knot(durations, grasp.knot, offset)
    return at, motion_at(coefficients, at.segment, at.t)


@inlined
def _meet(grasp: Grasp, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    at, motion = probe(grasp, durations, coefficients, 0.0)
    miss = tool_offset(grasp, motion)
    pose = pose_of(motion, grasp.cos_yaw, grasp.sin_yaw)
    lean = sub(pose.z_B, vec(grasp.thrust_axis))
    for axis in range(3):
        along = _unit_axis(axis)
        slope = tool_offset_slope(grasp, motion, along)
        count = add_row(rows, count, at, grasp.weights.position, dot(along, miss), slope)
        slope = Motion(ZERO, ZERO, axis_slope(pose, along), ZERO, ZERO, ZERO)
        count = add_row(rows, count, at, grasp.weights.axis, dot(along, lean), slope)
    return count


@inlined
def _slow_the_tool(
    grasp: Grasp, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    early, before = probe(grasp, durations, coefficients, -_CLOSING)
    late, after = probe(grasp, durations, coefficients, _CLOSING)
    travel = sub(tool_offset(grasp, after), tool_offset(grasp, before))
    error = sub(travel, (0.0, 0.0, -2.0 * _CLOSING * grasp.weights.descent))
    for axis in range(3):
        along, weight = _unit_axis(axis), grasp.weights.velocity[axis] / (2.0 * _CLOSING)
        slope = tool_offset_slope(grasp, after, along)
        count = add_row(rows, count, late, weight, dot(along, error), slope)
        count = extend_row(rows, count, early, -weight, tool_offset_slope(grasp, before, along))
    return count


@inlined
def _outside_funnel(tool: Vec3, slope: float) -> tuple[float, Vec3]:
    """The tool may come from behind or above, but not from beside or beyond the object."""
    beyond = max(tool[0], 0.0)
    stray = math.sqrt(beyond**2 + tool[1] ** 2 + 0.005**2)
    return stray - 0.008 - slope * tool[2], (beyond / stray, tool[1] / stray, -slope)


@inlined
def _too_slow(motion: Motion, grasp: Grasp) -> tuple[float, Motion]:
    ground = (motion.v[0], motion.v[1], 0.0)
    speed = max(norm(ground), 1e-6)
    shortfall = grasp.min_speed + grasp.weights.speed_margin - speed
    return shortfall, Motion(ZERO, scale(-1.0 / speed, ground), ZERO, ZERO, ZERO, ZERO)


@inlined
def _unit_axis(axis: int) -> Vec3:
    return 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
