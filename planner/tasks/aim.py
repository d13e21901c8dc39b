"""What a kind of step is told about its situation, and what it answers."""

import math
from typing import Any, NamedTuple

from common.vectors import UP, ZERO, Vec3, add_scaled, dot, sub, unit
from common.vehicle import Vehicle
from planner.mission import Object
from planner.steps import Step
from planner.tasks.task import Kind, Task, TaskWeights
from planner.trajectory import StartState

_YAW_ACCELERATION = 4.0  # rad/s2; rotors have little torque to turn with


class Situation(NamedTuple):
    vehicle: Vehicle
    start: StartState  # of the leg that leads to the step
    onward: Vec3  # roughly where the body goes next
    following: Step | None
    item: Object | None  # the object to grasp, or the one that is held
    speed_limit: float
    lift_limit: float  # m/s2 of upward acceleration
    tilt_limit: float
    yaw: float | None = None  # that an earlier plan chose for the step


class Aim(NamedTuple):
    task: Task
    yaw: float
    settles: float  # s after its knot for which the step still shapes the flight
    segments: int = 3  # the fewest that the leg to it needs


def new_task(
    kind: Kind,
    situation: Situation,
    point: Vec3,
    weights: TaskWeights,
    heading: float = 0.0,
    yaw: float | None = None,
    thrust_axis: Vec3 = UP,
    **fields: Any,
) -> Task:
    yaw = situation.start.yaw if yaw is None else yaw
    return Task.new(
        kind=int(kind),
        point=point,
        weights=weights,
        cos_heading=math.cos(heading),
        sin_heading=math.sin(heading),
        cos_yaw=math.cos(yaw),
        sin_yaw=math.sin(yaw),
        tool_drop=situation.vehicle.tool_drop,
        thrust_axis=thrust_axis,
        **fields,
    )


def working_depth(vehicle: Vehicle) -> float:
    """Return a height of the platform at which it has room on every side."""
    arm = vehicle.arm
    return arm.stow_height - 0.6 * (arm.stow_height + arm.upper_arm + arm.rod)


def body_above(vehicle: Vehicle, tool: Vec3) -> Vec3:
    return add_scaled(tool, vehicle.tool_drop - working_depth(vehicle), UP)


def write_seed(task: Task, body: Vec3, depth: float, v: Vec3 = ZERO, a: Vec3 = ZERO) -> None:
    task.seed[:, :6] = (*body, 0.0, 0.0, depth), (*v, *ZERO), (*a, *ZERO)


def straightness(situation: Situation, body: Vec3) -> float:
    """Return 1 where the path runs straight through `body`, down to 0 where it doubles back."""
    arriving, leaving = sub(body, situation.start.position), sub(situation.onward, body)
    return 0.5 + 0.5 * dot(unit(arriving), unit(leaving))


def turning_time(turn: float) -> float:
    """Return how long a turn of yaw takes. A minimum-jerk move peaks at 5.77 of distance / T^2."""
    return math.sqrt(5.77 * abs(turn) / _YAW_ACCELERATION)


def level(v: Vec3) -> Vec3:
    return v[0], v[1], 0.0
