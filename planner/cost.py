"""Evaluates the cost of a set of variables, and lists the residuals that make it up."""

import math

from common.kernel import inlined, kernel
from common.lanes import Lanes, load, splat, total
from common.records import Array, Table
from common.vectors import GRAVITY, ZERO, dot, sub
from planner.clearance import has_at_least, spare_room
from planner.critic_cost import critic_rows
from planner.envelope import Sphere
from planner.motion import Motion, motion_at, pose_of
from planner.problem import Problem, Setup, sphere_count
from planner.rows import Instant, Row, add_excess, add_row
from planner.solids import Solid, distance, is_beyond
from planner.spline import Spline, fit
from planner.tasks.kinds import demanded_rows, task_rows
from planner.tasks.task import MAX_ROWS
from planner.tasks.via import HOLD_SAMPLES
from planner.terms import (
    arm_overspeed,
    outside_workspace,
    overspeed,
    thrust_out_of_range,
    tilting_too_fast,
)

_LIMIT_TERMS = 5
_STRIDE = 0.08  # m between samples, at the speed at which a gate is passed
_FARTHEST_LOOK = 1.0  # m beyond reach
_NEARBY_SOLIDS = 3  # that a sphere can touch at once, as in the corner of a room


def row_capacity(segments: int, samples: int, spheres: int) -> int:
    per_sample = _LIMIT_TERMS + _NEARBY_SOLIDS * spheres
    return (segments * samples + 1) * per_sample + segments * (MAX_ROWS + 3 * HOLD_SAMPLES)


@kernel
def evaluate(
    problem: Problem, x: Array, spline: Spline, rows: Table[Row], stiffness: float
) -> tuple[float, int]:
    """Return the cost and the number of rows. Writes `spline` and `rows`.

    `stiffness` scales the weights of the limits; the problem proper has 1.
    """
    setup, durations, coefficients = problem.setup, spline.durations, spline.coefficients
    fit(setup.boundary, x, spline)
    count = _path_rows(
        setup, problem.spheres, problem.solids, problem.nearby, spline, rows, stiffness
    )
    for task in problem.tasks:
        count = demanded_rows(task, durations, coefficients, rows, count)
        first, count = count, task_rows(task, durations, coefficients, rows, count)
        for critic in problem.critics:
            count = critic_rows(critic, task, durations, coefficients, rows, first, count)
    cost, effort = 0.0, splat(0.0)
    for segment in range(len(durations)):
        mean, ramp, bend = jerk_modes(coefficients, segment, durations[segment])
        effort = effort + mean * mean + ramp * ramp + bend * bend
        cost += durations[segment]
    for index in range(count):
        cost += rows[index].residual ** 2
    return cost + total(load(setup.weights.effort, (0,)) * effort), count


@inlined
def jerk_modes(coefficients: Array, segment: int, T: float) -> tuple[Lanes, Lanes, Lanes]:
    """Return jerk in an orthonormal (Legendre) basis: their squares sum to its squared integral."""
    root = math.sqrt(T)
    c3 = root * load(coefficients, (segment, 3))
    c4 = root * T * load(coefficients, (segment, 4))
    c5 = root * T * T * load(coefficients, (segment, 5))
    return (
        6.0 * c3 + 12.0 * c4 + 20.0 * c5,
        math.sqrt(1.0 / 3.0) * (12.0 * c4 + 30.0 * c5),
        math.sqrt(20.0) * c5,
    )


@kernel
def _path_rows(
    setup: Setup,
    spheres: Table[Sphere],
    solids: Table[Solid],
    nearby: Array,
    spline: Spline,
    rows: Table[Row],
    stiffness: float,
) -> int:
    limits, margins = setup.limits, setup.margins
    weight, per_metre = stiffness * setup.weights.limit, stiffness * setup.weights.distance
    speed, tilt_rate = (
        (1.0 - margins.limit) * limits.speed,
        (1.0 - margins.limit) * limits.tilt_rate,
    )
    arm_speed = (1.0 - margins.arm_speed) * limits.arm_speed
    # Thrust has a margin on its distance from hovering, which is all the range there is.
    thrust_min = limits.thrust_min + margins.limit * 2.0 * (GRAVITY - limits.thrust_min)
    thrust_max = limits.thrust_max - margins.limit * 2.0 * (limits.thrust_max - GRAVITY)
    count = 0
    # Most samples are far from any boundary, and need no look until they have moved that far.
    p_seen, p_free, e_seen, e_free = ZERO, 0.0, ZERO, 0.0
    for segment in range(setup.segments):
        last = segment == setup.segments - 1
        for sample in range(setup.samples + last):
            share = sample / setup.samples
            at = Instant(segment, share * spline.durations[segment], segment + 1, share)
            motion = motion_at(spline.coefficients, segment, at.t)
            count = add_excess(rows, count, at, weight, overspeed(motion, speed))
            count = add_excess(rows, count, at, weight, tilting_too_fast(motion, tilt_rate))
            count = add_excess(rows, count, at, weight, arm_overspeed(motion, arm_speed))
            term = thrust_out_of_range(motion, thrust_min, thrust_max)
            count = add_excess(rows, count, at, weight, term)
            moved = sub(motion.e, e_seen)
            if dot(moved, moved) >= e_free**2:
                term = outside_workspace(motion, setup.delta, margins.workspace)
                count = add_excess(rows, count, at, per_metre, term)
                e_seen, e_free = motion.e, max(-term[0], 0.0)
            moved = sub(motion.p, p_seen)
            if dot(moved, moved) >= p_free**2:
                count, p_free = _clearance_rows(
                    setup, spheres, solids, nearby, motion, at, per_metre, rows, count
                )
                p_seen = motion.p
    return count


@inlined
def _clearance_rows(
    setup: Setup,
    spheres: Table[Sphere],
    solids: Table[Solid],
    nearby: Array,
    motion: Motion,
    at: Instant,
    weight: float,
    rows: Table[Row],
    count: int,
) -> tuple[int, float]:
    """Return the new row count, and how far the body can move before any solid is in reach."""
    margins, free, touching = setup.margins, _FARTHEST_LOOK, 0
    for number in nearby:
        solid = solids[number]
        if is_beyond(solid, motion.p, setup.reach + margins.clearance + free):
            continue
        away = distance(solid, motion.p)[0]
        gap = away - setup.reach - margins.clearance
        free = min(free, max(gap, 0.0))
        if gap < 0.0 and touching < _NEARBY_SOLIDS and at.segment >= solid.from_segment:
            pose = pose_of(motion, setup.cos_yaw, setup.sin_yaw)
            before = count
            for index in range(sphere_count(setup, spheres, at.segment)):
                sphere = spheres[index]
                if has_at_least(margins.clearance, motion.e, sphere, solid, away):
                    continue
                # With the slope unused, the compiler leaves out most of the work.
                look = pose, motion.e, sphere, setup.hull, solid, at.segment, _STRIDE
                room, _, close = spare_room(*look)
                margin = margins.support if close else margins.clearance
                if room < margin:
                    count = add_row(rows, count, at, weight, room - margin, spare_room(*look)[1])
            touching += count > before
    return count, free
