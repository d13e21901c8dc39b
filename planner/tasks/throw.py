"""A throw: let go where the object's free flight drops it steeply through a bin's opening."""

import math

from common.errors import InputError
from common.kernel import inlined, kernel
from common.records import Array, Table
from common.vectors import GRAVITY, UP, ZERO, Vec3, add_scaled, norm, scale, sub, unit
from common.vehicle import Vehicle
from planner.faults import Fault, Verdict
from planner.mission import Object
from planner.motion import Motion
from planner.rows import Row, add_row
from planner.steps import ThrowStep
from planner.tasks.aim import Aim, Situation, level, new_task, write_seed
from planner.tasks.grasp import grip_height, object_traits
from planner.tasks.task import (
    Kind,
    Passage,
    Task,
    TaskWeights,
    add_offset_row,
    add_passage_row,
    axis_rows,
    exceeds,
    passage,
    probe,
    unit_axis,
)

WEIGHTS = TaskWeights.new(
    position=60.0,
    axis=0.4,
    funnel=4.0,
    funnel_slope=0.6,  # horizontal over vertical speed at the opening; any flatter hides it
    lift=15.0,
    lift_acceleration=7.0 - GRAVITY,  # the open fingers must pull away from the falling object
    jerk=0.012,  # with little, the exact instant of release matters little
)

MAX_MISS = 0.02  # m; between where the object should come down and the opening's centre
_RANGE_MARGIN = 0.06  # m; the object leaves a little after the command, and tracking is imperfect
_LOWEST = 0.25  # m of release above the opening


def lookout(step: ThrowStep, vehicle: Vehicle, item: Object, coming_from: Vec3) -> Vec3:
    back = unit(level(sub(coming_from, step.into)))
    return add_scaled(add_scaled(step.into, step.min_range, back), _seed_height(step) + 0.2, UP)


def aim(step: ThrowStep, situation: Situation) -> Aim:
    vehicle, item = situation.vehicle, situation.item
    assert item is not None
    if norm(item.size) >= step.opening:
        raise InputError(f"opening is {step.opening:g} m, too small for {item.name!r}; widen it")
    x, y, _ = sub(step.into, situation.start.position)
    heading, radius = math.atan2(y, x), step.min_range and step.min_range + _RANGE_MARGIN
    task = new_task(
        Kind.THROW,
        situation,
        add_scaled(step.into, grip_height(vehicle.gripper, item), UP),
        WEIGHTS,
        heading,
        tolerance=math.inf,  # the tool itself goes nowhere near the point
        radius=radius,
        as_trained=True,
        traits=object_traits(item, heading),
    )
    ahead, height, depth = (
        (math.cos(heading), math.sin(heading), 0.0),
        _seed_height(step),
        vehicle.arm.rest[2],
    )
    body = add_scaled(add_scaled(step.into, -radius, ahead), height + vehicle.tool_drop - depth, UP)
    write_seed(task, body, depth, scale(radius / math.sqrt(2 * height / GRAVITY), ahead))
    return Aim(task, situation.start.yaw, settles=0.25)


def _seed_height(step: ThrowStep) -> float:
    return max(1.5 * _LOWEST, 0.55 * step.min_range / float(WEIGHTS.funnel_slope))


@kernel
def landing_rows(
    task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    """Ask for what `is_broken` checks."""
    weights, now = task.weights, probe(task, durations, coefficients, 0.0)
    release = passage(task, durations, coefficients)
    p, v, (falling, flight) = release.offset, release.velocity, _fall(release)
    # The flight's duration and final speed change with the height and climb rate of the release.
    for axis in range(2):
        by_p = add_scaled(unit_axis(axis), v[axis] / falling, UP)
        by_v = scale(flight, by_p)
        miss = p[axis] + flight * v[axis]
        count = add_passage_row(task, release, weights.position, miss, by_p, by_v, rows, count)
    for excess, by in (
        (now.offset[0] + task.radius, (1.0, 0.0, 0.0)),
        (_LOWEST - now.offset[2], (0.0, 0.0, -1.0)),
    ):
        if excess > 0.0:
            count = add_offset_row(task, now, weights.lift, excess, by, rows, count)
    return count


@kernel
def rows(task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    weights, now = task.weights, probe(task, durations, coefficients, 0.0)
    release = passage(task, durations, coefficients)
    v, (falling, _) = release.velocity, _fall(release)
    flatness = v[0] - weights.funnel_slope * falling
    if flatness > 0.0:
        by_p = (0.0, 0.0, -weights.funnel_slope * GRAVITY / falling)
        by_v = (1.0, 0.0, -weights.funnel_slope * v[2] / falling)
        count = add_passage_row(task, release, weights.funnel, flatness, by_p, by_v, rows, count)
    for axis in range(3):
        slope = Motion(ZERO, ZERO, ZERO, unit_axis(axis), ZERO, ZERO)
        count = add_row(rows, count, now.at, weights.jerk, now.motion.j[axis], slope)
    for delay in (0.0, 0.1):
        at, motion, _ = probe(task, durations, coefficients, delay)
        weak = weights.lift_acceleration - motion.a[2]
        if weak > 0.0:
            slope = Motion(ZERO, ZERO, (0.0, 0.0, -1.0), ZERO, ZERO, ZERO)
            count = add_row(rows, count, at, 0.3, weak, slope)
    return axis_rows(task, now, rows, count)


@kernel
def is_broken(task: Task, durations: Array, coefficients: Array, verdict: Verdict) -> bool:
    release = passage(task, durations, coefficients)
    p, v, (_, flight) = release.offset, release.velocity, _fall(release)
    miss = norm((p[0] + flight * v[0], p[1] + flight * v[1], min(p[2], 0.0)))
    too_near = task.radius - 0.5 * _RANGE_MARGIN - math.hypot(p[0], p[1])
    return exceeds(verdict, Fault.LANDING, miss, MAX_MISS) or exceeds(
        verdict, Fault.RANGE, too_near, 0.0
    )


@inlined
def _fall(release: Passage) -> tuple[float, float]:
    """Return the object's sink rate at the opening, and its time of flight."""
    climb = release.velocity[2]
    falling = math.sqrt(max(climb**2 + 2.0 * GRAVITY * release.offset[2], 0.01))
    return falling, (climb + falling) / GRAVITY
