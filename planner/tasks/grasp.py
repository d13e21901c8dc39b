"""The grasp: bring the tool to the object along the gripper's opening, slowly, and lift away."""

import math
from copy import copy

from arm.gripper import entry_bearings
from common.errors import InputError
from common.kernel import inlined, kernel
from common.records import Array, Table
from common.vectors import UP, ZERO, Vec3, add_scaled, norm, scale, sub, unit
from common.vehicle import Gripper, Vehicle
from planner.mission import Object
from planner.motion import Motion
from planner.rows import Row, add_excess
from planner.steps import GraspStep, PlaceStep
from planner.tasks.aim import (
    Aim,
    Situation,
    body_above,
    level,
    new_task,
    straightness,
    turning_time,
    working_depth,
    write_seed,
)
from planner.tasks.task import Kind, Task, TaskWeights, climb_row, funnel_row, meeting_rows, probe

HELD_SPEED_WINDOW = 0.1  # s either side of the grasp, through which min_speed holds
MAX_MISS = 0.015  # m; between the tool and the grasp point
FINGERTIP_HEIGHT = 0.014  # m; a low object is gripped above its centre to keep the tips this high

WEIGHTS = TaskWeights.new(
    position=100.0,
    velocity=(1.0, 2.0, 2.0),
    axis=1.5,
    funnel=15.0,
    funnel_slope=0.5,
    lift=20.0,
    lift_acceleration=1.5,
    min_speed=15.0,
    speed_margin=0.03,
)
# Where the vehicle can turn back sharply, the tool swings past the object and a finger lands on it.
STURDY = copy(WEIGHTS)
STURDY.velocity[:], STURDY.axis = (1.5, 3.0, 2.0), 3.0
STURDY.funnel, STURDY.funnel_slope = 50.0, 0.25
_SHARP_TILT_RATE, _SHARP_TURN = 2.0, 0.7  # rad/s, and straightness
# An object stays as askew in the fingers as it was taken, so one to be set down is taken level.
_CAREFUL = copy(STURDY)
_CAREFUL.velocity[:], _CAREFUL.axis = (4.0, 4.0, 3.0), 8.0

_TURN_PER_METRE = 0.7  # rad of yaw on the way to a grasp, which keeps the turn gentle
_CLIMB_OUT = 2.0  # m/s2 upward in the seed, which makes the path a V
# Where the flight goes on level or downward, only the climb-out lifts the object off its support.
_LEAST_RISE, _HOIST = 0.05, 3.8  # m, m/s2
_WIDEST = 0.85  # of the opening; the fingers knock anything wider over
_LONG, _THIN = 1.6, 0.36  # a bar's least length over width, and its greatest width over the opening
_SPEED_PROBES = (-0.1, -0.05, 0.0, 0.05, 0.1)
_FUNNEL_PROBES = (-0.24, -0.16, -0.08)
_LIFT_PROBES = (0.1, 0.2)


def lookout(step: GraspStep, vehicle: Vehicle, item: Object, coming_from: Vec3) -> Vec3:
    return add_scaled(body_above(vehicle, item.center), 0.15, UP)


def aim(step: GraspStep, situation: Situation) -> Aim:
    vehicle, start, item = situation.vehicle, situation.start, situation.item
    assert item is not None
    if step.min_speed >= situation.speed_limit:
        raise InputError(
            f"min_speed is {step.min_speed:g}; "
            f"expected under the speed limit of {situation.speed_limit:g} m/s"
        )
    point = add_scaled(item.center, grip_height(vehicle.gripper, item), UP)
    expected = add_scaled(point, min(math.dist(start.position, point), 1.8), item.velocity)
    bar = _is_bar(vehicle.gripper, item)
    heading, yaw = _heading(situation, expected, item if bar else None)
    careful = bar or isinstance(situation.following, PlaceStep)
    body = body_above(vehicle, expected)
    diving = situation.onward[2] < body[2] + _LEAST_RISE
    as_trained = not (careful or diving or any(item.velocity)) and situation.yaw is None
    straight = straightness(situation, body)
    sharp = situation.tilt_limit > _SHARP_TILT_RATE and straight < _SHARP_TURN
    task = new_task(
        Kind.GRASP,
        situation,
        point,
        _CAREFUL if careful else WEIGHTS if as_trained and not sharp else STURDY,
        heading,
        yaw,
        drift=item.velocity,
        tolerance=MAX_MISS,
        min_speed=step.min_speed,
        earliest=turning_time(yaw - start.yaw) if bar else 0.0,
        from_above=bar,
        as_trained=as_trained,
        traits=object_traits(item, heading),
    )
    if diving:
        task.weights.lift_acceleration = min(_HOIST, 0.8 * situation.lift_limit)
        task.weights.lift *= 2.0
    speed = min(0.6 * straight, 0.5 * situation.speed_limit)
    ahead = (math.cos(heading), math.sin(heading), 0.0)
    v = add_scaled(item.velocity, max(step.min_speed, speed), ahead)
    a = (0.0, 0.0, min(_CLIMB_OUT, 0.5 * situation.lift_limit))
    write_seed(task, body, working_depth(vehicle), v, a)
    return Aim(task, yaw, settles=0.3)


