"""The cost's exact gradient, for peers that need no more. It never forms the Jacobian."""

import math

from common.kernel import inlined, kernel
from common.lanes import lane, load, splat, store, total
from planner.cost import evaluate, jerk_modes
from planner.motion import FREE_AXES, POWERS, derivatives
from planner.spline import differentiate


@kernel
def cost_and_gradient(problem, x, spline, rows, stiffness, by_coefficient, gradient):
    """Return the cost and write its gradient. `by_coefficient` is scratch."""
    cost, count = evaluate(problem, x, spline, rows, stiffness)
    segments = len(spline.durations)
    by_time = gradient[FREE_AXES * (segments - 1) :]
    _write_effort_and_time(problem.setup, spline, by_coefficient, by_time)
    _add_rows(spline, rows, count, by_coefficient, by_time)
    differentiate(spline)
    for direction in range(2 * segments - 1):
        change = splat(0.0)
        for segment in range(segments):
            for power in range(POWERS):
                moves = load(spline.sensitivity, (direction, segment, power))
                change = change + moves * load(by_coefficient, (segment, power))
        if direction < segments - 1:
            for axis in range(FREE_AXES):
                gradient[FREE_AXES * direction + axis] = lane(change, axis)
        else:
            by_time[direction - (segments - 1)] += total(change)
    return cost


@inlined
def _write_effort_and_time(setup, spline, by_coefficient, by_time):
    weight = load(setup.weights.effort, (0,))
    for segment in range(len(spline.durations)):
        T = spline.durations[segment]
        mean, ramp, bend = jerk_modes(spline.coefficients, segment, T)
        k, ramp = 2.0 * math.sqrt(T) * weight, math.sqrt(1.0 / 3.0) * ramp
        for power in range(3):
            store(by_coefficient, (segment, power), splat(0.0))
        store(by_coefficient, (segment, 3), 6.0 * k * mean)
        store(by_coefficient, (segment, 4), 12.0 * T * k * (mean + ramp))
        by_c5 = 20.0 * mean + 30.0 * ramp + math.sqrt(20.0) * bend
        store(by_coefficient, (segment, 5), T * T * k * by_c5)
        jerk = derivatives(spline.coefficients, segment, T)[3]
        by_time[segment] = T * (1.0 + total(weight * jerk * jerk))


@inlined
def _add_rows(spline, rows, count, by_coefficient, by_time):
    pull = 0.0
    for index in range(count):
        row = rows[index]
        pull = pull if row.continues else 2.0 * row.residual
        by_p, by_v = pull * load(row.slope, (0,)), pull * load(row.slope, (1,))
        by_a, by_j = pull * load(row.slope, (2,)), pull * load(row.slope, (3,))
        p, v, a, j = 1.0, 0.0, 0.0, 0.0  # t to this power, and its derivatives
        for power in range(POWERS):
            at = (row.segment, power)
            added = p * by_p + v * by_v + a * by_a + j * by_j
            store(by_coefficient, at, load(by_coefficient, at) + added)
            p, v, a, j = p * row.t, p * (power + 1), v * (power + 1), a * (power + 1)
        _, velocity, acceleration, jerk, snap = derivatives(spline.coefficients, row.segment, row.t)
        by_t = total(by_p * velocity + by_v * acceleration + by_a * jerk + by_j * snap)
        by_t = row.share * (by_t + pull * row.by_t)
        for between in range(row.segment, row.anchor):
            by_time[between] += by_t * spline.durations[between]
        for between in range(row.anchor, row.segment):
            by_time[between] -= by_t * spline.durations[between]
