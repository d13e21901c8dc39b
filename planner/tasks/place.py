"""Setting an object down: come from above, stand still while the fingers open, and leave upward."""

from common.kernel import kernel
from common.records import Array, Table
from common.vectors import UP, Vec3, add_scaled
from common.vehicle import Vehicle
from planner.mission import Object
from planner.rows import Row
from planner.steps import PlaceStep
from planner.tasks.aim import Aim, Situation, body_above, new_task, working_depth, write_seed
from planner.tasks.grasp import MAX_MISS, grip_height
from planner.tasks.task import (
    Kind,
    Task,
    TaskWeights,
    add_offset_row,
    axis_rows,
    climb_row,
    funnel_row,
    meeting_rows,
    probe,
    unit_axis,
)

WEIGHTS = TaskWeights.new(
    position=150.0, velocity=(8.0, 8.0, 4.0), axis=6.0, funnel=25.0, funnel_slope=0.4, lift=20.0
)

_DROP = 0.004  # m; about as much as the object's height in the fingers is uncertain
# A ball set down at 0.07 m/s rolls 3 cm, so the vehicle's swing gets time to die away.
_STILL_FOR, _BALL_STILL_FOR = 0.2, 0.35  # s
_STILL_PROBES, _LET_GO = 3, 0.08
_STILLNESS = (60.0, 60.0, 10.0)  # per m
_COMING_DOWN = 0.15  # s before it is still
_FUNNEL_PROBES = (0.2, 0.3, 0.4)
_CLEAR_AFTER, _CLEAR_HEIGHT = 0.5, 0.1  # s, m


def lookout(step: PlaceStep, vehicle: Vehicle, item: Object, coming_from: Vec3) -> Vec3:
    return add_scaled(body_above(vehicle, step.at), 0.15, UP)


def aim(step: PlaceStep, situation: Situation) -> Aim:
    vehicle, item = situation.vehicle, situation.item
    assert item is not None
    point = add_scaled(step.at, grip_height(vehicle.gripper, item) + _DROP, UP)
    task = new_task(Kind.PLACE, situation, point, WEIGHTS, tolerance=MAX_MISS, from_above=True)
    task.still_for = _BALL_STILL_FOR if item.shape == "sphere" else _STILL_FOR
    write_seed(task, body_above(vehicle, point), working_depth(vehicle), a=(0.0, 0.0, 0.5))
    return Aim(task, situation.start.yaw, settles=_CLEAR_AFTER, segments=4)


@kernel
def rows(task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int) -> int:
    count = meeting_rows(task, durations, coefficients, rows, count)
    for look in range(_STILL_PROBES + 1):
        delay = -task.still_for * look / _STILL_PROBES if look else _LET_GO
        seen = probe(task, durations, coefficients, delay)
        count = axis_rows(task, seen, rows, count)
        for axis in range(3):
            weight, by = _STILLNESS[axis], unit_axis(axis)
            count = add_offset_row(task, seen, weight, seen.offset[axis], by, rows, count)
    arriving = probe(task, durations, coefficients, -task.still_for - _COMING_DOWN)
    count = funnel_row(task, arriving, rows, count)
    for delay in _FUNNEL_PROBES:
        count = funnel_row(task, probe(task, durations, coefficients, delay), rows, count)
    leaving = probe(task, durations, coefficients, _CLEAR_AFTER)
    return climb_row(task, leaving, _CLEAR_HEIGHT, rows, count)
