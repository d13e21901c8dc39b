"""The learned seed, and the frame in which it is learned.

That frame is centred on the task's point, faces along its heading and is mirrored so that start and
goal lie mostly to the left. Moving, turning or mirroring a scene thus changes nothing in it.
"""

from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.records import Array
from common.rotations import turned
from common.vectors import Vec3, add, put, sub, vec
from planner.features import entry_direction
from planner.motion import FREE_AXES
from planner.networks import Network
from planner.problem import Problem
from planner.spline import variable_count
from planner.tasks.task import Task

SEGMENTS = 6
VARIABLES = variable_count(SEGMENTS)
# The start's position, velocity and acceleration; the goal; the task's min_speed, radius and lean;
# the limits on tilt rate and thrust. A prior ignores those that never varied for its kind of task.
CONDITIONS = 17


class Guess(NamedTuple):
    x: Array
    cost: float  # that the solver should reach from it


class Prior:
    def __init__(self, onnx: bytes, low: Array, high: Array) -> None:
        """`low` and `high` bound the conditions for which it may be trusted."""
        self._network = Network(onnx)
        self._range = np.array([low, high], dtype=float)
        self._conditions = np.zeros((1, CONDITIONS), np.float32)

    def guess(self, problem: Problem) -> Guess | None:
        """Return a seed, or None for a problem unlike those it was trained on."""
        if not _is_familiar(problem, self._range, self._conditions[0]):
            return None
        seeds, costs = self._network(self._conditions)
        x = seeds[0].astype(float)
        change_frame(problem, x, False)
        return Guess(x, float(costs[0, 0]))


@kernel
def write_conditions(problem: Problem, conditions: Array) -> None:
    task, boundary, limits = problem.tasks[0], problem.setup.boundary, problem.setup.limits
    side = _side(problem)
    for row in range(4):
        value = vec(boundary[row])
        seen = _along(task, value) if row % 3 else _from_world(task, value)
        put(conditions[3 * row :], _mirrored(seen, side))
    lean = side * _along(task, vec(task.thrust_axis))[1]
    put(conditions[12:], (task.min_speed, task.radius, lean))
    conditions[15], conditions[16] = limits.tilt_rate, limits.thrust_max


@kernel
def change_frame(problem: Problem, x: Array, into_prior: bool) -> None:
    """Take the solver's variables into the prior's frame, or back, in place."""
    task, side = problem.tasks[0], _side(problem)
    cos, sin = entry_direction(task)
    for waypoint in range(problem.setup.segments - 1):
        body, arm = x[FREE_AXES * waypoint :], x[FREE_AXES * waypoint + 3 :]
        if into_prior:
            put(body, _mirrored(_from_world(task, vec(body)), side))
            put(arm, _mirrored(turned(vec(arm), cos, -sin), side))
        else:
            offset = turned(_mirrored(vec(body), side), task.cos_heading, task.sin_heading)
            put(body, add(vec(task.point), offset))
            put(arm, turned(_mirrored(vec(arm), side), cos, sin))


@kernel
def _is_familiar(problem: Problem, trusted: Array, conditions: Array) -> bool:
    if len(problem.tasks) != 1 or problem.setup.segments != SEGMENTS:
        return False
    write_conditions(problem, conditions)
    familiar = problem.tasks[0].as_trained
    for i in range(CONDITIONS):
        familiar &= trusted[0, i] <= conditions[i] <= trusted[1, i]
    return familiar


@inlined
def _along(task: Task, v_W: Vec3) -> Vec3:
    return turned(v_W, task.cos_heading, -task.sin_heading)


@inlined
def _from_world(task: Task, p_W: Vec3) -> Vec3:
    return _along(task, sub(p_W, vec(task.point)))


@inlined
def _side(problem: Problem) -> float:
    task, boundary = problem.tasks[0], problem.setup.boundary
    left = _from_world(task, vec(boundary[0]))[1] + _from_world(task, vec(boundary[3]))[1]
    return 1.0 if left >= 0 else -1.0


@inlined
def _mirrored(v: Vec3, side: float) -> Vec3:
    return v[0], side * v[1], v[2]
