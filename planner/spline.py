"""Minimum-jerk splines set by waypoints and durations, and their exact sensitivities.

The variables `x` are each interior waypoint's six axes, then the logarithm of each duration.
The spline is continuous up to snap, which fixes the velocity and acceleration at each waypoint
through a block-tridiagonal system. Every axis shares that system, so all are solved at once.
"""

import math
from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.lanes import WIDTH, Lanes, load, splat, store
from common.records import Array
from planner.motion import FREE_AXES, POWERS, derivatives


class Spline(NamedTuple):
    durations: Array  # [segment]
    coefficients: Array  # [segment, power, axis]
    # [direction, segment, power, axis]. A waypoint is one direction, in which each axis holds the
    # derivative by its own coordinate; then each log duration is one.
    sensitivity: Array
    ends: Array  # [segment, (p, v, a at its start; at its end; added jerk, snap there), axis]
    pivots: Array  # [knot, (inverse diagonal block: vv, va, aa; block to the next: vv, va, aa)]
    sweep: Array  # [knot, (v, a), axis]


def allocate_spline(segments: int) -> Spline:
    return Spline(
        np.zeros(segments),
        np.zeros((segments, POWERS, WIDTH)),
        np.zeros((2 * segments - 1, segments, POWERS, WIDTH)),
        np.zeros((segments, 8, WIDTH)),
        np.zeros((segments, 6)),
        np.zeros((segments + 1, 2, WIDTH)),
    )


@inlined
def variable_count(segments: int) -> int:
    return FREE_AXES * (segments - 1) + segments


@kernel
def fit(boundary: Array, x: Array, spline: Spline) -> None:
    """Write the durations and coefficients for `x`.

    `boundary` is [(position, velocity, acceleration at the start; then at the goal), axis].
    """
    segments, ends = len(spline.durations), spline.ends
    _clear(ends)
    for segment in range(segments):
        spline.durations[segment] = math.exp(x[FREE_AXES * (segments - 1) + segment])
    for knot in range(1, segments):
        for axis in range(FREE_AXES):
            ends[knot - 1, 3, axis] = ends[knot, 0, axis] = x[FREE_AXES * (knot - 1) + axis]
    for order in range(3):
        store(ends, (0, order), load(boundary, (order,)))
        store(ends, (segments - 1, 3 + order), load(boundary, (3 + order,)))
    _factor(spline.durations, spline.pivots)
    _smooth(spline.durations, spline.pivots, ends, spline.sweep, spline.coefficients)


@kernel
def differentiate(spline: Spline) -> None:
    """Write the sensitivities of the spline that was fitted last. Each is itself a spline."""
    segments, ends = len(spline.durations), spline.ends
    for direction in range(2 * segments - 1):
        _clear(ends)
        if direction < segments - 1:
            store(ends, (direction, 3), splat(1.0))
            store(ends, (direction + 1, 0), splat(1.0))
        else:
            # A longer segment runs on past its waypoint, and the change has to take that back.
            segment = direction - (segments - 1)
            T = spline.durations[segment]
            _, v, a, jerk, snap = derivatives(spline.coefficients, segment, T)
            store(ends, (segment, 3), -T * v)
            store(ends, (segment, 4), -T * a)
            store(ends, (segment, 5), -T * jerk)
            store(ends, (segment, 6), T * snap)
            store(ends, (segment, 7), 120.0 * T * load(spline.coefficients, (segment, 5)))
        _smooth(spline.durations, spline.pivots, ends, spline.sweep, spline.sensitivity[direction])


@inlined
def _clear(ends: Array) -> None:
    for segment in range(len(ends)):
        for row in range(8):
            store(ends, (segment, row), splat(0.0))


