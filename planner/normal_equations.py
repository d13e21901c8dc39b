"""The Gauss-Newton model of the cost, and the step that minimises it.

With n variables, column n of each matrix carries the right-hand side: the residual beside the
Jacobian, and so half the gradient beside J'J. Only the upper triangle of J'J is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.lanes import WIDTH, lane, load, padded, splat, store, total
from common.records import Array, Table
from planner.cost import jerk_modes
from planner.motion import FREE_AXES, derivatives
from planner.problem import Setup
from planner.rows import Row
from planner.spline import Spline, differentiate, variable_count


class Model(NamedTuple):
    jacobian: Array  # [residual, variable]
    hessian: Array  # [variable, variable]
    factor: Array  # Cholesky's upper triangle
    modes: Array  # [direction, jerk mode, axis]; the last direction holds the modes themselves


def allocate_model(segments: int, rows: int) -> Model:
    width = padded(variable_count(segments) + 1)
    return Model(
        np.zeros((rows, width)),
        np.zeros((width, width)),
        np.zeros((width, width)),
        np.zeros((2 * segments, 3 * segments, WIDTH)),
    )


@kernel
def linearise(setup: Setup, spline: Spline, rows: Table[Row], count: int, model: Model) -> None:
    """Write `model` for the variables that were evaluated last."""
    differentiate(spline)
    residuals = build_jacobian(spline, rows, count, model.jacobian)
    _multiply(model.jacobian, residuals, variable_count(setup.segments), model.hessian)
    _add_effort_and_time(setup, spline, model.modes, model.hessian)


@kernel
def solve_step(model: Model, damping: Array, step: Array) -> float:
    """Write the damped step, and return how fast the cost falls at its beginning."""
    n, hessian, factor = len(step), model.hessian, model.factor
    slope = 0.0
    for i in range(n):
        first = i - i % WIDTH
        for block in range(first, n + 1, WIDTH):
            even, odd = load(hessian, (i, block)), splat(0.0)  # two sums hide the adder's latency
            for k in range(0, i - 1, 2):
                even = even - factor[k, i] * load(factor, (k, block))
                odd = odd - factor[k + 1, i] * load(factor, (k + 1, block))
            if i % 2:
                odd = odd - factor[i - 1, i] * load(factor, (i - 1, block))
            store(factor, (i, block), even + odd)
        per_pivot = 1.0 / math.sqrt(max(factor[i, i], 0.0) + damping[i])
        for block in range(first, n + 1, WIDTH):
            store(factor, (i, block), per_pivot * load(factor, (i, block)))
        step[i] = per_pivot
        slope += 2.0 * factor[i, n] ** 2
    for i in range(n - 1, -1, -1):
        rest = factor[i, n]
        for k in range(n - 1, i, -1):
            rest += factor[i, k] * step[k]
        step[i] *= -rest
    return slope


@kernel
def build_jacobian(spline: Spline, rows: Table[Row], count: int, jacobian: Array) -> int:
    """Chain each row's slope through the spline, and return the number of residuals."""
    segments, sensitivity = len(spline.durations), spline.sensitivity
    times = FREE_AXES * (segments - 1)
    line = -1
    for index in range(count):
        row = rows[index]
        if not row.continues:
            line += 1
            for block in range(0, jacobian.shape[1], WIDTH):
                store(jacobian, (line, block), splat(0.0))
        segment, t = row.segment, row.t
        by_p, by_v = load(row.slope, (0,)), load(row.slope, (1,))
        by_a, by_j = load(row.slope, (2,)), load(row.slope, (3,))
        by_c1 = t * by_p + by_v
        by_c2 = t * (by_c1 + by_v) + 2.0 * by_a
        by_c3 = t * (t * (by_c1 + 2.0 * by_v) + 6.0 * by_a) + 6.0 * by_j
        by_c4 = t * (t * (t * (by_c1 + 3.0 * by_v) + 12.0 * by_a) + 24.0 * by_j)
        by_c5 = t * t * (t * (t * (by_c1 + 4.0 * by_v) + 20.0 * by_a) + 60.0 * by_j)
        for direction in range(2 * segments - 1):
            change = (
                by_p * load(sensitivity, (direction, segment, 0))
                + by_c1 * load(sensitivity, (direction, segment, 1))
                + by_c2 * load(sensitivity, (direction, segment, 2))
                + by_c3 * load(sensitivity, (direction, segment, 3))
                + by_c4 * load(sensitivity, (direction, segment, 4))
                + by_c5 * load(sensitivity, (direction, segment, 5))
            )
            if direction < segments - 1:
                at = (line, FREE_AXES * direction)
                store(jacobian, at, load(jacobian, at) + change)  # its last two lanes are zero
            else:
                jacobian[line, times + direction - (segments - 1)] += total(change)
        _, v, a, jerk, snap = derivatives(spline.coefficients, segment, t)
        by_t = row.share * (row.by_t + total(by_p * v + by_v * a + by_a * jerk + by_j * snap))
        for between in range(segment, row.anchor):
            jacobian[line, times + between] += by_t * spline.durations[between]
        for between in range(row.anchor, segment):
            jacobian[line, times + between] -= by_t * spline.durations[between]
        jacobian[line, times + segments] += row.residual
    return line + 1