def grip_height(gripper: Gripper, item: Object) -> float:
    """Return how far above its centre an object is gripped."""
    return max(0.0, FINGERTIP_HEIGHT + gripper.finger_length - gripper.tool - item.size[2] / 2)


def check_fits(gripper: Gripper, item: Object) -> None:
    height = item.size[2]
    tallest = 2 * gripper.tool - gripper.finger_width
    lowest = FINGERTIP_HEIGHT + gripper.finger_width / 2
    if item.width >= _WIDEST * gripper.opening and not _is_bar(gripper, item):
        raise InputError(
            f"size is {list(item.size)}; the gripper needs it under "
            f"{_WIDEST * gripper.opening:.3f} m across, "
            f"or a bar at most {_THIN * gripper.opening:.3f} m wide"
        )
    if not lowest <= height <= tallest:
        raise InputError(
            f"size is {list(item.size)}; the gripper needs it {lowest:g} to {tallest:g} m high"
        )


def object_traits(item: Object, heading: float) -> tuple[float, ...]:
    """Describe the object to the critic: its size, its shape and how a box faces the gripper."""
    facing = 4 * (math.radians(item.yaw_deg) - heading)
    box, sphere = float(item.shape == "box"), float(item.shape == "sphere")
    narrow, wide = sorted(item.size[:2])
    return narrow, wide, item.size[2], box, sphere, box * math.cos(facing), box * math.sin(facing)


def _is_bar(gripper: Gripper, item: Object) -> bool:
    narrow, wide = sorted(item.size[:2])
    return wide >= _LONG * narrow and narrow <= _THIN * gripper.opening


def _heading(situation: Situation, point: Vec3, bar: Object | None) -> tuple[float, float]:
    """Return where the gripper's opening faces at the grasp, and the yaw that puts it there."""
    start = situation.start
    if bar:  # across it, so that two fingers close on one side and one on the other
        across = math.radians(bar.yaw_deg + 90 * (bar.size[0] > bar.size[1]))
        headings, limit = [across, across + math.pi], math.pi
    else:
        arriving, leaving = level(sub(point, start.position)), level(sub(situation.onward, point))
        x, y, _ = add_scaled(unit(arriving), 0.6, unit(leaving))
        headings, limit = [math.atan2(y, x)], _TURN_PER_METRE * norm(arriving)
    choices = [
        (math.remainder(heading - start.yaw - entry, math.tau), entry)
        for heading in headings
        for entry in entry_bearings(situation.vehicle.gripper)
    ]
    if situation.yaw is not None:
        chosen = situation.yaw - start.yaw
        _, entry = min(
            choices, key=lambda choice: abs(math.remainder(choice[0] - chosen, math.tau))
        )
        return situation.yaw + entry, situation.yaw
    turn, entry = min(choices, key=lambda choice: abs(choice[0]))
    turn = math.copysign(min(abs(turn), limit), turn)
    yaw = start.yaw + (turn if abs(turn) > 1e-9 else 0.0)
    return yaw + entry, yaw


@kernel
def rows(task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    count = meeting_rows(task, durations, coefficients, rows, count)
    for delay in _FUNNEL_PROBES:
        count = funnel_row(task, probe(task, durations, coefficients, delay), rows, count)
    for delay in _LIFT_PROBES:
        height = 0.5 * task.weights.lift_acceleration * delay**2
        count = climb_row(task, probe(task, durations, coefficients, delay), height, rows, count)
    return count


@kernel
def min_speed_rows(
    task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    if task.min_speed > 0.0:
        for delay in _SPEED_PROBES:
            at, motion, _ = probe(task, durations, coefficients, delay)
            count = add_excess(rows, count, at, task.weights.min_speed, _too_slow(motion, task))
    return count


@inlined
def _too_slow(motion: Motion, task: Task) -> tuple[float, Motion]:
    ground = (motion.v[0], motion.v[1], 0.0)
    speed = max(norm(ground), 1e-6)
    shortfall = task.min_speed + task.weights.speed_margin - speed
    return shortfall, Motion(ZERO, scale(-1.0 / speed, ground), ZERO, ZERO, ZERO, ZERO)
