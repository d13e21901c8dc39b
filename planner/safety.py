"""The check that every trajectory must pass. It shares no sample, weight or margin with the solver.

It holds between samples too. Each limit is a polynomial inequality, followed in steps that a bound
on its curvature proves safe; each gap is followed in steps that a bound on speed proves safe.
"""

import math

from common.kernel import inlined, kernel
from common.lanes import lane
from common.records import Array
from common.vectors import GRAVITY, Vec3, norm, vec
from planner.clearance import has_at_least, spare_room
from planner.faults import Fault, Verdict
from planner.motion import POWERS, YAW, derivatives, locate, motion_at, pose_of
from planner.problem import Problem, Setup, sphere_count
from planner.solids import distance, is_beyond
from planner.tasks.grasp import HELD_SPEED_WINDOW
from planner.tasks.kinds import is_broken
from planner.tasks.task import Task

SCRATCH_SHAPE = (8, 13)  # polynomials, and the coefficients of the highest degree

_SHORTEST_STEP = 1e-6  # s; a limit that cannot be proved for this long counts as broken
_TOUCHING = 2e-4  # m; as does a smaller gap
_X, _Y, _Z, _RESULT, _FIRST, _SECOND, _THIRD = range(7)  # rows of the scratch array


@kernel
def check(
    problem: Problem, durations: Array, coefficients: Array, scratch: Array, verdict: Verdict
) -> bool:
    """Return whether the trajectory is safe. If it is not, `verdict` says why."""
    setup = problem.setup
    kept = locate(durations, min(setup.kept_knot, len(durations)), setup.kept_after)[0] + 1
    for segment in range(kept):
        verdict.segment, verdict.t = segment, 0.0
        verdict.fault = _broken_limit(setup, durations, coefficients, scratch, verdict)
        if verdict.fault != Fault.NONE:
            return False
    for number in range(len(problem.tasks)):
        task, verdict.task = problem.tasks[number], number
        if task.knot <= setup.kept_knot:
            verdict.fault = _broken_min_speed(task, durations, coefficients, scratch, verdict)
            if verdict.fault != Fault.NONE or is_broken(task, durations, coefficients, verdict):
                return False
    for segment in range(kept):
        verdict.segment = segment
        if _collides(problem, durations[segment], coefficients, verdict):
            verdict.fault = Fault.CLEARANCE.value
            return False
    return True


@kernel
def tightest_gap(
    problem: Problem, coefficients: Array, segment: int, t: float
) -> tuple[float, int, int]:
    """Return the least room to spare at an instant, and between which sphere and solid."""
    setup = problem.setup
    motion = motion_at(coefficients, segment, t)
    yaw = lane(derivatives(coefficients, segment, t)[0], YAW)
    least, which_sphere, which_solid = math.inf, 0, 0
    for number in range(len(problem.solids)):
        solid = problem.solids[number]
        if is_beyond(solid, motion.p, setup.reach + least):
            continue
        away = distance(solid, motion.p)[0]
        gap = away - setup.reach
        if gap > 0.05 or segment < solid.from_segment:
            least = min(least, max(gap, 0.05))
            continue
        pose = pose_of(motion, math.cos(yaw), math.sin(yaw))
        for index in range(sphere_count(setup, problem.spheres, segment) - 1, -1, -1):
            sphere = problem.spheres[index]
            if has_at_least(least, motion.e, sphere, solid, away):
                continue
            gap = spare_room(pose, motion.e, sphere, setup.hull, solid, segment, 0.0)[0]
            if gap < least:
                least, which_sphere, which_solid = gap, index, number
    return least, which_sphere, which_solid


@inlined
def _collides(problem: Problem, duration: float, coefficients: Array, verdict: Verdict) -> bool:
    """Relies on the limits, which have been proved by now."""
    limits, segment = problem.setup.limits, verdict.segment
    yaw_rate = 0.0
    for power in range(1, POWERS):
        yaw_rate += power * abs(coefficients[segment, power, YAW]) * duration ** (power - 1)
    # Tilting also twists the body, by at most as much again while it is upright.
    swing = (math.sqrt(2.0) * limits.tilt_rate + yaw_rate) * problem.setup.reach + limits.arm_speed
    t = 0.0
    while t < duration + _SHORTEST_STEP:
        gap, verdict.sphere, verdict.solid = tightest_gap(problem, coefficients, segment, t)
        if not gap > _TOUCHING:
            verdict.t = t
            return True
        speed = norm(motion_at(coefficients, segment, t).v) + swing
        t += _safe_step(gap, speed, limits.thrust_max + GRAVITY)
    return False


