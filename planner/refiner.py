"""One call of the solver, followed by the safety check."""

from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from common.kernel import kernel
from common.records import Array, copied
from planner.faults import Verdict
from planner.problem import Problem
from planner.safety import SCRATCH_SHAPE, check
from planner.solver import NO_DEADLINE, Schedule, Workspace, allocate_workspace, solve
from planner.tasks.task import Kind
from planner.trajectory import Event, Trajectory
from planner.yaw import write_yaw

_KIND_NAMES = [kind.name.lower() for kind in Kind]


class Candidate(NamedTuple):
    trajectory: Trajectory  # must not fly unless `fault` is None
    fault: Verdict | None


class Refiner:
    """It reuses its memory, so give each thread its own."""

    def __init__(self, tool_drop: float) -> None:
        self._tool_drop = tool_drop
        self._workspace = lru_cache(maxsize=8)(allocate_workspace)
        self._scratch, self._verdict = np.zeros(SCRATCH_SHAPE), Verdict.new()

    def refine(
        self, problem: Problem, x: Array, schedule: Schedule, deadline_ns: int = NO_DEADLINE
    ) -> Candidate:
        """Solve from `x`, which is changed in place."""
        work = self.workspace(problem)
        cost, iterations, safe = _solve_and_check(
            problem, schedule, deadline_ns, x, work, self._scratch, self._verdict
        )
        durations = work.spline.durations.copy()
        times = durations.tolist()
        trajectory = Trajectory(
            durations=durations,
            coefficients=work.spline.coefficients.copy(),
            events=tuple(
                Event(_KIND_NAMES[task.kind], sum(times[: task.knot])) for task in problem.tasks
            ),
            tool_drop=self._tool_drop,
            cost=cost,
            optimizer_calls=1,
            iterations=iterations,
        )
        return Candidate(trajectory, None if safe else copy(self._verdict))

    def workspace(self, problem: Problem) -> Workspace:
        setup = problem.setup
        return self._workspace(int(setup.segments), int(setup.samples), len(problem.spheres))


def stricter(problem: Problem) -> Problem:
    """Return the problem with penalties that give less, and that less can slip between."""
    setup, tasks = copy(problem.setup), copied(problem.tasks)
    setup.samples *= 3
    setup.weights.limit *= 2.0
    setup.weights.distance *= 2.0
    for task in tasks:
        task.weights.position *= 3.0
        task.weights.min_speed *= 3.0
        if task.kind == Kind.VIA:  # all that it asks is a demand
            task.weights.velocity[:] *= 3.0
            task.weights.axis *= 3.0
            task.weights.funnel *= 3.0
    return problem._replace(setup=setup, tasks=tasks)


@kernel
def _solve_and_check(
    problem: Problem,
    schedule: Schedule,
    deadline_ns: int,
    x: Array,
    work: Workspace,
    scratch: Array,
    verdict: Verdict,
) -> tuple[float, int, bool]:
    durations, coefficients = work.spline.durations, work.spline.coefficients
    hasty, iterations = schedule.hasty_tolerance > 0.0, 0
    while True:
        cost, used = solve(problem, schedule, hasty, deadline_ns, x, work)
        iterations += used
        write_yaw(problem.setup, durations, coefficients)
        safe = check(problem, durations, coefficients, scratch, verdict)
        if safe or not hasty:
            return cost, iterations, safe
        hasty = False
