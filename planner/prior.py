"""The learned seed, and the frame in which it is learned.

That frame is centred on the task's point, faces along its heading and is mirrored so that start and
goal lie mostly to the left. Moving, turning or mirroring a scene thus changes nothing in it.
"""

from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.records import Array, Table
from common.rotations import turned
from common.vectors import Vec3, add, clamp, put, sub, vec
from planner.features import entry_direction
from planner.motion import FREE_AXES
from planner.networks import Network
from planner.problem import Problem, Setup
from planner.spline import variable_count
from planner.tasks.task import TRAITS, Task

SEGMENTS = 6
VARIABLES = variable_count(SEGMENTS)
# The start's position, velocity and acceleration; the goal; the task's min_speed, radius and lean;
# the limits on tilt rate and thrust; the object's traits. A prior ignores those that never varied.
_FIRST_TRAIT = 17
CONDITIONS = _FIRST_TRAIT + TRAITS


class Guess(NamedTuple):
    x: Array
    cost: float  # that the solver should reach from it


class Prior:
    def __init__(self, onnx: bytes, low: Array, high: Array) -> None:
        """`low` and `high` bound the conditions for which it may be trusted."""
        self._range = np.array([low, high], dtype=float)
        self._conditions = np.zeros(CONDITIONS, np.float32)
        self._output = np.zeros(VARIABLES + 1, np.float32)  # the last is the cost
        self._infer = Network(onnx).bound(self._conditions[None], self._output[None])

    def guess(self, problem: Problem) -> Guess | None:
        """Return a seed, or None for a problem unlike those it was trained on."""
        setup, tasks = problem.setup, problem.tasks
        if len(tasks) != 1 or not _is_familiar(setup, tasks, self._range, self._conditions):
            return None
        self._infer()
        x = np.empty(VARIABLES)
        return Guess(x, _read_guess(setup, tasks, self._output, x))


@kernel
def write_conditions(setup: Setup, tasks: Table[Task], conditions: Array) -> None:
    task, boundary, limits = tasks[0], setup.boundary, setup.limits
    side = _side(task, boundary)
    for row in range(4):
        value = vec(boundary[row])
        seen = _along(task, value) if row % 3 else _from_world(task, value)
        put(conditions[3 * row :], _mirrored(seen, side))
    lean = side * _along(task, vec(task.thrust_axis))[1]
    put(conditions[12:], (task.min_speed, task.radius, lean))
    conditions[15], conditions[16] = limits.tilt_rate, limits.thrust_max
    for trait in range(TRAITS):
        conditions[_FIRST_TRAIT + trait] = task.traits[trait]
    conditions[-1] *= side  # a sine, of how a box faces the gripper or the feet a gate


@kernel
def change_frame(boundary: Array, tasks: Table[Task], x: Array, into_prior: bool) -> None:
    """Take the solver's variables into the prior's frame, or back, in place."""
    task, side = tasks[0], _side(tasks[0], boundary)
    cos, sin = entry_direction(task)
    for waypoint in range(SEGMENTS - 1):
        body, arm = x[FREE_AXES * waypoint :], x[FREE_AXES * waypoint + 3 :]
        if into_prior:
            put(body, _mirrored(_from_world(task, vec(body)), side))
            put(arm, _mirrored(turned(vec(arm), cos, -sin), side))
        else:
            offset = turned(_mirrored(vec(body), side), task.cos_heading, task.sin_heading)
            put(body, add(vec(task.point), offset))
            put(arm, turned(_mirrored(vec(arm), side), cos, sin))


@kernel
def _is_familiar(setup: Setup, tasks: Table[Task], trusted: Array, conditions: Array) -> bool:
    write_conditions(setup, tasks, conditions)
    familiar = tasks[0].as_trained and setup.segments == SEGMENTS
    for i in range(_FIRST_TRAIT):
        familiar &= trusted[0, i] <= conditions[i] <= trusted[1, i]
    for i in range(_FIRST_TRAIT, CONDITIONS):  # they matter little, so the nearest known will do
        conditions[i] = clamp(conditions[i], trusted[0, i], trusted[1, i])
    return familiar


@kernel
def _read_guess(setup: Setup, tasks: Table[Task], output: Array, x: Array) -> float:
    """Write the network's seed to `x`, in the world's frame, and return the cost it expects."""
    for i in range(VARIABLES):
        x[i] = output[i]
    change_frame(setup.boundary, tasks, x, False)
    return float(output[VARIABLES])


@inlined
def _along(task: Task, v_W: Vec3) -> Vec3:
    return turned(v_W, task.cos_heading, -task.sin_heading)


@inlined
def _from_world(task: Task, p_W: Vec3) -> Vec3:
    return _along(task, sub(p_W, vec(task.point)))


@inlined
def _side(task: Task, boundary: Array) -> float:
    left = _from_world(task, vec(boundary[0]))[1] + _from_world(task, vec(boundary[3]))[1]
    return 1.0 if left >= 0 else -1.0


@inlined
def _mirrored(v: Vec3, side: float) -> Vec3:
    return v[0], side * v[1], v[2]