@kernel
def _broken_limit(
    setup: Setup, durations: Array, coefficients: Array, scratch: Array, verdict: Verdict
) -> int:
    limits, delta = setup.limits, setup.delta
    c, T = coefficients[verdict.segment], durations[verdict.segment]
    size = T
    for value in c.flat:
        size += abs(value)
    if not (size < math.inf and T > 0.0):
        return Fault.NOT_FINITE.value
    result, force_squared, product = scratch[_RESULT], scratch[_FIRST], scratch[_SECOND]

    _expand(c, 0, 1, 0.0, T, scratch)
    if _ever_beyond(scratch, (0.0, 0.0, 0.0), limits.speed, 1.0, 0.0, T, verdict):
        return Fault.SPEED.value
    _expand(c, 3, 1, 0.0, T, scratch)
    if _ever_beyond(scratch, (0.0, 0.0, 0.0), limits.arm_speed, 1.0, 0.0, T, verdict):
        return Fault.ARM_SPEED.value

    _expand(c, 3, 0, 0.0, T, scratch)
    for leg in range(3):
        raised, lowered = vec(delta.raised_elbow[leg]), vec(delta.lowered_elbow[leg])
        if _ever_beyond(scratch, raised, delta.rod, -1.0, 0.0, T, verdict) or _ever_beyond(
            scratch, lowered, delta.rod, 1.0, 0.0, T, verdict
        ):
            return Fault.ARM_WORKSPACE.value
    scratch[_Z, 0] -= delta.ceiling
    if _ever_positive(scratch[_Z], 0.0, T, verdict):
        return Fault.ARM_WORKSPACE.value
    _fill(scratch[_Z], 0.0)
    if _ever_beyond(scratch, (0.0, 0.0, 0.0), delta.max_sweep, 1.0, 0.0, T, verdict):
        return Fault.ARM_WORKSPACE.value

    _expand(c, 0, 2, 0.0, T, scratch)
    scratch[_Z, 0] += GRAVITY
    if _ever_beyond(scratch, (0.0, 0.0, 0.0), limits.thrust_min, -1.0, 0.0, T, verdict):
        return Fault.THRUST_MIN.value
    if _ever_beyond(scratch, (0.0, 0.0, 0.0), limits.thrust_max, 1.0, 0.0, T, verdict):
        return Fault.THRUST_MAX.value
    for power in range(len(result)):
        result[power] = -scratch[_Z, power]
    if _ever_positive(result, 0.0, T, verdict):
        return Fault.UPSIDE_DOWN.value

    # The tilt rate is |f x f'| / |f|^2, for the specific thrust f.
    _fill(result, 0.0)
    _fill(force_squared, 0.0)
    for axis in range(3):
        _add_square(scratch[axis], 4, 1.0, force_squared)
        a, b = scratch[axis], scratch[(axis + 1) % 3]
        _fill(product, 0.0)
        for i in range(4):
            for k in range(4):
                if i != k:
                    product[i + k - 1] += (k - i) * a[i] * b[k] * 2.0 / T
        _add_square(product, 5, 1.0, result)
    _add_square(force_squared, 7, -(limits.tilt_rate**2), result)
    if _ever_positive(result, 0.0, T, verdict):
        return Fault.TILT_RATE.value
    return Fault.NONE.value


@inlined
def _broken_min_speed(
    task: Task, durations: Array, coefficients: Array, scratch: Array, verdict: Verdict
) -> int:
    if task.min_speed > 0.0:
        first, begin = locate(durations, task.knot, -HELD_SPEED_WINDOW)
        last, end = locate(durations, task.knot, HELD_SPEED_WINDOW)
        for segment in range(first, last + 1):
            verdict.segment = segment
            t0, t1 = (
                begin if segment == first else 0.0,
                end if segment == last else durations[segment],
            )
            _expand(coefficients[segment], 0, 1, t0, t1, scratch)
            _fill(scratch[_Z], 0.0)
            if _ever_beyond(scratch, (0.0, 0.0, 0.0), task.min_speed, -1.0, t0, t1, verdict):
                return Fault.MIN_SPEED.value
    return Fault.NONE.value


@kernel
def _expand(c: Array, first_axis: int, order: int, t0: float, t1: float, scratch: Array) -> None:
    """Write a derivative of three axes as polynomials in u, which runs from -1 at t0 to 1 at t1."""
    middle, half = 0.5 * (t0 + t1), 0.5 * (t1 - t0)
    for axis in range(3):
        out = scratch[axis]
        _fill(out, 0.0)
        for power in range(POWERS - 1, order - 1, -1):
            value = c[power, first_axis + axis]
            for k in range(order):
                value *= power - k
            for k in range(POWERS - 1, 0, -1):
                out[k] = middle * out[k] + half * out[k - 1]
            out[0] = middle * out[0] + value


@kernel
def _ever_beyond(
    scratch: Array, center: Vec3, radius: float, side: float, t0: float, t1: float, verdict: Verdict
) -> bool:
    """Return whether the expanded curve leaves a ball (side 1) or enters it (side -1)."""
    result, shifted = scratch[_RESULT], scratch[_THIRD]
    _fill(result, 0.0)
    for axis in range(3):
        for power in range(POWERS):
            shifted[power] = scratch[axis, power]
        shifted[0] -= center[axis]
        _add_square(shifted, POWERS, side, result)
    result[0] -= side * radius**2
    return _ever_positive(result, t0, t1, verdict)


@kernel
def _ever_positive(polynomial: Array, t0: float, t1: float, verdict: Verdict) -> bool:
    highest, curvature = polynomial[0], 0.0
    for power in range(1, len(polynomial)):
        highest += abs(polynomial[power])
        curvature += power * (power - 1) * abs(polynomial[power])
    if highest < 0.0:
        return False
    u = -1.0
    while u <= 1.0:
        value = slope = 0.0
        for power in range(len(polynomial) - 1, -1, -1):
            value, slope = value * u + polynomial[power], slope * u + value
        step = _safe_step(-value, slope, curvature) if value < 0.0 else 0.0
        if not step > _SHORTEST_STEP:
            verdict.t = t0 + 0.5 * (u + 1.0) * (t1 - t0)
            return True
        u += step
    return False


@inlined
def _safe_step(gap: float, rate: float, acceleration: float) -> float:
    """Return how long a gap takes to close, at worst."""
    return 2.0 * gap / (rate + math.sqrt(rate**2 + 2.0 * acceleration * gap))


@inlined
def _add_square(factor: Array, terms: int, weight: float, out: Array) -> None:
    for i in range(terms):
        for k in range(terms):
            out[i + k] += weight * factor[i] * factor[k]


@inlined
def _fill(values: Array, value: float) -> None:
    for index in range(len(values)):
        values[index] = value
