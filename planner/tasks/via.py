"""A waypoint for the tool or the body, with any of velocity, thrust axis, yaw and held axes."""

import math

from common.errors import InputError
from common.kernel import inlined, kernel
from common.records import Array, Table
from common.rotations import specific_thrust
from common.vectors import (
    GRAVITY,
    UP,
    ZERO,
    Vec3,
    add,
    add_scaled,
    norm,
    scale,
    sub,
    times,
    unit,
    vec,
)
from common.vehicle import Vehicle
from planner.faults import Fault, Verdict
from planner.mission import Object
from planner.motion import motion_at
from planner.rows import Instant, Row
from planner.steps import ViaStep
from planner.tasks.aim import (
    Aim,
    Situation,
    body_above,
    new_task,
    straightness,
    turning_time,
    working_depth,
    write_seed,
)
from planner.tasks.task import (
    Kind,
    Probe,
    Task,
    TaskWeights,
    add_offset_row,
    exceeds,
    meeting_rows,
    offset_of,
    passage,
    probe,
    unit_axis,
)

MAX_MISS = 0.003  # m; also from a held axis
MAX_VELOCITY_ERROR = 0.05  # m/s
MAX_AXIS_ERROR = 0.02  # rad
HOLD_SAMPLES = 5  # in each segment

_POSITION, _VELOCITY, _AXIS, _HOLD = 300.0, 20.0, 40.0, 100.0
_CHECKED_SAMPLES = 32
_SETTLES = 0.035  # s; the tool's velocity is a mean about the knot, which the next window must keep


def lookout(step: ViaStep, vehicle: Vehicle, item: Object | None, coming_from: Vec3) -> Vec3:
    return step.body or body_above(vehicle, step.tool or ZERO)


def aim(step: ViaStep, situation: Situation) -> Aim:
    vehicle, start = situation.vehicle, situation.start
    if step.tool_velocity and norm(step.tool_velocity) >= situation.speed_limit:
        raise InputError(f"tool_velocity is over the speed limit of {situation.speed_limit:g} m/s")
    turn = 0.0
    if step.yaw_deg is not None:
        turn = math.remainder(math.radians(step.yaw_deg) - start.yaw, math.tau)
    weights = TaskWeights.new(
        position=_POSITION,
        velocity=_VELOCITY * bool(step.tool_velocity),
        axis=_AXIS * bool(step.thrust_axis),
        funnel=_HOLD,
    )
    axis = unit(step.thrust_axis or UP)
    task = new_task(
        Kind.VIA,
        situation,
        step.tool or step.body or ZERO,
        weights,
        yaw=start.yaw + turn,
        on_body=step.body is not None,
        tolerance=MAX_MISS,
        velocity=step.tool_velocity or ZERO,
        thrust_axis=axis,
        earliest=turning_time(turn),
        held=[name in step.hold for name in "xyz"],
    )
    depth = working_depth(vehicle) if step.tool else vehicle.arm.rest[2]
    body = step.body or add_scaled(vec(task.point), vehicle.tool_drop - depth, axis)
    arriving, leaving = sub(body, start.position), sub(situation.onward, body)
    speed = min(math.sqrt(min(norm(arriving), norm(leaving))), 0.5 * situation.speed_limit)
    v = scale(speed * straightness(situation, body) ** 2, unit(add(unit(arriving), unit(leaving))))
    a = sub(scale(GRAVITY, axis), scale(GRAVITY, UP))
    write_seed(task, body, depth, step.tool_velocity or v, a)
    demanding = step.tool_velocity or step.thrust_axis or step.hold
    segments = 1 + (norm(arriving) > 0.08) + (norm(arriving) > 0.8)
    settles = _SETTLES if step.tool_velocity else 0.0
    return Aim(task, start.yaw + turn, settles, segments + bool(demanding))


@kernel
def rows(task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    if task.weights.position > 0.0:  # none for one that was passed, and only its hold remains
        count = meeting_rows(task, durations, coefficients, rows, count)
    for segment in range(task.knot, task.held_until):
        for sample in range(1, HOLD_SAMPLES + 1):
            seen = _look(task, durations, coefficients, segment, sample / HOLD_SAMPLES)
            for axis in range(3):
                if task.held[axis]:
                    weight, by = task.weights.funnel, unit_axis(axis)
                    count = add_offset_row(task, seen, weight, seen.offset[axis], by, rows, count)
    return count


@kernel
def is_broken(task: Task, durations: Array, coefficients: Array, verdict: Verdict) -> bool:
    if task.weights.velocity[0] > 0.0:
        error = norm(sub(passage(task, durations, coefficients).velocity, vec(task.velocity)))
        if exceeds(verdict, Fault.TOOL_VELOCITY, error, MAX_VELOCITY_ERROR):
            return True
    if task.weights.axis > 0.0:
        z_B = unit(specific_thrust(probe(task, durations, coefficients, 0.0).motion.a))
        if exceeds(
            verdict, Fault.THRUST_AXIS, norm(sub(z_B, vec(task.thrust_axis))), MAX_AXIS_ERROR
        ):
            return True
    for segment in range(task.knot, min(task.held_until, len(durations))):
        for sample in range(_CHECKED_SAMPLES + 1):
            seen = _look(task, durations, coefficients, segment, sample / _CHECKED_SAMPLES)
            verdict.segment, verdict.t = segment, seen.at.t
            if exceeds(verdict, Fault.HOLD, norm(times(seen.offset, vec(task.held))), MAX_MISS):
                return True
    return False


@inlined
def _look(task: Task, durations: Array, coefficients: Array, segment: int, share: float) -> Probe:
    at = Instant(segment, share * durations[segment], segment + 1, share)
    motion = motion_at(coefficients, segment, at.t)
    return Probe(at, motion, offset_of(task, motion, 0.0))
