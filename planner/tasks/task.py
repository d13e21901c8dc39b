"""A mission step as the kernels see it: something to achieve at one knot of the trajectory."""

import math
from enum import IntEnum
from typing import Annotated, NamedTuple

from common.kernel import inlined, kernel
from common.lanes import WIDTH
from common.records import Array, Record, Table
from common.rotations import turned
from common.vectors import ZERO, Stored3, Vec3, add, add_scaled, dot, scale, sub, vec
from planner.faults import Fault, Verdict
from planner.motion import Motion, axis_slope, motion_at, point_in_world, point_slope, pose_of
from planner.rows import Instant, Row, add_row, extend_row_by_time, near_knot

TRAITS = 7
MAX_ROWS = 96  # that one task may write, with a critic's
HALF_SPAN = 0.03  # s either side of a knot, over which the tool's velocity is averaged


class Kind(IntEnum):
    GRASP = 0
    PLACE = 1
    VIA = 2
    THROW = 3
    GATE = 4


class TaskWeights(Record):
    position: float  # per m
    velocity: Stored3  # per m/s: along the heading, across it and up
    descent: float  # m/s; the tool's preferred sink rate
    axis: float  # per rad between the thrust axis and the one asked for
    funnel: float  # per m outside the approach funnel, or off a held axis
    funnel_slope: float  # how much it widens with height
    lift: float  # per m below the climb-out
    lift_acceleration: float  # m/s2; sets the climb-out
    min_speed: float  # per m/s
    speed_margin: float  # m/s
    jerk: float  # per m/s3 at the knot


class Task(Record):
    kind: int
    knot: int
    point: Stored3  # where the tool is to be then
    on_body: bool  # the body, instead
    drift: Stored3  # the point's own velocity; `point` is where it is as the trajectory begins
    tolerance: float  # m by which a safe trajectory may miss the point
    cos_heading: float  # offsets from the point are along this direction, across it and up
    sin_heading: float
    cos_yaw: float
    sin_yaw: float
    tool_drop: float
    velocity: Stored3  # of the tool relative to the point, in the heading's frame
    thrust_axis: Stored3
    min_speed: float
    earliest: float  # s; before this, the turn to the task's yaw would be too quick
    from_above: bool  # the gripper's opening cannot take the object from behind
    held: Stored3  # 1 on each axis that the tool keeps until knot `held_until`
    held_until: int
    still_for: float  # s before a place, for which the tool is already there
    radius: float  # a throw's least range, or half a gate's height
    as_trained: bool  # the learned models apply to it
    traits: Annotated[Array, TRAITS]  # describe the object, or the gate, to the models
    weights: TaskWeights
    seed: Annotated[Array, 3, WIDTH]  # a guess at position, velocity and acceleration at the knot


class Probe(NamedTuple):
    at: Instant
    motion: Motion
    offset: Vec3  # of the tool from the point, in the heading's frame


@kernel
def probe(task: Task, durations: Array, coefficients: Array, delay: float) -> Probe:
    """Look at the trajectory `delay` seconds after the task's knot."""
    at = near_knot(durations, task.knot, delay)
    motion = motion_at(coefficients, at.segment, at.t)
    return Probe(at, motion, offset_of(task, motion, elapsed(durations, task.knot) + delay))


class Passage(NamedTuple):
    """The tool's way through a knot, from probes just before and after it."""

    before: Probe
    after: Probe
    offset: Vec3
    velocity: Vec3


@kernel
def passage(task: Task, durations: Array, coefficients: Array) -> Passage:
    before = probe(task, durations, coefficients, -HALF_SPAN)
    after = probe(task, durations, coefficients, HALF_SPAN)
    offset = scale(0.5, add(before.offset, after.offset))
    return Passage(before, after, offset, scale(0.5 / HALF_SPAN, sub(after.offset, before.offset)))


@inlined
def offset_of(task: Task, motion: Motion, t: float) -> Vec3:
    where = motion.p
    if not task.on_body:
        pose = pose_of(motion, task.cos_yaw, task.sin_yaw)
        where = point_in_world(pose, sub(motion.e, (0.0, 0.0, task.tool_drop)))
    point = add_scaled(vec(task.point), t, vec(task.drift))
    return turned(sub(where, point), task.cos_heading, -task.sin_heading)


