"""The heuristic seed: one smooth curve to the grasp and one away from it, cut into segments."""

import math

import numpy as np

from common.kernel import inlined, kernel
from common.lanes import WIDTH, load, store
from common.records import Array
from common.rotations import turned
from common.vectors import GRAVITY, Vec3, add, cross, dot, norm, put, scale, sub, unit, vec
from planner.motion import FREE_AXES
from planner.problem import Bounds, Problem
from planner.spline import quintic_tail, variable_count

# Ways to bend both legs round what blocks them, in metres to the left and up.
DETOURS = ((0.0, 0.0), (0.9, 0.0), (-0.9, 0.0), (0.0, 0.8))

_GRASP_SEGMENT = 0.3  # of a leg's time; the segments beside the grasp have the most to do
_CLIMB_OUT = 2.0  # m/s2 upward at the grasp, which makes the path a V


def heuristic_seed(problem: Problem, detour: tuple[float, float] = DETOURS[0]) -> Array:
    x = np.empty(variable_count(int(problem.setup.segments)))
    _write_seed(problem, detour, np.zeros((10, WIDTH)), x)
    return x


@kernel
def _write_seed(problem: Problem, detour: tuple[float, float], states: Array, x: Array) -> None:
    """`states` is scratch: position, velocity and acceleration at start, grasp and goal."""
    setup = problem.setup
    for order in range(3):
        store(states, (order,), load(setup.boundary, (order,)))
        store(states, (6 + order,), load(setup.boundary, (3 + order,)))
    stops = (0, 6, 6)
    for grasp in problem.grasps:
        delta = setup.delta
        # Two thirds of the way down, the platform has room on every side.
        depth = delta.ceiling - 0.6 * (delta.ceiling + delta.upper_arm + delta.rod)
        put(states[3], add(vec(grasp.point), (0.0, 0.0, grasp.tool_drop - depth)))
        states[3, 5] = depth
        arriving, leaving = sub(vec(states[3]), vec(states[0])), sub(vec(states[6]), vec(states[3]))
        onward = 0.5 + 0.5 * dot(unit(arriving), unit(leaving))
        speed = max(grasp.min_speed, min(0.6 * onward, 0.5 * setup.limits.speed))
        put(states[4], turned((speed, 0.0, 0.0), grasp.cos_heading, grasp.sin_heading))
        states[5, 2] = min(_CLIMB_OUT, 0.5 * (setup.limits.thrust_max - GRAVITY))
        stops = (0, 3, 6)
    first = 0
    for leg in range(1 + len(problem.grasps)):
        last = setup.carry_from if leg == 0 else setup.segments
        _write_leg(problem, states, stops[leg], stops[leg + 1], first, last, detour, x)
        first = last


@inlined
def _write_leg(
    problem: Problem,
    states: Array,
    begin: int,
    end: int,
    first: int,
    last: int,
    detour: tuple[float, float],
    x: Array,
) -> None:
    segments, count = problem.setup.segments, last - first
    chord = sub(vec(states[end]), vec(states[begin]))
    bend = add(scale(detour[0], unit(cross((0.0, 0.0, 1.0), chord))), (0.0, 0.0, detour[1]))
    arm_travel = abs(states[end, 5] - states[begin, 5])
    T = _leg_time(
        problem.setup.limits, norm(chord) + norm(bend), arm_travel, vec(states[begin + 1])
    )
    p0, v0, a0 = load(states, (begin,)), load(states, (begin + 1,)), load(states, (begin + 2,))
    dp, v1, a1 = load(states, (end,)) - p0, load(states, (end + 1,)), load(states, (end + 2,))
    c3, c4, c5 = quintic_tail(T, dp, v0, a0, v1, a1)
    beside_grasp = last - 1 if end == 3 else first if begin == 3 else -1
    short = 3.0 * _GRASP_SEGMENT / count if beside_grasp >= 0 else 1.0 / count
    t = 0.0
    for segment in range(first, last):
        duration = T * (short if segment == beside_grasp else (1.0 - short) / (count - 1))
        x[FREE_AXES * (segments - 1) + segment] = math.log(duration)
        t += duration
        if segment < segments - 1:
            store(states, (9,), p0 + t * (v0 + t * (0.5 * a0 + t * (c3 + t * (c4 + t * c5)))))
            put(states[9], add(vec(states[9]), scale(math.sin(math.pi * t / T) ** 4, bend)))
            for axis in range(FREE_AXES):
                x[FREE_AXES * segment + axis] = states[9, axis]


@inlined
def _leg_time(limits: Bounds, length: float, arm_travel: float, velocity: Vec3) -> float:
    """Return roughly the least time in which the limits allow a move between near standstills."""
    sideways = math.sqrt(limits.thrust_max**2 - GRAVITY**2)
    return max(
        (42.0 * length / (GRAVITY * min(limits.tilt_rate, 2.0))) ** (1.0 / 3.0),
        math.sqrt(5.0 * length / sideways),
        1.5 * length / limits.speed,
        1.8 * arm_travel / limits.arm_speed,
        2.0 * norm(velocity) / sideways + 0.4,
    )
