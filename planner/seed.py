"""The heuristic seed: one smooth curve from each task to the next, cut into segments."""

import math

import numpy as np

from common.kernel import inlined, kernel
from common.lanes import WIDTH, load, store
from common.records import Array
from common.vectors import GRAVITY, Vec3, add, cross, norm, put, scale, sub, unit, vec
from planner.motion import FREE_AXES
from planner.problem import Bounds, Problem, Setup
from planner.spline import quintic_tail, variable_count

# Ways to bend the legs round what blocks them, in metres to the left and up.
DETOURS = ((0.0, 0.0), (0.9, 0.0), (-0.9, 0.0), (0.0, 0.8))

_NEAR_TASK = 0.9  # of an even share of a leg's time; the segments beside a task have most to do


def heuristic_seed(problem: Problem, detour: tuple[float, float] = DETOURS[0]) -> Array:
    x = np.empty(variable_count(int(problem.setup.segments)))
    _write_seed(problem, detour, x, np.empty((1, WIDTH)))
    return x


@kernel
def _write_seed(problem: Problem, detour: tuple[float, float], x: Array, scratch: Array) -> None:
    setup = problem.setup
    begin, first = setup.boundary[:3], 0
    for task in problem.tasks:
        if task.knot > 0:
            _write_leg(
                setup, begin, task.seed[:3], first, task.knot, task.earliest, detour, x, scratch
            )
            begin, first = task.seed[:3], task.knot
    _write_leg(setup, begin, setup.boundary[3:], first, setup.segments, 0.0, detour, x, scratch)


@kernel
def _write_leg(
    setup: Setup,
    begin: Array,
    end: Array,
    first: int,
    last: int,
    least_time: float,
    detour: tuple[float, float],
    x: Array,
    scratch: Array,
) -> None:
    """`begin` and `end` are the position, velocity and acceleration at knots `first` and `last`."""
    segments, count = setup.segments, last - first
    chord = sub(vec(end[0]), vec(begin[0]))
    bend = add(scale(detour[0], unit(cross((0.0, 0.0, 1.0), chord))), (0.0, 0.0, detour[1]))
    bend = scale(min(norm(chord), 1.0), bend)
    arm_travel = abs(end[0, 5] - begin[0, 5])
    T = _leg_time(setup.limits, norm(chord) + norm(bend), arm_travel, vec(begin[1]))
    T = max(T, least_time)
    p0, v0, a0 = load(begin, (0,)), load(begin, (1,)), load(begin, (2,))
    c3, c4, c5 = quintic_tail(T, load(end, (0,)) - p0, v0, a0, load(end, (1,)), load(end, (2,)))
    beside_task = last - 1 if last < segments else first
    short = _NEAR_TASK / count if count > 1 else 1.0
    t = 0.0
    for segment in range(first, last):
        duration = T * (short if segment == beside_task else (1.0 - short) / (count - 1))
        x[FREE_AXES * (segments - 1) + segment] = math.log(duration)
        t += duration
        if segment < segments - 1:
            store(scratch, (0,), p0 + t * (v0 + t * (0.5 * a0 + t * (c3 + t * (c4 + t * c5)))))
            put(scratch[0], add(vec(scratch[0]), scale(math.sin(math.pi * t / T) ** 4, bend)))
            for axis in range(FREE_AXES):
                x[FREE_AXES * segment + axis] = scratch[0, axis]


@inlined
def _leg_time(limits: Bounds, length: float, arm_travel: float, velocity: Vec3) -> float:
    """Return roughly the least time in which the limits allow a move between near standstills."""
    sideways = math.sqrt(limits.thrust_max**2 - GRAVITY**2)
    return max(
        (42.0 * length / (GRAVITY * min(limits.tilt_rate, 2.0))) ** (1.0 / 3.0),
        math.sqrt(5.0 * length / sideways),
        1.5 * length / limits.speed,
        1.8 * arm_travel / limits.arm_speed,
        min(2.0 * norm(velocity) / sideways + 0.4, 0.1 + 2.0 * math.sqrt(length)),
    )
