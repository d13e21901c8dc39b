"""From a mission to a checked trajectory, or to a refusal."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from common.clock import now_ns
from common.errors import InputError
from common.records import Array
from common.vectors import ZERO
from common.vehicle import Vehicle, load_vehicle
from planner import tuning
from planner.formulate import Formulator
from planner.mission import Mission, Room
from planner.problem import Problem
from planner.refusal import describe_fault, raise_if_impossible
from planner.safety import SCRATCH_SHAPE, Verdict, check
from planner.seed import DETOURS, heuristic_seed
from planner.solids import build_solids, first_support
from planner.solver import NO_DEADLINE, Workspace, allocate_workspace, solve
from planner.trajectory import Event, StartState, Trajectory
from planner.yaw import write_yaw

DEFAULT_BUDGET_MS = 50.0


class Planner:
    """Plans for one vehicle. It reuses its memory, so give each thread its own."""

    def __init__(self, vehicle: Vehicle | None = None) -> None:
        self.vehicle = vehicle or load_vehicle()
        self.formulator = Formulator(self.vehicle)
        self._workspace = lru_cache(maxsize=8)(allocate_workspace)
        self._schedule = copy(tuning.SCHEDULE)
        self._scratch = np.zeros(SCRATCH_SHAPE)
        # Load the kernels now, outside any budget.
        room = Room(min=(-50.0, -50.0, 0.0), max=(50.0, 50.0, 50.0))
        self.plan(Mission(start=(0.0, 0.0, 9.0), goal=(1.0, 0.0, 9.0), room=room), budget_ms=None)
        first_support(build_solids(room, ()), ZERO)

    def plan(
        self,
        mission: Mission,
        budget_ms: float | None = DEFAULT_BUDGET_MS,
        start: StartState | None = None,
    ) -> Trajectory:
        """Return a trajectory that has passed the safety check, or a refusal that says why not.

        With `budget_ms=None` only iterations are limited, so the result repeats exactly.
        Raises InputError for a mission that no trajectory could satisfy.
        """
        began = now_ns()
        check_budget(budget_ms)
        deadline = NO_DEADLINE if budget_ms is None else began + int(min(budget_ms, 1e9) * 1e6)
        self._schedule.deadline_ns = deadline
        problem = self.formulator.problem(mission, start)
        calls = iterations = 0
        rejected = []
        for candidate, verdict in self._candidates(problem):
            calls, iterations = calls + 1, iterations + candidate.iterations
            if verdict is None:
                break
            rejected.append((candidate, verdict))
            if now_ns() >= deadline:
                break
        if verdict is not None:
            out_of_time = now_ns() >= deadline
            raise_if_impossible(mission, problem)
            reason = describe_fault(mission, problem, *min(rejected, key=lambda r: r[0].cost))
            if out_of_time:
                reason += f" (the budget of {budget_ms:g} ms ran out)"
            candidate = Trajectory(reason)
        elapsed_ms = (now_ns() - began) / 1e6
        return replace(
            candidate, planning_ms=elapsed_ms, optimizer_calls=calls, iterations=iterations
        )

    def _candidates(self, problem: Problem) -> Iterator[tuple[Trajectory, Verdict | None]]:
        for detour in DETOURS:
            x = heuristic_seed(problem, detour)
            yield self.refine(problem, x, tuning.SOFT_START)
            yield self.refine(_stricter(problem), x, 1.0)

    def refine(
        self, problem: Problem, x: Array, stiffness: float
    ) -> tuple[Trajectory, Verdict | None]:
        """Solve from `x`, in place. The trajectory must not fly unless the verdict is None."""
        work, verdict = self.workspace(problem), Verdict.new()
        self._schedule.stiffness = stiffness
        cost, iterations, _ = solve(problem, self._schedule, x, work)
        durations, coefficients = work.spline.durations.copy(), work.spline.coefficients.copy()
        write_yaw(problem.setup, durations, coefficients)
        safe = check(problem, durations, coefficients, self._scratch, verdict)
        trajectory = Trajectory(
            durations=durations,
            coefficients=coefficients,
            events=tuple(Event("grasp", float(durations[: g.knot].sum())) for g in problem.grasps),
            tool_drop=self.vehicle.tool_drop,
            cost=cost,
            iterations=iterations,
        )
        return trajectory, None if safe else verdict

    def workspace(self, problem: Problem) -> Workspace:
        setup = problem.setup
        return self._workspace(int(setup.segments), int(setup.samples), len(problem.spheres))


def check_budget(budget_ms: float | None) -> None:
    if budget_ms is not None and not budget_ms > 0:
        raise InputError(f"the budget is {budget_ms} ms; expected above 0")


def _stricter(problem: Problem) -> Problem:
    """Return the problem with penalties that give less, and that less can slip between."""
    setup, grasps = copy(problem.setup), problem.grasps.copy()
    setup.samples *= 3
    setup.weights.limit *= 2.0
    setup.weights.distance *= 2.0
    for grasp in grasps:
        grasp.weights.position *= 3.0
        grasp.weights.min_speed *= 3.0
    return problem._replace(setup=setup, grasps=grasps)