@inlined
def offset_slope(task: Task, motion: Motion, direction: Vec3) -> Motion:
    """Return the derivative of dot(direction, offset)."""
    direction_W = turned(direction, task.cos_heading, task.sin_heading)
    if task.on_body:
        return Motion(direction_W, ZERO, ZERO, ZERO, ZERO, ZERO)
    pose = pose_of(motion, task.cos_yaw, task.sin_yaw)
    return point_slope(pose, sub(motion.e, (0.0, 0.0, task.tool_drop)), 1.0, direction_W)


@kernel
def add_offset_row(
    task: Task, seen: Probe, weight: float, residual: float, by: Vec3, rows: Table[Row], count: int
) -> int:
    """Write a residual whose slope in the probe's offset is `by`."""
    count = add_row(rows, count, seen.at, weight, residual, offset_slope(task, seen.motion, by))
    by_time = -weight * dot(turned(by, task.cos_heading, task.sin_heading), vec(task.drift))
    return extend_row_by_time(rows, count, task.knot, by_time) if by_time else count


@kernel
def add_passage_row(
    task: Task,
    way: Passage,
    weight: float,
    residual: float,
    by_offset: Vec3,
    by_velocity: Vec3,
    rows: Table[Row],
    count: int,
) -> int:
    half, rate = scale(0.5, by_offset), scale(0.5 / HALF_SPAN, by_velocity)
    count = add_offset_row(task, way.after, weight, residual, add(half, rate), rows, count)
    extended = add_offset_row(task, way.before, weight, 0.0, sub(half, rate), rows, count)
    rows[count].continues = True
    return extended


@kernel
def meeting_rows(
    task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    """Ask for the task's position, velocity and thrust axis at its knot."""
    weights, now = task.weights, probe(task, durations, coefficients, 0.0)
    way = passage(task, durations, coefficients)
    slip = sub(way.velocity, sub(vec(task.velocity), (0.0, 0.0, weights.descent)))
    for axis in range(3):
        by, weight = unit_axis(axis), weights.velocity[axis]
        count = add_offset_row(task, now, weights.position, now.offset[axis], by, rows, count)
        if weight > 0.0:
            count = add_passage_row(task, way, weight, slip[axis], ZERO, by, rows, count)
    return axis_rows(task, now, rows, count)


@kernel
def axis_rows(task: Task, seen: Probe, rows: Table[Row], count: int) -> int:
    pose = pose_of(seen.motion, task.cos_yaw, task.sin_yaw)
    lean = sub(pose.z_B, vec(task.thrust_axis))
    for axis in range(3 if task.weights.axis > 0.0 else 0):
        slope = Motion(ZERO, ZERO, axis_slope(pose, unit_axis(axis)), ZERO, ZERO, ZERO)
        count = add_row(rows, count, seen.at, task.weights.axis, lean[axis], slope)
    return count


@kernel
def funnel_row(task: Task, seen: Probe, rows: Table[Row], count: int) -> int:
    """The tool may lie above the point, or behind it if the gripper is open that way."""
    x, y, z = seen.offset
    x, slope = x if task.from_above else max(x, 0.0), task.weights.funnel_slope
    stray = math.sqrt(x**2 + y**2 + 0.005**2)
    excess, by = stray - 0.008 - slope * z, (x / stray, y / stray, -slope)
    if excess <= 0.0:
        return count
    return add_offset_row(task, seen, task.weights.funnel, excess, by, rows, count)


@inlined
def climb_row(task: Task, seen: Probe, height: float, rows: Table[Row], count: int) -> int:
    shortfall = height - seen.offset[2]
    if shortfall <= 0.0:
        return count
    return add_offset_row(task, seen, task.weights.lift, shortfall, (0.0, 0.0, -1.0), rows, count)


@inlined
def exceeds(verdict: Verdict, fault: Fault, amount: float, allowed: float) -> bool:
    """Return whether an amount is too much, or not a number, and if so record the fault."""
    if amount <= allowed:
        return False
    verdict.fault, verdict.amount, verdict.allowed = fault.value, amount, allowed
    return True


@inlined
def elapsed(durations: Array, knot: int) -> float:
    total = 0.0
    for segment in range(knot):
        total += durations[segment]
    return total


@inlined
def unit_axis(axis: int) -> Vec3:
    return 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
