"""Levenberg-Marquardt with a line search, within a budget of iterations and wall-clock time."""

import math
from typing import NamedTuple

import numpy as np

from common.clock import kernel_now_ns
from common.kernel import kernel
from common.records import Array, Record, Table
from planner.cost import evaluate, row_capacity
from planner.motion import FREE_AXES
from planner.normal_equations import Model, allocate_model, linearise, solve_step
from planner.problem import Problem
from planner.rows import Row
from planner.spline import Spline, allocate_spline, variable_count

NO_DEADLINE = 2**62


class Schedule(Record):
    max_iterations: int
    deadline_ns: int
    stiffness: float  # of the limits at first; it rises to 1
    stiffening: float
    damping: float  # at first
    tolerance: float  # the fall in cost, relative to it, below which an iteration has stalled
    soft_tolerance: float
    body_damping: float
    arm_damping: float
    down: float
    up: float
    patience: int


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
    problem: Problem, schedule: Schedule, x: Array, work: Workspace
) -> tuple[float, int, int]:
    """Improve `x` in place. Return its cost and the iterations used; `work.spline` holds it."""
    spline, rows, step, trial = work.spline, work.rows, work.step, work.trial
    times = FREE_AXES * (problem.setup.segments - 1)
    stiffness, damping = schedule.stiffness, schedule.damping
    cost, count = evaluate(problem, x, spline, rows, stiffness)
    iterations = stalls = evals = 0
    while iterations < schedule.max_iterations and kernel_now_ns() < schedule.deadline_ns:
        iterations += 1
        linearise(problem.setup, spline, rows, count, work.model)
        for i in range(len(x)):
            k = 1.0 if i >= times else schedule.body_damping if i % 6 < 3 else schedule.arm_damping
            work.damping[i] = damping * k
        slope = solve_step(work.model, work.damping, step)
        longest = 0.5
        for i in range(times, len(x)):
            longest = max(longest, abs(step[i]))
        length = 0.5 / longest
        fall = 0.0
        for _ in range(8):
            for i in range(len(x)):
                trial[i] = x[i] + length * step[i]
            new_cost, count = evaluate(problem, trial, spline, rows, stiffness)
            evals += 1
            fall = cost - new_cost
            if fall > 0.0:
                break
            length *= (
                max(0.5 * slope * length / (slope * length - fall), 0.2)
                if fall > -math.inf
                else 0.1
            )
        if fall > 0.0:
            cost = new_cost
            for i in range(len(x)):
                x[i] = trial[i]
            damping *= schedule.down if length == 1.0 and fall > 0.25 * slope else schedule.up
        else:
            damping *= 10.0
            cost, count = evaluate(problem, x, spline, rows, stiffness)
        if stiffness < 1.0:
            if not fall > schedule.soft_tolerance * cost:
                stiffness = min(schedule.stiffening * stiffness, 1.0)
                cost, count = evaluate(problem, x, spline, rows, stiffness)
        else:
            stalls = 0 if fall > schedule.tolerance * cost else stalls + 1
            if stalls == schedule.patience:
                break
    return cost, iterations, evals
