"""A slot in a wall: pass through its middle, rolled to match it, with the arm drawn in.

The wall itself is a solid, so clearance keeps the vehicle off it. These terms centre the passage.
"""

import math

from msgspec.structs import replace

from common.errors import InputError
from common.kernel import kernel
from common.records import Array, Table
from common.rotations import turned
from common.vectors import GRAVITY, UP, ZERO, Vec3, add_scaled, dot, scale, sub, vec
from common.vehicle import Vehicle
from planner.envelope import GATE_CLEARANCE, build_hull
from planner.mission import Object
from planner.motion import Motion
from planner.rows import Row, add_row
from planner.steps import GateStep
from planner.tasks.aim import Aim, Situation, new_task, write_seed
from planner.tasks.task import Kind, Task, TaskWeights, add_offset_row, axis_rows, probe, unit_axis

WEIGHTS = TaskWeights.new(position=40.0, axis=8.0)

_PROBES = (-0.06, 0.0, 0.06)
_SEED_SPEED = 2.5  # m/s
_RUN_UP = 1.5  # m
_ARM_IN = 20.0  # per m below where the arm is drawn in
_ARM_MARGIN = 0.018  # m under the stow height, as the solver keeps from the workspace's edge


def lookout(step: GateStep, vehicle: Vehicle, item: Object | None, coming_from: Vec3) -> Vec3:
    return add_scaled(step.center, -_RUN_UP, step.axes[0])


def way_out(step: GateStep) -> Vec3:
    return add_scaled(step.center, _RUN_UP / 2, step.axes[0])


def aim(step: GateStep, situation: Situation) -> Aim:
    vehicle, hull = situation.vehicle, build_hull(situation.vehicle)
    through = step.axes[0]
    least, below = least_size(vehicle, situation.item), _hanging(vehicle, situation.item)
    if step.size[0] <= least[0] or step.size[1] <= least[1]:
        raise InputError(
            f"size is {list(step.size)}; the vehicle needs over {least[0]:.3f} by {least[1]:.3f} m"
        )
    if dot(sub(situation.start.position, step.center), through) >= 0:
        raise InputError("yaw_deg leads through the gate from the far side; turn it by 180")
    # A slot with height to spare need not be matched exactly.
    spare = min((step.size[1] - least[1]) / (2 * hull.radius), 1.0)
    slack = max(math.asin(spare) - 0.2, 0.0)
    roll = math.copysign(max(abs(step.roll_deg) - math.degrees(slack), 0.0), step.roll_deg)
    axis = replace(step, roll_deg=roll).axes[2]
    point = add_scaled(step.center, (below - hull.top) / 2, axis)
    facing = 4 * (situation.start.yaw - math.radians(step.yaw_deg))  # where the four feet are
    task = new_task(
        Kind.GATE,
        situation,
        point,
        WEIGHTS,
        math.radians(step.yaw_deg),
        on_body=True,
        tolerance=min(step.size) / 2,
        thrust_axis=axis,
        radius=step.size[1] / 2,
        as_trained=situation.item is None,
        traits=(step.size[0], 0.0, 0.0, 0.0, 0.0, math.cos(facing), math.sin(facing)),
    )
    speed = min(_SEED_SPEED, 0.8 * situation.speed_limit)
    a = scale(GRAVITY, sub(scale(axis[2], axis), UP))  # falling along the slot, not across it
    write_seed(task, point, _drawn_in(vehicle), scale(speed, through), a)
    return Aim(task, situation.start.yaw, settles=0.3)


def least_size(vehicle: Vehicle, item: Object | None) -> tuple[float, float]:
    hull = build_hull(vehicle)
    room = 2 * GATE_CLEARANCE * vehicle.limits.clearance
    return float(2 * hull.radius + room), float(hull.top + _hanging(vehicle, item) + room)


def _hanging(vehicle: Vehicle, item: Object | None) -> float:
    """Return how far below the body origin the feet, the fingers or the object reach."""
    fingers = vehicle.arm.mount + vehicle.gripper.finger_length
    gripper = max(fingers, vehicle.tool_drop + item.size[2] / 2) if item else fingers
    return max(-vehicle.body.foot[2], gripper - _drawn_in(vehicle))


def _drawn_in(vehicle: Vehicle) -> float:
    return vehicle.arm.stow_height - _ARM_MARGIN


@kernel
def rows(task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    weight, up = (
        task.weights.position,
        turned(vec(task.thrust_axis), task.cos_heading, -task.sin_heading),
    )
    for delay in _PROBES:
        seen = probe(task, durations, coefficients, delay)
        count = axis_rows(task, seen, rows, count)
        if delay:
            count = add_offset_row(task, seen, weight, dot(up, seen.offset), up, rows, count)
            continue
        for axis in range(3):
            by = unit_axis(axis)
            count = add_offset_row(task, seen, weight, seen.offset[axis], by, rows, count)
        slope = Motion(ZERO, ZERO, ZERO, ZERO, UP, ZERO)
        count = add_row(rows, count, seen.at, _ARM_IN, seen.motion.e[2] - task.seed[0, 5], slope)
    return count
