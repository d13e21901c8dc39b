"""The learned seed, and the frame in which it is learned.

That frame is centred on the grasp point, faces along the gripper's heading and is mirrored so that
the start lies to the left. Moving, turning or mirroring a scene thus changes nothing in it.
"""

from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.records import Array
from common.rotations import turned
from common.vectors import Vec3, add, norm, put, sub, vec
from planner.features import entry_direction
from planner.motion import FREE_AXES
from planner.networks import Network
from planner.problem import Problem
from planner.spline import variable_count
from planner.tasks.grasp import Grasp

SEGMENTS = 6
VARIABLES = variable_count(SEGMENTS)
CONDITIONS = 9  # start, goal, min_speed, and the limits on tilt rate and thrust

_STILL = 0.05  # m/s and m/s2; a start this slow is a hover to the prior


class Guess(NamedTuple):
    x: Array
    cost: float  # that the solver should reach from it


class Prior:
    def __init__(self, onnx: bytes, low: Array, high: Array) -> None:
        """`low` and `high` bound the conditions for which it may be trusted."""
        self._network = Network(onnx)
        self._range = np.array([low, high], dtype=float)
        self._conditions = np.zeros((1, CONDITIONS))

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
    grasp, setup = problem.grasps[0], problem.setup
    side = _side(problem)
    put(conditions, _mirrored(_from_world(grasp, vec(setup.boundary[0])), side))
    put(conditions[3:], _mirrored(_from_world(grasp, vec(setup.boundary[3])), side))
    put(conditions[6:], (grasp.min_speed, setup.limits.tilt_rate, setup.limits.thrust_max))


@kernel
def change_frame(problem: Problem, x: Array, into_prior: bool) -> None:
    """Take the solver's variables into the prior's frame, or back, in place."""
    grasp, side = problem.grasps[0], _side(problem)
    cos, sin = entry_direction(grasp)
    for waypoint in range(problem.setup.segments - 1):
        body, arm = x[FREE_AXES * waypoint :], x[FREE_AXES * waypoint + 3 :]
        if into_prior:
            put(body, _mirrored(_from_world(grasp, vec(body)), side))
            put(arm, _mirrored(turned(vec(arm), cos, -sin), side))
        else:
            offset = turned(_mirrored(vec(body), side), grasp.cos_heading, grasp.sin_heading)
            put(body, add(vec(grasp.point), offset))
            put(arm, turned(_mirrored(vec(arm), side), cos, sin))


@kernel
def _is_familiar(problem: Problem, trusted: Array, conditions: Array) -> bool:
    setup = problem.setup
    if len(problem.grasps) != 1 or setup.segments != SEGMENTS:
        return False
    write_conditions(problem, conditions)
    familiar = max(norm(vec(setup.boundary[1])), norm(vec(setup.boundary[2]))) < _STILL
    for i in range(CONDITIONS):
        familiar &= trusted[0, i] <= conditions[i] <= trusted[1, i]
    return familiar


@inlined
def _from_world(grasp: Grasp, p_W: Vec3) -> Vec3:
    return turned(sub(p_W, vec(grasp.point)), grasp.cos_heading, -grasp.sin_heading)


@inlined
def _side(problem: Problem) -> float:
    return 1.0 if _from_world(problem.grasps[0], vec(problem.setup.boundary[0]))[1] >= 0 else -1.0


@inlined
def _mirrored(v: Vec3, side: float) -> Vec3:
    return v[0], side * v[1], v[2]