@inlined
def _factor(durations: Array, pivots: Array) -> None:
    """Eliminate down the Hessian of the squared jerk in each knot's velocity and acceleration."""
    vv = va = aa = 0.0
    for knot in range(1, len(durations)):
        left, right = 1.0 / durations[knot - 1], 1.0 / durations[knot]
        vv += 192.0 * (left**3 + right**3)
        va += 36.0 * (right**2 - left**2)
        aa += 9.0 * (left + right)
        k = 1.0 / (vv * aa - va * va)
        p, q, r = k * aa, -k * va, k * vv
        a, b, c = 168.0 * right**3, 24.0 * right**2, -3.0 * right  # [[a, -b], [b, c]]
        pivots[knot, 0], pivots[knot, 1], pivots[knot, 2] = p, q, r
        pivots[knot, 3], pivots[knot, 4], pivots[knot, 5] = a, b, c
        vv = -(a * (p * a + q * b) + b * (q * a + r * b))
        va = -(a * (q * c - p * b) + b * (r * c - q * b))
        aa = -(c * (r * c - q * b) - b * (q * c - p * b))


@inlined
def quintic_tail(
    T: float, dp: Lanes, v0: Lanes, a0: Lanes, v1: Lanes, a1: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the three highest coefficients of the quintic that joins two states."""
    k = 1.0 / T
    p = k**3 * (dp - T * (v0 + 0.5 * T * a0))
    v = k**2 * (v1 - v0 - T * a0)
    a = 0.5 * k * (a1 - a0)
    return (
        10.0 * p - 4.0 * v + a,
        k * (7.0 * v - 15.0 * p - 2.0 * a),
        k**2 * (6.0 * p - 3.0 * v + a),
    )


@kernel
def _smooth(durations: Array, pivots: Array, ends: Array, sweep: Array, out: Array) -> None:
    """Add to `ends` the knot velocities and accelerations that leave no jump in jerk or snap."""
    segments, zero = len(durations), splat(0.0)
    by_v = by_a = zero
    for knot in range(segments):
        T = durations[knot]
        c3, c4, c5 = quintic_tail(
            T,
            load(ends, (knot, 3)) - load(ends, (knot, 0)),
            load(ends, (knot, 1)),
            load(ends, (knot, 2)),
            load(ends, (knot, 4)),
            load(ends, (knot, 5)),
        )
        by_v, by_a = by_v - 24.0 * c4, by_a + 6.0 * c3
        # The first knot is fixed, and its pivots are zero.
        v = pivots[knot, 0] * by_v + pivots[knot, 1] * by_a
        a = pivots[knot, 1] * by_v + pivots[knot, 2] * by_a
        store(sweep, (knot, 0), v)
        store(sweep, (knot, 1), a)
        snap = 24.0 * c4 + 120.0 * T * c5 + load(ends, (knot, 7))
        jerk = 6.0 * c3 + T * (24.0 * c4 + 60.0 * T * c5) + load(ends, (knot, 6))
        by_v = snap - pivots[knot, 3] * v - pivots[knot, 4] * a
        by_a = pivots[knot, 4] * v - pivots[knot, 5] * a - jerk
    next_v = next_a = zero
    for knot in range(segments - 1, -1, -1):
        by_v = pivots[knot, 3] * next_v - pivots[knot, 4] * next_a
        by_a = pivots[knot, 4] * next_v + pivots[knot, 5] * next_a
        v = load(sweep, (knot, 0)) - pivots[knot, 0] * by_v - pivots[knot, 1] * by_a
        a = load(sweep, (knot, 1)) - pivots[knot, 1] * by_v - pivots[knot, 2] * by_a
        p0, v0, a0 = load(ends, (knot, 0)), load(ends, (knot, 1)) + v, load(ends, (knot, 2)) + a
        v1, a1 = load(ends, (knot, 4)) + next_v, load(ends, (knot, 5)) + next_a
        c3, c4, c5 = quintic_tail(durations[knot], load(ends, (knot, 3)) - p0, v0, a0, v1, a1)
        store(out, (knot, 0), p0)
        store(out, (knot, 1), v0)
        store(out, (knot, 2), 0.5 * a0)
        store(out, (knot, 3), c3)
        store(out, (knot, 4), c4)
        store(out, (knot, 5), c5)
        next_v, next_a = v, a
