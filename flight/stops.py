"""Finds, all along a trajectory, ways to leave it and come to rest that pass the safety check."""

from copy import copy

import numpy as np

from common.kernel import kernel
from common.lanes import WIDTH, store
from common.records import Array
from common.vectors import GRAVITY, Vec3, norm, put, vec
from flight.reference import MAX_STOPS, Reference, write_stop_segment
from planner.motion import POWERS, YAW, body_of, derivatives, locate
from planner.problem import Problem
from planner.safety import SCRATCH_SHAPE, Verdict, check
from planner.solids import distance

_SPACING = 0.05  # s between stops, where the reference has room for that many
_BRAKINGS = (0.5 * GRAVITY, 0.3 * GRAVITY, 0.15 * GRAVITY)  # tried in turn
_SHORTEST = (0.7, 1.0, 1.5)  # s, for each of them; a tilted vehicle needs time to level
_RISES = (0.0, 0.15, 0.4)  # m; likewise
_ARM_HASTE = 1.5  # times the arm's speed limit, which the trajectory itself may already reach
FLOOR_MARGIN = 0.2  # m around the vehicle that must be free, all the way down, to land


def add_stops(
    reference: Reference, problem: Problem, span: tuple[float, float], arm: Vec3, radius: float
) -> None:
    """Append the stops that leave within `span`. Each ends with the platform at `arm`."""
    setup = copy(problem.setup)
    setup.limits.arm_speed *= _ARM_HASTE
    problem = problem._replace(setup=setup)
    spacing = max(_SPACING, reference.duration / (MAX_STOPS // 2))
    work = np.zeros(1), np.zeros((1, POWERS, WIDTH)), np.zeros(SCRATCH_SHAPE), Verdict.new()
    for t in [*np.arange(*span, spacing), span[1]]:
        stop = reference.stops
        if stop < MAX_STOPS and _find_stop(reference, problem, float(t), arm, *work):
            end = vec(reference.stop_ends[stop])
            reference.stop_over_floor[stop] = is_over_floor(problem, end, radius)
            reference.stops += 1


@kernel
def is_over_floor(problem: Problem, p_WB: Vec3, radius: float) -> bool:
    """Return whether a vehicle of this radius could sink from here to the floor."""
    x, y, z = p_WB
    while z > 0.0:
        for index in range(1, len(problem.solids)):  # the first is the room
            if distance(problem.solids[index], (x, y, z))[0] < radius + FLOOR_MARGIN:
                return False
        z -= 0.5 * FLOOR_MARGIN
    return True


@kernel
def _find_stop(
    reference: Reference,
    problem: Problem,
    t: float,
    arm: Vec3,
    duration: Array,
    coefficients: Array,
    scratch: Array,
    verdict: Verdict,
) -> bool:
    """Write the reference's next stop, without counting it. Return whether it is safe."""
    stop, end = reference.stops, reference.stop_ends[reference.stops]
    segment, within = locate(reference.durations[: reference.segments], 0, t)
    p, v, a, _, _ = derivatives(reference.coefficients, segment, within)
    for attempt in range(len(_BRAKINGS)):
        T = max(1.5 * norm(body_of(v)) / _BRAKINGS[attempt], _SHORTEST[attempt])
        for rise in _RISES:
            store(end, (0,), p + 0.5 * T * v + T**2 / 12.0 * a)  # where the least jerk leads
            put(end[3:YAW], arm)
            end[2] += rise
            reference.stop_at[stop], reference.stop_takes[stop], duration[0] = t, T, T
            write_stop_segment(reference, stop, coefficients[0])
            if check(problem, duration, coefficients, scratch, verdict):
                return True
    return False
