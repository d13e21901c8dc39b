"""Levenberg-Marquardt with a line search, within a budget of iterations and wall-clock time."""

import math
from typing import NamedTuple

import numpy as np

from common.clock import kernel_now_ns
from common.kernel import inlined, kernel
from common.records import Array, Record, Table
from planner.cost import evaluate, row_capacity
from planner.motion import FREE_AXES
from planner.normal_equations import Model, allocate_model, linearise, solve_step
from planner.problem import Problem
from planner.rows import Row
from planner.spline import Spline, allocate_spline, variable_count

NO_DEADLINE = 2**62

# These were found by random search on tuning scenes, for the least cost in the fewest iterations.
_STIFFENING = 1.7
_SOFT_TOLERANCE = 0.006  # relative fall in cost under which the limits are made stiffer
_BODY_DAMPING, _ARM_DAMPING = 0.04, 70.0  # per m2, relative to that of a log duration
_TRUSTING, _DOUBTING = 0.6, 2.0  # factors on the damping after a full step and after a short one
_LONGEST_STRETCH = 0.5  # of a log duration in one step
_BACKTRACKS = 8
_MOST_ITERATIONS = 120


class Schedule(Record):
    stiffness: float  # of the limits at first; it rises to 1. Soft limits let a rough seed slide
    damping: float  # at first
    tolerance: float  # it stops when the cost twice falls by less than this share of itself
    hasty_tolerance: float  # if not 0, it first tries stopping at one such fall


class Workspace(NamedTuple):
    spline: Spline
    rows: Table[Row]
    model: Model
    step: Array
    trial: Array
    damping: Array


def allocate_workspace(segments: int, samples: int, spheres: int) -> Workspace:
    rows, n = row_capacity(segments, samples, spheres), variable_count(segments)
    return Workspace(
        allocate_spline(segments),
        Row.table(rows),
        allocate_model(segments, rows),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
    )


@kernel
def solve(
    problem: Problem, schedule: Schedule, hasty: bool, deadline_ns: int, x: Array, work: Workspace
) -> tuple[float, int]:
    """Improve `x` in place. Return its cost and the iterations used; `work.spline` holds it."""
    spline, rows, step, trial = work.spline, work.rows, work.step, work.trial
    times = FREE_AXES * (problem.setup.segments - 1)
    stiffness, damping = schedule.stiffness, schedule.damping
    cost, count = evaluate(problem, x, spline, rows, stiffness)
    iterations = stalls = 0
    tolerance, patience = (schedule.hasty_tolerance, 1) if hasty else (schedule.tolerance, 2)
    while stalls < patience and iterations < _MOST_ITERATIONS and kernel_now_ns() < deadline_ns:
        iterations += 1
        linearise(problem.setup, spline, rows, count, work.model)
        for i in range(len(x)):
            scale = 1.0 if i >= times else _BODY_DAMPING if i % FREE_AXES < 3 else _ARM_DAMPING
            work.damping[i] = damping * scale
        slope = solve_step(work.model, work.damping, step)
        length, fall = _first_length(step[times:]), 0.0
        for _ in range(_BACKTRACKS):
            for i in range(len(x)):
                trial[i] = x[i] + length * step[i]
            trial_cost, count = evaluate(problem, trial, spline, rows, stiffness)
            fall = cost - trial_cost
            if fall > 0.0:
                break
            length *= _shrinkage(slope * length, fall)
        if fall > 0.0:
            cost = trial_cost
            for i in range(len(x)):
                x[i] = trial[i]
        damping *= _TRUSTING if length == 1.0 and fall > 0.25 * slope else _DOUBTING
        stalls = 0 if stiffness < 1.0 or fall > tolerance * cost else stalls + 1
        stiffen = stiffness < 1.0 and not fall > _SOFT_TOLERANCE * cost
        if stiffen:
            stiffness = min(_STIFFENING * stiffness, 1.0)
        if stiffen or not fall > 0.0:
            cost, count = evaluate(problem, x, spline, rows, stiffness)
    if stiffness < 1.0:  # cut short: report the cost of the problem proper
        cost, count = evaluate(problem, x, spline, rows, 1.0)
    return cost, iterations


@inlined
def _first_length(stretches: Array) -> float:
    longest = _LONGEST_STRETCH
    for stretch in stretches:
        longest = max(longest, abs(stretch))
    return _LONGEST_STRETCH / longest


@inlined
def _shrinkage(promised: float, fall: float) -> float:
    """Return where along a failed step a parabola through what is known has its minimum."""
    return max(0.5 * promised / (promised - fall), 0.2) if math.isfinite(fall) else 0.1