@inlined
def _multiply(jacobian: Array, residuals: int, n: int, hessian: Array) -> None:
    for i in range(0, n, 4):
        for block in range(i - i % WIDTH, n + 1, WIDTH):
            a = b = c = d = splat(0.0)
            for line in range(residuals):
                columns = load(jacobian, (line, block))
                a = a + jacobian[line, i] * columns
                b = b + jacobian[line, i + 1] * columns
                c = c + jacobian[line, i + 2] * columns
                d = d + jacobian[line, i + 3] * columns
            store(hessian, (i, block), a)
            store(hessian, (i + 1, block), b)
            store(hessian, (i + 2, block), c)
            store(hessian, (i + 3, block), d)


@kernel
def _add_effort_and_time(setup: Setup, spline: Spline, modes: Array, hessian: Array) -> None:
    segments, durations = setup.segments, spline.durations
    waypoints, directions = segments - 1, 2 * segments - 1
    times, n = FREE_AXES * waypoints, variable_count(segments)
    for direction in range(directions + 1):
        source = spline.sensitivity[direction] if direction < directions else spline.coefficients
        for segment in range(segments):
            mean, ramp, bend = jerk_modes(source, segment, durations[segment])
            if direction == waypoints + segment:
                # The basis stretches with the segment.
                m, r, b = jerk_modes(spline.coefficients, segment, durations[segment])
                mean = mean + 0.5 * m + math.sqrt(3.0) * r + math.sqrt(5.0) * b
                ramp = ramp + 1.5 * r + math.sqrt(15.0) * b
                bend = bend + 2.5 * b
            store(modes, (direction, 3 * segment), mean)
            store(modes, (direction, 3 * segment + 1), ramp)
            store(modes, (direction, 3 * segment + 2), bend)
    weight = load(setup.weights.effort, (0,))
    for first in range(directions):
        for second in range(first, directions + 1):
            product = splat(0.0)
            for mode in range(3 * segments):
                product = product + load(modes, (first, mode)) * load(modes, (second, mode))
            product = weight * product
            column = times + second - waypoints
            if first >= waypoints:
                hessian[times + first - waypoints, column] += total(product)
                continue
            for axis in range(FREE_AXES):
                if second < waypoints:
                    column = FREE_AXES * second + axis
                hessian[FREE_AXES * first + axis, column] += lane(product, axis)
    for segment in range(segments):
        hessian[times + segment, times + segment] += 0.5 * durations[segment]
        hessian[times + segment, n] += 0.5 * durations[segment]
